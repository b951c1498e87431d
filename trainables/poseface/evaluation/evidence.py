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


def unit_length(embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
    lengths = np.linalg.norm(embeddings, axis=1, keepdims=True)
    return np.asarray(embeddings / lengths.clip(min=1e-12), np.float32)
