"""Pose sets from two files of embeddings: a gallery, and its probes."""

from typing import Any

import numpy as np
import pyarrow as pa

from poseface.data.embeddings import MIRRORED, read_embeddings
from poseface.data.names import require_one_spelling
from poseface.data.pose_grid import Grid
from poseface.data.poses import has_estimates
from poseface.data.splits import in_seeded_order
from poseface.errors import InputError
from poseface.evaluation.pose_sets.analysis import analyse
from poseface.evaluation.pose_sets.candidates import Candidates
from poseface.evaluation.pose_sets.choice import people_to_test
from poseface.evaluation.pose_sets.gallery import Faces, Vectors
from poseface.evaluation.pose_sets.settings import PoseSettings
from poseface.location import Location


def analyse_files(
    gallery_file: Location, probe_file: Location, settings: PoseSettings, mirrors: bool, seed: int
) -> dict[str, Any]:
    gallery_labels, gallery_views = read_embeddings(gallery_file, mirrors)
    probe_labels, probe_views = read_embeddings(probe_file, mirrored=False)
    if len(gallery_views) < 1 + mirrors:
        raise InputError(f"{gallery_file} has no {MIRRORED}. Make it with `embed --mirrors`.")
    if gallery_views.shape[2] != probe_views.shape[2]:
        raise InputError(
            f"The gallery's embeddings have {gallery_views.shape[2]} values and the probes' "
            f"{probe_views.shape[2]}. Both must come from one model."
        )
    require_one_spelling(pa.concat_tables([gallery_labels, probe_labels]), "The embeddings")
    columns = gallery_labels["identity"], probe_labels["identity"]
    names = in_seeded_order({name for column in columns for name in column.to_pylist()}, seed)
    numbers = {name: number for number, name in enumerate(names)}

    def faces(labels: pa.Table, views: Vectors, poses: str, side: str) -> tuple[Faces, Any]:
        angles = Grid.of(labels, settings.step_deg).angles(labels)
        angles.require(poses, f"--{side}-poses", f"the {side} file")
        person = np.array([numbers[name] for name in labels["identity"].to_pylist()])
        return Faces.of(person, angles, views)[rows := angles.within(poses)], rows

    gallery, enrolled = faces(gallery_labels, gallery_views, settings.gallery, "gallery")
    probes, sought = faces(probe_labels, probe_views, settings.probes, "probe")
    same_file = gallery_file == probe_file and (enrolled & sought).any()
    shared = _photos(gallery_labels, enrolled) & _photos(probe_labels, sought)
    if shared or same_file:
        raise InputError(
            f"{min(shared)[1] if shared else 'A photo'} is both in the gallery and a probe, so it "
            "would find itself. Part the photos, as with `embed --capture`."
        )

    candidates = Candidates.of(gallery.angles, settings, "--")
    posed = gallery.angles.poses(settings.by == "yaw")[1] >= 0
    known = np.isin(probes.person, gallery.person[posed])
    left_out = {"gallery_without_pose": int((~posed).sum()), "strangers": int((~known).sum())}
    gallery, probes = gallery[posed], probes[known]
    if len(np.unique(probes.person)) < 2:
        raise InputError(
            "Too few identities: rank-1 needs probes of two people or more who are in the gallery."
        )
    rows = zip(columns[1].to_pylist(), probe_labels["split"].to_pylist(), strict=True)
    marked = {numbers[name] for name, split in rows if split == "test"}
    test = people_to_test(probes.person, marked)
    labels = (gallery_labels, probe_labels)
    return analyse(gallery, probes, candidates, settings, mirrors, test, seed) | {
        "left_out": left_out,
        "yaw_estimated": any(map(has_estimates, labels)),
        "synthetic": any(True in each["synthetic"].to_pylist() for each in labels),
    }


def _photos(labels: pa.Table, rows: Any) -> set[tuple[str, str]]:
    named = zip(labels["identity"].to_pylist(), labels["source"].to_pylist(), rows, strict=True)
    return {(name, source) for name, source, wanted in named if source and wanted}
