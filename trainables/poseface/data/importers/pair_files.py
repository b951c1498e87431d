"""Reads a list of pairs, in whichever of the published forms it has."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from posixpath import splitext
from typing import NamedTuple

from poseface.data.importers.dataset import Photo
from poseface.data.importers.files import read_lines
from poseface.data.pair_lists import Pair
from poseface.errors import InputError
from poseface.location import Location

_FOLDS = 10
_HALF = re.compile(r"(?:mis)?match(pairs.*)")
"""The comma-separated copies of LFW's development lists have a file for each kind of pair."""
_NUMBER = re.compile(r"[0-9]{1,7}")
_FLAGS = {"1": True, "true": True, "0": False, "false": False}
_FORMS = (
    "LFW's `name number number` and `name number other_name number`, CPLFW's two lines of "
    "`photo flag`, or `photo photo same`"
)


class _Line(NamedTuple):
    where: str
    cells: list[str]

    def unlike(self, form: str) -> InputError:
        return InputError(f"{self.where}: expected {form}, not `{' '.join(self.cells)[:80]}`.")


class _Entry(NamedTuple):
    where: str
    photos: tuple[str, str]
    same: bool
    fold: int | None = None


def files_of(file: Location) -> list[Location]:
    """The list, or both of its halves."""
    if not (half := _HALF.fullmatch(file.name)):
        return [file]
    halves = [file.parent / f"{kind}{half[1]}" for kind in ("match", "mismatch")]
    if file.is_file() and (absent := [each.name for each in halves if not each.is_file()]):
        raise InputError(f"{file} holds one kind of pair. Put {absent[0]} beside it.")
    return halves


def read_pair_list(file: Location, photos: Sequence[Photo], published: str = "") -> list[Pair]:
    """The protocol is named after the file, unless it has the form of the `published` one."""
    lines = [line for each in files_of(file) for line in _lines(each)]
    promise = list(map(int, lines.pop(0).cells)) if lines and _is_promise(lines[0]) else []
    if not lines:
        raise InputError(f"{file} lists no pairs.")
    first, folds = lines[0].cells, None
    if promise or (len(first) > 2 and _NUMBER.fullmatch(first[1])):
        entries = list(map(_numbered, lines))
        folds = _blocks(entries, promise, file)
        published *= folds > 1
    elif len(first) == 2:
        entries = list(_flagged(lines, file))
    elif len(first) == 3:
        entries, published = list(map(_named, lines)), ""
    else:
        raise lines[0].unlike(_FORMS)
    stem = splitext(_HALF.sub(r"\1", file.name))[0]
    in_folds = _folds(entries, folds if folds != 1 else None, file)
    sources = _sources(entries, photos, file)
    return [
        Pair(published or stem, fold, *own, entry.same)
        for entry, fold, own in zip(entries, in_folds, sources, strict=True)
    ]


def _lines(file: Location) -> list[_Line]:
    """Without a row of headings, which has neither a number, a flag nor a file's suffix."""
    texts = read_lines(file)
    separator = next((s for s in ",;" if texts and s in texts[0][1]), None)
    lines = []
    for where, text in texts:
        try:
            cells = next(csv.reader([text], delimiter=separator)) if separator else text.split()
        except csv.Error as error:
            raise InputError(f"{where}: {error}.") from None
        if cells := list(filter(None, map(str.strip, cells))):
            lines.append(_Line(where, cells))
    start = lines[0].cells if lines else []
    has_data = any(
        c.isdigit() or c.lower() in _FLAGS or splitext(c)[1][1:].isalpha() for c in start
    )
    return lines if has_data else lines[1:]


def _is_promise(line: _Line) -> bool:
    """LFW's first line: perhaps its folds, and then the pairs of each kind in one."""
    return len(line.cells) <= 2 and all(map(_NUMBER.fullmatch, line.cells))


def _numbered(line: _Line) -> _Entry:
    match line.cells:
        case [name, one, other]:
            named = (name, one), (name, other)
        case [name, one, other_name, other] if name != other_name:
            named = (name, one), (other_name, other)
        case _:
            raise line.unlike("`name number number` or `name number other_name number`")
    if not all(_NUMBER.fullmatch(number) for _, number in named):
        raise line.unlike("a photo's number after each name")
    first, second = (f"{name}_{int(number):04}" for name, number in named)
    return _Entry(line.where, (first, second), len(line.cells) == 3)


def _blocks(entries: Sequence[_Entry], promise: Sequence[int], file: Location) -> int:
    """In LFW's form, each fold lists its pairs of one person, and then as many of two."""
    leading = len(list(next(groupby(entries, lambda entry: entry.same))[1]))
    folds, each = [1, *promise][-2:] if promise else (len(entries) // (2 * leading), leading)
    if promise and len(entries) != 2 * folds * each:
        raise InputError(f"{file} promises {2 * folds * each} pairs, but has {len(entries)}.")
    rule = f"Each fold must have {each} pairs of one person, and then {each} of two."
    for number, entry in enumerate(entries):
        if entry.same != (number // each % 2 == 0):
            raise InputError(f"{entry.where}: this pair is out of place. {rule}")
    if len(entries) != 2 * folds * each:
        raise InputError(f"{file} ends within a fold. {rule}")
    return folds


def _flagged(lines: Sequence[_Line], file: Location) -> Iterator[_Entry]:
    """The flag is 0 for two people. For one, it is 1 in CPLFW, and the fold from 1 in CALFW."""
    for line in lines:
        if len(line.cells) != 2 or not _NUMBER.fullmatch(line.cells[1]):
            raise line.unlike("`photo flag`")
    flags = [int(line.cells[1]) for line in lines]
    if len(lines) % 2:
        raise InputError(f"{file} has two lines a pair, but {len(lines)} lines.")
    if (same := sum(map(bool, flags[::2]))) != (different := len(lines) // 2 - same):
        raise InputError(
            f"{file} has {same} pairs of one person and {different} of two, where this form has "
            "as many of each. Is it cut short?"
        )
    are_folds = max(flags) > 1
    for at in range(0, len(lines), 2):
        (one, other), flag = lines[at : at + 2], flags[at]
        if flag != flags[at + 1]:
            raise other.unlike(f"the flag {flag}, as in the pair's first line")
        fold = flag - 1 if flag and are_folds else None
        yield _Entry(one.where, (one.cells[0], other.cells[0]), bool(flag), fold)


def _named(line: _Line) -> _Entry:
    if len(line.cells) != 3 or line.cells[2].lower() not in _FLAGS:
        raise line.unlike("`photo photo same`, where same is 1 or 0")
    return _Entry(line.where, (line.cells[0], line.cells[1]), _FLAGS[line.cells[2].lower()])


def _folds(entries: Sequence[_Entry], count: int | None, file: Location) -> Iterator[int]:
    """Each kind is cut into equal runs by itself, since a list may hold all of one kind first."""
    sizes, seen = Counter(entry.same for entry in entries), Counter[bool]()
    if (fewest := min(sizes[True], sizes[False])) < 2:
        raise InputError(
            f"{file} has {sizes[True]} pairs of one person and {sizes[False]} of two. "
            "Verification needs two or more of each."
        )
    stated = {entry.fold for entry in entries} - {None}
    if stated != set(range(len(stated))):
        raise InputError(f"{file} has flags above 1, so they must number its folds from 1.")
    count = count or len(stated) or min(_FOLDS, fewest)
    for entry in entries:
        yield seen[entry.same] * count // sizes[entry.same] if entry.fold is None else entry.fold
        seen[entry.same] += 1


def _sources(
    entries: Sequence[_Entry], photos: Sequence[Photo], file: Location
) -> list[tuple[str, str]]:
    """A list names a photo by the end of its path. Aligned copies often have another suffix."""
    by_stem = defaultdict(list)
    for photo in photos:
        by_stem[splitext(photo.source.rpartition("/")[2])[0]].append(photo)

    def find(name: str, where: str) -> Photo:
        path = name.replace("\\", "/").removeprefix("./")
        for end in (path, splitext(path)[0]):
            last = end.rpartition("/")[2]
            near = [p for stem in {last, splitext(last)[0]} for p in by_stem.get(stem, ())]
            found = [p for p in near if p.source == end] or [
                p
                for p in near
                if any(f"/{s}".endswith(f"/{end}") for s in (p.source, splitext(p.source)[0]))
            ]
            if len(found) > 1:
                raise InputError(f"{where}: {name} may be {found[0].source} or {found[1].source}.")
            if found:
                return found[0]
        raise InputError(f"{where}: there is no photo {name}.")

    both = [[find(name, entry.where) for name in entry.photos] for entry in entries]
    # A published list is kept with its few wrong labels, so that figures stay comparable.
    odd = [
        e for e, (a, b) in zip(entries, both, strict=True) if e.same != (a.identity == b.identity)
    ]
    if 2 * len(odd) > len(entries):
        raise InputError(
            f"Most flags of {file} contradict the photos' people, first at {odd[0].where}. "
            "1 must mean one person, and 0 two."
        )
    return [(first.source, second.source) for first, second in both]
