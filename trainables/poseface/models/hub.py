"""Finds a timm model's published weights. It loads timm and torch only to fetch them."""

import time
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

from poseface.errors import InputError

_FILE = "model.safetensors"
_PAUSES_S = (1, 4)


def published_weights(backbone: str, fetch: bool) -> str | None:
    """The file of `timm/NAME` on this machine. `None` if it is not fetched, or not on the hub."""
    repository = backbone
    if "." not in backbone and not fetch:  # Only timm knows which of a model's tags is its default.
        tagged = [*Path(constants.HF_HUB_CACHE).glob(f"models--{backbone.replace('/', '--')}.*")]
        repository = "/".join(tagged[0].name.split("--")[1:]) if len(tagged) == 1 else backbone
    if (file := _cached(repository)) or not fetch:
        return file
    import timm

    name = backbone.removeprefix("timm/")
    try:
        published = timm.is_model(name) and timm.get_pretrained_cfg(name)
        if not (published and published.hf_hub_id):
            return None
        return _cached(published.hf_hub_id) or _downloaded(published.hf_hub_id)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{backbone} cannot be loaded: {error}") from error


def _downloaded(repository: str) -> str:
    """The driver does so once, and workers get the file through the storage."""
    for pause_s in _PAUSES_S:
        with suppress(OSError):
            return hf_hub_download(repository, _FILE)
        time.sleep(pause_s)
    return hf_hub_download(repository, _FILE)


def _cached(repository: str) -> str | None:
    try:
        file = try_to_load_from_cache(repository, _FILE)
    except ValueError:  # It is no valid name, as building the model will say.
        return None
    return file if isinstance(file, str) else None
