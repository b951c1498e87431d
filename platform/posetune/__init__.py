"""Hyperparameter search for pose-invariant face recognition."""

from poseface.errors import InputError
from posetune.api.faces import audit, import_faces
from posetune.api.finished import FinishedStudy, load
from posetune.api.models import embed, evaluate
from posetune.api.poses import poses
from posetune.api.storage import clean, delete, status
from posetune.api.studies import compare, plan, run, ui
from posetune.api.study_files import init, schema
from posetune.api.synthesis import render, synthesize, train_regressor
from posetune.errors import StudyError

__all__ = [
    "FinishedStudy",
    "InputError",
    "StudyError",
    "audit",
    "clean",
    "compare",
    "delete",
    "embed",
    "evaluate",
    "import_faces",
    "init",
    "load",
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
