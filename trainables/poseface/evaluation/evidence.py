"""What every protocol is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface.data.pair_lists import Pair
from poseface.evaluation.lineup import Captures, Lineup, line_up
from poseface.evaluation.protocol_settings import ProtocolSettings


@dataclass(frozen=True)
class Evidence:
    labels: pa.Table
    views: NDArray[np.float32]
    """[views, faces, features]: as they are, then perhaps mirrored, then perhaps from afar."""
    pairs: Sequence[Pair]
    captures: Captures
    settings: ProtocolSettings
    seed: int

    @cached_property
    def lineup(self) -> Lineup:
        return line_up(self.labels, self.captures)

    @property
    def from_afar(self) -> NDArray[np.float32] | None:
        """What stands for a probe and for the second face of a pair, if it is there."""
        return self.views[2] if len(self.views) > 2 else None

    def as_scored(self, probes: NDArray[np.intp]) -> NDArray[np.float32]:
        """[faces, features]: each face as it is, but these from afar if that view is there."""
        if self.from_afar is None:
            return np.asarray(self.views[0])
        embeddings: NDArray[np.float32] = self.views[0].copy()
        embeddings[probes] = self.from_afar[probes]
        return embeddings
