"""The figures about pose sets."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator, ScalarFormatter

from posetune.report.conclusion import SET_TITLES
from posetune.report.figures.drawing import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    blank,
    is_narrow,
    legend,
    new_figure,
)
from posetune.report.poses.shots import to_photograph
from posetune.report.schema import Results, ScoredSet

Cells = Sequence[Mapping[str, Any]]

_MOST_LINEAR_SIZES = 24
_ROW_IN = 0.27


def shots(results: Results) -> Figure:
    """As the photographer sees them: each mark is where the nose points."""
    assert results.gallery
    chosen, every = to_photograph(results.gallery), results.gallery.all_poses.poses
    assert chosen

    def places(poses: Cells) -> Any:
        return np.array([(pose["yaw_deg"], pose["pitch_deg"] or 0) for pose in poses], float)

    (all_x, all_y), (chosen_x, chosen_y) = places(every).T, places(chosen.poses).T
    yaws, pitches = np.unique(all_x), np.unique(all_y)
    figure, axes = new_figure(1.7 + 0.33 * len(pitches))
    axes.scatter(all_x, all_y, s=20, c="none", edgecolors=GREY)
    axes.scatter(chosen_x, chosen_y, s=230, c=BLUE, zorder=3)
    for number, (yaw, pitch) in enumerate(places(chosen.poses), start=1):
        axes.text(
            yaw, pitch, str(number), color="white", ha="center", va="center_baseline", zorder=4
        )
    yaws = yaws[:: ceil(len(yaws) / _most_columns_with_figures())]
    axes.set_xticks(yaws, [f"{abs(yaw):g}°" for yaw in yaws])
    tilts = [f"{abs(p):g}° {'up' if p > 0 else 'down'}" if p else "level" for p in pitches]
    axes.set_yticks(pitches, tilts)
    axes.set_ylim(pitches[0] - 12, pitches[-1] + 12)
    axes.margins(x=0.08)
    axes.set_xlabel("← to their right | to their left →\n(as the camera sees them turn)")
    return figure


def one_pose(results: Results) -> Figure:
    return _heat_maps({"": _maps(results)["one_gallery_pose"]}, "Gallery's yaw")


def by_probe(results: Results) -> Figure:
    maps = _maps(results)["by_probe_pose"]
    return _heat_maps({SET_TITLES[name]: own for name, own in maps.items() if own}, "Probe's yaw")


def matrix(results: Results) -> Figure:
    cells = {"": _maps(results)["probe_by_gallery_yaw"]}
    return _heat_maps(cells, "Probe's yaw", "gallery_yaw_deg", "Gallery's yaw")


def _maps(results: Results) -> dict[str, Any]:
    assert results.gallery
    return results.gallery.maps


def frontier(results: Results) -> Figure:
    assert results.gallery
    figure, axes = new_figure(3.8)
    found, priced = results.gallery, results.gallery.settings["costs"]

    def place(step: ScoredSet) -> float:
        return step.cost if priced else step.size

    places, held_out = list(map(place, found.frontier)), [s.held_out for s in found.frontier]
    low, high = [own.low for own in held_out], [own.high for own in held_out]
    axes.fill_between(places, low, high, color=BLUE, alpha=0.1, lw=0)
    axes.plot(
        places, [own.rank1 for own in held_out], "o-", color=BLUE, ms=4, label="Held out, 95%"
    )
    best = [step.rank1 for step in found.frontier]
    axes.plot(places, best, ":", color=BLUE, label="Best set (optimistic)")
    if mirrored := results.gallery_with_mirrors:
        line = list(map(place, mirrored.frontier)), [s.held_out.rank1 for s in mirrored.frontier]
        axes.plot(*line, "^-", color=GREEN, ms=4, lw=1, label="Held out, with mirrors")
    axes.axhline(found.all_poses.rank1, color=GREY, linestyle="--", label="All poses")
    if paper := found.paper:
        axes.plot(place(paper), paper.rank1, "s", color=ORANGE, label=SET_TITLES["paper"])
    if marked := found.estimate or found.choice:
        title = "The best estimate" if found.estimate else SET_TITLES["choice"]
        axes.axvline(place(marked), color="black", linewidth=0.8, label=title)
    axes.set(xlabel="Cost" if priced else "Poses in the gallery", ylabel="Rank-1")
    _scale_sizes(axes, max(places))
    legend(figure)
    return figure


def training(results: Results) -> Figure:
    """Of an ablation's trials, only those of the exported variant and seed."""
    assert results.training
    figure, axes = new_figure(3.4)
    arm = results.model.variant, results.model.seed
    trials = [
        (trial.params, score)
        for trial, score in results.scores("complete")
        if (trial.params.get("variant"), trial.params.get("seed")) == arm
    ]
    for mirror, colour, marker, label in (
        (False, BLUE, "o", "Trial"),
        (True, GREEN, "^", "Mirrored"),
    ):
        if own := [
            (params["size"], score) for params, score in trials if params["mirror"] == mirror
        ]:
            sizes, scores = np.transpose(own)
            axes.scatter(sizes, scores, 22, colour, marker=marker, alpha=0.7, label=label)
    front, best = results.training.front, results.best
    sizes, scores = np.transpose([(step.size, step.score) for step in front])
    axes.step(
        sizes, scores, where="post", color=GREY, linewidth=1, label="Best at this size or less"
    )
    ring: dict[str, Any] = {"markersize": 13, "markerfacecolor": "none", "color": "black"}
    axes.plot(best.params["size"], best.score, "o", label="Winner", **ring)
    axes.set(xlabel="Poses trained on", ylabel="Validation rank-1")
    _scale_sizes(axes, max((params["size"] for params, _ in trials), default=0))
    legend(figure)
    return figure


def _scale_sizes(axes: Axes, largest: float) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if largest > _MOST_LINEAR_SIZES:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(FixedLocator([1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000]))
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.xaxis.set_minor_locator(NullLocator())


def _heat_maps(
    maps: Mapping[str, Cells], across: str, down: str = "pitch_deg", down_title: str = "Pitch"
) -> Figure:
    """One above the other, on one scale of colours."""
    every = [cell for cells in maps.values() for cell in cells]
    yaws = sorted({cell["yaw_deg"] for cell in every})
    rows = sorted({cell[down] for cell in every}, reverse=True)
    limits = min(cell["rank1"] for cell in every), max(cell["rank1"] for cell in every)
    height_in = len(maps) * (_ROW_IN * len(rows) + 0.55) + 0.35
    figure = blank(height_in)
    for place, (title, cells) in enumerate(maps.items(), start=1):
        values = np.full((len(rows), len(yaws)), np.nan)
        for cell in cells:
            values[rows.index(cell[down]), yaws.index(cell["yaw_deg"])] = cell["rank1"]
        axes = figure.add_subplot(len(maps), 1, place)
        image = _heat_map(axes, values, limits)
        shown = range(0, len(yaws), ceil(len(yaws) / _most_columns_with_figures()))
        axes.set_xticks(shown, [f"{yaws[n]:g}" for n in shown])
        axes.set_yticks(range(len(rows)), ["any" if row is None else f"{row:g}" for row in rows])
        axes.set_title(title, fontsize="medium", loc="left")
        axes.set(ylabel=down_title, xlabel=f"{across}, degrees" if place == len(maps) else "")
    if len(yaws) > _most_columns_with_figures():
        figure.colorbar(image, ax=figure.axes, label="Rank-1")
    return figure


def _most_columns_with_figures() -> int:
    return 7 if is_narrow() else 17


def _heat_map(axes: Axes, values: np.ndarray, limits: tuple[float, float]) -> AxesImage:
    low, high = min(limits[0], limits[1] - 0.05), limits[1]
    image = axes.imshow(values, "viridis", aspect="auto", interpolation="none", vmin=low, vmax=high)
    axes.grid(visible=False)
    axes.tick_params(length=0, labelsize=8)
    axes.spines[:].set_visible(False)
    if values.shape[1] <= _most_columns_with_figures():
        for row, column in np.argwhere(~np.isnan(values)):
            ink = "black" if values[row, column] > (low + high) / 2 else "white"
            text = f"{values[row, column]:.2f}"
            axes.text(column, row, text, color=ink, fontsize=8, ha="center", va="center")
    return image
