"""A sheet of faces by yaw and pitch. With the signs right, all look away from its centre."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.figure import Figure

from poseface.data.audit.coverage import angle_text, axis, binned
from poseface.data.face import CROP_PX
from poseface.data.images import decode, resize
from poseface.data.table import FaceTable, is_synthetic

_FACES_OF_UNKNOWN_YAW = 8
_GAP_PX = 4
_MARGINS_PX = np.array([(110, 70), (20, 50)])
"""Left and below, then right and above."""
_DPI = 100


def draw_sheet(faces: FaceTable, fewest_lines: int = 4) -> bytes:
    """A PNG. Where it can, it shows the same people in every bin."""
    bins = binned(faces.labels)
    yaws, pitches = (axis(bins[name].unique().to_pylist()) for name in ("yaw_deg", "pitch_deg"))
    pitches.reverse()
    down = -(-fewest_lines // len(pitches))
    across = _FACES_OF_UNKNOWN_YAW if yaws == [None] else 1

    places = {}
    for (yaw, pitch), rows in _examples(bins, down * across).items():
        for number, row in enumerate(rows):
            y, x = divmod(number, across)
            places[row] = pitches.index(pitch) * down + y, yaws.index(yaw) * across + x
    step = CROP_PX + _GAP_PX
    canvas = np.full((len(pitches) * down * step, len(yaws) * across * step, 3), 235, np.uint8)
    rows = sorted(places)
    for row, named in zip(rows, faces.named_images(np.array(rows)), strict=True):
        image = resize(decode(*named), CROP_PX, CROP_PX)
        top, left = np.multiply(places[row], step) + _GAP_PX // 2
        canvas[top : top + CROP_PX, left : left + CROP_PX] = image

    size_px = np.maximum(canvas.shape[1::-1], (5 * step, 0))
    whole_px = size_px + _MARGINS_PX.sum(0)
    figure = Figure(figsize=tuple(whole_px / _DPI), dpi=_DPI)
    axes = figure.add_axes((*_MARGINS_PX[0] / whole_px, *size_px / whole_px), frameon=False)
    axes.imshow(
        canvas, extent=(-0.5, len(yaws) - 0.5, len(pitches) - 0.5, -0.5), aspect=down / across
    )
    axes.set_xticks(range(len(yaws)), map(angle_text, yaws))
    axes.set_yticks(range(len(pitches)), map(angle_text, pitches))
    across_label = "← nose to the left        yaw        nose to the right →"
    down_label = "← looks down        pitch        looks up →"
    axes.set_xlabel(across_label if len(yaws) > 1 else "yaw", size=12)
    axes.set_ylabel(down_label if len(pitches) > 1 else "pitch", size=12)
    axes.set_title(
        faces.folder.name + " (synthetic)" * is_synthetic(faces.labels), parse_math=False
    )
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()


def _examples(bins: pa.Table, count: int) -> dict[tuple[int | None, int | None], list[int]]:
    """For each bin, a row each of those of its people who appear in the most bins."""
    firsts = bins.group_by(["yaw_deg", "pitch_deg", "identity"])
    firsts = firsts.aggregate([("row", "min")])
    spread = firsts.group_by("identity").aggregate([([], "count_all")])
    ranked = firsts.join(spread, "identity")
    ranked = ranked.sort_by([("count_all", "descending"), ("identity", "ascending")])
    cells = ranked.group_by(["yaw_deg", "pitch_deg"], use_threads=False)
    cells = cells.aggregate([("row_min", "list")])
    rows = pc.list_slice(cells["row_min_list"], 0, count).to_pylist()
    poses = zip(cells["yaw_deg"].to_pylist(), cells["pitch_deg"].to_pylist(), strict=True)
    return dict(zip(poses, rows, strict=True))
