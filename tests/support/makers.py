"""Small inputs."""

import numpy as np
import onnx
import pyarrow as pa
from onnx import helper, numpy_helper

from poseface.data.face import Face
from poseface.data.writing import write_table
from poseface.location import Location
from posetune.study.stage import Stage
from posetune.study.trial import Trial


def labels(rows):
    """From (identity, yaw) or (identity, yaw, capture)."""
    identity, yaw_deg, capture = zip(*((*row, None)[:3] for row in rows), strict=True)
    return pa.table(
        {
            "identity": identity,
            "yaw_deg": pa.array(yaw_deg, pa.float32()),
            "capture": pa.array(capture, pa.string()),
        }
    )


def noise_table(path, people=16, yaws=(0, 45, -90), seed=0):
    random = np.random.default_rng(seed)
    faces = (
        Face(f"{person:03}", random.integers(256, size=(16, 16, 3), dtype=np.uint8), yaw_deg, 0)
        for person in range(people)
        for yaw_deg in yaws
    )
    write_table(faces, folder := Location.of(path))
    return folder


def linear_recogniser(path, side=16, batch="batch", seed=0):
    """An ONNX model that projects the pixels at random. Gives its [pixels, 24] matrix."""
    matrix = np.random.default_rng(seed).normal(size=(3 * side * side, 24)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("Flatten", ["x"], ["f"]), helper.make_node("MatMul", ["f", "w"], ["y"])],
        "projection",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [batch, 3, side, side])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [batch, 24])],
        [numpy_helper.from_array(matrix, "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    onnx.save(model, str(path))
    return matrix


def stand_in(kind, title, epochs=0, **arguments):
    """A stage that is never computed. Each title has a key of its own."""
    return Stage(kind, title, "poseface.errors:suggest", arguments | {"title": title}, epochs)


def history(*scores):
    """From epoch 0. A score is a rank-1, or a list of one for each panel."""
    panels = [score if isinstance(score, list) else [score, score] for score in scores]
    return [
        {
            "epoch": epoch,
            "score": {
                "rank1": float(np.mean(each)),
                "margin": 0.0,
                "rank1_by_abs_yaw": {"45": float(np.mean(each))},
                "panels": each,
            },
        }
        for epoch, each in enumerate(panels)
    ]


def trial(number, *scores, state="complete", **fields):
    fields = {"params": {}, "started": 1e9, "seconds": 1.0} | fields
    return Trial(number=number, state=state, history=history(*scores), **fields)
