"""Labeled Faces in the Wild (Huang et al., 2007), with its `pairs.txt`."""

import re

from poseface.data.importers.dataset import DataSet, Options, Photo
from poseface.data.importers.files import files_under, read_lines
from poseface.data.importers.listing import Listing
from poseface.data.pair_lists import Pair
from poseface.errors import InputError
from poseface.location import Location

_PATH = r"([^/]+)/\1_(\d{4})"
_HEADER = re.compile(r"([0-9]{1,4})\s+([0-9]{1,7})")
_SAME = re.compile(r"(\S+)\s+([0-9]{1,4})\s+([0-9]{1,4})")
_DIFFERENT = re.compile(r"(\S+)\s+([0-9]{1,4})\s+(\S+)\s+([0-9]{1,4})")


def find(root: Location, options: Options) -> DataSet:
    files = Listing(root)
    sources: dict[tuple[str, int], str] = {}
    for path in files.photos_like(_PATH, "Jo_Doe/Jo_Doe_0001.jpg"):
        if (twin := sources.setdefault((path[1], int(path[2])), path.string)) != path.string:
            raise InputError(f"{root} holds LFW twice: {twin} and {path.string}. Give one folder.")
    inside = [root / path.string for path in files.matches(r"pairs\.txt")]
    nearby = next(iter(inside), root.parent / "pairs.txt")
    file = Location.of(options.pairs) if options.pairs else nearby
    if not options.pairs and not file.is_file():
        raise InputError(
            f"There is no pairs.txt in or beside {root}. Give it with --pairs, or use the "
            "folders format to import the photos without a protocol."
        )
    photos = [Photo(source, name) for (name, _), source in sources.items()]
    dataset = DataSet(photos, files_under(root), "lfw", read_lfw_pairs(file, sources))
    return files.accounted(dataset, [file.url.removeprefix(f"{root}/")])


def read_lfw_pairs(file: Location, sources: dict[tuple[str, int], str]) -> list[Pair]:
    """Each fold lists its pairs of one person, and then as many of two."""
    lines = read_lines(file)
    header = _HEADER.fullmatch(lines.pop(0)[1]) if lines else None
    folds, each = map(int, header.groups()) if header else (0, 0)
    if folds < 2 or not each:
        raise InputError(f"{file} must start with its folds and their size, such as `10 300`.")
    if len(lines) != 2 * folds * each:
        raise InputError(f"{file} promises {2 * folds * each} pairs, but has {len(lines)}.")
    pairs = []
    for number, (where, line) in enumerate(lines):
        fold, different = divmod(number // each, 2)
        found = (_DIFFERENT if different else _SAME).fullmatch(line)
        if not found or (different and found[1] == found[3]):
            form = "name number other_name number" if different else "name number number"
            raise InputError(f"{where}: expected `{form}`, not `{line[:80]}`.")
        fields = found.groups()
        photos = [(fields[0], int(fields[1])), (fields[2 if different else 0], int(fields[-1]))]
        for name, index in photos:
            if (name, index) not in sources:
                raise InputError(f"{where}: there is no photo {name}_{index:04}.")
        pairs.append(Pair("LFW", fold, sources[photos[0]], sources[photos[1]], not different))
    return pairs
