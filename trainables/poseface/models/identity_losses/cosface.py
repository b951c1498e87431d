"""CosFace (Wang et al., CVPR 2018). The margin is taken off the cosine to a face's own centre."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from poseface.models.identity import ClassLoss


class Loss(ClassLoss):
    scale = 16.0
    margin = 0.2

    def forward(self, cosines: Tensor, person: Tensor) -> Tensor:
        own = cosines.gather(1, person[:, None])
        lowered = cosines.scatter(1, person[:, None], own - self.margin)
        return cross_entropy(self.scale * lowered, person)
