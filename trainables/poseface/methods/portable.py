"""A trained model as a safetensors file, which says how to build the module that it fits."""

import json
from collections.abc import Sequence
from typing import Any

import onnx
import safetensors
import safetensors.torch
import torch
from torch import nn

from poseface import plugins
from poseface.errors import InputError
from poseface.location import Location
from poseface.methods.head import Start, build_head
from poseface.methods.model import (
    SHAPE,
    EmbeddingLayer,
    Part,
    TrainedHead,
    Trunk,
    Untrained,
    in_units,
    network_of,
    read_start,
)
from poseface.models.backbones import build_backbone
from poseface.models.onnx_module import OnnxModule
from poseface.models.settings import PUBLISHED, BackboneSettings
from poseface.settings import Settings

WEIGHTS, GRAPH = "model.safetensors", "model.onnx"
FORMAT = 1
_KEY = "posetune.model"
_OF_PEOPLE = ("classifier.weight", "centres")
"""They are templates of the training people's faces, and no part of the embedding."""


def weights_file(parts: Sequence[Part]) -> bytes:
    """Each name starts with its part's place in the model, as in `0.backbone.conv1.weight`."""
    return _saved(nn.Sequential(*(part.load() for part in parts)), [*map(_described, parts)])


def weights_of_graph(model: bytes) -> bytes:
    """For a model whose architecture is its ONNX graph."""
    return _saved(_from_graph(model), None)


def load_model(folder: Location) -> nn.Module:
    try:
        content = (folder / WEIGHTS).read_bytes()
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        about, weights = json.loads(header["__metadata__"][_KEY]), safetensors.torch.load(content)
    except (OSError, KeyError, ValueError, safetensors.SafetensorError):
        raise InputError(f"{folder} has no whole {WEIGHTS} from `posetune export`.") from None
    if about["format"] > FORMAT:
        raise InputError(f"{folder} has format {about['format']}, from a newer posetune.")
    if about["parts"] is None:
        net: nn.Module = _from_graph((folder / GRAPH).read_bytes())
    else:
        net = nn.Sequential(*map(_blank, about["parts"]))
    unused = {name: own for name, own in net.state_dict().items() if _is_of_people(name)}
    net.load_state_dict(unused | weights)
    return net.eval()


def _is_of_people(name: str) -> bool:
    return name.partition(".")[2] in _OF_PEOPLE


def _saved(net: nn.Module, parts: list[dict[str, Any]] | None) -> bytes:
    state = net.state_dict().items()
    tensors = {name: own.contiguous().clone() for name, own in state if not _is_of_people(name)}
    return safetensors.torch.save(tensors, {_KEY: json.dumps({"format": FORMAT, "parts": parts})})


def _from_graph(model: bytes) -> OnnxModule:
    return OnnxModule(onnx.load_from_string(model))


def _described(part: Part) -> dict[str, Any]:
    if isinstance(part, Untrained):
        return {"backbone": _anywhere(part.backbone), "portion": part.portion}
    if isinstance(part, Trunk):
        features = (part.folder / SHAPE).read_json()["features"]
        return {"backbone": _anywhere(part.backbone), "features": features} | _method(part.settings)
    assert isinstance(part, EmbeddingLayer | TrainedHead)
    start = read_start(part.first_stage, 0)
    described = {"handover": {name: list(own.shape) for name, own in start.weights.items()}}
    if isinstance(part, EmbeddingLayer):
        return described
    return described | _method(part.settings) | {"unit": part.unit(), "seed": part.seed}


def _blank(part: dict[str, Any]) -> nn.Module:
    settings = plugins.load(part["method"])(**part["settings"]) if "method" in part else None
    if "backbone" in part:
        backbone = BackboneSettings(**part["backbone"])
        if settings is None:
            return build_backbone(backbone, 0, part["portion"])
        return network_of(backbone, settings, part["features"], people=1).settled()
    start = Start({n: torch.zeros(s) for n, s in part["handover"].items()}, part.get("seed", 0))
    return in_units(build_head(settings, start), part["unit"]) if settings else start.last_layer()


def _anywhere(backbone: BackboneSettings) -> dict[str, Any]:
    """It fetches nothing."""
    return backbone.with_(pretrained=False, weights=PUBLISHED).model_dump()


def _method(settings: Settings) -> dict[str, Any]:
    kind = type(settings)
    return {"method": f"{kind.__module__}:{kind.__name__}", "settings": settings.model_dump()}
