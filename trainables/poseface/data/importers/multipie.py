"""CMU Multi-PIE (Gross et al., 2010): the thirteen cameras at head height.

A name holds the subject, the session, the recording, the camera and the shot, which is the light.
A recording is a capture. As in Peng et al., the first 229 subjects train and the rest test.
"""

from poseface.data.importers.dataset import DataSet, Options, Photo
from poseface.data.importers.files import files_under
from poseface.data.importers.listing import Listing
from poseface.errors import InputError
from poseface.location import Location

_CAMERAS = (
    "110",
    "120",
    "090",
    "080",
    "130",
    "140",
    "051",
    "050",
    "041",
    "190",
    "200",
    "010",
    "240",
)
_YAW_DEG = dict(zip(_CAMERAS, range(-90, 91, 15), strict=True))
_EXPRESSIONS = dict.fromkeys([(1, 1), (2, 1), (3, 1), (4, 1), (4, 2)], "neutral") | {
    (1, 2): "smile",
    (3, 2): "smile",
    (2, 2): "surprise",
    (2, 3): "squint",
    (3, 3): "disgust",
    (4, 3): "scream",
}
"""By session and recording."""
_PATH = rf"\d\d_\d/(\d{{3}})_(\d\d)_(\d\d)_({'|'.join(_CAMERAS)})_(\d\d)"
_EXAMPLE = "session01/multiview/001/01/05_1/001_01_01_051_07.png"
_UNUSED = {
    "highres/.*": "it is not of the multi-view recordings",
    "(?:08_1|19_1)/[^/]+": "its camera looks from above",
}
_TRAINING_SUBJECTS = 229
_USUAL_NEUTRAL_SHOT = 7


def find(root: Location, options: Options) -> DataSet:
    files = Listing(root)
    for pattern, reason in _UNUSED.items():
        files.leave_out((path.string for path in files.matches(pattern)), reason)
    found = files.photos_like(_PATH, _EXAMPLE)
    neutral = _USUAL_NEUTRAL_SHOT if options.neutral_light is None else options.neutral_light
    if options.neutral_light is not None and neutral not in {int(path[5]) for path in found}:
        raise InputError(f"--neutral-light is {neutral}, but {root} has no photo of that shot.")
    # Subjects' numbers have gaps, so "the first" goes by rank.
    testing = set(sorted({path[1] for path in found})[_TRAINING_SUBJECTS:])
    photos = []
    for path in found:
        subject, session, recording, camera, shot = path.groups()
        photos.append(
            Photo(
                path.string,
                subject,
                _YAW_DEG[camera],
                0,
                capture=f"{session}-{recording}",
                expression=_EXPRESSIONS.get((int(session), int(recording))),
                light="neutral" if int(shot) == neutral else shot,
                split=("test" if subject in testing else "train") if testing else None,
            )
        )
    return files.accounted(DataSet(photos, files_under(root), "multipie"))
