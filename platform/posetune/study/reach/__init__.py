"""Hashes the code that some functions can reach, without importing it.

Comments, layout, annotations, messages and whatever is not reached do not count.
"""

import importlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property

from poseface.errors import InputError
from posetune.study.reach.links import divided, needs, resolve
from posetune.study.reach.modules import Part, find, short_hash

__all__ = ["Code", "code_of", "forget"]


@dataclass(frozen=True)
class Code:
    files: dict[str, str]
    """For each file, a hash of what is reached in it. For a library, its version."""
    names: frozenset[str]
    """The attributes that it reads, its keyword arguments, and its texts that could be names."""

    @cached_property
    def digest(self) -> str:
        return short_hash(f"{label} {own}".encode() for label, own in sorted(self.files.items()))


@cache
def code_of(roots: frozenset[str]) -> Code:
    """Each root is a `module:name`. A file is read once a process, as Python imports it once."""
    walk = _Walk()
    for root in sorted(roots):
        module, _, name = root.partition(":")
        try:
            if not find(module):
                raise InputError(
                    f"{root}: there is no module {module} in the working folder or on the path."
                )
            walk.follow(list(resolve(module, (name,), set())))
        except SyntaxError as error:
            where = f" ({error.filename}, line {error.lineno})" if error.lineno else ""
            raise InputError(f"{root} is not valid Python: {error.msg}{where}") from None
    return Code(walk.files(), frozenset(walk.names))


def forget() -> None:
    """So that the next call sees edits and new files."""
    for cached in (code_of, find, needs, divided):
        cached.cache_clear()
    importlib.invalidate_caches()


class _Walk:
    def __init__(self) -> None:
        self.names: set[str] = set()
        self._reached: set[Part] = set()
        self._unnamed: dict[str, list[Part]] = defaultdict(list)

    def follow(self, waiting: list[Part]) -> None:
        while waiting:
            if (part := waiting.pop()) in self._reached:
                continue
            self._reached.add(part)
            if part.module.fingerprint is not None:
                continue
            head, members = divided(part)
            self.names |= head.reading.names
            for name, member in members:
                is_named = not name or name in self.names
                (waiting if is_named else self._unnamed[name]).append(member)
            for name in head.reading.names:
                waiting += self._unnamed.pop(name, [])
            waiting += needs(part)

    def files(self) -> dict[str, str]:
        files, texts = {}, defaultdict(list)
        for part in self._reached:
            if part.module.fingerprint:
                files[part.module.label] = part.module.fingerprint
            elif part.counts and (text := divided(part)[0].reading.text):
                texts[part.module.label].append((part.name, getattr(part.node, "lineno", 0), text))
        for label, parts in texts.items():
            # Position matters only between definitions of one name, where the last one wins.
            files[label] = short_hash(f"{name} {text}".encode() for name, _, text in sorted(parts))
        return dict(sorted(files.items()))
