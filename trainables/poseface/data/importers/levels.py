"""Tells which level of a tree's folders names people, and refuses a tree that leaves it in doubt.

`Ann/day1/1.jpg` and `day1/Ann/1.jpg` have one shape, so names decide first, and then numbers:
people usually outnumber the occasions on which they were photographed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from poseface.data.face import Role, SplitName
from poseface.data.importers.dataset import Photo
from poseface.errors import InputError
from poseface.location import Location

SPLIT_NAMES: Mapping[str, SplitName] = {
    "train": "train",
    "training": "train",
    "dev": "validation",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
ROLE_NAMES: Mapping[str, Role] = {
    "gallery": "gallery",
    "probe": "probe",
    "probes": "probe",
    "query": "probe",
    "queries": "probe",
}
_ROLE = r"(gallery|galleries|probes?|query|queries|enroll?(ment)?)([\W_]?(set|images|\d+))?"
_NOT_A_PERSON = re.compile(
    rf"{_ROLE}|(19|20)\d\d[-_.]\d\d([-_.]\d\d.*)?|(session|sess|day|week|visit|take|cam|camera|"
    r"video|clip|batch|part|group|set|fold|site|pose|light)[\W_]?(\d+|(?<=[\W_])[a-z])|images?|"
    r"photos?|faces|raw|aligned|cropped|front(al)?|profile|left|right|neutral|smil(e|ing)|"
    r"indoors?|outdoors?|male|female|men|women",
    re.IGNORECASE,
)
_SPLITS_WITHIN = re.compile(r"([^/]+)/(?:train|test)(?:ing)?/[^/]+/", re.IGNORECASE)
_YEAR = re.compile(r"(19|20)\d\d")
_MOST_OCCASIONS = 20
_WAY_OUT = "Give the folder that holds a folder for each person, or list the photos in a manifest."


def are_splits(root: Location, paths: Iterable[str]) -> bool:
    """Whether the top folders are splits, and not people, some of whom may be called Val or Dev."""
    inner, with_photos = _folders(paths)
    named = {name: SPLIT_NAMES[name.lower()] for name in inner if name.lower() in SPLIT_NAMES}
    nested = [name for name in named if inner[name]]
    trains = [name for name in nested if named[name] == "train"]
    if others := sorted(inner.keys() - named.keys()):
        usual = sum(bool(inner[name]) for name in others) > 1
        doubtful = trains or [
            name for name in nested if not (usual or name in with_photos or _occasions(inner[name]))
        ]
        if not doubtful:
            return False
        raise InputError(
            f"{root} holds {doubtful[0]}, which may be a split or a person, beside {others[0]}, "
            "which is no split. Put everyone under train, val or test, or use a manifest."
        )
    if "train" in named.values() or len(named) < 2:
        return True
    if all(_occasions(inner[name]) for name in nested):
        return False
    if "test" in named.values():
        return True
    raise InputError(f"{root} holds {' and '.join(named)}: splits, or people? {_WAY_OUT}")


def without_roles(root: Location, paths: Sequence[str]) -> list[tuple[str, Role | None]]:
    """Each path from its person on, and its role, if the top folders are a gallery and probes."""
    inner, with_photos = _folders(paths)
    if {ROLE_NAMES.get(name.lower()) for name in inner} != {"gallery", "probe"}:
        return [(path, None) for path in paths]
    if with_photos:
        raise InputError(
            f"In {root}, {min(with_photos)} holds photos that are in no person's folder. Put "
            "each in one, or list the photos in a manifest with a role column."
        )
    parted = (path.split("/", 1) for path in paths)
    return [(rest, ROLE_NAMES[top.lower()]) for top, rest in parted]


def require_enrolled(where: Location, photos: Sequence[Photo]) -> None:
    """If photos have roles, then some probe's person must be in the gallery."""
    enrolled, sought = ({p.identity for p in photos if p.role == r} for r in ("gallery", "probe"))
    if (enrolled or sought) and not enrolled & sought:
        raise InputError(
            f"{where} has {len(enrolled)} people in its gallery and {len(sought)} with probes, "
            "but nobody with both. A person must have one name in the two."
        )


def require_people(root: Location, paths: Sequence[str]) -> None:
    """Each path must start with a person."""
    inner, with_photos = _folders(paths)
    if len(inner) == 1:
        ((name, within),) = inner.items()
        if not with_photos or (len(within) > 1 and not _occasions(within)):
            raise InputError(
                f"{root} holds one folder, {name}, which would be one person. {_WAY_OUT}"
            )
    holders = {name: within for name, within in inner.items() if not _occasions(within)}
    counts = Counter(folder for within in holders.values() for folder in within)
    shared = {folder for folder, count in counts.items() if count > 1}
    no_names = len(inner) > 1 and all(map(_NOT_A_PERSON.fullmatch, inner))
    split_within = {found[1] for found in map(_SPLITS_WITHIN.match, paths) if found}
    for name in inner:
        within = holders.get(name, set())
        if (
            no_names
            or name in split_within
            or re.fullmatch(_ROLE, name, re.IGNORECASE)
            or (within and _NOT_A_PERSON.fullmatch(name))
            or len(within & shared) >= max(len(inner), 2)
            or (len(holders) == len(inner) and len(within) > max(len(inner), _MOST_OCCASIONS))
        ):
            holding = f", which holds {', '.join(sorted(within)[:3])}," if within else ""
            raise InputError(
                f"In {root}, the folder {name}{holding} does not look like one person, but would "
                f"become one. {_WAY_OUT}"
            )


def _folders(paths: Iterable[str]) -> tuple[dict[str, set[str]], set[str]]:
    """The folders in each top folder, and the top folders that hold photos of their own."""
    inner, with_photos = defaultdict[str, set[str]](set), set()
    for top, *within in (path.split("/")[:-1] for path in paths if "/" in path):
        inner[top].update(within[:1])
        if not within:
            with_photos.add(top)
    return inner, with_photos


def _occasions(names: Iterable[str]) -> bool:
    return all(_NOT_A_PERSON.fullmatch(name) or _YEAR.fullmatch(name) for name in names)
