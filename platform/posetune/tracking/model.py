"""Logs a study's `model.onnx` as an MLflow model, which `mlflow.pyfunc` loads."""

import hashlib
import tempfile
import time

import mlflow.onnx
import numpy as np
import onnx
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric, Run
from mlflow.models import Model, ModelSignature
from mlflow.types import Schema, TensorSpec

from posetune.report.conclusion import title
from posetune.report.schema import Results
from posetune.report.text import as_markdown
from posetune.tracking.entries import rounded
from posetune.tracking.pages import NOTE
from posetune.versions import versions

_INPUT = "float32 RGB [batch, 3, height, width] in [-1, 1], of aligned faces"


def log_model(client: MlflowClient, run: Run, content: bytes, results: Results) -> str:
    """Gives its URI. A run logs the same content once, unless it was cut short or lost."""
    run_id, experiment = run.info.run_id, run.info.experiment_id
    digest = hashlib.sha256(content).hexdigest()
    same = client.search_logged_models(
        [experiment], f"source_run_id = '{run_id}' AND tags.sha256 = '{digest}'"
    )
    (logged, *_) = same or [
        client.create_logged_model(
            experiment, results.name.replace(".", "-"), run_id, {"sha256": digest}
        )
    ]
    _describe(client, logged.model_id, run_id, results)
    if logged.status != "READY" or not client.list_logged_model_artifacts(logged.model_id):
        model = onnx.load_from_string(content)
        with tempfile.TemporaryDirectory() as folder:
            # `mlflow.onnx.log_model` would use the process's own tracking URI and active run.
            mlflow.onnx.save_model(
                model,
                folder,
                mlflow_model=Model(run_id=run_id, model_id=logged.model_id),
                signature=_signature(model.graph),
                # Stated, since MLflow would load the model in another process to find them out.
                pip_requirements=["onnx", f"onnxruntime=={versions()['onnxruntime']}"],
                save_as_external_data=False,
            )
            client.log_model_artifacts(logged.model_id, folder)
        outputs = run.outputs.model_outputs if run.outputs else []
        if logged.model_id not in {output.model_id for output in outputs}:
            client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
        client.finalize_logged_model(logged.model_id, "READY")
    return str(logged.model_uri)


def _describe(client: MlflowClient, model_id: str, run_id: str, results: Results) -> None:
    said = f"A face recogniser, from {_INPUT}, to embeddings that are compared by their cosine."
    own = results.exported_accuracy
    figures = {"": own.rank1, "_low": own.low, "_high": own.high} if own else {}
    tags = {NOTE: as_markdown(f"{said} {results.conclusion}"), "input": _INPUT}
    tags["model"] = title(results.model.name, results)
    client.set_logged_model_tags(model_id, {name: text[:5000] for name, text in tags.items()})
    if not client.get_logged_model(model_id).metrics:
        at, named = int(time.time() * 1000), {f"test/rank1{end}": v for end, v in figures.items()}
        step = max(
            (each.step for each in client.get_metric_history(run_id, "test/rank1")), default=0
        )
        metrics = [Metric(n, rounded(n, v), at, step, model_id=model_id) for n, v in named.items()]
        client.log_batch(run_id, metrics)


def _signature(graph: onnx.GraphProto) -> ModelSignature:
    # Older exporters list the weights among the inputs.
    weights = {tensor.name for tensor in graph.initializer}
    (image,) = (each for each in graph.input if each.name not in weights)
    return ModelSignature(_schema(image), _schema(graph.output[0]))


def _schema(value: onnx.ValueInfoProto) -> Schema:
    tensor = value.type.tensor_type
    kind = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    shape = [side.dim_value if side.dim_value > 0 else -1 for side in tensor.shape.dim]
    return Schema([TensorSpec(kind, shape, value.name)])
