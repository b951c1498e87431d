"""What becomes of a study that adapts a recogniser whose graph cannot train."""

from dataclasses import replace
from typing import Any

from poseface.errors import UntrainableError
from poseface.models.recogniser import model_file, open_recogniser
from posetune.progress import console
from posetune.study.ablation.schema import Ablation
from posetune.study.checking import checked
from posetune.study.schema import AdaptStudySettings
from posetune.study.study import Study


def or_frozen(study: Study[Any]) -> Study[Any]:
    """The study itself, or else a search for the best whitening behind the frozen recogniser."""
    settings = study.settings
    is_one = not (isinstance(study, Ablation) or study.searches(settings.BACKBONE))
    if not (is_one and isinstance(settings, AdaptStudySettings) and settings.embedding.is_onnx):
        return study
    from poseface.models.onnx_module import build

    backbone = settings.methods()[0]
    side = open_recogniser(model_file(backbone.backbone)).size(backbone)[0]
    try:
        build(backbone.with_(image_size=side))
    except UntrainableError as error:
        console.print(f"{error} It stays frozen, and only layers on top of it train.")
        written = settings.model_dump(exclude={"adaptation"}, exclude_defaults=True)
        written["embedding"]["trainable"] = False
        written["reconstruction"] = {"method": "whitening", "alpha": {"loguniform": [0.1, 100]}}
        written.get("search", {}).pop("start", None)
        return replace(checked(written), arguments=study.arguments, written=study.written)
    return study
