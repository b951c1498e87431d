"""What was measured, and recognisers side by side, as `evaluate` and `compare` print them."""

from collections.abc import Mapping
from typing import Any

from poseface.models.convention import Convention
from posetune.report.blocks import Blocks, Cell, Table, Text, gain, interval, note
from posetune.report.conclusion import counted
from posetune.report.schema import Accuracies, Difference
from posetune.report.sections.accuracy import yaw_table
from posetune.report.sections.evaluation import Figures, pair_accuracy

_HASH_DIGITS = 12


def measured(found: Figures) -> Blocks:
    """The models with their inputs, and the table."""
    for model in found["models"].values() if "models" in found else [found["model"]]:
        fed = Convention(**{name: model[name] for name in Convention.model_fields})
        size = " × ".join(map(str, model["input_px"]))
        yield Text(
            f"Model: {model['file']} (sha256 {model['sha256'][:_HASH_DIGITS]}), fed {size} px as "
            f"{fed}."
        )
    table, side_px = found["table"], found["shrink_px"]
    shrunk = f", with probes shrunk to {side_px} px" if side_px else ""
    yield Text(f"Table: {table['path']} (digest {table['digest'][:_HASH_DIGITS]}){shrunk}.\n")


def comparison(found: Figures) -> Blocks:
    yield from measured(found)
    baseline = found["baseline"]
    if variants := found["variants"]:
        tests = {name: Accuracies(**own["test"]) for name, own in variants.items()}
        yield yaw_table(tests, found["synthetic"], "Rank-1")
        means = {name: interval(own.mean) for name, own in tests.items()}
        yield _differences(variants, means, baseline, "Rank-1")
    for title, rows in found["verification"].items():
        base = rows[baseline]
        yield Text(f"Verification, {title}: {base['pairs']} pairs in {base['folds']} folds.")
        accuracies = {name: pair_accuracy(own) for name, own in rows.items()}
        yield _differences(rows, accuracies, baseline, "Accuracy")
    yield note(
        f"A verdict is corrected for {counted(len(found['models']) - 1, 'comparison')}; the "
        f"intervals are not. Equivalent means within ±{found['margin']:g}."
    )
    yield Text(f"\n{found['conclusion']}")


def _differences(
    rows: Mapping[str, Any], figures: Mapping[str, Cell], baseline: str, what: str
) -> Table:
    def cells(own: Mapping[str, Any] | None) -> list[Cell]:
        return [gain(Difference(**own)), own["verdict"]] if own else ["", ""]

    return Table(
        ["", what, f"Against {baseline}", "Verdict"],
        [[name, figures[name], *cells(own["against_baseline"])] for name, own in rows.items()],
    )
