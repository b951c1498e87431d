"""InsightFace's packs of aligned crops: `.rec` with `.idx` to train on, and `.bin` to verify on."""

from poseface.data.importers.dataset import DataSet, Options
from poseface.data.importers.listing import Listing
from poseface.data.importers.records import read_records
from poseface.data.importers.verification_packs import read_verification_pack
from poseface.errors import InputError
from poseface.location import Location


def find(source: Location, options: Options) -> DataSet:
    """A folder stands for its one `.rec` file, or failing that for its one `.bin` file."""
    if source.is_file():
        return _read(source)
    files = Listing(source)
    top = [path for path in files.paths if "/" not in path]
    packs = [p for p in top if p.endswith(".rec")] or [p for p in top if p.endswith(".bin")]
    if len(packs) != 1:
        names = ", ".join(packs) or "no .rec or .bin file"
        raise InputError(f"{source} holds {names}. Give one pack's file.")
    return files.accounted(_read(source / packs[0]), [*packs, packs[0].removesuffix("rec") + "idx"])


def _read(source: Location) -> DataSet:
    stem, _, suffix = source.name.rpartition(".")
    if suffix.lower() == "bin":
        return read_verification_pack(source)
    if suffix.lower() in ("rec", "idx"):
        return read_records(source.parent / f"{stem}.rec", source.parent / f"{stem}.idx")
    raise InputError(f"{source} is neither a .rec nor a .bin file.")
