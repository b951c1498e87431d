"""Where commands read and write."""

import os
from typing import TYPE_CHECKING

from poseface.errors import InputError, suggest

if TYPE_CHECKING:
    from poseface.location import Location
    from posetune.store.studies import StudyStore

Place = str | os.PathLike[str]
DEFAULT_STORAGE = "runs"


def lasting(place: Place) -> "Location":
    """Somewhere to write. A Ray job's working folder is a copy that is deleted with the job."""
    from poseface.location import Location

    location = Location.of(place)
    if location.is_in_a_job:
        raise InputError(
            f"{place} is inside the job's working folder, which Ray deletes when the job ends. "
            "Give an absolute path or an s3:// URL (for a study, with --storage)."
        )
    return location


def sheet_file(sheet: Place | None, table: "Location") -> "Location":
    """Where to draw a table's sheet: by default, beside it."""
    picture = lasting(sheet or f"{table}-sheet.png")
    if not picture.name.lower().endswith(".png"):
        raise InputError(f"The sheet is a PNG file, so {picture} must end in .png.")
    return picture


def study_folder(study: Place, storage: Place) -> "Location":
    """Of a study that is given by its name in `storage`, or by its folder."""
    from poseface.location import Location

    name = os.fspath(study)
    if "/" not in name and (own := Location.of(storage) / "studies" / name).exists():
        return own
    return Location.of(study)


def records_of(name: str, storage: Place) -> "StudyStore":
    from poseface.location import Location
    from posetune.store.studies import StudyStore, study_names

    if name not in (known := study_names(root := Location.of(storage))):
        hint = suggest(name, known) if known else "Give the --storage that `run` had."
        raise InputError(f"There is no study {name} in {root}. {hint}")
    return StudyStore(root, name)
