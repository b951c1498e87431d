"""The `study.yaml` that a study saves, which runs from any folder."""

from typing import Any

from poseface.location import Location
from posetune.study.plan import Plan
from posetune.study.schema import RENDERED
from posetune.study.yaml_text import as_text

STUDY_FILE = "study.yaml"
_PATHS = ("data", "tables", "backbone", "weights", "shape_model", "regressor")
_HEADING = (
    "# This study as it was last run, with its overrides. `posetune run` takes it as it is.\n"
)


def saved_study(plan: Plan) -> str:
    """A job's working folder goes with the job, so paths inside it stay relative."""
    protocol = getattr(plan.study.settings, "protocol", None)
    tables = [*plan.study.settings.data, *(protocol.tables if protocol else ())]
    places = {name: Location.of(name) for name in {*tables, *plan.graph.pins.files} - {RENDERED}}
    absolute = {name: str(place) for name, place in places.items() if not place.is_in_a_job}

    def anywhere(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {
                name: anywhere(each, key if name == "choice" else name)
                for name, each in value.items()
            }
        if isinstance(value, list):
            return [anywhere(each, key) for each in value]
        return absolute.get(value, value) if key.rpartition(".")[2] in _PATHS else value

    return _HEADING + as_text(anywhere(plan.study.written))
