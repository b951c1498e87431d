"""Fills a table of experiments. A cell without probes or without a gallery is `None`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poseface.evaluation.pose_sets.gallery import Faces, Mask, Numbers, hits_among, sampled
from poseface.evaluation.pose_sets.layouts import Cell, Count, Layout, Sampling
from poseface.evaluation.statistics import Difference, Probes


@dataclass(frozen=True)
class _Hits:
    """Of one cell or of several, which count alike."""

    probe: Numbers
    person: Numbers
    cell: NDArray[np.int64]
    share: NDArray[np.float64]
    """Of the draws that had this probe."""
    enrolled: int

    @property
    def probes(self) -> Probes:
        return Probes(self.person, self.cell, self.enrolled)

    def accuracy(self) -> Mapping[str, Any]:
        return self.probes.accuracy(self.share)


def fill_table(
    layout: Layout,
    models: Mapping[str, tuple[Faces, Faces]],
    sampling: Sampling,
    margin: float,
    seed: int,
) -> dict[str, Any]:
    """`models` has each model's gallery and probes, which are the same faces for all."""
    rows, first = [], None
    for label, cells in zip(layout.rows, layout.cells, strict=True):
        filled = [_fill(cell, *models[cell.model], sampling, seed) for cell in cells]
        present = [hits for hits in filled if hits]
        mean = _together(present) if present else None
        gallery = models[cells[0].model][0]
        yaws = {len(np.unique(gallery.angles.yaw_deg[_within(gallery, c.gallery)])) for c in cells}
        rows.append(
            {
                "label": label,
                "gallery_yaws": yaws.pop() if len(yaws) == 1 else None,
                "cells": [hits and hits.accuracy() for hits in filled],
                "mean": mean and mean.accuracy(),
                "against_first": _difference(mean, first, margin) if mean and first else None,
            }
        )
        first = first or mean
    return {"title": layout.title, "columns": list(layout.columns), "rows": rows}


def _within(faces: Faces, sets: Sequence[str]) -> Mask:
    return np.asarray(np.all([faces.angles.within(text) for text in sets], axis=0))


def _fill(cell: Cell, gallery: Faces, probes: Faces, sampling: Sampling, seed: int) -> _Hits | None:
    enrolled = _within(gallery, cell.gallery)
    sought = _within(probes, cell.probes) & np.isin(probes.person, gallery.person)
    if not (enrolled.any() and sought.any()):
        return None
    at_random = cell.one_photo_a_yaw or (sampling.probes, sampling.gallery) != ("all", "all")
    yaw = gallery.angles.poses(by_yaw=True)[1]
    hits, draws = np.zeros((2, len(probes)))
    for draw in range(sampling.repeats if at_random else 1):
        # Cells with the same probes draw the same ones, so that they pair.
        random = np.random.default_rng([seed, draw])
        asked = sampled(probes.person, sought, _most(sampling.probes), random)
        drawn = (
            sampled(gallery.person * (yaw.max() + 1) + yaw, enrolled, 1, random)
            if cell.one_photo_a_yaw
            else sampled(gallery.person, enrolled, _most(sampling.gallery), random)
        )
        hits[asked] += hits_among(gallery, drawn, probes[asked], cell.mirrors)
        draws += asked
    rows, people = np.flatnonzero(draws), len(np.unique(gallery.person[enrolled]))
    return _Hits(rows, probes.person[rows], rows * 0, hits[rows] / draws[rows], people)


def _most(count: Count) -> float:
    return np.inf if count == "all" else count


def _together(cells: Sequence[_Hits]) -> _Hits:
    first, enrolled = cells[0], min(cell.enrolled for cell in cells)
    if all(np.array_equal(cell.probe, first.probe) for cell in cells):
        # A probe that meets several galleries is still one probe.
        share = np.mean([cell.share for cell in cells], axis=0)
        return _Hits(first.probe, first.person, first.cell, share, enrolled)
    return _Hits(
        np.concatenate([cell.probe for cell in cells]),
        np.concatenate([cell.person for cell in cells]),
        np.repeat(np.arange(len(cells)), [len(cell.probe) for cell in cells]),
        np.concatenate([cell.share for cell in cells]),
        enrolled,
    )


def _difference(hits: _Hits, baseline: _Hits, margin: float) -> Difference:
    """Paired by probe where the probes are the same, and otherwise by person."""
    if np.array_equal(hits.probe, baseline.probe) and np.array_equal(hits.cell, baseline.cell):
        return hits.probes.difference(hits.share, baseline.share, margin)
    # With these weights, the mean over the cells of both is the difference of their means.
    ours, theirs = hits.cell.max() + 1, baseline.cell.max() + 1
    signed = np.concatenate([hits.share / ours, -baseline.share / theirs]) * (ours + theirs)
    cell = np.concatenate([hits.cell, baseline.cell + ours])
    both = Probes(np.concatenate([hits.person, baseline.person]), cell, hits.enrolled)
    return both.difference(signed, signed * 0, margin)
