"""The commands on a storage. They need neither Ray nor the study's file."""

from collections.abc import Callable
from typing import Any

from posetune.api.places import DEFAULT_STORAGE, Place


def status(name: str | None = None, *, storage: Place = DEFAULT_STORAGE) -> list[dict[str, Any]]:
    """The progress of this study, or of all."""
    from poseface.location import Location
    from posetune.store.status import statuses

    return statuses(Location.of(storage), name)


def clean(
    *, storage: Place = DEFAULT_STORAGE, confirm: Callable[[list[dict[str, Any]]], bool]
) -> list[dict[str, Any]]:
    """Hand what no study uses to `confirm`, and delete it if that agrees. Gives what went."""
    from poseface.location import Location
    from posetune.store.cleaning import Unused, find_unused, free

    def listed(found: list[Unused]) -> list[dict[str, Any]]:
        return [
            {"place": str(each.place), "what": each.what, "bytes": each.bytes} for each in found
        ]

    root = Location.of(storage)
    unused = find_unused(root)
    return listed(free(root, unused)) if unused and confirm(listed(unused)) else []
