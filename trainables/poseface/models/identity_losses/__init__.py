"""The identity losses: one a file, as its class `Loss`. This module loads no torch."""

from pkgutil import iter_modules

NAMES = tuple(sorted(module.name for module in iter_modules(__path__)))
