"""Celebrities in Frontal-Profile (Sengupta et al., 2016), with its FF and FP protocols.

The set has no angles. A frontal is labelled 0 and a profile ±90, by the side that its fiducials
face. They cover half of the face, so they cannot align it. The photos are tight crops.
"""

import re
from dataclasses import replace
from functools import partial

from poseface.data.alignment import Box
from poseface.data.importers.dataset import DataSet, Options, Photo
from poseface.data.importers.decoding import decode_photo
from poseface.data.importers.files import read_file, read_lines
from poseface.data.importers.listing import IMAGE_SUFFIX, Listing
from poseface.data.pair_lists import Pair
from poseface.errors import InputError
from poseface.location import Location

_Key = tuple[str, ...]
"""A photo's person, view and number."""

_KEY = r"(\d{3})/(frontal|profile)/(\d\d)"
_LISTED = re.compile(rf"([0-9]{{1,9}})\s+(?:.*/)?{_KEY}{IMAGE_SUFFIX}", re.IGNORECASE)
_PAIR = re.compile(r"([0-9]{1,9})\s*,\s*([0-9]{1,9})")
_VIEWS = {"F": "frontal", "P": "profile"}


def find(root: Location, options: Options) -> DataSet:
    files = Listing(root)
    sources: dict[_Key, str] = {}
    for path in files.photos_like(f"Images/{_KEY}", "Data/Images/001/frontal/01.jpg"):
        if (twin := sources.setdefault(_key(path.groups()), path.string)) != path.string:
            raise InputError(f"{root} holds CFP twice: {twin} and {path.string}. Give one folder.")
    fiducials = {_key(p.groups()): p.string for p in files.matches(rf"Fiducials/{_KEY}\.txt")}
    if not (lists := files.matches(r"Pair_list_F\.txt")):
        raise InputError(f"{root} lacks Protocol/Pair_list_F.txt. Give the folder that holds Data.")
    photos = [
        Photo(source, key[0], 0 if key[1] == "frontal" else None) for key, source in sources.items()
    ]
    profiles = {sources[k]: f for k, f in fiducials.items() if k in sources and k[1] == "profile"}
    protocol = (root / lists[0].string).parent
    pairs = read_cfp_pairs(protocol, sources)
    read = files.matches(r"(Pair_list_[FP]|Split/F[FP]/\d\d/(?:same|diff))\.txt")
    used = [p.string for p in read if root / p.string == protocol / f"{p[1]}.txt"]
    dataset = DataSet(photos, partial(_load, root, profiles), "cfp", pairs)
    return files.accounted(dataset, [*used, *profiles.values()])


def read_cfp_pairs(protocol: Location, sources: dict[_Key, str]) -> list[Pair]:
    """A pair is two indices. Only the lists say which photos they mean, never the files' order."""
    lists = {letter: _read_list(protocol, letter, sources) for letter in _VIEWS}
    names = ("FF", "FP")
    splits = [(protocol / "Split" / name).children() for name in names]
    folds = max(
        [2, *(int(f.name) for split in splits for f in split if re.fullmatch("[0-9]{2}", f.name))]
    )
    pairs: list[Pair] = []
    for name in names:
        sizes = {}
        for fold in range(folds):
            for same in (True, False):
                file = protocol / f"Split/{name}/{fold + 1:02}/{'same' if same else 'diff'}.txt"
                lines = read_lines(file)
                sizes[file] = len(lines)
                for where, line in lines:
                    keys = _read_pair(where, line, same, [lists[letter] for letter in name])
                    pairs.append(Pair(name, fold, sources[keys[0]], sources[keys[1]], same))
        shortest, most = min(sizes, key=sizes.__getitem__), max(sizes.values())
        if sizes[shortest] < max(most, 1):
            raise InputError(f"{shortest} has {sizes[shortest]} pairs, and other folds {most}.")
    return pairs


def _key(fields: tuple[str, ...]) -> _Key:
    return tuple(map(str.lower, fields))


def _read_list(protocol: Location, letter: str, sources: dict[_Key, str]) -> dict[int, _Key]:
    listed: dict[int, _Key] = {}
    for where, line in read_lines(protocol / f"Pair_list_{letter}.txt"):
        found = _LISTED.fullmatch(line.replace("\\", "/"))
        if not found or found[3].lower() != _VIEWS[letter] or int(found[1]) in listed:
            raise InputError(f"{where}: expected a new index and a {_VIEWS[letter]} photo's path.")
        listed[int(found[1])] = key = _key(found.groups()[1:])
        if key not in sources:
            raise InputError(f"{where}: there is no photo {'/'.join(key)}.")
    return listed


def _read_pair(where: str, line: str, same: bool, lists: list[dict[int, _Key]]) -> list[_Key]:
    if not (found := _PAIR.fullmatch(line)):
        raise InputError(f"{where}: expected two indices, such as `1,2`, not `{line[:80]}`.")
    try:
        keys = [listed[int(index)] for listed, index in zip(lists, found.groups(), strict=True)]
    except KeyError as error:
        raise InputError(f"{where}: the pair list has no index {error}.") from None
    if (keys[0][0] == keys[1][0]) != same:
        raise InputError(f"{where}: the photos show people {keys[0][0]} and {keys[1][0]}.")
    return keys


def _load(root: Location, profiles: dict[str, str], photo: Photo) -> tuple[Photo, bytes]:
    file = read_file(root / photo.source)
    if fiducials := profiles.get(photo.source):
        try:
            x = [float(line.partition(",")[0]) for _, line in read_lines(root / fiducials)]
            photo = replace(photo, yaw_deg=90 if x[21] > x[0] else -90)
        except (ValueError, IndexError):
            raise InputError(f"{root / fiducials} must hold 30 lines of `x,y`.") from None
    return replace(photo, box=Box.whole(decode_photo(file))), file
