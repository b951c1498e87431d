"""A study through `ray job submit`, on machines that share no disk and lack posetune."""

import json
import shutil
from types import SimpleNamespace

import pytest
import torch
from mlflow import MlflowClient

from poseface.models.iresnet import BLOCKS, IResNet
from support.checks import assert_mlflow_is_whole
from support.deployment import deployed, get
from support.needs import ROOT
from support.processes import TINY, wait_until

STUDY = ["search_spaces/demo.yaml", "data=/tmp/heads", *TINY, "embedding.epochs=8"]
STUDY += ["search.trials=40", "resources.embedding.workers=2"]
FOLDER = "posetune/studies/demo"
CHECKOUT = "/tmp/checkout"


@pytest.fixture(scope="module")
def cluster(api, heads, tmp_path_factory):
    """The head's disk has a checkout and a face table. No other machine has either."""
    with deployed(api, tmp_path_factory.mktemp("machines")) as cluster:
        for name in ("platform", "trainables", "search_spaces", "deploy"):
            shutil.copytree(ROOT / name, cluster.head.disk / "checkout" / name)
        shutil.copytree(heads.path, cluster.head.disk / "heads")
        yield cluster


def as_user(cluster):
    """What the docs have a user set. The job gets all else from the head."""
    return cluster.image | cluster.ray_token | {"RAY_ADDRESS": "http://127.0.0.1:8265"}


def submit(name, *arguments):
    job = ["ray", "job", "submit", f"--submission-id={name}", "--working-dir", "."]
    job += ["--runtime-env", "deploy/runtime_env.yaml"]
    return [*job, "--", "python", "-m", "posetune", *arguments]


def status(cluster):
    """Asked on a machine that the study never ran on."""
    shutil.copytree(cluster.head.disk / "checkout", cluster.mlflow.disk / "c", dirs_exist_ok=True)
    variables = cluster.variables("ray-head") | {"PYTHONPATH": "platform:trainables"}
    command = ["python", "-m", "posetune", "status", "demo", "--json"]
    return json.loads(cluster.mlflow.run(command, variables, "/tmp/c").stdout)


def trains(machine):
    return "ray::RayTrainWorker" in machine.run(["/bin/ps", "-ww", "-eo", "args"], {}).stdout


@pytest.fixture(scope="module")
def story(cluster):
    """A node is lost in training, the job is stopped in the search, and it is submitted again."""
    head, user, workers = cluster.head, as_user(cluster), cluster.add_workers(2)
    job = head.start(submit("first", "run", *STUDY), user, "first.log", CHECKOUT)
    wait_until(lambda: "progress.json" in "".join(cluster.stored("posetune/stages/emb")), job)
    training_nodes = sum(map(trains, workers))
    workers[0].kill()
    cluster.add_workers(1)
    wait_until(lambda: cluster.stored(f"{FOLDER}/trials/000003"), job, seconds=600)
    head.run(["ray", "job", "stop", "first"], user)
    job.wait(120)
    stopped = status(cluster)
    second = head.run(submit("second", "run", *STUDY), user, CHECKOUT)
    return SimpleNamespace(
        training_nodes=training_nodes,
        stopped=stopped,
        logs=[(head.disk / "first.log").read_text(), second.stdout + second.stderr],
        results=json.loads(cluster.read(f"{FOLDER}/results.json")),
    )


@pytest.fixture
def mlflow(cluster, monkeypatch):
    """MLflow's address, as through a port-forward, with the login in the environment."""
    for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"):
        monkeypatch.setenv(name, cluster.variables("ray-head")[name])
    with cluster.mlflow.visited():
        yield "http://localhost:5000"


def test_training_spans_two_nodes_and_outlives_one(story):
    assert story.training_nodes == 2
    assert "A Train run failed, and resumes from the store" in story.logs[0]


def test_a_stopped_job_resumes_to_the_exact_budget(cluster, story):
    assert story.stopped["state"] == "interrupted"
    assert cluster.ask_ray("/api/jobs/first")["status"] == "STOPPED"
    assert cluster.ask_ray("/api/jobs/second")["status"] == "SUCCEEDED"
    assert [trial["number"] for trial in story.results["trials"]] == list(range(40))
    assert "failed" not in {trial["state"] for trial in story.results["trials"]}
    assert "First stage..." not in story.logs[1]
    assert status(cluster)["state"] == "finished"


def test_the_log_reads_well_without_a_terminal(story):
    assert "First stage: done in" in story.logs[0]
    assert "Test rank-1 among 4 synthetic heads" in story.logs[1]
    assert not any("Traceback" in log or "\r" in log for log in story.logs)


def test_mlflow_is_whole_and_its_artefacts_are_on_s3(cluster, story, mlflow):
    assert_mlflow_is_whole(None, story.results, mlflow)
    parent = story.results["mlflow_run_id"]
    listed = {artefact.path for artefact in MlflowClient(mlflow).list_artifacts(parent)}
    assert listed >= {"model.onnx", "report.html", "results.json"}
    of_run, logged = [name for name in cluster.stored("mlflow/") if name.endswith("model.onnx")]
    assert cluster.read(of_run) == cluster.read(logged) == cluster.read(f"{FOLDER}/model.onnx")


def test_no_credential_is_in_a_log_in_mlflow_or_in_the_bucket(cluster, story):
    variables = cluster.variables("ray-head") | cluster.variables("postgres") | cluster.ray_token
    names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "MLFLOW_TRACKING_PASSWORD"]
    names += ["POSTGRES_PASSWORD", "RAY_AUTH_TOKEN"]
    texts = [*story.logs, cluster.dump_database(), json.dumps(cluster.ask_ray("/api/jobs/"))]
    everything = b"".join([*map(str.encode, texts), *map(cluster.read, cluster.stored())])
    assert b"gamma_self" in everything
    assert [name for name in names if variables[name].encode() in everything] == []


def test_bad_input_fails_the_job_with_its_cause(cluster):
    command = submit("greedy", "run", *STUDY, "name=greedy", "resources.embedding.gpus=1")
    printed = cluster.head.run(command, as_user(cluster), CHECKOUT, expect=1)
    assert "There are 2 CPUs and 0 GPUs" in printed.stdout
    assert cluster.ask_ray("/api/jobs/greedy")["driver_exit_code"] == 2
    assert cluster.stored("posetune/studies/greedy") == []


def test_neither_ray_nor_mlflow_serves_a_stranger(cluster):
    with pytest.raises(OSError, match="401"):
        get(cluster.mlflow, "http://localhost:5000/api/2.0/mlflow/experiments/get?experiment_id=0")
    with pytest.raises(OSError, match="401"):
        get(cluster.head, "http://localhost:8265/api/jobs/")


def test_a_pose_study_trains_whole_networks_on_two_nodes_from_the_heads_checkpoint(cluster, story):
    torch.save(IResNet(BLOCKS[18], 16).state_dict(), cluster.head.disk / "backbone.pth")
    study = ["search_spaces/pose_demo.yaml", "data=/tmp/heads", "split={test: 0.25, folds: 1}"]
    study += ["recogniser={backbone: /tmp/backbone.pth, image_size: 16}", "poses.by=yaw"]
    study += ["finetuning.epochs=1", "search.trials=2", "resources.embedding.workers=2"]
    cluster.head.run(submit("poses", "run", *study), as_user(cluster), CHECKOUT)
    results = json.loads(cluster.read("posetune/studies/pose_demo/results.json"))
    assert [trial["state"] for trial in results["trials"]] == ["complete"] * 2
    assert results["gallery"]["frontier"][0]["size"] == 1


def test_an_ablation_turns_faces_on_every_node_with_the_heads_shape_model(
    cluster, story, mlflow, assets
):
    shutil.copy(assets / "models/ict_facekit.npz", cluster.head.disk / "model.npz")
    study = ["search_spaces/demo.yaml", "name=views", "data=/tmp/heads", *TINY, "search.trials=2"]
    study += ["synthesis={shape_model: /tmp/model.npz, step_deg: 45, max_fit_error: 1}"]
    study += ["ablation={seeds: 1, leave_out: {views: {synthesis: none}}}"]
    cluster.head.run(submit("views", "run", *study), as_user(cluster), CHECKOUT)
    results = json.loads(cluster.read("posetune/studies/views/results.json"))
    assert results["variants"]["no views"]["against_baseline"]["over"] == "people"
    assert cluster.stored("posetune/stages/synthesis")
    assert cluster.read("posetune/studies/views/table.tex").startswith(b"\\begin{tabular}")
    assert_mlflow_is_whole(None, results, mlflow)
