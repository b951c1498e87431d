"""Gives any trial of a finished study as files, training what that needs."""

from dataclasses import replace
from typing import Any

from poseface.data.splits import Split
from poseface.errors import InputError
from posetune.progress import console
from posetune.report.outputs import MODEL, read_results
from posetune.runner.saved import saved_study_of
from posetune.runner.work import LazyRay, Work
from posetune.store.activity import ActivityLog
from posetune.store.inputs import Inputs
from posetune.store.outputs import Outputs
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.graph import Graph
from posetune.study.plan import Plan
from posetune.study.planning import plan_of
from posetune.study.stage import Stage
from posetune.study.trial import Trial

Files = dict[str, bytes]


def export_trial(records: StudyStore, number: int | None, everyone: bool) -> Files:
    """Without a number, it is the model that the study chose."""
    results = read_results(records.folder)
    try:
        plan = plan_of(saved_study_of(records), fetch=True)
        records.refuse_changes(plan.definition())
    except InputError:
        if number is not None or everyone or MODEL in Outputs(records.folder).lost():
            raise
        # Its tables or its code are gone, but nothing has to train.
        return _with_weights_of_its_graph((records.folder / MODEL).read_bytes())
    stage = _export_stage(plan, records, results, number, everyone)
    with LazyRay(plan, records) as ray, records.opened(plan.definition()):
        work = Work(plan, records, ray, ActivityLog(records.folder, plan, continues=True), None)
        work.train("Training for the export", [stage])
        with Inputs(StageStore(records.storage)) as inputs:
            model, parts = (
                (inputs.output(stage) / MODEL).read_bytes(),
                inputs.resolve(stage.arguments),
            )
            if parts["first"].backbone.is_file:
                return _with_weights_of_its_graph(model)
            from poseface.methods.portable import WEIGHTS, weights_file

            return {MODEL: model, WEIGHTS: weights_file([parts["first"], *parts["others"]])}


def _export_stage(
    plan: Plan, records: StudyStore, results: dict[str, Any], number: int | None, everyone: bool
) -> Stage:
    chosen = results["best"].get("number") if number is None else number
    if chosen is None:  # A pose study that trained nothing.
        return plan.graph.export(plan.common.pipelines()[0], results["model"]["name"])
    arm = plan.arm_of((trial := _scored(records.trials(), chosen)).params)
    pipeline, graph = arm.pipeline_of(trial), _with_everyone(arm.graph) if everyone else arm.graph
    return graph.export(
        pipeline, results["model"]["name"] if number is None else pipeline.models[-1]
    )


def _scored(trials: list[Trial], number: int) -> Trial:
    if not (trial := next((own for own in trials if own.number == number), None)):
        raise InputError(f"There is no trial {number}. They are numbered 0 to {len(trials) - 1}.")
    if not trial.is_scored:
        raise InputError(f"Trial {number} has no model: {trial.error or 'it is unfinished.'}")
    return trial


def _with_everyone(graph: Graph) -> Graph:
    people = tuple(sorted({*graph.split.test, *graph.split.development}))
    return replace(graph, split=Split((), people, graph.split.folds))


def _with_weights_of_its_graph(model: bytes) -> Files:
    from poseface.methods.portable import WEIGHTS, weights_of_graph

    try:
        return {MODEL: model, WEIGHTS: weights_of_graph(model)}
    except NotImplementedError as error:
        console.print(f"There is no {WEIGHTS}, as torch cannot run this model: {error}.")
        return {MODEL: model}
