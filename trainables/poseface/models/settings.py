"""Which backbone to build. This module loads no torch, so that planning stays quick."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from poseface.data.face import CROP_PX
from poseface.settings import Settings

_CASIA_PX = 100
_BUILT_IN = ("casia", "iresnet18", "iresnet34", "iresnet50", "iresnet100")
_FILES = (".onnx", ".pth", ".pt")


class BackboneSettings(Settings):
    backbone: str = "casia"
    """`casia`, `iresnet18` to `iresnet100`, `timm/NAME`, the path of an iResNet's `.pth` file, or
    the path of a recogniser's `.onnx` file, which stays frozen."""
    pretrained: bool = True
    """Start a timm model from its published weights."""
    image_size: Annotated[int, Field(ge=16, le=1024)] | Literal["auto"] = "auto"
    """The input's side in pixels. `auto` is 100 for CASIA-Net and 112 for the rest.
    An ONNX recogniser uses its own."""
    width: float = Field(1.0, ge=1 / 16, le=4)
    """Multiplies CASIA-Net's channel counts."""

    @field_validator("backbone")
    @classmethod
    def _is_known_kind(cls, name: str) -> str:
        if name in _BUILT_IN or name.startswith("timm/") or name.lower().endswith(_FILES):
            return name
        raise ValueError(f"must be {', '.join(_BUILT_IN)}, timm/NAME, or an .onnx or .pth file")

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
