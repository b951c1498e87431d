"""Variants side by side: those of an ablation, or the studies that `compare` is given."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from poseface.data.poses import bin_end, bin_title
from posetune.report.blocks import (
    Blocks,
    Cell,
    Estimate,
    Figure,
    Photos,
    Table,
    Text,
    decimal,
    gain,
    interval,
    note,
)
from posetune.report.conclusion import counted, title
from posetune.report.schema import OverSeeds, Results, Variant
from posetune.report.sections.accuracy import YAW_PROBE, test_conditions
from posetune.report.sections.search import tally
from posetune.report.text import assignments

_MOST_BINS_THAT_FIT = 2
_LONGEST_NAME = 10


def bins_of(results: Results) -> list[str]:
    ends = {end for v in results.variants.values() if v.test for end in v.test.by_abs_yaw}
    return sorted(ends, key=bin_end)


def variant_table(results: Results) -> Table:
    """Without a baseline, nothing is paired."""
    bins = bins_of(results)
    paired = [f"Against {results.baseline}", "Verdict"] * bool(results.baseline)
    first = len(paired) + 2
    return Table(
        ["", *paired, "Mean", *(bin_title(end) for end in bins), "Seeds"],
        [_row(name, variant, results) for name, variant in results.variants.items()],
        f"Test rank-1{' of synthetic heads' * results.synthetic}, with 95% intervals:",
        bold=results.baseline,
        style="grid",
        spare=range(first, first + len(bins) * (len(bins) > _MOST_BINS_THAT_FIT)),
        brief=True,
    )


def _row(name: str, variant: Variant, results: Results) -> list[Cell]:
    test, difference = variant.test, variant.against_baseline
    seeds = len(test.mean.by_seed) if test else 0
    verdict = difference.verdict if difference else "" if test else "failed"
    return [
        name,
        *((gain(difference), verdict) if results.baseline else ()),
        interval(test.mean if test else None),
        *(interval(test.by_abs_yaw.get(end) if test else None) for end in bins_of(results)),
        f"{seeds} of {seeds + variant.failed}" if variant.failed else seeds,
    ]


def ranking(results: Results) -> Blocks:
    if not (variants := results.variants):
        return
    table, model = variant_table(results), results.model
    if start := results.untrained:
        name = title("untrained", results)
        *cells, _ = _row(name, Variant(test=start, against_baseline=None), results)
        table = replace(table, rows=[*table.rows, [*cells, ""]])
    yield Text("Rank-1 on the test people", "h2")
    yield table
    if results.baseline:
        comparisons = counted(len(variants) - 1, "comparison")
        yield note(f"A verdict is corrected for {comparisons}; the intervals are not.", brief=True)
    exported = title(model.name, results)
    yield note(
        start and f"{start.mean.probes} probes.",
        results.outer
        and f"All {results.outer.people} people were tested, in {results.outer.folds} outer folds.",
        *test_conditions(results),
        "Under each figure is its 95% interval over people and seeds.",
        "A difference is paired, over the seeds that both completed.",
        f"{model.variant} was best on held-out validation. model.onnx is the best step of its "
        f"seed {model.seed}: {exported[0].lower()}{exported[1:]}."
        if results.trials
        else f"Nothing was searched, so no variant is chosen. model.onnx is {model.variant}'s.",
    )
    seeds = [(name, seed) for name, variant in variants.items() for seed in variant.seeds]
    if failed := [[n, str(s.seed), s.error or ""] for n, s in seeds if s.state == "failed"]:
        yield Text("Failed seeds", "h3")
        yield Table(["Variant", "Seed", "Cause"], failed, style="long")
    if any(variant.against_baseline for variant in variants.values()):
        yield Text(f"Against {results.baseline}", "h2")
        yield Figure("forest", "Each variant's difference from the baseline, with its intervals")
        yield note(
            "The thick line is the 95% interval, and the thin one is corrected for all "
            "comparisons. Ticks are single seeds. The grey band is equivalence."
        )
    yield Text("Rank-1 by yaw", "h2")
    yield Figure("by_yaw", "Rank-1 against yaw for each variant")


def other_protocols(results: Results) -> Blocks:
    tested = {name: variant for name, variant in results.variants.items() if variant.test}
    names = {name: None for variant in tested.values() for name in variant.figures}
    if not names and all(variant.validation_rank1 is None for variant in tested.values()):
        return
    yield Text("Other protocols" if names else "Validation", "h2")
    yield Table(
        ["", "Validation rank-1", *names],
        [
            [name, decimal(v.validation_rank1), *(_mean(v.figures.get(each)) for each in names)]
            for name, v in tested.items()
        ],
        style="grid",
    )
    yield note(
        names
        and "Means and standard deviations over seeds; results.json has each seed's intervals.",
        "Validation is optimistic where a variant was searched.",
        names and YAW_PROBE,
    )


def _mean(own: OverSeeds | None) -> Estimate:
    spread = f"± {own.deviation:.3f}" if own and own.deviation is not None else ""
    return Estimate(decimal(own.mean if own else None), spread)


def inspection(results: Results, pictures: Mapping[str, Any] | None) -> Blocks:
    """It shows single faces, as points and as photos."""
    if not pictures:
        return
    name = results.model.variant or results.name
    yield Text("Features before and after", "h2")
    yield Figure("tsne", "t-SNE of the identity features before and after the last stage")
    yield note(
        f"t-SNE of up to eight test people under {name}.",
        "Colour and shape are the person, and a larger mark is a larger |yaw|.",
    )
    if failures := pictures["failures"]:
        rows = {"Probe": [(each["probe"]["png"], _probe(each["probe"])) for each in failures]}
        for side, row in (("taken_for", "Taken for"), ("own", "Own best")):
            rows[row] = [(f[side]["png"], f"cosine {f[side]['cosine']:.2f}") for f in failures]
        yield Text(f"The worst failures of {name}", "h2")
        yield Photos(rows)
        yield note(
            "One probe a person.",
            "These photos are only in this file: MLflow's copy of the report has none.",
        )


def _probe(face: Mapping[str, Any]) -> str:
    name = face["identity"]
    short = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
    return short if face["yaw_deg"] is None else f"{short}, {face['yaw_deg']:.0f}°"


def definitions(results: Results) -> Blocks:
    if not (variants := results.variants):
        return
    yield Text("The variants", "h2")
    rows = [[name, assignments(v.changes) or "As written"] for name, v in variants.items()]
    yield Table(["Variant", "Changes"], rows, style="long")
    winners = [
        [name, str(seed.seed), assignments(own, 3)]
        for name, variant in variants.items()
        for seed in variant.seeds
        if (own := {k: v for k, v in seed.params.items() if k not in ("variant", "seed")})
    ]
    if winners:
        yield Table(["Variant", "Seed", "Its winner"], winners, style="long")
    if results.trials:
        budget = results.settings["search.trials"]
        yield note(tally(results), f"Each variant with something to search has {budget} a seed.")
