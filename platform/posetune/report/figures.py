"""The figures of a reconstruction study's report."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import accumulate
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from posetune.report.conclusion import MODEL_TITLES, short_key
from posetune.report.drawing import BLUE, GREY, ORANGE, WIDTH_IN, drawn, label, new_figure
from posetune.study.space import show

Results = Mapping[str, Any]

_MODEL_STYLES = {
    "untrained": (GREY, "s"),
    "embedding": (ORANGE, "^"),
    "reconstruction": (BLUE, "o"),
}
_STATE_STYLES = {"complete": (BLUE, "o"), "pruned": (GREY, "x")}


def draw_figures(results: Results) -> dict[str, bytes]:
    def figures() -> dict[str, Figure]:
        made = {"rank1": _rank1_by_yaw(results), "history": _history(results)}
        if results["space"]:
            made["slices"] = _slices(results)
        if results["importance"]:
            made["importance"] = _importance(results)
        return made

    return drawn(figures)


def _rank1_by_yaw(results: Results) -> Figure:
    figure, axes = new_figure(3.6)
    for place, (model, accuracies) in enumerate(results["test"]["models"].items()):
        bins = accuracies["by_abs_yaw"]
        colour, marker = _MODEL_STYLES[model]
        axes.errorbar(
            [column + 0.08 * (place - 1) for column in range(len(bins))],
            [a["rank1"] for a in bins.values()],
            [
                [a["rank1"] - a["low"] for a in bins.values()],
                [a["high"] - a["rank1"] for a in bins.values()],
            ],
            color=colour,
            marker=marker,
            elinewidth=1,
            capsize=2,
            label=MODEL_TITLES[model],
        )
        axes.set_xticks(range(len(bins)), [f"{end}°" for end in bins])
        axes.set_xlim(-0.5, len(bins) - 0.5)
    axes.set(xlabel="Probe's |yaw|", ylabel=_rank1("Test", results), ylim=(0, 1.03))
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _history(results: Results) -> Figure:
    figure, axes = new_figure(3.2)
    _scatter_trials(axes, results, lambda trial: trial["number"])
    complete = [trial for trial in results["trials"] if trial["state"] == "complete"]
    numbers = [*(trial["number"] for trial in complete), results["trials"][-1]["number"]]
    best = list(accumulate((trial["score"] for trial in complete), max))
    axes.step(
        numbers, [*best, best[-1]], where="post", color=BLUE, linewidth=1, label="Best so far"
    )
    start = results["validation"]["models"]["embedding"]["rank1"]
    axes.axhline(start, color=ORANGE, linestyle="--", label=MODEL_TITLES["embedding"])
    axes.set(xlabel="Trial", ylabel=_rank1("Validation", results))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def _slices(results: Results) -> Figure:
    space = results["space"]
    columns = min(3, len(space))
    rows = ceil(len(space) / columns)
    figure = Figure((WIDTH_IN, 2.3 * rows), layout="constrained")
    for place, (key, distribution) in enumerate(space.items(), start=1):
        (kind,) = distribution
        axes = figure.add_subplot(rows, columns, place)
        _scatter_trials(axes, results, partial(_position, key, kind))
        axes.set_xlabel(short_key(key))
        axes.tick_params(labelsize=8)
        if kind.startswith("log"):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_locator(NullLocator())
    figure.supylabel(_rank1("Validation", results), fontsize="medium")
    return figure


def _importance(results: Results) -> Figure:
    shares = results["importance"]
    figure, axes = new_figure(0.7 + 0.32 * len(shares))
    axes.bar_label(
        axes.barh(list(map(short_key, shares)), list(shares.values()), color=BLUE), fmt=" %.2f"
    )
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    axes.set(xlabel="Share of importance", xlim=(0, 1.05))
    return figure


def _scatter_trials(axes: Axes, results: Results, position: Callable[[Any], Any]) -> None:
    for state, (colour, marker) in _STATE_STYLES.items():
        if trials := [trial for trial in results["trials"] if trial["state"] == state]:
            scores = [trial["score"] for trial in trials]
            axes.scatter(
                list(map(position, trials)), scores, 18, colour, marker=marker, label=state.title()
            )


def _position(key: str, kind: str, trial: Mapping[str, Any]) -> Any:
    value = trial["params"][key]
    return label(show(value).rpartition("/")[2]) if kind == "choice" else value


def _rank1(people: str, results: Results) -> str:
    return f"{people} rank-1{' (synthetic)' if results['synthetic'] else ''}"
