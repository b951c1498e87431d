"""JSON records that carry their format's version."""

from typing import Any

from poseface.errors import InputError
from poseface.location import Location

FORMAT = 1


def write_record(file: Location, record: dict[str, Any]) -> None:
    file.write_json({"format": FORMAT} | record)


def read_record(file: Location) -> dict[str, Any]:
    try:
        record: dict[str, Any] = file.read_json()
        version = record.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is damaged ({error}). Delete it to compute it again.") from None
    if version > FORMAT:
        raise InputError(f"{file} has format {version}, from a newer posetune. Upgrade to read it.")
    return record
