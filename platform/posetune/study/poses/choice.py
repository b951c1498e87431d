"""Chooses the winning training set, and the model to hand over, on validation alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from poseface.evaluation.selection import held_out_score
from posetune.study.choice import complete_trials
from posetune.study.trial import Trial

STEPS = ("untrained", "finetuned", "reconstruction")
"""What steps 0, 1, and 2 onwards of a trial's history are."""


@dataclass(frozen=True)
class SetChoice:
    front: list[Trial]
    """The trials that no trial with as few poses beats, smallest first."""
    winner: Trial
    held_out: dict[str, float]
    """Among trials of the winner's size, chosen on other people than they are scored on."""

    @property
    def model(self) -> str:
        """`max` keeps the first of equals, which is the least trained."""
        return max(self.held_out, key=lambda model: round(self.held_out[model], 9))


def choose_set(trials: Sequence[Trial], tolerance: float) -> SetChoice:
    """The winner has the fewest poses of those within the tolerance of the best score."""
    complete = complete_trials(trials)
    front: list[Trial] = []
    for trial in sorted(complete, key=lambda trial: (trial.params["size"], -trial.objective)):
        if not front or trial.score["rank1"] > front[-1].score["rank1"]:
            front.append(trial)
    bar = front[-1].score["rank1"] - tolerance
    winner = next(trial for trial in front if trial.score["rank1"] >= bar)

    rivals = [trial.history for trial in complete if trial.params["size"] == winner.params["size"]]
    steps = [slice(0, 1), slice(1, 2), slice(2, None)][: min(winner.best_epoch + 1, len(STEPS))]
    panels = ([e["score"]["panels"] for history in rivals for e in history[step]] for step in steps)
    held_out = {name: held_out_score(own, own) for name, own in zip(STEPS, panels, strict=False)}
    return SetChoice(front, winner, held_out)
