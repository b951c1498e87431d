"""ArcFace (Deng et al., CVPR 2019). The margin is an angle, in radians."""

from torch import Tensor

from poseface.models.arcface import arcface_loss
from poseface.models.identity import ClassLoss


class Loss(ClassLoss):
    scale = 16.0
    margin = 0.3

    def __init__(self, focus: float = 0) -> None:
        """`focus` is the focal γ of the cross-entropy."""
        super().__init__()
        self.focus = focus

    def forward(self, cosines: Tensor, person: Tensor) -> Tensor:
        return arcface_loss(cosines, person, self.scale, self.margin, self.focus)
