"""The machines that a study would run on."""

import os
from typing import Any

from joblib import cpu_count

from posetune.execution.cluster import Allocation, Cluster
from posetune.study.resources import Resources


def expected_resources(resources: Resources, trainings: int, trials: int) -> dict[str, Any]:
    """How they would be shared out. `gpus` is `None` where Ray was not asked.

    Ray takes seconds to start, and the defaults fit any machine. So it is asked only about a
    request, or about the cluster at `RAY_ADDRESS`, unless that is just where jobs are submitted.
    """
    address = os.environ.get("RAY_ADDRESS", "")
    on_a_cluster = address not in ("", "local") and not address.startswith("http")
    if asks := on_a_cluster or resources != Resources(concurrency=resources.concurrency):
        from posetune.execution.connection import connect

        with connect(resources) as cluster:
            pass
    else:
        cluster = Cluster(((cpu_count(), 0),), resources, private=True)
    cpus, gpus = map(sum, zip(*cluster.nodes, strict=True))
    shares = {
        "trainings": cluster.for_embedding(trainings) if trainings else None,
        "trials": cluster.for_reconstruction(trials) if trials else None,
    }
    busiest = shares["trainings"] or shares["trials"] or cluster.for_embedding(1)
    return {
        "busy_cpus": busiest.concurrency * busiest.workers * busiest.cpus,
        "local": cluster.private,
        "nodes": len(cluster.nodes),
        "cpus": cpus,
        "gpus": gpus if asks else None,
    } | {name: each and _share(each) for name, each in shares.items()}


def _share(allocation: Allocation) -> dict[str, Any]:
    return {key: getattr(allocation, key) for key in ("concurrency", "workers", "cpus", "gpus")}
