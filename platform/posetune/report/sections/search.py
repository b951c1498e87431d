"""The trials: of settings, or of training sets."""

from collections import Counter

from posetune.report.blocks import Blocks, Figure, Settings, Table, Text, decimal, note, text
from posetune.report.conclusion import counted, objective_title, short_key
from posetune.report.schema import Results
from posetune.report.text import assignments, written
from posetune.study.search.settings import COSTS

_BEST_TRIALS_SHOWN = 10


def tally(results: Results) -> str:
    states = Counter(trial.state for trial in results.trials)
    return (
        f"{counted(len(results.trials), 'trial')}: {states['complete']} complete, "
        f"{states['pruned']} pruned and {states['failed']} failed."
    )


def trials(results: Results) -> Blocks:
    if not (results.validation and results.trials):
        return
    best, space = results.best, results.space
    yield Text("The search", "h2")
    yield text(
        tally(results), "search.start" in results.settings and "Trial 0 has the starting settings."
    )
    yield text(
        f"Best trial: {best.number}{f', at epoch {best.epoch}' * bool(best.epoch)}.",
        f"Its validation {objective_title(results)} is {best.score:.3f}, which is optimistic.",
        brief=True,
    )
    yield Settings({key: written(value, 3) for key, value in best.params.items()}, brief=True)
    yield Figure("history", "Each trial's validation score, in order")
    leaders = sorted(results.scores("complete"), key=lambda t: (t[0].number != best.number, -t[1]))
    has_epochs = any(trial.best_epoch for trial, _ in leaders)  # Those of a second stage.
    head = ["Trial", f"Validation {objective_title(results)}", *["Best epoch"] * has_epochs]
    yield Table(
        [*head, *map(short_key, space)],
        [
            [
                t.number,
                decimal(score),
                *[str(t.best_epoch)] * has_epochs,
                *(written(t.params.get(key, ""), 3) for key in space),
            ]
            for t, score in leaders[:_BEST_TRIALS_SHOWN]
        ],
        bold=best.number,
    )
    yield from _pareto_front(results)
    yield from _failures(results)


def _pareto_front(results: Results) -> Blocks:
    if not (pareto := results.pareto):
        return
    by_number, cost = {trial.number: trial for trial in results.trials}, COSTS[pareto.cost]
    yield Figure("pareto", "Each complete trial's validation score against its cost")
    yield Table(
        ["Trial", f"Validation {objective_title(results)}", cost, "Settings"],
        [
            [
                t.number,
                decimal(t.score),
                f"{t.cost:,.9g}",
                assignments({short_key(k): v for k, v in t.params.items()}, 3),
            ]
            for t in map(by_number.__getitem__, pareto.trials)
        ],
        "The Pareto front. `posetune export --trial N` gives any of these:",
        bold=results.best.number,
        brief=True,
        spare=range(3, 4),
    )


def importance(results: Results) -> Blocks:
    if not (results.validation and results.space):
        return
    yield Text("Which settings mattered", "h2")
    if results.importance:
        yield Figure("importance", "The importance of each searched setting")
        yield note(
            "Each bar is the share of the score's variance that one setting explains by itself, "
            "among the complete trials that have it, as the plots below show. They need not add "
            "up to 1."
            if results.search_gain
            else "These are Optuna's PED-ANOVA shares, which are rough with few trials."
        )
    else:
        yield note("Too few trials completed with different scores to estimate importance.")
    yield Figure("slices", "Validation score against each searched setting")


def training_sets(results: Results) -> Blocks:
    if not (training := results.training):
        return
    yield Text("Training sets", "h2")
    yield Figure("training", "Each trial's validation rank-1 against its number of poses")
    yield Table(
        ["Trial", "Size", "Set", "Mirror", "Validation rank-1"],
        [[t.number, t.size, t.poses, written(t.mirror), decimal(t.score)] for t in training.front],
        "The best training sets, by validation rank-1 (optimistic):",
        bold=results.best.number,
        brief=True,
    )
    gallery = results.setting("search.gallery")
    searched = {key: value for key, value in results.best.params.items() if key in results.space}
    yield note(
        not results.variants and tally(results),
        f"A set is scored over {counted(len(training.folds), 'fold')}, with "
        f"{'the same poses' if gallery == 'same' else gallery} in the gallery.",
        f"The winner, trial {results.best.number}, has the fewest poses of those within "
        f"{results.setting('poses.tolerance')} of the best.",
        searched and f"It has {assignments(searched, 3)}.",
    )
    yield from _failures(results)


def _failures(results: Results) -> Blocks:
    if failed := [[str(t.number), t.error or ""] for t in results.trials if t.state == "failed"]:
        yield Table(["Failed", "Cause"], failed, style="long")
