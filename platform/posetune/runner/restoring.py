"""Restores a finished study's files and MLflow runs from its records, without its training code."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import pyarrow.parquet as pq

from poseface.errors import InputError
from poseface.location import Location
from posetune.progress import console, phase
from posetune.report.outputs import MODEL, RESULTS, read_results, results_file
from posetune.report.probes import FILE, Column, stack_probes
from posetune.report.schema import Results
from posetune.runner.outputs import publish
from posetune.store.activity import read_activity
from posetune.store.outputs import Outputs, stored_results
from posetune.store.stages import StageStore
from posetune.store.studies import HOW_TO_GO_ON, StudyStore
from posetune.study.data import open_data
from posetune.study.definition import CODE, DATA, SPLIT, changes, differing
from posetune.study.plan import Plan
from posetune.study.poses.arm import ALL_POSES
from posetune.study.schema import RENDERED
from posetune.study.study import Study
from posetune.tracking.tracker import Tracker


def is_finished_as(study: Study[Any], plan: Plan | None, records: StudyStore) -> bool:
    """Whether it finished with these settings and this data. Without a plan, models go by name."""
    results, stored = stored_results(records.folder), records.definition()
    if not (stored and results.keys() >= {"settings", "data"}):
        return False
    changed = differing(results["settings"], study.flat(), study.at_default())
    if plan:
        now = plan.definition()
        changed = (changed - {*now, *stored}) | (changes(stored, now).keys() - {CODE, DATA, SPLIT})
    with suppress(InputError):  # The tables may be gone.
        sources = plan.sources if plan else open_data(study.settings).sources
        if _digests(results["data"]) != _digests(map(asdict, sources)):
            return False
    return all(key == "name" or key.startswith("resources.") for key in changed)


def _digests(sources: Iterable[dict[str, Any]]) -> list[str]:
    """The rendered heads' is that of the code that draws them, so their settings stand for it."""
    return [RENDERED if own["name"] == RENDERED else own["digest"] for own in sources]


def restore(study: Study[Any], records: StudyStore, cause: str) -> None:
    console.print(
        f"{cause.removesuffix(HOW_TO_GO_ON).rstrip()}\nIt is finished, so its results are "
        "restored, and nothing is trained. To train again, add name=NEW."
    )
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
            was, found["stages"] = found.get("stages"), {"computed": 0, "reused": len(keys)}
            if not (lost or renumbered or tracker.lacks_results(outputs.basis)):
                outputs.write(outputs.basis, results_file(found) if was != found["stages"] else {})
                return
            model: Location | None = records.folder / MODEL
            if MODEL in lost:
                exports = _stored(store, keys, "export", MODEL)
                model = next((file for file in exports if file.sha256() == lost[MODEL]), None)
            pictures = next(_stored(store, keys, "inspection", "found.json"), None)
            if FILE in lost:
                outputs.write(outputs.basis, _probes(found, store, keys, lost[FILE]))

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


def _stored(store: StageStore, keys: list[str], kind: str, name: str) -> Iterator[Location]:
    """This file of each of these stages of a kind, if it is whole. The latest comes first."""
    for key in reversed(keys):
        if key.rpartition("-")[0].endswith(kind) and (record := store.record(key)):
            file = store.folder(key) / str(record.attempt) / name
            if file.is_file() and file.sha256() == record.files.get(name):
                yield file


def _probes(
    found: dict[str, Any], store: StageStore, keys: list[str], digest: str
) -> dict[str, bytes]:
    """From the test stages. No record says whose each is, so only the very same file will do."""
    files = _stored(store, keys, "test", FILE)
    tests = {Location(f.url.removesuffix(f"/{FILE}"), f.endpoint): _models_in(f) for f in files}
    seed = found["settings"]["seed"]
    guesses: list[list[Column]] = [[(m, seed, test, m) for m in tests[test]] for test in tests]
    if variants := found.get("variants"):
        seeds = ((name, own) for name in variants for own in variants[name]["seeds"])
        arms = [(name, own["seed"]) for name, own in seeds if own["state"] == "complete"]
        latest = zip(sorted(arms, key=lambda arm: arm[1])[::-1], tests, strict=False)
        guesses = [[(*arm, test, tests[test][-1]) for arm, test in latest][::-1]]
    made = map(stack_probes, filter(None, guesses))
    return next((own for own in made if hashlib.sha256(own[FILE]).hexdigest() == digest), {})


def _models_in(probes: Location) -> list[str]:
    """From the least trained. Their columns follow the labels'."""
    columns = pq.read_schema(probes.open()).names
    models = columns[columns.index("bin_deg") + 1 :]
    return [name for name in models if not name.startswith((ALL_POSES, "sharp "))]
