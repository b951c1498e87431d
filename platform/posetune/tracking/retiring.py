"""Erases a study from an MLflow that others may share, as far as its API allows."""

from collections.abc import Sequence
from functools import partial

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run, ViewType
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from posetune.store.cleaning import Found
from posetune.store.studies import StudyStore
from posetune.tracking.addresses import is_shared_database
from posetune.tracking.erasing import contents, failing_as_study_error
from posetune.tracking.pages import NOTE
from posetune.tracking.runs import STUDY, every_page
from posetune.tracking.server import ARTEFACTS, retired_name, without_password

_EMPTY_THE_BIN = "mlflow gc --backend-store-uri DATABASE_URI --tracking-uri"


def on_server(uri: str, records: StudyStore) -> tuple[list[Found], list[str]]:
    """Also gives the runs' ids. Studies of other storages may have runs in the same experiment."""
    client, study_id, name = MlflowClient(uri), records.shared_id(), records.name
    found, run_ids, shown = [], [], without_password(uri)
    like = f"name LIKE '{name}%'"
    for experiment in every_page(
        partial(client.search_experiments, ViewType.ALL, filter_string=like)
    ):
        if experiment.name not in (name, retired_name(name, number := experiment.experiment_id)):
            continue
        runs = list(every_page(partial(client.search_runs, [number], run_view_type=ViewType.ALL)))
        own = [run for run in runs if study_id and run.data.tags.get(STUDY) == study_id]
        place, others = f"{shown}, experiment {number}", len(runs) - len(own)
        collect = f"{_EMPTY_THE_BIN} {shown} --experiment-ids {number}"
        if others and experiment.name == name:
            why = (
                "They are not known to be this study's. If they are, delete the experiment in "
                f"MLflow, and have its administrator run: {collect}"
            )
            found.append(Found(place, f"other runs under this name ({others})", stays=why))
        if not own:
            continue
        ids, models = [run.info.run_id for run in own], _models(client, number, own)
        if others:
            collect = f"{_EMPTY_THE_BIN} {shown} --run-ids {','.join(ids)}"
            collect += f" --logged-model-ids {','.join(models)}" * bool(models)
        erase = partial(_erase, uri, records, experiment, own, models, alone=not others)
        why = (
            f"MLflow's API only moves them to its bin. Its administrator empties it with: {collect}"
        )
        found += [
            Found(place, contents(own, models), erase=erase),
            Found(place, "those runs' params, metrics and tags", stays=why),
        ]
        run_ids += ids
    return found, run_ids


def _models(client: MlflowClient, experiment: str, runs: Sequence[Run]) -> list[str]:
    """A search misses those in the bin, and a run's outputs one that was cut short."""
    ids = {run.info.run_id for run in runs}
    logged = every_page(partial(client.search_logged_models, [experiment]))
    outputs = (each for run in runs if run.outputs for each in run.outputs.model_outputs)
    found = {model.model_id for model in logged if model.source_run_id in ids}
    return sorted(found | {output.model_id for output in outputs})


def _erase(
    uri: str,
    records: StudyStore,
    experiment: Experiment,
    runs: Sequence[Run],
    models: Sequence[str],
    alone: bool,
) -> None:
    client, number = MlflowClient(uri), experiment.experiment_id
    ids = [run.info.run_id for run in runs]
    with failing_as_study_error():
        for folder in (*ids, *(f"models/{model}" for model in models)):
            if is_shared_database(uri, records.storage):
                (records.storage / ARTEFACTS / folder).delete()
            else:
                address = f"{experiment.artifact_location}/{folder}/artifacts"
                if (files := get_artifact_repository(address, uri)).list_artifacts():
                    files.delete_artifacts()
        if experiment.lifecycle_stage == "deleted":  # MLflow lets nothing in it change.
            return
        if alone or any(each in experiment.tags.get(NOTE, "") for each in ids):
            client.set_experiment_tag(number, NOTE, "")
        for model in every_page(partial(client.search_logged_models, [number])):
            if model.model_id in models:
                client.delete_logged_model(model.model_id)
        for run in runs:
            if run.info.lifecycle_stage == "active":
                if NOTE in run.data.tags:
                    client.delete_tag(run.info.run_id, NOTE)
                client.delete_run(run.info.run_id)
        if alone:
            client.rename_experiment(number, retired_name(records.name, number))
            client.delete_experiment(number)
