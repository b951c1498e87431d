"""Turns data sets into face tables. This module loads nothing heavy, so that help can list them.

An importer is a function `find(source, options)`, which gives a `DataSet`, named in `FORMATS`.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from poseface.errors import InputError, suggest

if TYPE_CHECKING:
    from poseface.data.importers.dataset import DataSet, Options
    from poseface.location import Location

FORMATS = {
    "300wlp": "poseface.data.importers.lp300w:find",
    "calfw": "poseface.data.importers.lfw:find_calfw",
    "casia": "poseface.data.importers.folders:find_casia",
    "cfp": "poseface.data.importers.cfp:find",
    "cplfw": "poseface.data.importers.lfw:find_cplfw",
    "folders": "poseface.data.importers.folders:find",
    "insightface": "poseface.data.importers.insightface:find",
    "lfw": "poseface.data.importers.lfw:find",
    "london": "poseface.data.importers.london:find",
    "m2fpa": "poseface.data.importers.m2fpa:find",
    "manifest": "poseface.data.importers.manifest:find",
    "multipie": "poseface.data.importers.multipie:find",
    "pointing04": "poseface.data.importers.pointing04:find",
}
_OPTIONS_OF_SOME_FORMATS = {
    "angles": ["manifest"],
    "neutral_light": ["multipie"],
    "pairs": ["lfw", "cplfw", "calfw", "folders", "manifest"],
}


def find_dataset(format: str, source: "Location", options: "Options") -> "DataSet":
    if format not in FORMATS:
        raise InputError(f"Unknown format {format}. {suggest(format, FORMATS)}")
    for option, owners in _OPTIONS_OF_SOME_FORMATS.items():
        if getattr(options, option) is not None and format not in owners:
            named = " or ".join(filter(None, [", ".join(owners[:-1]), owners[-1]]))
            raise InputError(f"--{option.replace('_', '-')} is for the {named} format alone.")
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    dataset: DataSet = resolve_name(FORMATS[format])(source, options)
    return dataset
