"""The figures of a study's models and of its search."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from poseface.data.poses import bin_title
from posetune.report.conclusion import objective_title, short_key, title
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
from posetune.report.schema import Results, TrialRow
from posetune.report.text import on_one_line, written
from posetune.study.search.settings import COSTS

_MODEL_STYLES = {
    "start": (GREEN, "D"),
    "untrained": (GREY, "s"),
    "embedding": (ORANGE, "^"),
    "reconstruction": (BLUE, "o"),
    "finetuned": (ORANGE, "^"),
    "all_poses": (GREEN, "D"),
}
_STATE_STYLES = {"complete": (BLUE, "o"), "pruned": (GREY, "x")}


def rank1_by_yaw(results: Results) -> Figure:
    figure, axes = new_figure(3.6)
    for place, (model, accuracies) in enumerate(results.test.models.items()):
        bins = accuracies.by_abs_yaw
        colour, marker = _MODEL_STYLES[model]
        axes.errorbar(
            [column + 0.08 * (place - 1) for column in range(len(bins))],
            [a.rank1 for a in bins.values()],
            [
                [a.rank1 - a.low for a in bins.values()],
                [a.high - a.rank1 for a in bins.values()],
            ],
            color=colour,
            marker=marker,
            elinewidth=1,
            capsize=2,
            label=label(title(model, results)),
        )
        axes.set_xticks(range(len(bins)), [bin_title(end) for end in bins])
        axes.set_xlim(-0.5, len(bins) - 0.5)
    axes.set(xlabel="Probe's |yaw|", ylabel=rank1_label("Test", results.synthetic), ylim=(0, 1.03))
    legend(figure)
    return figure


def history(results: Results) -> Figure:
    figure, axes = new_figure(3.2)
    _scatter_trials(axes, results, lambda trial: trial.number)
    complete = results.scores("complete")
    numbers = [*(trial.number for trial, _ in complete), results.trials[-1].number]
    best = list(accumulate((score for _, score in complete), max))
    axes.step(
        numbers, [*best, best[-1]], where="post", color=BLUE, linewidth=1, label="Best so far"
    )
    assert results.validation
    models = results.validation.models
    start = "embedding" if "reconstruction" in models else "untrained"
    axes.axhline(models[start].value, color=ORANGE, linestyle="--", label=title(start, results))
    axes.set(xlabel="Trial", ylabel=_score_label(results))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(figure)
    return figure


def pareto(results: Results) -> Figure:
    assert results.pareto
    figure, axes = new_figure(3.2)
    _scatter_trials(axes, results, lambda trial: trial.cost if trial.state == "complete" else None)
    front = sorted(
        (t.cost, s) for t, s in results.scores("complete") if t.number in results.pareto.trials
    )
    axes.step(*zip(*front, strict=True), where="post", color=ORANGE, label="Pareto front")
    axes.set(xlabel=COSTS[results.pareto.cost], ylabel=_score_label(results))
    legend(figure)
    return figure


def slices(results: Results) -> Figure:
    space = results.space
    columns = min(1 if is_narrow() else 3, len(space))
    rows = ceil(len(space) / columns)
    figure = blank(2.3 * rows)
    for place, (key, distribution) in enumerate(space.items(), start=1):
        (kind,) = distribution
        axes = figure.add_subplot(rows, columns, place)
        _scatter_trials(axes, results, partial(_position, key, kind))
        axes.set_xlabel(label(short_key(key)))
        axes.tick_params(labelsize=8)
        if kind.startswith("log"):
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(numticks=4))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_locator(NullLocator())
    figure.supylabel(_score_label(results), fontsize="medium")
    return figure


def importance(results: Results) -> Figure:
    shares = results.importance
    figure, axes = new_figure(0.7 + 0.32 * len(shares))
    axes.bar_label(
        axes.barh([label(short_key(key)) for key in shares], list(shares.values()), color=BLUE),
        fmt=" %.2f",
    )
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    axes.set(xlabel="Share of variance explained", xlim=(0, 1.15))
    return figure


def _score_label(results: Results) -> str:
    return on_one_line(f"Validation {objective_title(results)}")


def _scatter_trials(axes: Axes, results: Results, position: Callable[[TrialRow], Any]) -> None:
    for state, (colour, marker) in _STATE_STYLES.items():
        placed = [(position(trial), score) for trial, score in results.scores(state)]
        if points := [point for point in placed if point[0] is not None]:
            places, scores = zip(*points, strict=True)
            axes.scatter(places, scores, 18, colour, marker=marker, label=state.title())


def _position(key: str, kind: str, trial: TrialRow) -> Any:
    value = trial.params.get(key)
    is_named = kind == "choice" and key in trial.params
    return label(written(value).rpartition("/")[2]) if is_named else value
