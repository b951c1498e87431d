"""Lists a data set's folder once, and accounts for every file in it."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from poseface.data.importers.dataset import DataSet, Photo, UnreadableError
from poseface.errors import InputError
from poseface.location import Location

IMAGE_SUFFIX = r"\.(?:jpe?g|jfif|png|bmp|p[gpn]m|webp|tiff?|gif|avif|hei[cf])"
"""HEIF cannot be read. It is here so that a test split cannot lose such photos."""
_HIDDEN = re.compile(
    r"(^|/)(\.|(\$RECYCLE\.BIN|RECYCLER|System Volume Information|FOUND\.\d+|lost\+found|__MACOSX"
    r"|@eaDir|[#@]recycle|#snapshot|@Recently-Snapshot|__pycache__|Thumbs\.db|desktop\.ini)(/|$))",
    re.IGNORECASE,
)


class Listing:
    """Links are followed. Paths are from `root`."""

    def __init__(self, root: Location) -> None:
        if root.is_file():
            raise InputError(f"{root} is a file. Give the data set's folder, unpacked.")
        self.root = root
        self.unreadable: dict[str, str] = {}
        """Those of `paths` that cannot be opened, each with the reason."""
        self._left_out: dict[str, str] = {}
        self._targets: dict[str, str] = {}
        self._misfit = "it is not part of the data set"
        found = self._walk("", [Path(root.path).resolve()]) if root.is_local else root.sizes()
        self.paths = dict.fromkeys(sorted(found))
        """In order, without those that are left out."""
        self.leave_out(filter(_HIDDEN.search, self.paths), "it is a hidden or system file")

    def matches(self, pattern: str) -> list[re.Match[str]]:
        """The paths that end in this pattern, in any letter case and under any further folders."""
        whole = re.compile(f"(?:.*/)?{pattern}", re.IGNORECASE | re.ASCII | re.DOTALL)
        return list(filter(None, map(whole.fullmatch, self.paths)))

    def photos_like(self, pattern: str, example: str) -> list[re.Match[str]]:
        """The images whose paths, less the suffix, match. There must be some."""
        self._misfit = f"it is not named like {example}"
        if found := self.matches(pattern + IMAGE_SUFFIX):
            return found
        raise InputError(f"{self.root} holds no photos named like {example}.")

    def beside(self, photos: Iterable[Photo], suffix: str) -> dict[str, str]:
        """By each photo's source: its file with this suffix, where it has one."""
        named = {photo.source: photo.source.rpartition(".")[0] + suffix for photo in photos}
        return {source: path for source, path in named.items() if path in self.paths}

    def leave_out(self, paths: Iterable[str], reason: str) -> None:
        for path in list(paths):
            del self.paths[path]
            self._left_out[path] = reason

    def accounted(self, dataset: DataSet, used: Iterable[str] = ()) -> DataSet:
        """With each photo once, and with every file left out that is neither one nor `used`."""

        def load(photo: Photo) -> tuple[Photo, bytes]:
            if reason := self.unreadable.get(photo.source):
                raise UnreadableError(reason)
            return dataset.load(photo)

        left_out = self._left_out | dict(self._second_routes(dataset))
        photos = [photo for photo in dataset.photos if photo.source not in left_out]
        images = {path.string for path in self.matches(f"[^/]*{IMAGE_SUFFIX}")}
        for path in self.paths.keys() - {photo.source for photo in dataset.photos} - set(used):
            reason = self._misfit if path in images else "it is neither a photo nor read for labels"
            left_out[path] = self.unreadable.get(path, reason)
        # Only the first few are printed, so photos come before litter.
        order = sorted(left_out, key=lambda path: (path not in images, path))
        lines = [f"{path}: {left_out[path]}" for path in order]
        return replace(dataset, photos=photos, load=load, left_out=lines)

    def _second_routes(self, dataset: DataSet) -> Iterator[tuple[str, str]]:
        """A file that two people or splits claim is left to the audit."""
        paired = {name for pair in dataset.pairs for name in (pair.first, pair.second)}
        seen: dict[object, str] = {}
        photos = dataset.photos if self._targets else ()
        for photo in sorted(photos, key=lambda photo: photo.source in self._targets):
            file = self._targets.get(photo.source, photo.source)
            first = seen.setdefault((file, photo.identity, photo.split), photo.source)
            if first != photo.source and photo.source not in paired:
                yield photo.source, f"it is the same file as {first}"

    def _walk(self, within: str, route: list[Path]) -> Iterator[str]:
        """`route` has the real place of each folder on the way here."""
        here = route[-1]
        try:
            entries = list(os.scandir(here))
        except PermissionError:
            if not _HIDDEN.search(within):
                raise InputError(f"You have no permission to read {self.root / within}.") from None
            yield within
            return
        elsewhere = here != route[0] / within
        for entry in entries:
            path = within + os.fsencode(entry.name).decode(errors="backslashreplace")
            linked = entry.is_symlink()
            if linked and _HIDDEN.search(path):
                yield path
            elif linked and not Path(entry).exists():
                self.unreadable[path] = "it is a link that leads nowhere"
                yield path
            elif not entry.is_dir():
                if "\\" in path and not (route[0] / path).exists():
                    self.unreadable[path] = "its name is not UTF-8 text"
                elif linked or elsewhere:
                    self._targets[path] = os.path.relpath(os.path.realpath(entry), route[0])
                yield path
            elif linked and (reason := _detour(Path(entry), route)):
                self._left_out[path] = reason
            else:
                yield from self._walk(f"{path}/", [*route, Path(entry).resolve()])


def _detour(link: Path, route: list[Path]) -> str | None:
    """Why a link to a folder is not followed."""
    if any(folder.is_relative_to(link.resolve()) for folder in route):
        return "it is a link to a folder that holds it"
    target = link.parent / link.readlink()
    if target.parent.resolve() == link.parent and not _HIDDEN.search(target.name):
        return f"it is another name for the folder {target.name} beside it"
    return None
