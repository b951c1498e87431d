"""Which poses to photograph and what that costs, in words."""

from collections.abc import Mapping
from typing import Any

from poseface.evaluation.statistics import FEWEST_TEST_PEOPLE
from posetune.report.blocks import gain
from posetune.report.conclusion import counted, people_text
from posetune.report.poses.shots import in_brief
from posetune.report.schema import Gallery, Tested

Found = Mapping[str, Any]

_MOST_PEOPLE_TO_ASK_FOR = 2000
_MODEL_NAMES = {
    "untrained": "the recogniser as it was",
    "finetuned": "the recogniser fine-tuned on that set",
    "reconstruction": "the recogniser fine-tuned on that set, with {}",
}


def gallery_conclusion(sets: Gallery | Found, synthetic: bool, has_list: bool = True) -> str:
    """What is shown to do, after any smaller set that too few people could show to."""
    found = Gallery.model_validate(sets)
    if not (own := found.estimate):
        return _shown(found, synthetic, has_list)
    everything, tolerance = found.all_poses, found.settings["tolerance"]
    needed = f"About {own.people_needed} people would" if own.people_needed else "More people might"
    if (own.people_needed or 0) > _MOST_PEOPLE_TO_ASK_FOR:
        needed = f"It would take over {_MOST_PEOPLE_TO_ASK_FOR:,} people to"
    said = (
        f"The best estimate is {counted(own.size, 'pose')} ({in_brief(own, has_list)})"
        f"{', with mirror images' * found.settings['mirrors']}. On "
        f"{people_text(own.people, synthetic)} left out of the choice in turn, that gives rank-1 "
        f"{own.held_out.rank1:.3f}, a difference from all {everything.size} of "
        f"{gain(own.held_out.against_all)}. It is unconfirmed, as so few people cannot rule out a "
        f"loss of more than {tolerance:g}. {needed} settle it."
    )
    if found.choice is None or found.choice.size == everything.size:
        return said
    return f"{said} For a safer choice: {_shown(found, synthetic, False)}"


def _shown(found: Gallery, synthetic: bool, has_list: bool) -> str:
    everything, choice = found.all_poses, found.choice
    tolerance, tested = found.settings["tolerance"], found.tested
    if tested.people < FEWEST_TEST_PEOPLE:
        return (
            f"No poses are recommended: {tested.people} people to test them on are too few to "
            f"support a claim, which takes at least {FEWEST_TEST_PEOPLE}."
        )
    who = people_text(tested.people, synthetic)
    who += " left out of the choice in turn" if tested.how == "in turn" else " kept for the test"
    if choice is None or choice.size == everything.size:
        return (
            f"Photograph all {counted(everything.size, 'pose')}, which give rank-1 "
            f"{everything.test.rank1:.3f} on {who}: no smaller set that was allowed is shown "
            f"to come within {tolerance:g} of that."
        )
    test, sizes = choice.test, [each.size for each in choice.tested_sets]
    span = f"{min(sizes)} to " * (min(sizes) < max(sizes)) + str(max(sizes))
    what = f"sets chosen that way (of {span}) give" if tested.how == "in turn" else "they give"
    return (
        f"Photograph {counted(choice.size, 'pose')} ({in_brief(choice, has_list)})"
        f"{', and enrol their mirror images' * found.settings['mirrors']}: on {who}, "
        f"{what} rank-1 {test.rank1:.3f} against {everything.test.rank1:.3f} with all "
        f"{everything.size}, a difference of {gain(test.against_all)}, which "
        + (
            f"confirms a loss within {tolerance:g}."
            if choice.confirmed
            else f"fails the check: the loss may be more than {tolerance:g}."
        )
    )


def training_conclusion(training: Found, synthetic: bool, method: str = "reconstruction") -> str:
    winner, test = training["winner"], Tested.model_validate(training["test"])
    people = len(test.people)
    (loss,) = (each for each in test.differences if each.against == "all_poses")
    own, everything = (test.models[name].mean.rank1 for name in (loss.model, loss.against))
    who = people_text(people, synthetic, unseen=True)
    (worth,) = (each for each in test.differences if each.against == "untrained")
    if training["model"]["name"] == "untrained":
        found = (
            "No training set is recommended, since fine-tuning on the best one that was found "
            f"({winner['poses']}) did not beat the recogniser on validation."
        )
    elif winner["number"] == 0:  # The first trial has every pose.
        found = (
            "No smaller training set that was tried came within the tolerance of all "
            f"{winner['size']} poses, which give rank-1 {own:.3f} on {who}."
        )
    else:
        found = (
            f"The training search chose {counted(winner['size'], 'pose')} ({winner['poses']})"
            f"{' with mirrors' * winner['mirror']}: on {who}, rank-1 is {own:.3f} against "
            f"{everything:.3f} with all poses, {gain(loss)}, which is {loss.verdict}."
        )
    tuned = f"On {who}, that fine-tuning changes rank-1 by {gain(worth)}, which is {worth.verdict}."
    exported = _MODEL_NAMES[training["model"]["name"]].format(method)
    sentences = [found, tuned, f"model.onnx is {exported}."]
    if people < FEWEST_TEST_PEOPLE:
        sentences.append(f"That is no recommendation: it takes {FEWEST_TEST_PEOPLE} test people.")
    return " ".join(sentences)
