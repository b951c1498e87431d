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
    found: dict[str, Any] = {}
    for name, metric in load_metrics(evidence.settings).items():
        try:
            # A copy, so that a metric which works in place changes no other's figures.
            value = metric(evidence.labels, evidence.views[0].copy())
        except Exception as error:
            raise InputError(f"The metric {name} failed: {error!r}") from error
        if isinstance(value, Mapping):
            found[name] = {str(key): _figure(name, each) for key, each in value.items()}
        else:
            found[name] = _figure(name, value)
    return {"metrics": found} if found else {}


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
