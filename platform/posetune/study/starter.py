"""Drafts a commented study that suits a face table."""

import json
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined

from poseface.data.pose_grid import Grid
from poseface.data.poses import is_frontal, is_turned
from poseface.data.roles import has_roles
from poseface.data.splits import read_marks
from poseface.data.table import FaceTable
from poseface.errors import InputError, suggest
from poseface.evaluation.lineup import scorable_people
from poseface.evaluation.pose_sets.search import EXACT_POSES
from poseface.evaluation.pose_sets.settings import PoseSettings
from poseface.evaluation.statistics import FEWEST_TEST_PEOPLE
from poseface.location import Location
from poseface.models.settings import BackboneSettings
from posetune.study.checking import validate
from posetune.study.file import read_study
from posetune.study.planning import plan_of
from posetune.study.schema import RENDERED

KINDS = ("search", "adapt", "ablation", "poses")
SCHEMA_FILE = "posetune.schema.json"

_FACES_TO_TRAIN_FROM_SCRATCH = 100_000
_FEWEST_PEOPLE = 6
"""Two each to test, to validate and to train."""
_PEOPLE_A_FOLD = 4


@dataclass(frozen=True)
class _People:
    """How to divide those who can be scored."""

    count: int
    test_share: float | None
    """`None` where the table marks its own test people."""
    tested: int

    @property
    def folds(self) -> int | str:
        folds = (self.count - self.tested) // _PEOPLE_A_FOLD
        return "auto" if folds >= 5 else max(folds, 2)

    @property
    def validation_share(self) -> float:
        return 0.25 if self.count - self.tested >= 2 * _PEOPLE_A_FOLD else 0.5


def draft_study(faces: str, file_name: str, kind: str, recogniser: str | None) -> str:
    """The text of a study that has been planned, so whatever `plan` would refuse is raised here."""
    if kind not in KINDS:
        raise InputError(f"There is no kind of study {kind}. {suggest(kind, KINDS)}")
    if kind == "adapt" and not recogniser:
        raise InputError("A study that adapts a recogniser needs one: give --recogniser.")
    labels = FaceTable(Location.of(faces)).labels
    turned, grid = is_turned(labels).any(), Grid.of(labels, PoseSettings().step_deg)
    marked = has_roles(labels) and kind != "poses"
    if not (marked or turned or is_frontal(labels).any()):
        raise InputError(f"No face of {faces} has a yaw. Import it with --estimate-pose.")
    if kind == "poses" and not turned:
        raise InputError(f"{faces} has frontal photos alone, so there are no poses to choose from.")
    trains = not (kind == "poses" and recogniser)
    values: dict[str, Any] = {
        "faces": f"./{faces}" if faces == RENDERED else faces,
        "people": _divide(labels, faces, marked) if trains else None,
        "recogniser": recogniser and validate({"backbone": recogniser}, BackboneSettings),
        "small": len(labels) < _FACES_TO_TRAIN_FROM_SCRATCH,
        "turned": marked or turned,
        "poses": len(grid.angles(labels).poses()[0]),
        "exact_poses": EXACT_POSES,
        "fewest_tested": FEWEST_TEST_PEOPLE,
        "schema_file": SCHEMA_FILE,
    }
    render = partial(_templates().get_template(f"{kind}.yaml.jinja").render, values)
    audit = plan_of(read_study(render(leaks=True), file_name)).audit
    return render(leaks=bool(audit["leaks_dropped"]))


def _divide(labels: pa.Table, faces: str, marked: bool) -> _People:
    frontal = set(labels["identity"].filter(is_frontal(labels)).to_pylist())
    people = scorable_people(labels, "shared") if is_turned(labels).any() else frontal
    people = scorable_people(labels, "marked") if marked else people
    if (count := len(people)) < _FEWEST_PEOPLE:
        photos = "a frontal photo (and a non-frontal one, if the table has any)"
        raise InputError(
            f"Training needs {_FEWEST_PEOPLE} people with "
            f"{'a gallery face and a probe' if marked else photos}, but {faces} has {count}. "
            "--kind poses with --recogniser needs two."
        )
    if marks := read_marks(labels):
        return _People(count, None, len(marks.test & people))
    enough = max(0.2, math.ceil(100 * FEWEST_TEST_PEOPLE / count) / 100)
    share = enough if enough <= 0.4 else 0.3
    return _People(count, share, round(share * count))


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("posetune.study"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["quoted"] = partial(json.dumps, ensure_ascii=False)
    return templates
