"""Hyperparameter search for pose-invariant face recognition."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from poseface.errors import InputError
from posetune.api.checking import check
from posetune.api.exporting import export, load_model
from posetune.api.finished import FinishedStudy, UnfinishedStudy, load
from posetune.api.storage import clean, delete, status
from posetune.api.studies import finish, plan, run, ui
from posetune.api.study_files import init, schema
from posetune.errors import StudyError

if TYPE_CHECKING:
    from posetune.api.comparing import compare
    from posetune.api.faces import audit, import_faces
    from posetune.api.models import embed, evaluate
    from posetune.api.poses import poses
    from posetune.api.synthesis import render, synthesize, train_regressor

__all__ = [
    "FinishedStudy",
    "InputError",
    "StudyError",
    "UnfinishedStudy",
    "audit",
    "check",
    "clean",
    "compare",
    "delete",
    "embed",
    "evaluate",
    "export",
    "finish",
    "import_faces",
    "init",
    "load",
    "load_model",
    "plan",
    "poses",
    "render",
    "run",
    "schema",
    "status",
    "synthesize",
    "train_regressor",
    "ui",
]

# These modules need pydantic and pyarrow, so each is loaded when it is first used.
_DEFERRED = {
    "comparing": ("compare",),
    "faces": ("audit", "import_faces"),
    "models": ("embed", "evaluate"),
    "poses": ("poses",),
    "synthesis": ("render", "synthesize", "train_regressor"),
}


def __getattr__(name: str) -> Any:
    for module, names in _DEFERRED.items():
        if name in names:
            return getattr(import_module(f"posetune.api.{module}"), name)
    raise AttributeError(f"module 'posetune' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
