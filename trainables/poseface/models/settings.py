"""Which backbone and loss to build. This module loads no torch, so that planning stays quick."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from poseface.data.face import CROP_PX
from poseface.models.convention import Convention
from poseface.models.identity_losses import NAMES
from poseface.plugins import is_plugin
from poseface.settings import Settings

_CASIA_PX = 100
BUILT_IN = {
    "casia": "poseface.models.casia:build",
    "iresnet18": "poseface.models.iresnet:build",
    "iresnet34": "poseface.models.iresnet:build",
    "iresnet50": "poseface.models.iresnet:build",
    "iresnet100": "poseface.models.iresnet:build",
}
"""For each backbone, a function from its `BackboneSettings` to a torch module."""
_FILES = (".onnx", ".pth", ".pt")


class BackboneSettings(Convention):
    backbone: str = "casia"
    """`casia`, `iresnet18` to `iresnet100`, `timm/NAME`, an iResNet's `.pth` file, which is read
    as tensors only and can run no code, a recogniser's `.onnx` file, which stays frozen, or
    `module:name`: a function from the input's side in pixels to a torch module."""
    pretrained: bool = True
    """Fetch a timm model's published weights, and start from them."""
    image_size: Annotated[int, Field(ge=16, le=1024)] | Literal["auto"] = "auto"
    """The input's side in pixels. `auto` is 100 for CASIA-Net and 112 for the rest.
    An ONNX recogniser uses its own."""
    width: float = Field(1.0, ge=1 / 16, le=4)
    """Multiplies CASIA-Net's channel counts."""
    symmetric: bool = False
    """Outside training, average the features of an image and of its mirror. `model.onnx` does
    so too, at twice the cost."""

    @model_validator(mode="after")
    def _can_be_symmetric(self) -> Self:
        if self.symmetric and self.frozen:
            raise ValueError("cannot make an ONNX recogniser symmetric")
        return self

    @field_validator("backbone")
    @classmethod
    def _is_known_kind(cls, name: str) -> str:
        if name in BUILT_IN or name.startswith("timm/") or name.lower().endswith(_FILES):
            return name
        if is_plugin(name):
            return name
        kinds = ", ".join(BUILT_IN)
        raise ValueError(f"must be {kinds}, timm/NAME, module:name, or an .onnx or .pth file")

    @property
    def is_file(self) -> bool:
        return self.backbone.lower().endswith(_FILES)

    @property
    def frozen(self) -> bool:
        return self.backbone.lower().endswith(".onnx")

    @property
    def input_px(self) -> int:
        if self.image_size != "auto":
            return self.image_size
        return _CASIA_PX if self.backbone == "casia" else CROP_PX


class LossSettings(Settings):
    LOSSES: ClassVar[tuple[str, ...]] = NAMES

    loss: str = "softmax"
    """The identity loss: `softmax`, `npair`, `triplet`, `arcface`, `cosface` or `module:name`."""
    loss_scale: Annotated[float, Field(gt=0)] | Literal["auto"] = "auto"
    """Multiplies the scores before softmax. `auto` is the loss's own default."""
    loss_margin: Annotated[float, Field(ge=0)] | Literal["auto"] = "auto"
    """In the loss's own unit: radians for ArcFace, a cosine for CosFace, a distance for triplets.
    `auto` is its own default."""

    @field_validator("loss")
    @classmethod
    def _is_known_loss(cls, name: str) -> str:
        if name in cls.LOSSES or is_plugin(name):
            return name
        raise ValueError(f"must be {', '.join(cls.LOSSES)} or module:name")

    def only_loss(self) -> "LossSettings":
        return LossSettings(**self.model_dump(include=set(LossSettings.model_fields)))
