"""The study's answer in words, for the terminal, the report and MLflow alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from poseface.data.poses import YAWS_ARE_ESTIMATES
from poseface.evaluation.scores import Score, has_collapsed
from poseface.evaluation.statistics import FEWEST_TEST_PEOPLE
from posetune.report.blocks import gain
from posetune.report.schema import Results, Tested

SET_TITLES = {
    "smallest": "The best single pose",
    "paper": "The paper's set",
    "choice": "The chosen set",
    "all_poses": "All poses",
}
_MODEL_TITLES = {
    "untrained": "Untrained backbone",
    "embedding": "Embedding only",
    "reconstruction": "With {}",
    "finetuned": "Fine-tuned",
    "all_poses": "With all poses",
}
_ADAPTING_TITLES = {"untrained": "Your recogniser", "embedding": "Adapted"}
VIEWS_ARE_PROBES = "The data has no turned photos, so the probes are synthetic views of its own."
COLLAPSED = (
    "No trial is better than chance: each gives everyone the same embedding, as a network does "
    "after too few steps or at too high a learning rate."
)
_NAMES = {
    "untrained": "the untrained backbone",
    "embedding": "the embedding-only model",
    "reconstruction": "the search's winner",
}


def second_stage(results: Results) -> str:
    """The method's name. Whatever it is, its model's key is `reconstruction`."""
    return str(results.setting("reconstruction.method", "reconstruction"))


def title(model: str, results: Results) -> str:
    titles = _MODEL_TITLES | (_ADAPTING_TITLES if results.adapts else {})
    return titles[model].format(second_stage(results))


def counted(number: float, thing: str) -> str:
    return f"{number:g} {thing}{'s' * (number != 1)}"


def people_text(number: int, synthetic: bool, unseen: bool = False) -> str:
    return f"{number} {'unseen ' * unseen}{'synthetic heads' if synthetic else 'people'}"


def short_key(key: str) -> str:
    """Most searched settings are the reconstruction's, so that goes without saying."""
    return key.removeprefix("reconstruction.")


def recommendation(results: Results) -> str | None:
    """The model chosen on validation, unless too few people tested it."""
    return results.model.name if results.test.people_sought >= FEWEST_TEST_PEOPLE else None


def conclusion(results: Results) -> str:
    """What the last stage did, and which model was exported."""
    people = results.test.people_sought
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
            f"No model is recommended: {people} test people are too few to support a claim, "
            f"which takes at least {FEWEST_TEST_PEOPLE}."
        )
    return " ".join(sentences)


def _of_training(results: Results) -> list[str]:
    stage, pair = second_stage(results), ("embedding", "reconstruction")
    if "reconstruction" not in results.test.models:
        stage, pair = "training the embedding", ("untrained", "embedding")
    chosen, held_out = results.model.name, results.model.held_out_rank1
    second = max((model for model in held_out if model != chosen), key=held_out.__getitem__)
    return [
        f"On {_tested(results)}, {stage} took rank-1 {_change(results.test, *pair)}.",
        f"model.onnx is {_NAMES[chosen]}, which scored {held_out[chosen]:.3f} on held-out "
        f"validation people against {held_out[second]:.3f} for {_NAMES[second]}.",
    ]


def _of_adapting(results: Results) -> list[str]:
    is_unchanged = results.model.name == "untrained"
    pair = "untrained", "embedding" if is_unchanged else results.model.name
    probes = f" with probes shrunk to {results.settings['protocol.probe_px']} px" * bool(
        results.sharp
    )
    return [
        f"On {_tested(results)}{probes}, adapting took rank-1 {_change(results.test, *pair)}.",
        *([f"With sharp probes it went {_change(results.sharp, *pair)}."] if results.sharp else []),
        *["The distance is simulated."] * bool(results.sharp),
        "model.onnx is your recogniser as it was, since validation favoured nothing else."
        if is_unchanged
        else "model.onnx is the adapted recogniser. Its embeddings are not the original's, so "
        "enrol your gallery again.",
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
