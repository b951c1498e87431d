"""Each figure by its name, as SVG."""

from collections.abc import Callable, Mapping
from typing import Any

from matplotlib.figure import Figure

from posetune.report.figures import pose_sets, search, variants
from posetune.report.figures.drawing import drawn
from posetune.report.schema import Results

_FIGURES: dict[str, Callable[[Results], Figure]] = {
    "rank1": search.rank1_by_yaw,
    "history": search.history,
    "pareto": search.pareto,
    "slices": search.slices,
    "importance": search.importance,
    "forest": variants.forest,
    "by_yaw": variants.by_yaw,
    "frontier": pose_sets.frontier,
    "one_pose": pose_sets.one_pose,
    "by_probe": pose_sets.by_probe,
    "matrix": pose_sets.matrix,
    "training": pose_sets.training,
}


def draw(name: str, results: Results) -> bytes:
    return drawn(lambda: _FIGURES[name](results))


def draw_tsne(results: Results, pictures: Mapping[str, Any]) -> bytes:
    return drawn(lambda: variants.tsne(results, pictures))
