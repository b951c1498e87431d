"""Which backbone and loss to build. This module loads no torch, so that planning stays quick."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from poseface.data.face import CROP_PX
from poseface.models import identity_losses
from poseface.models.convention import Convention
from poseface.plugins import is_plugin, one_of
from poseface.settings import Arguments, Idle, Reads, Settings

_CASIA_PX = 100
BUILT_IN = ("casia", "iresnet18", "iresnet34", "iresnet50", "iresnet100")
"""Each is `build(settings)` in the module of that name, less its digits."""
PUBLISHED = "published"
_FILES = (".onnx", ".pth", ".pt")


class BackboneSettings(Convention):
    backbone: str = "casia"
    """The backbone network: `casia` (CASIA-Net), `iresnet18` to `iresnet100`, `timm/NAME`, an
    iResNet's `.pth` file, a recogniser's `.onnx` file, or your own as `module:name`. A `.pth` file
    is read as tensors only, so it cannot run code. An `.onnx` file is frozen unless `trainable` is
    true. Your own is a function that takes the image size in pixels and returns a torch module."""
    backbone_args: Arguments = Field(default_factory=dict)
    """Keyword arguments for your own backbone, or for `timm.create_model`."""
    pretrained: bool = True
    """Whether a timm backbone starts from pretrained weights."""
    weights: str = PUBLISHED
    """A local file of weights for a timm backbone, to use instead of downloading its published
    weights."""
    image_size: Annotated[int, Field(ge=16, le=1024)] | Literal["auto"] = "auto"
    """The side of the input image in pixels. `auto` is 100 for CASIA-Net and 112 for other
    backbones. An ONNX recogniser uses its own input size."""
    width: float = Field(1.0, ge=1 / 16, le=4)
    """The width multiplier for CASIA-Net's channel counts."""
    symmetric: bool = False
    """Whether to use flip test-time augmentation, which averages the features of an image and of
    its mirror image. The exported `model.onnx` then does so too, at twice the cost."""
    trainable: bool = False
    """Whether to convert an ONNX recogniser to torch, so that its own weights can be trained.
    Otherwise it is frozen."""

    @field_validator("backbone")
    @classmethod
    def _is_known_kind(cls, name: str) -> str:
        if name.startswith("timm/") or name.lower().endswith(_FILES):
            return name
        if name in BUILT_IN or is_plugin(name):
            return name
        kinds = ", ".join(BUILT_IN)
        raise ValueError(f"must be {kinds}, timm/NAME, module:name, or an .onnx or .pth file")

    @property
    def is_file(self) -> bool:
        return self.backbone.lower().endswith(_FILES)

    @property
    def is_timm(self) -> bool:
        return self.backbone.startswith("timm/") and not self.is_file

    @property
    def is_pretrained(self) -> bool:
        return self.is_file or (self.is_timm and self.pretrained)

    @property
    def is_onnx(self) -> bool:
        return self.backbone.lower().endswith(".onnx")

    @property
    def frozen(self) -> bool:
        return self.is_onnx and not self.trainable

    @property
    def has_last_layer(self) -> bool:
        """Whether posetune can tell its last layer from its body, as it can an iResNet's."""
        is_iresnet = self.is_file or (self.backbone in BUILT_IN and "iresnet" in self.backbone)
        return is_iresnet and not (self.is_onnx or self.symmetric)

    @property
    def input_px(self) -> int:
        if self.image_size != "auto":
            return self.image_size
        return _CASIA_PX if self.backbone == "casia" else CROP_PX

    @property
    def builder(self) -> str:
        """The function that builds it, as `module:name`."""
        if is_plugin(self.backbone):
            return self.backbone
        if self.is_onnx:
            return "poseface.models.onnx_module:build"
        own = "iresnet" if self.is_file else "timm_model" if self.is_timm else self.backbone
        return f"poseface.models.{own.rstrip('0123456789')}:build"

    def named_code(self) -> list[str]:
        return super().named_code() + [self.builder] * (not self.frozen)

    def idle(self, reads: Reads) -> Idle:
        matters = {
            "width": self.backbone == "casia",
            "pretrained": self.is_timm,
            "weights": self.is_timm and self.pretrained,
            "backbone_args": self.is_timm or is_plugin(self.backbone),
            "image_size": not self.is_onnx,
            "input_layout": self.is_onnx,
            "output": self.is_onnx,
            "trainable": self.is_onnx,
        } | dict.fromkeys(("input_range", "input_channels"), self.is_file)
        reason = f"the backbone {self.backbone} does not use it"
        return super().idle(reads) | {name: reason for name, does in matters.items() if not does}


class LossSettings(Settings):
    LOSSES: ClassVar[tuple[str, ...]] = identity_losses.NAMES

    loss: str = "softmax"
    """The identity loss: `softmax`, `npair`, `supcon`, `triplet`, `arcface`, `cosface`, or your own
    as `module:name`."""
    loss_args: Arguments = Field(default_factory=dict)
    """Keyword arguments for the identity loss's constructor."""
    loss_scale: Annotated[float, Field(gt=0)] | Literal["auto"] = "auto"
    """The scale (inverse temperature) that multiplies the identity loss's logits. `auto` is the
    loss's own default."""
    loss_margin: Annotated[float, Field(ge=0)] | Literal["auto"] = "auto"
    """The identity loss's margin, in that loss's own unit: radians for ArcFace, a cosine for
    CosFace, and a distance for the triplet loss. `auto` is the loss's own default."""

    @field_validator("loss")
    @classmethod
    def _is_known_loss(cls, name: str) -> str:
        return one_of(name, cls.LOSSES)

    @property
    def loss_class(self) -> str:
        return self.loss if is_plugin(self.loss) else f"{identity_losses.__name__}.{self.loss}:Loss"

    def named_code(self) -> list[str]:
        return [*super().named_code(), self.loss_class]

    def idle(self, reads: Reads) -> Idle:
        unread = (name for name in ("scale", "margin") if not reads(self.loss_class, name))
        return super().idle(reads) | {f"loss_{n}": f"{self.loss} has no {n}" for n in unread}
