"""The stage behind Figures 5 and 8 of Peng et al.: a t-SNE of features, and the worst failures.

It writes `found.json`, whose failures hold photos.
"""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.manifold import TSNE
from torch import Tensor
from torch.nn.functional import normalize

from poseface.data.face import CROP_PX
from poseface.data.images import encode
from poseface.data.selection import Faces, Selection
from poseface.evaluation.lineup import Lineup, Scoring
from poseface.evaluation.matching import margins
from poseface.location import Location
from poseface.methods.model import Embedded
from poseface.stages.artefacts import read_features
from poseface.training.worker import Worker

_PEOPLE_MAPPED = 8
_FACES_MAPPED = 800
_FAILURES = 8
_PERPLEXITY = 30


def inspect_models(
    out: Location,
    worker: Worker,
    *,
    models: Mapping[str, Embedded],
    faces: Faces,
    scoring: Scoring,
    seed: int,
) -> None:
    """Each model is mapped. The failures are the last one's."""
    if worker.rank != 0:
        return
    lineup = scoring.line_up((selection := faces.open()).labels)
    features = {}
    for name, model in models.items():
        views = read_features(model).views
        views[0, lineup.probes] = views[-1 if scoring.probe_px else 0, lineup.probes]
        features[name] = normalize(views[0])
    rows = np.union1d(lineup.gallery, lineup.probes)
    mapped = np.unique(lineup.person[lineup.probes])[:_PEOPLE_MAPPED]
    rows = rows[np.isin(lineup.person[rows], mapped)]
    rows = np.random.default_rng(seed).permutation(rows)[:_FACES_MAPPED]
    tsne = TSNE(perplexity=min(_PERPLEXITY, (len(rows) - 1) / 3), random_state=seed)
    found = {
        "person": lineup.person[rows].tolist(),
        "yaw_deg": selection.labels["yaw_deg"].take(rows).to_pylist(),
        "maps": {
            name: tsne.fit_transform(own[rows].numpy()).tolist() for name, own in features.items()
        },
        "failures": _failures([*features.values()][-1], lineup, selection),
    }
    (out / "found.json").write_json(found)


def _failures(features: Tensor, lineup: Lineup, faces: Selection) -> list[dict[str, Any]]:
    """The worst misses, but one a person, so that one hard face does not fill the page."""

    def shown(row: int, probe: int) -> dict[str, Any]:
        (pixels,) = next(faces.batches((CROP_PX, CROP_PX), np.array([row])))
        return {
            **faces.labels.select(["identity", "yaw_deg"]).take([row]).to_pylist()[0],
            "cosine": float(features[row] @ features[probe]),
            "png": b64encode(encode(pixels)).decode(),
        }

    margin = margins(features, lineup)
    missed = lineup.probes[np.argsort(margin, kind="stable")][: int((margin <= 0).sum())]
    firsts = np.sort(np.unique(lineup.person[missed], return_index=True)[1])
    failures = []
    for probe in missed[firsts[:_FAILURES]].tolist():
        nearest = lineup.gallery[(features[lineup.gallery] @ -features[probe]).argsort().numpy()]
        own = lineup.person[nearest] == lineup.person[probe]
        rows = {"probe": probe, "taken_for": nearest[~own][0], "own": nearest[own][0]}
        failures.append({name: shown(int(row), probe) for name, row in rows.items()})
    return failures
