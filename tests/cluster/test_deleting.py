"""`clean` and `delete` with a real MinIO and a real MLflow server."""

import sys
from urllib.request import urlopen

import pytest
from mlflow import MlflowClient

import posetune
from poseface.data.table import FaceTable
from posetune.errors import DamagedStageError, StudyError
from posetune.store.activity import ActivityLog
from posetune.store.inputs import Inputs, share
from posetune.store.stages import StageStore
from posetune.store.studies import StudyStore
from posetune.study.planning import plan_study
from posetune.study.stage import ByContent
from posetune.tracking.server import ENVIRONMENT
from support.makers import noise_table, stand_in, trial
from support.processes import free_port, started, wait_until
from support.reports import searched

STAGE = stand_in("embedding", "trunk")


def test_a_silent_driver_on_s3_keeps_its_attempt_until_its_study_is_deleted(
    bucket, heads, monkeypatch
):
    plan, records = plan_study("demo", [f"data={heads}"]), StudyStore(bucket, "demo")
    with records.opened({}):
        ActivityLog(records.folder, plan).use([STAGE])
        share(plan.user_files, bucket)
        with Inputs(store := StageStore(bucket)) as inputs:
            copy = inputs.resolve(plan.graph.tables[0])
        (store.begin(STAGE) / "weights").write_bytes(b"half")
        with pytest.raises(posetune.InputError, match="running"):
            posetune.delete("demo", storage=bucket, confirm=pytest.fail)
    monkeypatch.setattr("posetune.store.activity._VANISHED_AFTER_S", 0)
    assert posetune.clean(storage=bucket, confirm=bool) == []
    posetune.delete("demo", storage=bucket, confirm=bool)
    assert (bucket.sizes(), copy.exists(), heads.exists()) == ({}, False, True)


def test_a_replaced_table_is_not_uploaded_and_a_damaged_upload_is_dropped(bucket, folder):
    digest = FaceTable(table := noise_table(folder / "faces")).digest
    other = noise_table(folder / "other", seed=1)
    with pytest.raises(StudyError, match="has changed"):
        share([(other, digest)], bucket)
    share([(table, digest)], bucket)
    other.copy_to(bucket / f"inputs/{digest}/content")
    with pytest.raises(DamagedStageError), Inputs(StageStore(bucket)) as inputs:
        inputs.resolve(ByContent(table, digest))
    assert bucket.sizes() == {}


def test_a_server_loses_the_studys_files_and_keeps_its_namesakes(tmp_path, folder, monkeypatch):
    uri, files = f"http://127.0.0.1:{(port := free_port())}", folder / "served"
    options = ["--backend-store-uri", f"sqlite:///{folder}/server.db", "--workers", "1"]
    options += ["--artifacts-destination", files, "--host", "127.0.0.1", "--port", port]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    quiet |= ENVIRONMENT | {"MLFLOW_MODEL_CATALOG_URI": ""}
    with started([sys.executable, "-m", "mlflow", "server", *options], quiet, cwd=tmp_path) as up:
        wait_until(lambda: urlopen(f"{uri}/health"), up)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        client, parents, sizes = MlflowClient(uri), [], []
        for name in ("first", "theirs", "ours"):
            with StudyStore(folder / name, "demo").opened({}):
                done = searched(folder / name, ["reconstruction={}"], [trial(0, 0.1, 0.4)])
            if name == "first":
                said = str(posetune.delete("demo", storage=folder / name, confirm=bool))
                assert "--experiment-ids 1" in said
                assert (files.sizes(), client.get_experiment_by_name("demo")) == ({}, None)
                continue
            parents.append(done.results["mlflow_run_id"])
            sizes.append(files.sizes())

        said = str(posetune.delete("demo", storage=folder / "ours", confirm=bool))
        assert "--run-ids" in said
        assert files.sizes() == sizes[0] != {}
        assert [client.get_run(p).info.lifecycle_stage for p in parents] == ["active", "deleted"]
        assert "mlflow.note.content" not in client.get_run(parents[1]).data.tags
        assert not client.get_experiment_by_name("demo").tags.get("mlflow.note.content")
