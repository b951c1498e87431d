"""Calls the stages directly, without Ray, on the `heads` table."""

from poseface.stages.embedding import train_embedding

from poseface.stages.features import rich_features
from poseface.training.settings import EmbeddingSettings
from poseface.training.worker import Worker

PEOPLE = [f"head-{number:03}" for number in range(16)]
TINY = {"width": 0.125, "image_size": 24, "epochs": 2, "batch_size": 16, "precision": "float32"}


def embed(
    out,
    heads,
    worker=None,
    validation=(),
    people=PEOPLE,
    frozen_features=None,
    start=None,
    probe_px=None,
    **settings,
):
    return train_embedding(
        out,
        worker or Worker(),
        tables=[heads],
        people=people,
        validation=validation,
        captures="shared",
        settings=EmbeddingSettings(**TINY | settings),
        seed=0,
        frozen_features=frozen_features,
        start=start,
        probe_px=probe_px,
    )


def cache(out, heads, embedding, worker=None, frozen_features=None, probe_px=None, **settings):
    rich_features(
        out,
        worker or Worker(),
        tables=[heads],
        people=PEOPLE,
        mirrored=True,
        settings=EmbeddingSettings(**TINY | settings).only_backbone(),
        embedding=embedding,
        frozen_features=frozen_features,
        probe_px=probe_px,
    )
    return out
