"""How a study's models did, on the test people and on validation."""

from collections.abc import Mapping

from poseface.data.poses import bin_title
from posetune.report.blocks import Blocks, Figure, Table, Text, decimal, gain, interval, note
from posetune.report.conclusion import counted, objective_title, people_text, title
from posetune.report.headlines import headlines
from posetune.report.schema import Accuracies, Results, Tested

YAW_PROBE = (
    "A linear probe predicts yaw from the embeddings. The less of yaw's variance it explains (R2), "
    "the better pose is disentangled from identity."
)
_CAPTURES = {
    "separate": "Each person's gallery and probes come from different captures.",
    "views": "The probes are synthetic views, rendered from the person's other photos if they have "
    "any, and otherwise from their gallery photos. Real non-frontal faces are harder.",
    "shared": "The data does not give everyone a second capture, so gallery and probes can share "
    "one: hair and light may help a match.",
    "marked": "The table marks its own gallery and probes.",
}


def outer_folds(results: Results) -> Blocks:
    if not ((outer := results.outer) and outer.models):
        return
    yield Text("Rank-1 by yaw, with everyone tested once", "h2")
    titles = {
        "start": title(results.search_gain.against if results.search_gain else "start", results)
    }
    models = {titles.get(name, "The search's choice"): own for name, own in outer.models.items()}
    yield yaw_table(models, results.synthetic, f"Rank-1 of {outer.people} people, each")
    yield note(
        f"The whole search ran {outer.folds} times, each time with other test people, whom that "
        "search never saw. These figures pool the tests. model.onnx, and all that follows, is from "
        "the first of those searches."
    )


def by_yaw(results: Results) -> Blocks:
    if not (test := results.test).models:
        return
    yield Text("Rank-1 by yaw, on the test people", "h2")
    yield Figure("rank1", "Rank-1 against yaw for each model, with intervals")
    px = results.settings.get("protocol.probe_px") or results.setting("poses.probe_px")
    yield from _tables(results, test, f"Test rank-1{f' at {px} px' * bool(results.sharp)}")
    if results.sharp:
        yield from _tables(results, results.sharp, "Test rank-1 with sharp probes")
    yield note(
        results.training and "The fine-tuned model is the winner of the training sets.",
        *(_reference(own.model) for own in test.differences if own.against == "all_poses"),
        *test_conditions(results),
        "Brackets are 95% intervals over people.",
    )


def _tables(results: Results, test: Tested, what: str) -> Blocks:
    models = {title(name, results): own for name, own in test.models.items()}
    if test.differences:
        yield Table(
            ["Model", "Difference", "Verdict", "Against"],
            [
                [title(d.model, results), gain(d), d.verdict, title(d.against, results)]
                for d in reversed(test.differences)
            ],
            f"Paired differences in {what[0].lower()}{what[1:]}:",
        )
    yield yaw_table(models, results.synthetic, what)


def _reference(compared: str) -> str:
    if compared == "untrained":  # Only in the results of the first release.
        return "With all poses, the untrained recogniser has every pose."
    return "With all poses, the recogniser is fine-tuned on every pose."


def yaw_table(models: Mapping[str, Accuracies], synthetic: bool, what: str) -> Table:
    first = next(iter(models.values()))
    rows = {
        bin_title(end): [m.by_abs_yaw[end] for m in models.values()] for end in first.by_abs_yaw
    }
    rows["Mean"] = [model.mean for model in models.values()]
    return Table(
        ["|yaw|", "Probes", *models],
        [[name, cells[0].probes, *map(interval, cells)] for name, cells in rows.items()],
        f"{what} among {people_text(first.mean.gallery_people, synthetic)}, with 95% intervals:",
        bold="Mean",
        brief=True,
    )


def probe_conditions(results: Results) -> list[str]:
    px = results.settings.get("protocol.probe_px") or results.setting("poses.probe_px", "full")
    captures = [_CAPTURES[results.captures]] if results.captures else []
    return captures + [f"Probes are shrunk to {px} px."] * (px != "full")


def test_conditions(results: Results) -> list[str]:
    """A pose study has its own gallery and bins, and says the rest beside its gallery sets."""
    test, margin = results.test, results.settings.get("report.margin")
    has_extras = bool(test.distractors)
    frontal = [
        f"The gallery holds {'frontal ' * (results.captures != 'marked')}faces of "
        f"{len(test.people)} people{f', {test.distractors} of them distractors' * has_extras}.",
        *probe_conditions(results),
        "A bin is named by its upper end, and is 15° wide.",
    ]
    looks = "once" if test.looks == 1 else f"{test.looks} times"
    others = f", counting the uses by {', '.join(test.also_used_by)}" * bool(test.also_used_by)
    return [
        *([] if results.gallery else frontal),
        f"These test people have been used {looks}{others}.",
        f"Equivalent means within ±{margin}.",
    ]


def other_protocols(results: Results) -> Blocks:
    figures = {title(model, results): headlines(own) for model, own in results.protocols.items()}
    if names := {name: None for own in figures.values() for name in own}:
        yield Text("Other protocols", "h2")
        rows = [[name, *(decimal(own.get(name)) for own in figures.values())] for name in names]
        yield Table(["", *figures], rows)
        yield note("results.json has their intervals.", YAW_PROBE)


def choice_of_model(results: Results) -> Blocks:
    if not (validation := results.validation):
        return
    searched = "reconstruction" if "reconstruction" in validation.models else "embedding"
    yield Text("The choice of model, on the validation people", "h2")
    yield Table(
        ["Model", f"Validation {objective_title(results)}", "Without selection bias", ""],
        [
            [
                title(name, results),
                decimal(score.value) + " (optimistic)" * (name == searched),
                decimal(results.model.held_out_rank1.get(name)),
                "model.onnx" * (name == results.model.name),
            ]
            for name, score in validation.models.items()
        ],
    )
    sizes = " or ".join(map(str, sorted(set(map(len, validation.folds)))))
    yield note(
        f"{validation.probes} probes in {counted(len(validation.folds), 'fold')}, with {sizes} "
        "people in a gallery. The best of many trials is optimistic, because of selection bias. "
        "The next column avoids that bias: it chooses the trial and epoch on some people and "
        "scores them on the others. The model that is highest in that column is exported."
    )
