"""Checks that no photo can stand on both sides of a split."""

from collections.abc import Sequence

from poseface.data.table import FaceTable
from poseface.errors import InputError


def refuse_shared_photos(tables: Sequence[FaceTable]) -> None:
    """Refuse an image of the target (the last table) that is also filed under another person."""
    owners: dict[bytes, tuple[int, str]] = {}
    target = len(tables) - 1
    for number in reversed(range(len(tables))):
        table = tables[number]
        for photo, name in zip(
            table.photo_hashes, table.labels["identity"].to_pylist(), strict=True
        ):
            if number == target:
                owners.setdefault(photo, (number, name))
            if owners.get(photo, (number, name)) != (number, name):
                raise InputError(
                    f"The same photo is filed under {owners[photo][1]} in {tables[target].folder} "
                    f"and under {name} in {table.folder}, so it could be both trained and tested "
                    "on. Remove one of them."
                )
