"""Finished studies side by side, from their folders alone."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from poseface.errors import InputError, suggest
from poseface.location import Location
from posetune.report.ablation.comparison import against, conclusion
from posetune.report.conclusion import with_caveats
from posetune.report.outputs import read_results
from posetune.report.probes import Hits
from posetune.report.schema import Results


def side_by_side(folders: Sequence[Location], baseline: str | None, paired: bool) -> dict[str, Any]:
    """A study stands for its exported model, and an ablation for each of its variants."""
    if len(set(folders)) < max(len(folders), 2):
        raise InputError("compare takes two different studies or more.")
    results = list(map(_read, folders))
    distinct = len({folder.name for folder in folders}) == len(folders)
    names = [folder.name if distinct else str(folder) for folder in folders]
    hits = list(map(_hits, names, folders, results, strict=True))
    synthetic, first = any(own.synthetic for own in results), results[0]
    margin = first.settings["report.margin"]
    estimated = any(own.audit["pose_estimated"] for own in results)
    if not paired:
        rows = {name: row for own in hits for name, row in against(own, "", margin, 1).items()}
        said = "These are not paired: other people or photos can make a test easier or harder."
        return {
            "conclusion": with_caveats(said, estimated),
            "baseline": None,
            "variants": rows,
            "synthetic": synthetic,
        }

    for name, own in zip(names, results, strict=True):
        if own.test.digest != first.test.digest:
            raise InputError(
                f"{names[0]} and {name} cannot be paired: {_difference(first, own)}. "
                "--unpaired shows them side by side without a difference."
            )
    joined = Hits(hits[0].probes, {n: seeds for own in hits for n, seeds in own.by_name.items()})
    if (baseline := baseline or next(iter(joined.by_name))) not in joined.by_name:
        raise InputError(
            f"There is no {baseline} to compare with. {suggest(baseline, joined.by_name)}"
        )
    # An official split lets studies with other seeds share a test, so seeds pair in their order.
    for name, seeds in joined.by_name.items():
        if seeds.keys().isdisjoint(theirs := joined.by_name[baseline]):
            joined.by_name[name] = dict(zip(theirs, seeds.values(), strict=False))
    rows = against(joined, baseline, margin, comparisons=len(joined.by_name) - 1)
    people = joined.probes.gallery_people - first.test.distractors
    said = conclusion(rows, baseline, people, synthetic)
    return {
        "conclusion": with_caveats(said, estimated),
        "baseline": baseline,
        "variants": rows,
        "synthetic": synthetic,
    }


def _read(folder: Location) -> Results:
    try:
        results = Results.model_validate(read_results(folder))
    except ValidationError:
        raise InputError(f"{folder}/results.json is damaged. Run the study again.") from None
    if not results.test.digest:
        raise InputError(
            f"{folder} has no test probes to compare, as is so of any pose study from an earlier "
            "posetune."
        )
    return results


def _hits(name: str, folder: Location, results: Results) -> Hits:
    hits = Hits.read(folder, len(results.test.people))
    if results.variants:
        return Hits(
            hits.probes, {f"{name}/{variant}": own for variant, own in hits.by_name.items()}
        )
    return Hits(hits.probes, {name: hits.by_name[results.model.name]})


def _difference(one: Results, other: Results) -> str:
    if one.data[-1].digest != other.data[-1].digest:
        return "they were tested on different tables"
    if one.test.people != other.test.people:
        return "they have different test people"
    return "their probes differ in resolution, or in which faces they are"
