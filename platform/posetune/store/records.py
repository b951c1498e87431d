"""JSON records that carry their format's version."""

from pydantic import BaseModel

from poseface.errors import InputError
from poseface.location import Location

FORMAT = 1


class DamagedRecordError(InputError):
    pass


def write_record(file: Location, record: BaseModel, *, exclusive: bool = False) -> None:
    file.write_json({"format": FORMAT} | record.model_dump(), exclusive=exclusive)


def read_record[Record: BaseModel](file: Location, kind: type[Record]) -> Record:
    try:
        fields = file.read_json()
        if (version := fields["format"]) <= FORMAT:
            return kind.model_validate(fields)
    except ValueError, KeyError, TypeError:
        raise DamagedRecordError(
            f"{file} is damaged. Restore it, or delete it to have it made again."
        ) from None
    raise InputError(f"{file} has format {version}, from a newer posetune. Upgrade to read it.")


def read_if_whole[Record: BaseModel](file: Location, kind: type[Record]) -> Record | None:
    """For a record that can be made again without loss."""
    try:
        return read_record(file, kind)
    except FileNotFoundError, DamagedRecordError:
        return None
