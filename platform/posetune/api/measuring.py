"""Runs a recogniser's file over a face table, for `embed`, `evaluate` and `compare`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import field_validator, model_validator

from poseface.data.names import require_one_spelling
from poseface.data.pair_lists import Pair, read_pairs
from poseface.data.poses import has_estimates, is_turned
from poseface.data.roles import has_roles
from poseface.data.selection import Pixels, Selection, from_afar, views_of
from poseface.data.table import FaceTable, Rows, is_synthetic
from poseface.errors import InputError
from poseface.evaluation.lineup import Captures, require_lineup
from poseface.evaluation.verification import require_paired_faces
from poseface.location import Location
from poseface.models.convention import Convention
from poseface.settings import Settings
from posetune.api.locations import Place
from posetune.progress import phase

Embeddings = tuple[NDArray[np.float32], dict[str, Any]]
"""[views, faces, features], and which model gave them from what input."""


class Probing(Settings):
    captures: str = "shared"
    """With `separate`, the gallery and the probes come from different captures (photo sessions).
    With `shared`, they may come from the same one."""
    probe_px: int | None = None
    """Downsample each probe, and the second face of each verification pair, to this many pixels a
    side, to simulate a distant camera."""
    shrink_px: int | None = None
    """Another name for --probe-px."""

    @field_validator("captures")
    @classmethod
    def _is_a_rule(cls, captures: str) -> str:
        if captures not in ("shared", "separate"):
            raise ValueError("must be shared or separate")
        return captures

    @field_validator("probe_px", "shrink_px")
    @classmethod
    def _is_a_side(cls, side_px: int | None) -> int | None:
        if side_px is not None and side_px < 1:
            raise ValueError("must be 1 or more")
        return side_px

    @model_validator(mode="after")
    def _has_one_side(self) -> Self:
        if self.probe_px and self.shrink_px:
            raise ValueError("takes --probe-px or --shrink-px, which mean the same, and not both")
        return self


@dataclass(frozen=True)
class Bench:
    """A checked table, and how its probes are seen."""

    table: FaceTable
    pairs: Sequence[Pair]
    captures: Captures
    probe_px: int | None

    @classmethod
    def of(cls, faces: Place, probing: Probing, has_metrics: bool = False) -> Self:
        table = FaceTable(Location.of(faces))
        labels, pairs = table.labels, read_pairs(table.folder)
        captures = cast(Captures, probing.captures)
        if has_roles(labels):
            if captures == "separate":
                raise InputError(f"{faces} marks its own gallery and probes. Leave out --captures.")
            captures = "marked"
        require_paired_faces(pairs, labels)
        require_one_spelling(labels, str(faces))
        if has_roles(labels) or is_turned(labels).any() or not (pairs or has_metrics):
            require_lineup(labels, captures, str(faces))
        return cls(table, pairs, captures, probing.probe_px or probing.shrink_px)

    def record(self) -> dict[str, Any]:
        labels = self.table.labels
        return {
            "table": {"path": str(self.table.folder), "digest": self.table.digest},
            "mirrors_summed_in_pairs": bool(self.pairs),
            "yaw_estimated": has_estimates(labels),
            "datasets": labels["dataset"].drop_null().unique().to_pylist(),
            "synthetic": is_synthetic(labels),
            "captures": self.captures,
            "shrink_px": self.probe_px,
        }

    def embed(self, model: Place, stated: Convention, rows: Rows | None = None) -> Embeddings:
        return embed_faces(Selection([self.table]), model, stated, self._views, rows)

    def _views(self, pixels: Pixels) -> list[Pixels]:
        if self.probe_px is None:
            return views_of(pixels, mirrored=bool(self.pairs))
        return [*views_of(pixels, mirrored=True), from_afar(pixels, self.probe_px)]

    def unseen_people(self, model: Place) -> list[str]:
        """Its test people, if the model is a study's, and that study trained on this very table."""
        from posetune.report.outputs import RESULTS, read_results

        folder = Location.of(model)
        folder = folder.parent if folder.name == "model.onnx" else folder
        if folder.is_file() or not all((folder / f).exists() for f in ("study.json", RESULTS)):
            return []
        results = read_results(folder)
        is_same = results["data"][-1]["digest"] == self.table.digest
        trained = results["model"]["name"] != "untrained" and is_same
        return list(results["test"]["people"]) if trained else []


def recogniser_file(model: Place) -> Location:
    """A study's folder stands for its exported model."""
    from poseface.models.recogniser import model_file

    file = model_file(model)
    return file / "model.onnx" if file.exists() and not file.is_file() else file


def embed_faces(
    faces: Selection,
    model: Place,
    stated: Convention,
    views_for: Callable[[Pixels], list[Pixels]],
    rows: Rows | None = None,
) -> Embeddings:
    from poseface.models.calibration import Sample, calibrate
    from poseface.models.on_device import on_device, own_gpu
    from poseface.models.recogniser import model_hash, open_recogniser

    file, batches, done = recogniser_file(model), [], 0
    with phase("Embedding", "faces", len(faces if rows is None else rows)) as shown:
        recogniser = open_recogniser(file)
        convention = calibrate(recogniser, stated, Sample.of(faces))
        used = {"file": str(file), "sha256": model_hash(file)} | convention.model_dump()
        embed = on_device(recogniser, convention, own_gpu())
        for pixels in faces.batches(size := recogniser.size(convention), rows):
            batches.append(np.stack([*map(embed, views_for(pixels))]))
            shown.update(done := done + len(pixels), f"fed as {convention}")
    return np.concatenate(batches, axis=1), used | {"input_px": list(size)}
