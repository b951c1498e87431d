"""InsightFace's packs of aligned crops: `.rec` with `.idx` to train on, and `.bin` to verify on."""

from poseface.data.importers.dataset import DataSet, Options
from poseface.data.importers.records import read_records
from poseface.data.importers.verification_packs import read_verification_pack
from poseface.errors import InputError
from poseface.location import Location


def find(source: Location, options: Options) -> DataSet:
    """A folder stands for its one `.rec` file, or failing that for its one `.bin` file."""
    if not source.is_file():
        packs = source.children(".rec") or source.children(".bin")
        if len(packs) != 1:
            names = ", ".join(pack.name for pack in packs) or "no .rec or .bin file"
            raise InputError(f"{source} holds {names}. Give one pack's file.")
        source = packs[0]
    stem, _, suffix = source.name.rpartition(".")
    if suffix.lower() == "bin":
        return read_verification_pack(source)
    if suffix.lower() in ("rec", "idx"):
        return read_records(source.parent / f"{stem}.rec", source.parent / f"{stem}.idx")
    raise InputError(f"{source} is neither a .rec nor a .bin file.")
