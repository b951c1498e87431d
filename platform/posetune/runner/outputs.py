"""Writes a study's results, report and model to its folder and to MLflow."""

from collections.abc import Callable
from typing import Any

from posetune.report.conclusion import with_caveats
from posetune.report.files import Files, report_files, trials_file
from posetune.report.outputs import MODEL, RESULTS, common_results, results_file
from posetune.report.probes import stack_probes
from posetune.report.results import collect, probe_columns
from posetune.report.schema import Results
from posetune.runner.steps import Finished
from posetune.runner.work import Work
from posetune.store.inputs import Inputs
from posetune.store.looks import count_looks
from posetune.store.outputs import Outputs
from posetune.store.provenance import versions_of
from posetune.store.stages import StageStore
from posetune.study.frontal.arm import FrontalArm
from posetune.study.saved import STUDY_FILE, saved_study
from posetune.study.search.importance import importance
from posetune.study.stage import short_hash
from posetune.tracking.privacy import shareable
from posetune.tracking.tracker import Tracker
from posetune.versions import source_hash


def write_outputs(finished: Finished, work: Work, inputs: Inputs, tracker: Tracker) -> None:
    plan, records = work.plan, work.records
    tracker.watch_stages(work.tracked)  # Some may have been computed again.
    trials = [trial for trial in records.trials() if trial.state != "running"]
    stages = map(StageStore(records.storage).record, work.needed)
    results = collect(plan, finished.outcomes, finished.best, finished.failed, finished.outer)
    graphs = [plan.graph, *(fold[0].arm.graph for fold in finished.outer)]
    tested = [person for graph in graphs for person in graph.tested]
    results["test"] |= count_looks(records, tested, plan.sources[-1])
    results |= common_results(plan, trials, tracker.run_ids())
    results |= {"audit": plan.audit, "versions": versions_of([*trials, *stages], records.folder)}
    scores = [trial.score for trial in trials if trial.is_scored]
    said = with_caveats(results.pop("conclusion"), plan.audit["pose_estimated"], scores)
    results = {"conclusion": said} | results
    basis = short_hash(
        [results, plan.study.written, sorted(inputs.attempts.items()), source_hash()]
    )

    outputs, this_time = Outputs(records.folder), {"stages": work.tally()}
    if outputs.basis == basis and not outputs.lost() and not tracker.lacks_results(basis):
        outputs.write(basis, results_file((records.folder / RESULTS).read_json() | this_time))
        return
    if results["kind"] == FrontalArm.KIND:
        results["importance"] = importance(trials, plan.study.space)
    probes = stack_probes(probe_columns(plan, finished.outcomes))
    model = {MODEL: (finished.export / MODEL).read_bytes(), STUDY_FILE: saved_study(plan).encode()}

    def keep(files: dict[str, bytes]) -> None:
        outputs.write(basis, probes | files)

    publish(results | this_time, finished.pictures, model, keep, tracker, basis)


def publish(
    found: dict[str, Any],
    pictures: Any,
    model: dict[str, bytes],
    keep: Callable[[dict[str, bytes]], None],
    tracker: Tracker,
    basis: str,
) -> None:
    """The folder `keep`s everything. MLflow gets no photo, and no photo's path."""

    def files_of(results: Results, pictures: Any) -> tuple[Files, dict[str, bytes]]:
        # `results.json` comes last, so that it is written only once the rest are.
        last = model | trials_file(results) | results_file(results.as_json())
        return report_files(results, pictures), last

    report, last = files_of(whole := Results.model_validate(found), pictures)
    keep(report.shared | report.private | last)
    if (shared := shareable(whole)).as_json() != whole.as_json():
        report, last = files_of(shared, None)
    tracker.write_results(basis, shared, report.shared | last)
