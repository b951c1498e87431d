"""300W-LP (Zhu et al., 2016).

All views with one stem, mirrors included, come from one photo: they are one person and one capture.
A view's own `.mat` has its pose and shape. Its `pt2d` is the source photo's, the same for every
view, so landmarks come from `landmarks/` alone.
"""

import io
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from poseface.data.alignment import Box
from poseface.data.importers.dataset import DataSet, Options, Photo, UnreadableError
from poseface.data.importers.decoding import decode_photo
from poseface.data.importers.files import read_file
from poseface.data.importers.listing import Listing
from poseface.location import Location

_PATH = r"(?:AFW|HELEN|IBUG|LFPW)(?:_Flip)?/([^/]+)_\d+"


def find(root: Location, options: Options) -> DataSet:
    files = Listing(root)
    found = files.photos_like(_PATH, "AFW/AFW_134212_1_0.jpg")
    photos = [Photo(path.string, path[1], capture="1") for path in found]
    points = {photo.source: _points_file(photo.source, files) for photo in photos}
    used = [*files.beside(photos, ".mat").values(), *(p[0] for p in points.values() if p)]
    return files.accounted(DataSet(photos, partial(_load, root, points), "300wlp"), used)


def _points_file(source: str, files: Listing) -> tuple[str, bool] | None:
    """The view's landmarks, or else its unmirrored twin's, and whether they are its own."""
    *above, subset, name = source.rpartition(".")[0].split("/")
    for folder in (subset, subset.partition("_")[0]):
        if (path := "/".join([*above, "landmarks", folder, f"{name}_pts.mat"])) in files.paths:
            return path, folder == subset
    return None


def _load(
    root: Location, points: dict[str, tuple[str, bool] | None], photo: Photo
) -> tuple[Photo, bytes]:
    file, stem = read_file(root / photo.source), photo.source.rpartition(".")[0]
    pose, shape, expression = _arrays(
        root / f"{stem}.mat", Pose_Para=7, Shape_Para=199, Exp_Para=29
    )
    pitch_deg, yaw_deg, roll_deg = np.degrees(pose.ravel()[:3]).tolist()
    if max(abs(pitch_deg), abs(yaw_deg)) > 180:
        raise UnreadableError(f"the angles in {stem}.mat are beyond ±π")
    box, landmarks = None, None
    if found := points[photo.source]:
        path, own = found
        # pts_3d marks hidden points where they are, as ours do. pts_2d slides them to the outline.
        marks = _arrays(root / path, pts_3d=136)[0].reshape(68, 2)
        if own:
            landmarks = marks
        else:
            # A mirror is not exact, so its twin's landmarks only say roughly where the face is.
            low, high = marks.min(0), marks.max(0)
            centre_x, centre_y = (low + high) / 2
            box = Box(decode_photo(file).shape[1] - centre_x, centre_y, *(high - low))
    return replace(
        photo,
        yaw_deg=-yaw_deg,  # Their positive yaw turns the nose to the image's left.
        pitch_deg=pitch_deg,
        roll_deg=roll_deg,
        box=box,
        landmarks=landmarks,
        shape_parameters=shape.astype(np.float32),
        expression_parameters=expression.astype(np.float32),
    ), file


def _arrays(file: Location, **sizes: int) -> list[NDArray[np.float64]]:
    from scipy.io import loadmat

    data = read_file(file)
    try:
        stored = loadmat(io.BytesIO(data), variable_names=list(sizes))
        arrays = [np.asarray(stored[name], np.float64) for name in sizes]
    except Exception as error:  # SciPy's reader raises many kinds.
        raise UnreadableError(f"{file} cannot be read ({error!r})") from None
    for (name, size), array in zip(sizes.items(), arrays, strict=True):
        if array.size != size or array.shape == (2, 68) or not np.isfinite(array).all():
            raise UnreadableError(
                f"{name} in {file} is not {size} finite numbers in 300W-LP's order"
            )
    return arrays
