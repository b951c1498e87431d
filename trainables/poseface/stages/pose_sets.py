"""The stages that count a study's gallery sets, and fill its tables. Each writes `found.json`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from poseface.data.splits import in_seeded_order
from poseface.evaluation.pose_sets.analysis import analyse
from poseface.evaluation.pose_sets.candidates import Candidates
from poseface.evaluation.pose_sets.choice import people_to_test
from poseface.evaluation.pose_sets.enrolment import Protocol
from poseface.evaluation.pose_sets.gallery import Faces
from poseface.evaluation.pose_sets.layouts import Layout, Sampling
from poseface.evaluation.pose_sets.settings import PoseSettings
from poseface.evaluation.pose_sets.tables import fill_table
from poseface.location import Location
from poseface.methods.model import Embedded
from poseface.stages.artefacts import read_features
from poseface.training.worker import Worker


def gallery_sets(
    out: Location,
    worker: Worker,
    *,
    lineups: Sequence[tuple[Embedded, Sequence[str], int]],
    protocol: Protocol,
    settings: PoseSettings,
    mirrors: bool,
    test: Sequence[str],
    seed: int,
) -> None:
    """Each entry is a model, the people to take from them, and their lineup's number."""
    if worker.rank != 0:
        return
    names = in_seeded_order([name for _, people, _ in lineups for name in people], seed)
    sides = [_sides(model, people, names, protocol, number) for model, people, number in lineups]
    gallery, probes = (Faces.joined(parts) for parts in zip(*sides, strict=True))
    gallery = gallery[gallery.angles.within(settings.gallery)]
    probes = probes[probes.angles.within(settings.probes) & np.isin(probes.person, gallery.person)]
    candidates = Candidates.of(gallery.angles, settings, "poses.")
    held_back = [names.index(name) for name in test] or people_to_test(probes.person)
    found = analyse(gallery, probes, candidates, settings, mirrors, held_back, seed)
    (out / "found.json").write_json(found)


def pose_tables(
    out: Location,
    worker: Worker,
    *,
    layouts: Sequence[Layout],
    models: dict[str, Embedded],
    people: Sequence[str],
    protocol: Protocol,
    sampling: Sampling,
    margin: float,
    seed: int,
) -> None:
    """`models` has each model that a cell names."""
    if worker.rank == 0:
        sides = {name: _sides(own, people, people, protocol, 0) for name, own in models.items()}
        tables = [fill_table(layout, sides, sampling, margin, seed) for layout in layouts]
        (out / "found.json").write_json(tables)


def _sides(
    model: Embedded, people: Sequence[str], names: Sequence[str], protocol: Protocol, lineup: int
) -> tuple[Faces, Faces]:
    """These people's gallery faces and probes. A person's number is their place in `names`."""
    cached, wanted = read_features(model, people), set(people)
    numbers = {name: number for number, name in enumerate(names) if name in wanted}
    person = np.array([numbers.get(name, -1) for name in cached.labels["identity"].to_pylist()])
    faces = Faces.of(person, protocol.grid.angles(cached.labels), cached.views.numpy(), lineup)
    gallery, probes = (faces[rows & (person >= 0)] for rows in protocol.sides(cached.labels))
    seen = probes.views[2:] if len(probes.views) > 2 else probes.views[:1]
    return replace(gallery, views=gallery.views[:2]), replace(probes, views=seen)
