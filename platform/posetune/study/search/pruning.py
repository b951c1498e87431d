"""Asks one of Optuna's pruners whether a trial should go on.

A trial prunes itself from inside its loop, so no scheduler has to kill it and its workers. The
pruner's history is rebuilt from the records of the trials before it.
"""

import warnings
from collections.abc import Mapping, Sequence

import optuna
from optuna.pruners import BasePruner, PatientPruner
from optuna.trial import TrialState

from poseface import plugins
from poseface.errors import InputError
from posetune.study.search.settings import SearchSettings
from posetune.study.trial import Trial

_CLASSES = {
    "median": "optuna.pruners:MedianPruner",
    "halving": "optuna.pruners:SuccessiveHalvingPruner",
}
_REDUCTION = 3
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}


def build_pruner(settings: SearchSettings) -> BasePruner:
    """Of settings in which `prune` names a pruner."""
    name, epochs = str(settings.prune), settings.prune_after_epochs
    offered = {"n_startup_trials": settings.prune_after_trials, "n_warmup_steps": epochs}
    offered |= {"min_resource": epochs, "reduction_factor": _REDUCTION}
    try:
        pruner = plugins.call(_CLASSES.get(name, name), settings.prune_args, **offered)
    except (TypeError, ValueError) as error:
        raise InputError(f"search.prune {name} cannot be made: {error}") from None
    if not isinstance(pruner, BasePruner):
        raise InputError(f"search.prune {name} must give an Optuna pruner, not {pruner!r}.")
    if name != "median":
        return pruner
    # A trial that has just reached a new best of its own may be a slow starter.
    with warnings.catch_warnings(action="ignore"):
        return PatientPruner(pruner, patience=0)


class Judge:
    """Of one trial, against those that came before it."""

    def __init__(self, settings: SearchSettings, rivals: Sequence[Trial]) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler, pruner = optuna.samplers.RandomSampler(), build_pruner(settings)
        study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
        # Trials that share their networks have one curve between them.
        for rival in {tuple(t.curve.items()): t for t in rivals if t.curve}.values():
            state, curve = _STATES.get(rival.state, TrialState.RUNNING), rival.curve
            value = max(curve.values()) if state == TrialState.COMPLETE else None
            if settings.prune == "median":
                study.add_trial(
                    optuna.create_trial(state=state, value=value, intermediate_values=curve)
                )
                continue
            # Other pruners note things in a trial as they judge it, so they see it again.
            asked = study.ask()
            for step, reached in curve.items():
                asked.report(reached, step)
                asked.should_prune()
            if state != TrialState.RUNNING:
                study.tell(asked, value, state)
        self._trial, self._last_step = study.ask(), 0

    def prunes(self, curve: Mapping[int, float], after: int = 0) -> bool:
        """At any step that it has not yet seen, and that comes `after` this one."""
        for step, reached in curve.items():
            if step > self._last_step:
                self._last_step = step
                self._trial.report(reached, step)
                if self._trial.should_prune() and step > after:
                    return True
        return False
