"""The figures that compare variants."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from poseface.data.poses import bin_title
from posetune.report.conclusion import title
from posetune.report.figures.drawing import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    blank,
    is_narrow,
    label,
    legend,
    new_figure,
    rank1_label,
)
from posetune.report.schema import Accuracy, Results
from posetune.report.sections.variants import bins_of

_COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", "#D55E00", "#000000")
_MARKERS = "os^Dv<>PX"
_VERDICT_COLOURS = {"better": GREEN, "worse": "#D55E00", "equivalent": BLUE, "inconclusive": GREY}


def forest(results: Results) -> Figure:
    rows = {n: v.against_baseline for n, v in results.variants.items() if v.against_baseline}
    figure, axes = new_figure(1.1 + 0.5 * len(rows))
    margin = results.settings["report.margin"]
    axes.axvspan(-margin, margin, color="#ececec", linewidth=0)
    axes.axvline(0, color="black", linewidth=0.8)
    for row, own in enumerate(rows.values()):
        colour = _VERDICT_COLOURS[own.verdict]
        axes.hlines(row, own.family_low, own.family_high, colour, linewidth=1)
        axes.hlines(row, own.low, own.high, colour, linewidth=4)
        axes.plot(own.by_seed, [row + 0.25] * len(own.by_seed), "|", color="black", ms=5)
        axes.plot(own.gain, row, "o", color=colour, markeredgecolor="white", ms=9)
    axes.set_yticks(range(len(rows)), list(map(label, rows)))
    verdicts = axes.secondary_yaxis("right")
    verdicts.set_yticks(range(len(rows)), [own.verdict for own in rows.values()])
    verdicts.tick_params(length=0)
    verdicts.spines["right"].set_visible(False)
    axes.grid(axis="y", visible=False)
    axes.set(
        xlabel=f"Difference in rank-1 from\n{label(results.baseline or '')}",
        ylim=(len(rows) - 0.4, -0.6),
    )
    return figure


def by_yaw(results: Results) -> Figure:
    tests = {n: v.test.by_abs_yaw for n, v in results.variants.items() if v.test}
    bins = bins_of(results)
    figure, axes = new_figure(3.6)
    lines, names = [], list(map(label, tests))
    for own, colour, marker in zip(tests.values(), cycle(_COLOURS), cycle(_MARKERS)):
        lines += axes.plot(_rates(own, bins), color=colour, marker=marker, lw=1.2)
    if results.untrained:
        lines += axes.plot(_rates(results.untrained.by_abs_yaw, bins), "x--", color=GREY, lw=1.2)
        names.append(title("untrained", results))
    axes.set_xticks(range(len(bins)), [bin_title(end) for end in bins])
    axes.set(xlabel="Probe's |yaw|", ylabel=rank1_label("Test", results.synthetic))
    axes.set_xlim(-0.3, len(bins) - 0.7)
    legend(figure, lines, names)
    return figure


def _rates(accuracies: Mapping[str, Accuracy], bins: list[str]) -> list[float]:
    return [accuracies[end].rank1 if end in accuracies else np.nan for end in bins]


def tsne(results: Results, pictures: Mapping[str, Any]) -> Figure:
    figure = blank(7 if is_narrow() else 4)
    yaw_deg = np.nan_to_num(np.array(pictures["yaw_deg"], float))
    person, sizes = np.array(pictures["person"]), 12 + 0.7 * np.abs(yaw_deg)
    for place, (model, points) in enumerate(pictures["maps"].items(), start=1):
        axes, (x, y) = (
            figure.add_subplot(*((2, 1) if is_narrow() else (1, 2)), place),
            np.transpose(points),
        )
        for each, colour, marker in zip(np.unique(person), cycle(_COLOURS), _MARKERS, strict=False):
            own = person == each
            axes.scatter(x[own], y[own], sizes[own], colour, marker=marker, alpha=0.7, linewidths=0)
        axes.set(title=label(title(model, results)), xticks=[], yticks=[])
    return figure
