"""The two ways to run a γ search on Ray without posetune. Both are given the cached features."""

import os
import tempfile

import ray
import torch
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from benchmarks.baselines.reconstruction import cross_validate, in_memory
from poseface.stages.folds import Folds
from posetune.execution.private_ray import start_private_ray
from posetune.tracking.server import ENVIRONMENT

SPACE = {
    "gamma_self": tune.loguniform(1e-5, 1),
    "gamma_cross": tune.loguniform(1e-5, 1),
    "learning_rate": tune.loguniform(3e-5, 3e-3),
}


def expert(inputs, settings, points):
    """Warm actors, one a core, with nothing logged."""

    def trial(config, folds):
        torch.set_num_threads(1)
        return {"rank1": cross_validate(folds, settings.model_copy(update=config))}

    with tempfile.TemporaryDirectory() as folder:
        start_private_ray({}, log_to_driver=False)
        trainable = tune.with_parameters(trial, folds=load(inputs))
        return search(trainable, points, folder, reuse_actors=True)


def recipe(inputs, settings, points):
    """As Ray's guide to tuning a Train run has it: a `TorchTrainer` a trial, and its callbacks.

    It reports once a trial, since Ray Train collects one report every two seconds.
    """
    os.environ |= ENVIRONMENT
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.train.torch import TorchTrainer
    from ray.tune.integration.ray_train import TuneReportCallback

    def on_worker(config):
        torch.set_num_threads(1)
        own = settings.model_copy(update=config)
        ray.train.report({"rank1": cross_validate(load(inputs), own)})

    def trial(config):
        name = f"train-{tune.get_context().get_trial_id()}"
        run = ray.train.RunConfig(name, folder, callbacks=[TuneReportCallback()])
        TorchTrainer(on_worker, train_loop_config=config, run_config=run).fit()

    with tempfile.TemporaryDirectory() as folder:
        start_private_ray({}, log_to_driver=False)
        # With the CPU that a trial gets by default, trials would leave none for their workers.
        trainable = tune.with_resources(trial, {"cpu": 0, "memory": 1e6})
        logger = MLflowLoggerCallback(f"sqlite:///{folder}/mlflow.db", experiment_name="recipe")
        return search(trainable, points, folder, [logger], max_concurrent_trials=os.cpu_count())


def load(inputs):
    return in_memory(Folds.load(**inputs, device=torch.device("cpu")), "cpu")


def search(trainable, points, folder, callbacks=None, **options):
    searcher = OptunaSearch(points_to_evaluate=points)
    config = tune.TuneConfig("max", "rank1", searcher, num_samples=len(points), **options)
    run = tune.RunConfig(storage_path=folder, callbacks=callbacks, verbose=0)
    results = tune.Tuner(trainable, param_space=SPACE, tune_config=config, run_config=run).fit()
    ray.shutdown()
    assert not results.errors
    return {"best_rank1": max(result.metrics_dataframe["rank1"].max() for result in results)}
