"""The command that tries a cluster before a study does."""

import uuid
from contextlib import suppress
from typing import Any

from posetune.api.locations import DEFAULT_STORAGE, Place, lasting


def check(*, storage: Place = DEFAULT_STORAGE) -> list[Any]:
    """Test the storage, MLflow, each node's GPUs and the links between nodes, and say what to fix.

    Each finding has `check`, `ok`, and any `fault` with its `fix`.
    """
    from posetune.diagnosis import finding
    from posetune.execution.connection import connect
    from posetune.store.lease import NO_CONDITIONAL_WRITES
    from posetune.study.resources import Resources
    from posetune.tracking.checks import check_tracking

    note = (root := lasting(storage)) / f"check-{uuid.uuid4().hex}" / "note"
    fault, fix = None, "Give this machine the right to write there."
    try:
        note.write_bytes(b"check", exclusive=True)
        with suppress(FileExistsError):
            note.write_bytes(b"check", exclusive=True)
            fault, _, fix = NO_CONDITIONAL_WRITES.partition(". ")
    except OSError as error:
        fault = str(error)
    found = [finding("storage", fault, fix), *check_tracking(root)]
    try:
        with connect(Resources(), checked=False) as cluster:
            from posetune.execution.checks import check_cluster

            return [*found, *check_cluster(cluster, note)]
    finally:
        with suppress(OSError):
            note.parent.delete()
