"""Turns data sets into face tables.

An importer is a module with `find(source, options)`, which gives a `DataSet`, listed in `FORMATS`.
"""

from collections.abc import Callable

from poseface.data.importers import (
    cfp,
    folders,
    insightface,
    lfw,
    london,
    lp300w,
    m2fpa,
    manifest,
    multipie,
    pointing04,
)
from poseface.data.importers.dataset import DataSet, Options
from poseface.errors import InputError, suggest
from poseface.location import Location

FORMATS: dict[str, Callable[[Location, Options], DataSet]] = {
    "300wlp": lp300w.find,
    "casia": folders.find_casia,
    "cfp": cfp.find,
    "folders": folders.find,
    "insightface": insightface.find,
    "lfw": lfw.find,
    "london": london.find,
    "m2fpa": m2fpa.find,
    "manifest": manifest.find,
    "multipie": multipie.find,
    "pointing04": pointing04.find,
}
_OPTIONS_OF_ONE_FORMAT = {"angles": "manifest", "neutral_light": "multipie", "pairs": "lfw"}


def find_dataset(format: str, source: Location, options: Options) -> DataSet:
    if format not in FORMATS:
        raise InputError(f"Unknown format {format}. {suggest(format, FORMATS)}")
    for option, owner in _OPTIONS_OF_ONE_FORMAT.items():
        if getattr(options, option) is not None and format != owner:
            raise InputError(f"--{option.replace('_', '-')} is for the {owner} format alone.")
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    return FORMATS[format](source, options)
