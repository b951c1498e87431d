"""The software that computed a study's results."""

from collections.abc import Iterable

from poseface.location import Location
from posetune.store.outputs import stored_results
from posetune.store.stages import StageRecord
from posetune.study.trial import Trial
from posetune.versions import versions

_BETWEEN = ", "


def versions_of(records: Iterable[StageRecord | Trial | None], study: Location) -> dict[str, str]:
    """By package. Where these stages and trials had several, they are listed with commas.

    Records of the first release have none, so the results that it wrote speak for them.
    """
    earlier = stored_results(study).get("versions", {})
    every = [record.versions or earlier for record in records if record]
    found = {}
    for package in versions():
        used = {v for own in every for v in own.get(package, "not recorded").split(_BETWEEN)}
        found[package] = _BETWEEN.join(sorted(used))
    return found
