"""The study's answer in words, for the terminal, the report and MLflow alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from poseface.data.poses import YAWS_ARE_ESTIMATES
from poseface.evaluation import objectives
from poseface.evaluation.lineup import RANK1
from poseface.evaluation.scores import Score, has_collapsed
from poseface.evaluation.statistics import FEWEST_TEST_PEOPLE
from posetune.report.blocks import gain
from posetune.report.schema import Results, Tested
from posetune.report.text import assignments

SET_TITLES = {
    "smallest": "The best single pose",
    "paper": "The paper's set",
    "choice": "The chosen set",
    "all_poses": "All poses",
}
_MODEL_TITLES = {
    "start": "Starting settings",
    "untrained": "Untrained backbone",
    "embedding": "First stage alone",
    "reconstruction": "With {}",
    "finetuned": "Fine-tuned",
    "all_poses": "With all poses",
}
VIEWS_ARE_PROBES = (
    "The data has no non-frontal photos, so the probes are synthetic views of its own."
)
COLLAPSED = (
    "No trial is better than chance: each gives everyone the same embedding, as a network does "
    "after too few steps or at too high a learning rate."
)
_TRY_PHOTOS = "To try this on your own photos, use `posetune import` and `posetune init`."
_NEXT = {
    "better": "Use it, and enrol your gallery with it.",
    "worse": "Validation favoured it but the test does not, so do not rely on it.",
    "equivalent": "The search made no difference that matters, so try a wider space.",
    "inconclusive": "The test cannot tell them apart: `posetune plan` says what would.",
}


def second_stage(results: Results) -> str:
    """The method's name. Whatever it is, its model's key is `reconstruction`."""
    return str(results.setting("reconstruction.method", "reconstruction"))


def title(model: str, results: Results) -> str:
    titles = _MODEL_TITLES | ({"embedding": "Adapted"} if results.adapts else {})
    if results.backbone.is_pretrained:
        titles |= {"untrained": "Starting model"}
    if results.backbone.is_file and "start" in results.test.models:
        titles |= {"start": "Starting model", "untrained": "With mirror averaging"}
    return titles[model].format(second_stage(results))


def objective_title(results: Results) -> str:
    return objectives.title(results.objective)


def counted(number: float, thing: str) -> str:
    return f"{number:g} {thing}{'s' * (number != 1)}"


def people_text(number: int, synthetic: bool, unseen: bool = False) -> str:
    return f"{number} {'unseen ' * unseen}{'synthetic heads' if synthetic else 'people'}"


def short_key(key: str) -> str:
    """Most searched settings are the reconstruction's, so that goes without saying."""
    return key.removeprefix("reconstruction.")


def recommendation(results: Results) -> str | None:
    """The model chosen on validation, unless too few people tested it."""
    return results.model.name if _people(results) >= FEWEST_TEST_PEOPLE else None


def conclusion(results: Results) -> str:
    """How the exported model compares with the start, what it is, and what to do next."""
    sentences = _of_adapting(results) if results.adapts else _of_training(results)
    if results.model.forgetful:
        sentences.append(
            "A trained model was not exported, because on the validation people's sharp probes it "
            "was worse than the original by more than report.margin."
        )
    if results.captures == "views":
        sentences.append(VIEWS_ARE_PROBES)
    if recommendation(results) is None:
        sentences.append(
            f"No model is recommended: {_people(results)} test people are too few to support a "
            f"claim, which takes at least {FEWEST_TEST_PEOPLE}."
        )
    return " ".join(sentences)


def _people(results: Results) -> int:
    return results.outer.people if results.outer else results.test.people_sought


def _of_training(results: Results) -> list[str]:
    exported, found = _exported(results), results.search_gain
    if not found:
        rank1 = results.test.models[results.model.name].mean.rank1
        said = f"On {_tested(results)}, the exported model has rank-1 {rank1:.3f}."
        return [said, *["The starting settings failed to train."] * bool(results.space), exported]
    start = "your recogniser" if results.backbone.is_file else "the first stage alone"
    start += " at its starting settings" * (found.against == "start" and start.endswith("alone"))
    who, what = people_text(found.people, results.synthetic, True), objective_title(results)
    if found.low == found.high == 0:
        return [
            f"Validation favoured nothing over {start}, so model.onnx is that model.",
            f"On {who}, its {what} is {found.start:.3f}.",
        ]
    who += f", in {results.outer.folds} outer folds" if results.outer else ""
    model = "the search's choice" if results.outer else "the exported model"
    return [
        f"On {who}, {model} has {what} {found.exported:.3f}, against {found.start:.3f} for "
        f"{start}: {gain(found)}, which is {found.verdict}.",
        exported,
        *[_TRY_PHOTOS if results.synthetic else _NEXT[found.verdict]]
        * bool(recommendation(results)),
    ]


def _exported(results: Results) -> str:
    if (name := results.model.name) == "untrained":
        return "model.onnx is the backbone as it started."
    what = (
        "the first stage alone"
        if name == "embedding"
        else f"the first stage with {second_stage(results)}"
    )
    return f"model.onnx is {what}{_winning_settings(results)}."


def _winning_settings(results: Results) -> str:
    """Those that the exported model has."""
    has_second = results.model.name == "reconstruction"
    own = {
        short_key(key): value
        for key, value in results.best.params.items()
        if key != "reconstruction.method" and (has_second or key == short_key(key))
    }
    return f", from trial {results.best.number} ({assignments(own, 3)})" * bool(own)


def _of_adapting(results: Results) -> list[str]:
    is_unchanged, found = results.model.name == "untrained", results.search_gain
    start = found.against if found else "untrained"
    pair = start, "embedding" if is_unchanged else results.model.name
    probes = f" with probes shrunk to {results.settings['protocol.probe_px']} px" * bool(
        results.sharp
    )
    said = [
        f"On {_tested(results)}{probes}, adapting took rank-1 {_change(results.test, *pair)}.",
        *([f"With sharp probes it went {_change(results.sharp, *pair)}."] if results.sharp else []),
    ]
    if found and (results.outer or results.objective != RANK1):
        said.append(
            f"On {people_text(found.people, results.synthetic, True)}, {objective_title(results)} "
            f"went from {found.start:.3f} to {found.exported:.3f}: {gain(found)}, which is "
            f"{found.verdict}."
        )
    return [
        *said,
        *["The distance is simulated."] * bool(results.sharp),
        "model.onnx is your recogniser as it was, since validation favoured nothing else."
        if is_unchanged
        else f"model.onnx is the adapted recogniser{_winning_settings(results)}. Its embeddings "
        "are not the original's, so enrol your gallery again.",
    ]


def _tested(results: Results) -> str:
    return people_text(results.test.people_sought, results.synthetic, unseen=True)


def _change(test: Tested, before: str, after: str) -> str:
    (difference,) = (d for d in test.differences if (d.against, d.model) == (before, after))
    was, now = (test.models[model].mean.rank1 for model in (before, after))
    return f"from {was:.3f} to {now:.3f}: {gain(difference)}, which is {difference.verdict}"


def with_caveats(conclusion: str, yaw_estimated: object, scores: Sequence[Score] = ()) -> str:
    """`scores` are the trials'."""
    if scores and all(map(has_collapsed, scores)):
        conclusion = f"{COLLAPSED} {conclusion}"
    return f"{conclusion} {YAWS_ARE_ESTIMATES}" if yaw_estimated else conclusion


def audit_summary(audit: Mapping[str, Any]) -> str:
    leaks, left_out = len(audit["leaks_dropped"]), audit["faces_left_out"]
    parts = [
        f"Leaks found and dropped: {leaks}." if leaks else "No leak crosses the split.",
        left_out and f"Faces left out of training: {left_out}.",
        audit["official_split"] and "The test people are the table's own.",
        audit["detector_missed"]
        and f"Missed by the detector, and kept: {audit['detector_missed']}.",
        audit["pose_estimated"] and YAWS_ARE_ESTIMATES,
    ]
    return " ".join(filter(None, parts))
