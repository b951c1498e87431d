"""What this machine fetches from S3, or makes, once for all of its processes."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator, Set
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from poseface.errors import InputError
from poseface.location import Location

_MOST_BYTES = 40 * 2**30
"""Beyond this, the least recently used copies go, unless they are in use."""


def local_copy(
    source: Location,
    name: str,
    check: Callable[[Location], None] = lambda copy: None,
    suffix: str = "",
    transfer: Callable[[Location, Location], None] = Location.copy_to,
) -> AbstractContextManager[Location]:
    """`check` sees a new copy before anyone uses it, and raises to reject it."""

    def fetch(copy: Location) -> None:
        transfer(source, copy)
        check(copy)

    return cached(name, fetch, suffix)


@contextmanager
def cached(name: str, make: Callable[[Location], None], suffix: str = "") -> Iterator[Location]:
    """It stays while the block runs. `name` must stand for what `make` writes and nothing else."""
    root, content = _root(), f"content{suffix}"
    copy, draft = Location(str(root / name)), Location(str(root / f".{name}.draft"))
    with (root / f".{name}.use").open("w") as use:
        fcntl.flock(use, fcntl.LOCK_SH)
        with FileLock(root / f".{name}.fetch"):
            if not copy.exists():
                _make_room(root)
                draft.delete()
                try:
                    Path(draft.path).mkdir()
                    make(draft / content)
                    Path(draft.path).rename(copy.path)
                finally:
                    draft.delete()
        os.utime(copy.path)
        yield copy / content


def stamp(name: str, mark: str) -> Path:
    """An empty file by which this machine's processes can remember a check."""
    return _root() / f".{name}.{mark}.checked"


def copies_of(names: Set[str]) -> list[Location]:
    """Of the inputs with these digests and the stages with these keys, whole or half fetched."""
    folders = {path: _name(path) for path in sorted(_root().iterdir()) if path.is_dir()}
    return [Location(str(p)) for p, n in folders.items() if {n, n.rpartition("-")[0]} & names]


def drop(copy: Location) -> None:
    with FileLock(_root() / ".evict"):
        if not _drop_unless_in_use(Path(copy.path)):
            raise InputError(f"{copy} is in use on this machine. Try again once it is not.")


def _name(copy: Path) -> str:
    return copy.name.removeprefix(".").removesuffix(".draft")


def _root() -> Path:
    if chosen := os.environ.get("POSETUNE_CACHE"):
        root = Path(chosen, "posetune-cache").absolute()
    else:
        root = Path(tempfile.gettempdir(), f"posetune-cache-{os.getuid()}")
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    if root.stat().st_uid != os.getuid():
        raise InputError(
            f"{root} belongs to another user. Set POSETUNE_CACHE to a folder of yours."
        )
    return root


def _make_room(root: Path) -> None:
    with FileLock(root / ".evict"):
        copies = sorted(Location(str(root)).children(), key=lambda c: -Path(c.path).stat().st_mtime)
        total = 0
        for copy in copies:
            total += sum(copy.sizes().values())
            if total > _MOST_BYTES:
                _drop_unless_in_use(Path(copy.path))


def _drop_unless_in_use(copy: Path) -> bool:
    with copy.with_name(f".{_name(copy)}.use").open("w") as use, suppress(BlockingIOError):
        fcntl.flock(use, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Renamed first, so that a copy is never seen half deleted.
        draft = copy.with_name(f".{_name(copy)}.draft")
        if copy != draft and copy.exists():
            Location(str(draft)).delete()
            copy.rename(draft)
        Location(str(draft)).delete()
        return True
    return False
