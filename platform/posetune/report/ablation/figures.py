"""The figures of an ablation's report."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from posetune.report.ablation.table import bins_of
from posetune.report.conclusion import MODEL_TITLES
from posetune.report.drawing import BLUE, GREEN, GREY, ORANGE, WIDTH_IN, drawn, label, new_figure

Results = Mapping[str, Any]

_COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", "#D55E00", "#000000")
_MARKERS = "os^Dv<>PX"
_VERDICT_COLOURS = {"better": GREEN, "worse": "#D55E00", "equivalent": BLUE, "inconclusive": GREY}


def draw_figures(results: Results, pictures: Mapping[str, Any]) -> dict[str, bytes]:
    def figures() -> dict[str, Figure]:
        made = {"by_yaw": _by_yaw(results), "tsne": _tsne(pictures)}
        if any(variant["against_baseline"] for variant in results["variants"].values()):
            made["forest"] = _forest(results)
        return made

    return drawn(figures)


def _forest(results: Results) -> Figure:
    rows = {
        n: v["against_baseline"] for n, v in results["variants"].items() if v["against_baseline"]
    }
    figure, axes = new_figure(0.9 + 0.36 * len(rows))
    margin = results["settings"]["report.margin"]
    axes.axvspan(-margin, margin, color="#ececec", linewidth=0)
    axes.axvline(0, color="black", linewidth=0.8)
    for row, own in enumerate(rows.values()):
        colour = _VERDICT_COLOURS[own["verdict"]]
        axes.hlines(row, own["family_low"], own["family_high"], colour, linewidth=1)
        axes.hlines(row, own["low"], own["high"], colour, linewidth=4)
        axes.plot(own["by_seed"], [row + 0.25] * len(own["by_seed"]), "|", color="black", ms=5)
        axes.plot(own["gain"], row, "o", color=colour, markeredgecolor="white", ms=9)
    axes.set_yticks(range(len(rows)), list(map(label, rows)))
    verdicts = axes.secondary_yaxis("right")
    verdicts.set_yticks(range(len(rows)), [own["verdict"] for own in rows.values()])
    verdicts.tick_params(length=0)
    verdicts.spines["right"].set_visible(False)
    axes.grid(axis="y", visible=False)
    axes.set(
        xlabel=f"Rank-1 less that of {label(results['baseline'])}", ylim=(len(rows) - 0.4, -0.6)
    )
    return figure


def _by_yaw(results: Results) -> Figure:
    tests = {n: v["test"]["by_abs_yaw"] for n, v in results["variants"].items() if v["test"]}
    bins = bins_of(results["variants"])
    figure, axes = new_figure(max(3.8, 0.35 * len(tests)))  # The legend must fit.
    lines = []
    for own, colour, marker in zip(tests.values(), cycle(_COLOURS), cycle(_MARKERS)):
        lines += axes.plot([own[end]["rank1"] for end in bins], color=colour, marker=marker, lw=1.2)
    start = results["untrained"]["by_abs_yaw"]
    lines += axes.plot([start[end]["rank1"] for end in bins], "x--", color=GREY, lw=1.2)
    axes.set_xticks(range(len(bins)), [f"{end}°" for end in bins])
    axes.set(xlabel="Probe's |yaw|", ylabel=f"Test rank-1{' (synthetic)' * results['synthetic']}")
    axes.set_xlim(-0.3, len(bins) - 0.7)
    names = [*map(label, tests), MODEL_TITLES["untrained"]]
    figure.legend(lines, names, loc="outside right upper", fontsize="small")
    return figure


def _tsne(pictures: Mapping[str, Any]) -> Figure:
    figure = Figure((WIDTH_IN, 4), layout="constrained")
    person, sizes = np.array(pictures["person"]), 12 + 0.7 * np.abs(pictures["yaw_deg"])
    for place, (model, points) in enumerate(pictures["maps"].items(), start=1):
        axes, (x, y) = figure.add_subplot(1, 2, place), np.transpose(points)
        for each, colour, marker in zip(np.unique(person), cycle(_COLOURS), _MARKERS, strict=False):
            own = person == each
            axes.scatter(x[own], y[own], sizes[own], colour, marker=marker, alpha=0.7, linewidths=0)
        axes.set(title=MODEL_TITLES[model], xticks=[], yticks=[])
    return figure
