"""An expert's search of the whole network: Tune, Optuna's TPE and ASHA, on warm actors.

It borrows posetune's training loop and its heap setting, so that only the searches differ.
"""

import tempfile
import time

import optuna
import ray
import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from benchmarks.harness import since_start
from poseface.evaluation.scores import objective
from poseface.location import Location
from poseface.stages.first_stage import train_network
from poseface.training.worker import KEEP_MEMORY, Worker
from posetune.execution.private_ray import start_private_ray
from posetune.study.search.sampling import for_optuna


def search(arguments, space, trials, seed):
    """`arguments` are those of `train_network`. Gives the best trial that ran to its end."""
    epochs = arguments["settings"].epochs

    def trial(config):
        torch.set_num_threads(1)
        own = {key.partition(".")[2]: value for key, value in config.items()}
        worker = Worker(
            report=lambda history: tune.report({"rank1": objective(history[-1]["score"])})
        )
        with tempfile.TemporaryDirectory() as out:
            settings = arguments["settings"].with_(**own)
            train_network(Location.of(out), worker, **arguments | {"settings": settings})

    distributions = {key: for_optuna(own) for key, own in space.items()}
    searcher = OptunaSearch(
        distributions, "rank1", "max", sampler=optuna.samplers.TPESampler(seed=seed)
    )
    scheduler = ASHAScheduler(max_t=epochs, grace_period=max(epochs // 6, 1), reduction_factor=3)
    config = tune.TuneConfig("max", "rank1", searcher, scheduler, trials, reuse_actors=True)
    config.max_concurrent_trials = torch.multiprocessing.cpu_count()
    with tempfile.TemporaryDirectory() as folder:
        start_private_ray(KEEP_MEMORY, log_to_driver=False)
        run = tune.RunConfig(storage_path=folder, verbose=0)
        results = tune.Tuner(trial, tune_config=config, run_config=run).fit()
        ended = since_start(time.time())
        ray.shutdown()
    whole = [result for result in results if result.metrics.get("training_iteration") == epochs]
    return {"ended": ended, "params": max(whole, key=lambda own: own.metrics["rank1"]).config}
