"""What the commands print about a face table."""

from collections.abc import Mapping
from typing import Any

from poseface.data.audit.coverage import pose_grid
from poseface.data.poses import YAWS_ARE_ESTIMATES
from poseface.data.writing import LEFT_OUT_FILE

_LEFT_OUT_NAMED = 10
_ROLES = (
    "Marked: {gallery} gallery faces and {probe} probes. People who are distractors: {distractors}."
)


def print_written(table: Mapping[str, Any], out: str) -> None:
    print(f"Wrote {_size(table)} to {out}.", *_details(table), sep="\n")
    if table.get("pairs"):
        print(f"Pairs: {_counted(table['pairs'], 'in')}.")
    if left_out := table.get("left_out"):
        print(f"Left out {len(left_out)}, all listed in {out.rstrip('/')}/{LEFT_OUT_FILE}:")
        print(*(f"  {line}" for line in left_out[:_LEFT_OUT_NAMED]), sep="\n")
    if "sheet" in table:
        print(f"Sheet: {table['sheet']}")


def print_regressor(record: Mapping[str, Any], out: str) -> None:
    print(f"Wrote a regressor, trained on {record['faces']} faces, to {out}.")
    print(f"Its RMS error on {record['held_out_faces']} held-out faces, in standard deviations:")
    for head, error in record["errors"].items():
        print(f"  {head}: {error['regressor']:.3f}, against {error['mean']:.3f} for the mean")


def print_audit(audit: Mapping[str, Any]) -> None:
    print(f"{_size(audit)}.", *_details(audit), sep="\n")
    print("\nPeople/images by yaw (down) and pitch (across). A bin is named by its outer end.")
    lines = pose_grid(audit["poses"])
    widths = [max(map(len, column)) + 2 for column in zip(*lines, strict=True)]
    for line in lines:
        print("".join(map(str.rjust, line, widths, strict=True)))
    if audit["empty_bins"]:
        print(f"Empty bins (·): {len(audit['empty_bins'])}.")
    print(f"\nSheet: {audit['sheet']}")
    print(f"Leaks: {len(audit['leaks']) or 'none'}.")


def _size(table: Mapping[str, Any]) -> str:
    kind = "synthetic faces" if table["synthetic"] else "faces"
    return f"{table['faces']} {kind} of {table['people']} people"


def _details(table: Mapping[str, Any]) -> list[str]:
    lines = [
        table["alignment"] and f"Aligned: {_counted(table['alignment'], 'by')}.",
        table["detector_missed"]
        and f"Missed by the detector, and kept: {table['detector_missed']}.",
        table["pose_estimated"]
        and f"Pose estimated: {table['pose_estimated']}. {YAWS_ARE_ESTIMATES}",
        table["splits"] and f"Official split: {_counted(table['splits'], 'in')}.",
        table.get("roles") and _ROLES.format(**table["roles"]),
    ]
    return [line.replace("by cropped", "already") for line in lines if line]


def _counted(counts: Mapping[str, int], word: str) -> str:
    return ", ".join(f"{count} {word} {name}" for name, count in counts.items())
