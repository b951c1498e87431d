"""Reads a study back from its own folder."""

from dataclasses import replace
from typing import Any

from poseface.errors import InputError
from posetune.store.studies import StudyStore
from posetune.study.file import read_study
from posetune.study.saved import STUDY_FILE
from posetune.study.study import Study


def saved_study_of(records: StudyStore) -> Study[Any]:
    if not (file := records.folder / STUDY_FILE).exists():
        raise InputError(f"{records.folder} has no {STUDY_FILE}. Running it again writes one.")
    study = read_study(file.read_bytes(), str(file), [f"name={records.name}"])
    return replace(study, arguments=(str(file),))
