# my_loss.py
from torch.nn.functional import cross_entropy

from poseface.models.identity import ClassLoss


class Smoothed(ClassLoss):
    scale = 16  # The default of `loss_scale`.

    def __call__(self, cosines, person):
        return cross_entropy(self.scale * cosines, person, label_smoothing=0.1)
