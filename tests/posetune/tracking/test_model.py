import shutil

import mlflow
import numpy as np
import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from posetune.report.schema import Results
from posetune.tracking.database import open_client
from posetune.tracking.model import log_model
from support.makers import linear_recogniser
from support.reports import released


@pytest.fixture
def client(folder, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{folder}/mlflow.db")
    return open_client(uri, folder)


@pytest.fixture
def run(client, folder):
    return client.create_run(client.create_experiment("study", f"{folder}/artefacts")).info


def log(client, run, file):
    return log_model(
        client, client.get_run(run.run_id), file.read_bytes(), Results(**released("search"))
    )


def test_pyfunc_gives_the_embeddings_of_the_file_and_checks_its_input(client, run, tmp_path):
    matrix = linear_recogniser(file := tmp_path / "model.onnx")
    model = mlflow.pyfunc.load_model(log(client, run, file))
    images = np.random.default_rng(0).uniform(-1, 1, (5, 3, 16, 16)).astype(np.float32)
    (embeddings,) = model.predict(images).values()
    np.testing.assert_allclose(embeddings, images.reshape(5, -1) @ matrix, atol=1e-4)
    assert [each.shape for each in model.metadata.signature.outputs] == [(-1, 24)]
    with pytest.raises(MlflowException, match=r"\(-1, 3, 16, 16\)"):
        model.predict(images[..., :8])

    described = client.get_logged_model(model.metadata.model_id)
    assert (described.name, "[-1, 1]" in described.tags["input"]) == ("search", True)
    assert "test/rank1_low" in {metric.key for metric in described.metrics}

    (logged,) = tmp_path.glob("artefacts/models/*/artifacts")
    assert (logged / "model.onnx").read_bytes() == file.read_bytes()
    assert not any(b"/tmp" in each.read_bytes() for each in logged.iterdir())


def test_the_same_model_is_logged_once_even_after_a_crash(client, run, tmp_path, monkeypatch):
    linear_recogniser(file := tmp_path / "model.onnx")
    with monkeypatch.context() as patch:
        patch.delattr(MlflowClient, "finalize_logged_model")
        with pytest.raises(AttributeError):
            log(client, run, file)
    first = log(client, run, file)
    assert log(client, run, file) == first
    shutil.rmtree(tmp_path / "artefacts")
    assert log(client, run, file) == first
    assert any(tmp_path.glob("artefacts/**/model.onnx"))
    linear_recogniser(file, seed=1)
    assert log(client, run, file) != first
    models = client.search_logged_models([run.experiment_id])
    assert [model.status for model in models] == ["READY", "READY"]
    assert len(client.get_run(run.run_id).outputs.model_outputs) == 2
