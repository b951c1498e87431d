"""The command that puts finished studies, or any recognisers, side by side."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from poseface.data.selection import is_among
from poseface.errors import InputError, suggest
from poseface.evaluation.evidence import Evidence
from poseface.evaluation.protocol_settings import ProtocolSettings
from poseface.models.convention import Convention
from posetune.api.flags import flag
from posetune.api.locations import DEFAULT_STORAGE, Place, study_folder
from posetune.api.measuring import Bench, Probing, recogniser_file
from posetune.api.options import settings_as_keywords


@settings_as_keywords()
def compare(
    *studies: Place,
    storage: Place = DEFAULT_STORAGE,
    baseline: str | None = None,
    paired: bool = True,
    faces: Place | None = None,
    margin: float | None = None,
    probing: Probing,
    stated: Convention,
) -> dict[str, Any]:
    """Return each study's or recogniser's accuracy, and its difference from the baseline.

    studies: Finished studies, by name or by folder. With --faces, they may also be model files.
    baseline: The study, model or STUDY/VARIANT to compare the others with. Default: the first.
    faces: A face table to evaluate the models on. The evaluation options below need it.
    margin: The largest difference at which models count as equivalent. Default: as report.margin.
    """
    if faces is not None:
        if not paired:
            raise InputError("Models on one table are always paired. Leave out --unpaired.")
        models = _by_name(studies, storage)
        return _on_faces(models, Bench.of(faces, probing), stated, baseline, margin)
    given = {"margin": margin} | probing.model_dump(exclude_defaults=True) | stated.stated()
    if idle := [name for name, value in given.items() if value is not None]:
        raise InputError(f"{flag(idle[0])} needs --faces: a study's own test is over.")
    folders = [study_folder(study, storage) for study in studies]
    if files := [folder for folder in folders if folder.is_file()]:
        raise InputError(f"{files[0]} is no study. To compare recognisers, give --faces FACES.")
    from posetune.report.ablation.studies import side_by_side

    return side_by_side(folders, baseline, paired)


def _by_name(models: Sequence[Place], storage: Place) -> dict[str, Place]:
    """Each is named by its file or folder, or else as it was given."""
    folders = [study_folder(model, storage) for model in models]
    places = [m if f.is_file() else str(f) for m, f in zip(models, folders, strict=True)]
    files = list(map(recogniser_file, places))
    if len(set(files)) < max(len(files), 2):
        raise InputError("compare takes two different models or more.")
    if absent := [file for file in files if not file.is_file()]:
        raise InputError(f"There is no model {absent[0]}, nor a finished study of that name.")
    given = [os.fspath(model).rstrip("/") for model in models]
    short = [name.rpartition("/")[2] for name in given]
    return dict(zip(short if len(set(short)) == len(short) else given, places, strict=True))


def _on_faces(
    models: Mapping[str, Place],
    bench: Bench,
    stated: Convention,
    baseline: str | None,
    margin: float | None,
) -> dict[str, Any]:
    from posetune.report.recognisers import Marked, side_by_side
    from posetune.study.schema import ReportSettings

    baseline = baseline or next(iter(models))
    if baseline not in models and (baseline := baseline.rpartition("/")[2]) not in models:
        raise InputError(f"There is no {baseline} to compare with. {suggest(baseline, models)}")
    if not 0 < (margin := ReportSettings().margin if margin is None else margin) < 1:
        raise InputError(f"--margin must lie between 0 and 1, not {margin:g}.")
    labels, rows = bench.table.labels, None
    unseen = {name: set(own) for name, m in models.items() if (own := bench.unseen_people(m))}
    if unseen:
        if len(people := set.intersection(*unseen.values())) < 2:
            raise InputError(
                f"{' and '.join(unseen)} trained on this table, and share fewer than two test "
                "people. Compare them on another table."
            )
        labels = labels.take(rows := np.flatnonzero(is_among(labels, people)))
    marked, used = {}, {}
    for name, model in models.items():
        views, used[name] = bench.embed(model, stated, rows)
        evidence = Evidence(labels, views, bench.pairs, bench.captures, ProtocolSettings(), 0)
        marked[name] = Marked.of(evidence, name)
    record = bench.record() | {"models": used, "trained_on_the_table": list(unseen)}
    return side_by_side(marked, baseline, margin, record)
