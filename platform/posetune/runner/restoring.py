"""Restores a finished study's files and MLflow runs from its records, without its training code."""

from typing import Any

from poseface.location import Location
from posetune.progress import console, phase
from posetune.report.outputs import MODEL, RESULTS, read_results
from posetune.report.schema import Results
from posetune.runner.outputs import publish
from posetune.store.activity import read_activity
from posetune.store.outputs import Outputs, stored_results
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.definition import CODE, DATA, SPLIT, changes, differing
from posetune.study.plan import Plan
from posetune.study.schema import RENDERED
from posetune.study.study import Study
from posetune.tracking.tracker import Tracker


def is_finished_as(study: Study[Any], plan: Plan | None, records: StudyStore) -> bool:
    """Whether it finished with these settings and this data. Without a plan, files go by name."""
    results, stored = stored_results(records.folder), records.definition()
    if not (stored and results.keys() >= {"settings", "data"}):
        return False
    changed = differing(results["settings"], study.flat(), study.at_default())
    if plan:
        now = plan.definition()
        changed = (changed - {*now, *stored}) | (changes(stored, now).keys() - {CODE, DATA, SPLIT})
        # The rendered heads' digest is that of the code that draws them.
        was = [own["digest"] for own in results["data"] if own["name"] != RENDERED]
        changed |= (
            {DATA} if was != [s.digest for s in plan.sources if s.name != RENDERED] else set()
        )
    return all(key == "name" or key.startswith("resources.") for key in changed)


def restore(study: Study[Any], records: StudyStore, cause: str) -> None:
    console.print(f"{cause}\nIt is finished, so its results are restored, and nothing is trained.")
    with records.opened(records.definition()) as study_id, phase("Restoring the report"):
        found, outputs = read_results(records.folder), Outputs(records.folder)
        keys, store = [*read_activity(records.folder).stages], StageStore(records.storage)
        tracker = Tracker(study, Results.model_validate(found).data, records, study_id)
        with tracker.following():
            tracker.watch_stages(keys)
            for trial in records.trials():
                tracker.watch_trial(trial.number, trial)
            if ids := tracker.run_ids():
                found["mlflow_run_id"] = ids.get("study")
                for row in found["trials"]:
                    row["mlflow_run_id"] = ids.get(f"trial-{row['number']}")
            lost, renumbered = outputs.lost(), found != read_results(records.folder)
            if not (lost or renumbered or tracker.lacks_results(outputs.basis)):
                return
            found["stages"] = {"computed": 0, "reused": len(keys)}
            model: Location | None = records.folder / MODEL
            if MODEL in lost:
                model = _stored(store, keys, "export", MODEL, lost[MODEL])
            pictures = _stored(store, keys, "inspection", "found.json")

            def keep(files: dict[str, bytes]) -> None:
                again = {*lost, RESULTS, "trials.parquet"}
                own = {
                    n: v
                    for n, v in files.items()
                    if n in again or not (records.folder / n).exists()
                }
                outputs.write(outputs.basis, own)

            models = {MODEL: model.read_bytes()} if model and model.exists() else {}
            publish(found, pictures and pictures.read_json(), models, keep, tracker, outputs.basis)
    if gone := sorted(Outputs(records.folder).lost()):
        console.print(f"These could not be restored: {', '.join(gone)}.")


def _stored(
    store: StageStore, keys: list[str], kind: str, name: str, digest: str | None = None
) -> Location | None:
    """A whole file of the latest of these stages of a kind."""
    for key in reversed(keys):
        if key.rpartition("-")[0].endswith(kind) and (record := store.record(key)):
            file = store.folder(key) / str(record.attempt) / name
            if file.is_file() and file.sha256() == (digest or record.files.get(name)):
                return file
    return None
