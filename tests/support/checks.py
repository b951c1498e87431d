"""What must hold of every finished study."""

from mlflow import MlflowClient


def runs_of(storage, results, uri=None):
    client = MlflowClient(uri or f"sqlite:///{storage}/mlflow.db")
    return client, client.search_runs(
        [client.get_experiment_by_name(results["name"]).experiment_id]
    )


def assert_mlflow_is_whole(storage, results, uri=None):
    """One parent, one child a trial and a stage, one value a step, and nothing left running."""
    client, runs = runs_of(storage, results, uri)
    assert {run.info.status for run in runs} <= {"FINISHED", "FAILED"}
    assert len({run.data.tags["posetune.key"] for run in runs}) == len(runs)
    assert len({run.info.run_name for run in runs}) == len(runs)
    assert "test/rank1_low" in client.get_run(results["mlflow_run_id"]).data.metrics
    parents = [run.data.tags.get("mlflow.parentRunId") for run in runs]
    assert parents.count(results["mlflow_run_id"]) == len(runs) - 1
    model_uri = client.get_run(results["mlflow_run_id"]).data.tags["model_uri"]
    assert client.get_logged_model(model_uri.removeprefix("models:/")).status == "READY"
    trials = {run.info.run_id: run for run in runs if run.data.tags["kind"] == "trial"}
    assert set(trials) == {trial["mlflow_run_id"] for trial in results["trials"]}
    for trial in results["trials"]:
        run = trials[trial["mlflow_run_id"]]
        assert run.data.tags["state"] == trial["state"]
        is_winner = trial["number"] == results["best"]["number"]
        assert (
            (run.data.tags.get("winner") == "true")
            == (run.data.metrics.get("place") == 1)
            == is_winner
        )
        if trial["state"] != "failed":
            assert run.data.metrics["best_validation_rank1"] == round(trial["score"], 4)
            curve = client.get_metric_history(run.info.run_id, "validation/rank1")
            assert sorted(point.step for point in curve) == list(range(trial["epochs"] + 1))


def outcomes(results):
    """The trials without what differs between two runs of one search."""
    fields = ("number", "state", "params", "score", "epochs", "best_epoch")
    return [[trial[field] for field in fields] for trial in results["trials"]]
