"""Users' own metrics: functions of the label table and the [faces, features] embeddings."""

import math
import reprlib
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from poseface import plugins
from poseface.errors import InputError
from poseface.evaluation.evidence import Evidence
from poseface.evaluation.protocol_settings import ProtocolSettings

Metric = Callable[[pa.Table, NDArray[np.float32]], object]


def load_metrics(settings: ProtocolSettings) -> dict[str, Metric]:
    """Called before any long work, it finds a wrong name early."""
    return {name: _load(name) for name in settings.metrics}


def user_metrics(evidence: Evidence) -> dict[str, Any]:
    names = evidence.settings.metrics
    found = {name: apply_metric(name, evidence.labels, evidence.views[0]) for name in names}
    return {"metrics": found} if found else {}


def apply_metric(
    name: str, labels: pa.Table, embeddings: NDArray[np.float32]
) -> float | dict[str, float | None] | None:
    metric = _load(name)
    try:
        # A copy, so that a metric which works in place changes no other's figures.
        value = metric(labels, embeddings.copy())
    except Exception as error:
        raise InputError(f"The metric {name} failed: {error!r}") from error
    if isinstance(value, Mapping):
        return {str(key): _figure(name, each) for key, each in value.items()}
    return _figure(name, value)


def _load(name: str) -> Metric:
    metric: Metric = plugins.load(name)
    if not callable(metric):
        raise InputError(f"The metric {name} is not a function.")
    return metric


def _figure(name: str, value: Any) -> float | None:
    """None for NaN and infinity, which JSON cannot hold."""
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if not isinstance(number, Real):
        raise InputError(
            f"The metric {name} must give a number or a dict of numbers, not {reprlib.repr(value)}."
        )
    return float(number) if math.isfinite(number) else None
