"""The commands that take a model out of a study."""

from typing import TYPE_CHECKING, Any

from poseface.errors import InputError
from posetune.api.locations import DEFAULT_STORAGE, Place, lasting, records_of

if TYPE_CHECKING:
    from torch import nn


def export(
    name: str,
    *,
    out: Place,
    trial: int | None = None,
    everyone: bool = False,
    storage: Place = DEFAULT_STORAGE,
) -> dict[str, Any]:
    """Write a finished study's model as ONNX and as safetensors, training it first if need be.

    name: The name of a finished study.
    out: A folder for model.onnx and model.safetensors. Nothing in it is overwritten.
    trial: The number of a complete or pruned trial to export. Default: the study's chosen model.
    everyone: Train on the test people too. The study's test results then do not apply to the model.
    """
    from posetune.runner.exporting import export_trial

    folder, records = lasting(out), records_of(name, storage)
    if folder.is_file() or any(file.name.startswith("model.") for file in folder.children()):
        raise InputError(f"{out} already holds a model. Choose a new folder, or delete it first.")
    files = export_trial(records, trial, everyone)
    for file, content in files.items():
        (folder / file).write_bytes(content)
    lines = {
        "model.onnx": f"session = onnxruntime.InferenceSession({str(folder / 'model.onnx')!r})",
        "model.safetensors": f"model = posetune.load_model({str(folder)!r})",
    }
    return {file: {"path": str(folder / file), "load": lines[file]} for file in files}


def load_model(folder: Place) -> "nn.Module":
    """Load a folder from `export` as a torch module, which maps RGB in [-1, 1] to embeddings.

    It imports any code of your own that the model names, so load only folders that you trust.
    """
    from poseface import plugins
    from poseface.location import Location
    from poseface.methods import portable

    plugins.look_in_working_folder()
    return portable.load_model(Location.of(folder))
