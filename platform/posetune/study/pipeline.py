"""A pipeline: the methods that make one model, each with its settings."""

from dataclasses import dataclass, replace
from typing import Any, Self

from poseface.evaluation.lineup import Scoring
from poseface.methods.papers import Paper
from poseface.methods.settings import FirstStageSettings, SecondStageSettings
from poseface.models.settings import BackboneSettings
from poseface.settings import Idle, Settings
from poseface.training.trainees import Trainees
from posetune.study.reach import code_of
from posetune.study.schema import StudySynthesis

UNTRAINED = "untrained"
START = "start"
"""What a study would have had without its search, where that is none of its winner's models."""


@dataclass(frozen=True)
class Pipeline:
    """Every idle setting has its default, so that it is in no stage's key."""

    backbone: BackboneSettings
    first: FirstStageSettings
    second: SecondStageSettings | None
    trainees: Trainees
    scoring: Scoring
    synthesis: StudySynthesis
    refit_epochs: int = 0
    """Of the second stage, once a search has found where it is at its best."""

    @classmethod
    def of(
        cls, paper: Paper, trainees: Trainees, scoring: Scoring, synthesis: StudySynthesis
    ) -> Self:
        backbone, first, second = paper.methods()
        backbone = _reset(backbone, backbone.idle(_reads))
        first = _reset(first, first.idle_behind(backbone, _reads)).for_probes(scoring.probe_px)
        if second.is_left_out:
            return cls(backbone, first, None, trainees, scoring, synthesis)
        second = _reset(second, second.after(first).idle(_reads)).after(first)
        return cls(backbone, first, second, trainees, scoring, synthesis)

    @property
    def models(self) -> list[str]:
        """The names of what it gives after each stage, from the least trained."""
        second = [self.second.SECTION] if self.second else []
        return [UNTRAINED, self.first.MODEL, *second]

    @property
    def is_cached(self) -> bool:
        return self.first.is_cached(self.backbone)

    def refitted(self, epochs: int) -> Self:
        return replace(self, second=self.second if epochs else None, refit_epochs=epochs)


def idle_settings(paper: Paper) -> Idle:
    """By dotted key. An idle key makes all keys under it idle."""
    backbone, first, second = paper.methods()
    if second.is_left_out:
        idle = everything_in(second.SECTION, second, "the second stage is left out")
        del idle[f"{second.SECTION}.{'epochs' if second.epochs == 0 else 'method'}"]
    else:
        idle = _under(second.SECTION, second.after(first).idle(_reads))
    idle |= _under(paper.BACKBONE, backbone.idle(_reads))
    return idle | _under(first.SECTION, first.idle_behind(backbone, _reads))


def everything_in(section: str, settings: Settings, reason: str) -> Idle:
    return _under(section, dict.fromkeys(type(settings).model_fields, reason))


def why_idle(key: str, idle: Idle) -> str | None:
    return next((why for own, why in idle.items() if f"{key}.".startswith(f"{own}.")), None)


def _under(section: str, idle: Idle) -> Idle:
    return {f"{section}.{name}": reason for name, reason in idle.items()}


def _reads(code: str, attribute: str) -> bool:
    return attribute in code_of(frozenset([code])).names


def _reset[S: Settings](settings: S, idle: Idle) -> S:
    declared = type(settings).model_fields
    changes: dict[str, Any] = {
        name: declared[name].get_default(call_default_factory=True)
        for name in idle.keys() & declared
    }
    if terms := getattr(settings, "terms", None):
        changes["terms"] = {name: term for name, term in terms.items() if term.weight}
    return settings.with_(**changes)
