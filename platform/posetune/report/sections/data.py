"""What a study was run on and with."""

from collections.abc import Mapping
from typing import Any

from poseface.data.audit.coverage import pose_grid
from posetune.report.blocks import Blocks, Details, Settings, Table, Text, note, text
from posetune.report.conclusion import audit_summary
from posetune.report.schema import Results
from posetune.report.text import written


def data_and_settings(results: Results) -> Blocks:
    if not (audit := results.audit):
        return
    yield Text("Data and settings", "h2")
    yield Table(
        ["Table", "Faces", "People", "Hash"],
        [
            [own.name + " (synthetic)" * own.synthetic, own.faces, own.people, own.digest[:16]]
            for own in results.data
        ],
        style="long",
    )
    if results.test.people:
        yield text(audit_summary(audit))
    if leaks := audit["leaks_dropped"]:
        rows = [[leak["kind"], _face(leak["held_out"]), _face(leak["offender"])] for leak in leaks]
        yield Details("The leaks", Table(["Shared", "Held out", "Dropped"], rows, style="long"))
    head, *lines = pose_grid(audit["poses"])
    yield Details("People/images by yaw (down) and pitch (across)", Table(head, lines))
    shown = {k: written(v) for k, v in results.settings.items() if k not in ("data", "tables")}
    yield Details("Every setting", Settings(shown))
    yield note(" · ".join(f"{package} {version}" for package, version in results.versions.items()))


def _face(face: Mapping[str, Any]) -> str:
    return f"{face['identity']}, " + (face["source"] or f"row {face['row']}")
