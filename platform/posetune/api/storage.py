"""The commands on a storage. They need neither Ray nor the study's file."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from poseface.errors import InputError, suggest
from posetune.api.locations import DEFAULT_STORAGE, Place

if TYPE_CHECKING:
    from posetune.store.cleaning import Found

Listing = list[dict[str, Any]]


def status(name: str | None = None, *, storage: Place = DEFAULT_STORAGE) -> list[dict[str, Any]]:
    """Return the progress of one study, or of all of them.

    name: The name of the study to show. Default: every study.
    """
    from poseface.location import Location
    from posetune.store.status import statuses

    return statuses(Location.of(storage), name)


def clean(*, storage: Place = DEFAULT_STORAGE, confirm: Callable[[Listing], bool]) -> Listing:
    """Delete the stored stages that no study uses, if `confirm` accepts their list.

    Returns what was deleted.
    """
    from poseface.location import Location
    from posetune.store.cleaning import find_unused, free

    unused = find_unused(root := Location.of(storage))
    return _listed(free(root, unused)) if unused and confirm(_listed(unused)) else []


def delete(
    name: str, *, storage: Place = DEFAULT_STORAGE, confirm: Callable[[Listing], bool]
) -> Listing:
    """Delete everything that is stored for a study, if `confirm` accepts the list of it.

    Returns the list that was acted on. An item that is not erased says why in `stays`.

    name: The name of the study to delete.
    """
    from poseface.location import Location
    from posetune.store.deleting import Holdings
    from posetune.store.lease import sole_driver
    from posetune.store.studies import StudyStore, study_names
    from posetune.tracking.erasing import find_tracked

    holdings = Holdings(records := StudyStore(root := Location.of(storage), name))
    holdings.refuse_unfit()
    tracked = find_tracked(records)
    if not records.folder.exists() and all(each.stays for each in tracked):
        known = study_names(root)
        missing = f"There is no study {name} in {root}. {suggest(name, known) if known else ''}"
        raise InputError("\n".join([missing, *(f"{e.what}: {e.stays}" for e in tracked)]))
    if not confirm(_listed(tracked + holdings.find(), "stays")):
        return []
    with sole_driver(records.folder):
        # Found again, as this study or another may have run meanwhile.
        found = find_tracked(records) + holdings.find()
        (records.folder / "results.json").delete()
        for each in found:
            if not each.stays:
                each.erase()
    if not records.exists():  # Only the lock is left, unless a new study has taken the name.
        records.folder.delete()
    return _listed(found, "stays")


def _listed(found: list["Found"], *more: str) -> Listing:
    keys = ("place", "what", "bytes", *more)
    return [{key: getattr(each, key) for key in keys} for each in found]
