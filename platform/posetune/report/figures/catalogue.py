"""Each figure by its name, as SVG."""

from collections.abc import Callable, Mapping
from typing import Any

from matplotlib.figure import Figure

from posetune.report.figures import pose_sets, search, variants
from posetune.report.figures.drawing import NARROW_IN, drawn
from posetune.report.schema import Results

_FIGURES: dict[str, Callable[[Results], Figure]] = {
    "rank1": search.rank1_by_yaw,
    "history": search.history,
    "pareto": search.pareto,
    "slices": search.slices,
    "importance": search.importance,
    "forest": variants.forest,
    "by_yaw": variants.by_yaw,
    "shots": pose_sets.shots,
    "frontier": pose_sets.frontier,
    "one_pose": pose_sets.one_pose,
    "by_probe": pose_sets.by_probe,
    "matrix": pose_sets.matrix,
    "training": pose_sets.training,
}


def draw(
    name: str, results: Results, pictures: Mapping[str, Any] | None = None
) -> tuple[bytes, bytes]:
    """For a page, and for a phone. Only `tsne` needs `pictures`."""

    def figure() -> Figure:
        return variants.tsne(results, pictures or {}) if name == "tsne" else _FIGURES[name](results)

    return drawn(figure), drawn(figure, NARROW_IN)
