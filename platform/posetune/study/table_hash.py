"""Hashes all that stages read of a face table."""

import hashlib

from poseface.data.pair_lists import read_pairs
from poseface.data.table import FaceTable


def table_hash(table: FaceTable) -> str:
    """Of its rows and its pair lists. Without pair lists, it is the table's `digest`."""
    if not (pairs := read_pairs(table.folder)):
        return table.digest
    return hashlib.sha256(repr([table.digest, *map(tuple, pairs)]).encode()).hexdigest()
