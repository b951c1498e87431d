"""Switches off Ray Train's rendezvous, which opens a port to the whole network.

On one machine, workers meet in a file instead. This module imports no torch, which saves Train's
controller the seconds that loading it takes.
"""

from dataclasses import dataclass

from ray.train.backend import Backend, BackendConfig


class _SharedGpus(Backend):
    share_cuda_visible_devices = True


@dataclass
class NoRendezvous(BackendConfig):
    """Stands in for a `TorchConfig`."""

    backend: str | None = None

    @property
    def backend_cls(self) -> type[Backend]:
        return _SharedGpus
