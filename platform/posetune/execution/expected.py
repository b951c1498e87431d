"""The machines that a study would run on."""

import os
from dataclasses import replace
from typing import Any

from joblib import cpu_count

from posetune.execution.capacity import of_this_machine
from posetune.execution.cluster import Allocation, Cluster
from posetune.execution.connection import connect, declared_cluster
from posetune.store.studies import StudyStore
from posetune.study.plan import Plan
from posetune.study.resources import Workers


def expected_cluster(plan: Plan, records: StudyStore) -> tuple[Cluster, bool]:
    """It refuses a study that cannot fit. With it comes whether the GPUs are known.

    Ray takes seconds to start, and the defaults fit any machine. So it is asked only about a
    request, or about the cluster at `RAY_ADDRESS`, unless that is just where jobs are submitted.
    """
    resources, address = plan.study.settings.resources, os.environ.get("RAY_ADDRESS", "")
    on_a_cluster = address not in ("", "local") and not address.startswith("http")
    is_asked = on_a_cluster or {resources.embedding, resources.reconstruction} != {Workers()}
    if declared := declared_cluster(resources):
        return fitted(declared, plan, records), True
    if not is_asked:
        return fitted(Cluster(((cpu_count(), 0),), resources, private=True), plan, records), False
    with connect(resources) as cluster:
        return fitted(cluster, plan, records), True


def fitted(cluster: Cluster, plan: Plan, records: StudyStore) -> Cluster:
    """With what this study needs, if that fits. One that has begun has some of its disk already."""
    if cluster.private:
        own = of_this_machine(None if records.exists() else records.storage)
        cluster = replace(cluster, found=own)
    (cluster := replace(cluster, needs=plan.needs)).check()
    return cluster


def described(cluster: Cluster, knows_gpus: bool, trainings: int, trials: int) -> dict[str, Any]:
    """How they would be shared out. `gpus` is `None` where Ray was not asked."""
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
        "gpus": gpus if knows_gpus else None,
    } | {name: each and _share(each) for name, each in shares.items()}


def _share(allocation: Allocation) -> dict[str, Any]:
    return {key: getattr(allocation, key) for key in ("concurrency", "workers", "cpus", "gpus")}
