"""The gallery and the probes that a table marks itself."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from poseface.data.face import Role
from poseface.data.poses import is_frontal, is_turned


def has_roles(labels: pa.Table) -> bool:
    return "role" in labels.column_names and labels["role"].null_count < len(labels)


def is_marked(labels: pa.Table, *roles: Role) -> NDArray[np.bool_]:
    if not has_roles(labels):
        return np.zeros(len(labels), bool)
    return np.array(pc.is_in(labels["role"], pa.array(roles)), bool)


def is_reference(labels: pa.Table) -> NDArray[np.bool_]:
    """In a training pair: a gallery face, or a frontal one without a role."""
    return is_marked(labels, "gallery") | (is_frontal(labels) & ~is_marked(labels, "probe"))


def is_peer(labels: pa.Table) -> NDArray[np.bool_]:
    """In a training pair: a probe, or a turned face without a role."""
    return is_marked(labels, "probe") | (is_turned(labels) & ~is_marked(labels, "gallery"))


def distractors(labels: pa.Table) -> set[str]:
    """The people who are in the gallery, and have no probe."""
    enrolled = labels["identity"].filter(is_marked(labels, "gallery")).unique()
    sought = labels["identity"].filter(is_marked(labels, "probe")).unique()
    return set(enrolled.to_pylist()) - set(sought.to_pylist())
