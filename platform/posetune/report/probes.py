"""`probes.parquet`: each test probe's margin under each model and seed, which `compare` pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from poseface.data.formats import check_format
from poseface.data.writing import to_parquet
from poseface.errors import InputError
from poseface.evaluation.statistics import Probes
from poseface.location import Location

FILE = "probes.parquet"
FORMAT = 1
_FORMAT_KEY = b"posetune.probes"

Column = tuple[str, int, Location, str]
"""A name and a seed, with the test stage's output and the model in it that they stand for."""
BySeed = Mapping[int, NDArray[np.bool_]]


def stacked(columns: Sequence[Column]) -> pa.Table:
    parts = []
    for name, seed, folder, model in columns:
        table = pq.read_table((folder / FILE).open())
        labels = {"name": [name] * len(table), "seed": [seed] * len(table)}
        own = {key: table[key] for key in ("identity", "bin_deg")} | {"margin": table[model]}
        parts.append(pa.table(labels | own))
    return pa.concat_tables(parts).replace_schema_metadata({_FORMAT_KEY: str(FORMAT)})


def stack_probes(columns: Sequence[Column]) -> dict[str, bytes]:
    return {FILE: to_parquet(stacked(columns)).to_pybytes()}


@dataclass(frozen=True)
class Hits:
    probes: Probes
    by_name: dict[str, BySeed]

    @classmethod
    def of(cls, table: pa.Table, gallery_people: int) -> Self:
        """With no people set aside for the test, everyone in the table was tested."""
        by_name: dict[str, dict[int, NDArray[np.bool_]]] = {}
        for arm in table.group_by(["name", "seed"], use_threads=False).aggregate([]).to_pylist():
            own = table.filter(
                (pc.field("name") == arm["name"]) & (pc.field("seed") == arm["seed"])
            )
            by_name.setdefault(arm["name"], {})[arm["seed"]] = np.asarray(own["margin"]) > 0
        person = np.asarray(own["identity"])
        probes = Probes(person, np.asarray(own["bin_deg"]), gallery_people or len(set(person)))
        return cls(probes, dict(by_name))

    @classmethod
    def read(cls, study: Location, gallery_people: int) -> Self:
        try:
            table = pq.read_table((study / FILE).open())
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"Run {study.name} again, which rewrites its files: {error}") from None
        check_format(table.schema, _FORMAT_KEY, FORMAT, study / FILE)
        return cls.of(table, gallery_people)
