"""Finds out how much memory and disk the machines have."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path

from poseface.location import Location
from posetune.execution.cluster import Capacity

_CONTAINERS_LIMIT = Path("/sys/fs/cgroup/memory.max")
_GPU_GB = {
    "T4": 16,
    "V100": 16,
    "L4": 24,
    "A10G": 24,
    "A100": 40,
    "L40S": 48,
    "H100": 80,
    "H200": 141,
}
"""By Ray's name for a GPU. Where one name has two sizes, it is the smaller."""


def of_this_machine(storage: Location | None) -> Capacity:
    """The disk is what is free under a local `storage`, or else for temporary files."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        memory = min(memory, int(_CONTAINERS_LIMIT.read_text()))
    if storage is None:
        return Capacity(memory / 1e9, _own_gpu_gb())
    place = Path(storage.path if storage.is_local else tempfile.gettempdir())
    existing = next(each for each in (place, *place.parents) if each.exists())
    return Capacity(memory / 1e9, _own_gpu_gb(), shutil.disk_usage(existing).free / 1e9)


def of_nodes(offers: Sequence[Mapping[str, float]]) -> Capacity:
    """From the resources of Ray's nodes, which say nothing of their disks."""
    working = [offer for offer in offers if offer.get("CPU")]
    names = {key.removeprefix("accelerator_type:") for offer in working for key in offer}
    return Capacity(
        min((offer.get("memory", inf) / 1e9 for offer in working), default=inf),
        min((_GPU_GB[name] for name in names & _GPU_GB.keys()), default=inf),
    )


def _own_gpu_gb() -> float:
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    with suppress(OSError, subprocess.SubprocessError, ValueError):
        said = subprocess.run(query, capture_output=True, check=True, text=True, timeout=10).stdout
        return min(map(int, said.split())) * 2**20 / 1e9
    return inf
