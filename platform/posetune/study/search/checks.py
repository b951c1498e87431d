"""Checks a `search` section against the space that it searches."""

from collections.abc import Sequence
from math import prod
from typing import Any

from poseface.errors import InputError, suggest
from posetune.study.pipeline import Pipeline
from posetune.study.search.points import Points
from posetune.study.search.settings import NONE
from posetune.study.study import Study

_LARGEST_GRID = 100_000


def check_search(studies: Sequence[Study[Any]]) -> None:
    """Of one study, or of an ablation's variants."""
    search, searched = studies[0].settings.search, {key for s in studies for key in s.space}
    for key in sorted({key for own in search.start for key in own} - searched):
        hint = suggest(key, searched) if searched else ""
        raise InputError(f"search.start gives {key}, which is not searched. {hint}".strip())
    if len(studies) > 1 and (search.minutes, search.start_from) != (NONE, NONE):
        raise InputError(
            "An ablation gives each variant the same trials from the same start, so it takes "
            "neither search.minutes nor search.start_from."
        )
    for study in studies:
        points = Points(study)
        for own in study.settings.search.start:
            if points.used(points.defaults | own) is None:
                raise InputError(
                    f"The settings of a point in search.start do not go together: {own}"
                )
        if search.sampler == "grid":
            _check_grid(study)


def _check_grid(study: Study[Any]) -> None:
    for key, own in study.space.items():
        if own.is_continuous:
            raise InputError(
                f"A grid needs values to step through: give {key} as {{choice: [...]}}."
            )
    if (size := prod(own.size for own in study.space.values())) > _LARGEST_GRID:
        raise InputError(
            f"The grid has {size:,} points, which is over the limit of {_LARGEST_GRID:,}."
        )


def check_cost(cost: str | None, pipelines: Sequence[Pipeline]) -> None:
    if cost in ("latency", "parameters") and len({own.backbone for own in pipelines}) == 1:
        raise InputError(
            f"search.second_objective is {cost}, but every trial has the same backbone. Search "
            "embedding.backbone, width, image_size or symmetric too."
        )
