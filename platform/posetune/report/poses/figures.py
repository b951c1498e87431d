"""The figures about pose sets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator, ScalarFormatter

from posetune.report.drawing import BLUE, GREEN, GREY, ORANGE, WIDTH_IN, drawn, new_figure
from posetune.report.poses.conclusion import SET_TITLES

Found = Mapping[str, Any]
Cells = Sequence[Mapping[str, Any]]

_MOST_LINEAR_SIZES = 24
_MOST_COLUMNS_WITH_FIGURES = 19
_ROW_IN = 0.27


def gallery_figures(found: Found, mirrored: Found | None) -> dict[str, bytes]:
    maps = found["maps"]
    by_probe = {SET_TITLES[name]: cells for name, cells in maps["by_probe_pose"].items() if cells}

    def figures() -> dict[str, Figure]:
        made = {
            "frontier": _frontier(found, mirrored),
            "one_pose": _heat_maps({"": maps["one_gallery_pose"]}, "Gallery's yaw"),
        }
        if by_probe:
            made["by_probe"] = _heat_maps(by_probe, "Probe's yaw")
            cells = {"": maps["probe_by_gallery_yaw"]}
            made["matrix"] = _heat_maps(cells, "Probe's yaw", "gallery_yaw_deg", "Gallery's yaw")
        return made

    return drawn(figures)


def training_figure(results: Found) -> dict[str, bytes]:
    return drawn(lambda: {"training": _training(results)})


def _frontier(found: Found, mirrored: Found | None) -> Figure:
    figure, axes = new_figure(3.8)
    across = "cost" if found["settings"]["costs"] else "size"

    def curve(sets: Found, *keys: str) -> tuple[list[float], list[float]]:
        steps = sets["frontier"]
        values = [step[keys[0]][keys[1]] if keys[1:] else step[keys[0]] for step in steps]
        return [step[across] for step in steps], values

    places, low = curve(found, "held_out", "low")
    axes.fill_between(places, low, curve(found, "held_out", "high")[1], color=BLUE, alpha=0.1, lw=0)
    axes.plot(*curve(found, "held_out", "rank1"), "o-", color=BLUE, ms=4, label="Held out, 95%")
    axes.plot(*curve(found, "rank1"), ":", color=BLUE, label="Best set (optimistic)")
    if mirrored:
        line = curve(mirrored, "held_out", "rank1")
        axes.plot(*line, "^-", color=GREEN, ms=4, lw=1, label="Held out, with mirrors")
    axes.axhline(found["all_poses"]["rank1"], color=GREY, linestyle="--", label="All poses")
    if paper := found["paper"]:
        axes.plot(paper[across], paper["rank1"], "s", color=ORANGE, label=SET_TITLES["paper"])
    if choice := found["choice"]:
        axes.axvline(choice[across], color="black", linewidth=0.8, label=SET_TITLES["choice"])
    axes.set(xlabel="Poses in the gallery" if across == "size" else "Cost", ylabel="Rank-1")
    _scale_sizes(axes, max(places))
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _training(results: Found) -> Figure:
    figure, axes = new_figure(3.4)
    trials = [trial for trial in results["trials"] if trial["state"] == "complete"]
    for mirror, colour, marker, label in (
        (False, BLUE, "o", "Trial"),
        (True, GREEN, "^", "Mirrored"),
    ):
        if own := [trial for trial in trials if trial["params"]["mirror"] == mirror]:
            sizes, scores = [t["params"]["size"] for t in own], [t["score"] for t in own]
            axes.scatter(sizes, scores, 22, colour, marker=marker, alpha=0.7, label=label)
    front, best = results["training"]["front"], results["best"]
    sizes, scores = ([step[key] for step in front] for key in ("size", "score"))
    axes.step(
        sizes, scores, where="post", color=GREY, linewidth=1, label="Best at this size or less"
    )
    ring: dict[str, Any] = {"markersize": 13, "markerfacecolor": "none", "color": "black"}
    axes.plot(best["params"]["size"], best["score"], "o", label="Winner", **ring)
    axes.set(xlabel="Poses trained on", ylabel="Validation rank-1")
    _scale_sizes(axes, max(trial["params"]["size"] for trial in trials))
    figure.legend(loc="outside upper center", ncols=4)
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
    figure = Figure((WIDTH_IN, height_in), layout="constrained")
    for place, (title, cells) in enumerate(maps.items(), start=1):
        values = np.full((len(rows), len(yaws)), np.nan)
        for cell in cells:
            values[rows.index(cell[down]), yaws.index(cell["yaw_deg"])] = cell["rank1"]
        axes = figure.add_subplot(len(maps), 1, place)
        image = _heat_map(axes, values, limits)
        axes.set_xticks(range(len(yaws)), [f"{yaw:g}" for yaw in yaws])
        axes.set_yticks(range(len(rows)), ["any" if row is None else f"{row:g}" for row in rows])
        axes.set_title(title, fontsize="medium", loc="left")
        axes.set(ylabel=down_title, xlabel=f"{across}, degrees" if place == len(maps) else "")
    if len(yaws) > _MOST_COLUMNS_WITH_FIGURES:
        figure.colorbar(image, ax=figure.axes, label="Rank-1")
    return figure


def _heat_map(axes: Axes, values: np.ndarray, limits: tuple[float, float]) -> AxesImage:
    low, high = min(limits[0], limits[1] - 0.05), limits[1]
    image = axes.imshow(values, "viridis", aspect="auto", interpolation="none", vmin=low, vmax=high)
    axes.grid(visible=False)
    axes.tick_params(length=0, labelsize=8)
    axes.spines[:].set_visible(False)
    if values.shape[1] <= _MOST_COLUMNS_WITH_FIGURES:
        for row, column in np.argwhere(~np.isnan(values)):
            ink = "black" if values[row, column] > (low + high) / 2 else "white"
            text = f"{values[row, column]:.2f}"
            axes.text(column, row, text, color=ink, fontsize=8, ha="center", va="center")
    return image
