"""Cross-entropy on a linear classifier, as in Peng et al.'s equations 2 and 3."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import cross_entropy

from poseface.models.identity import ClassLoss


class Loss(ClassLoss):
    def scores(self, features: Tensor, centres: Tensor) -> Tensor:
        return features @ centres.mT

    def forward(self, logits: Tensor, person: Tensor) -> Tensor:
        return cross_entropy(self.scale * logits, person)

    def of_folds(self, scores: Tensor, person: Tensor, people: Sequence[int]) -> Tensor:
        """Softmax gives the padding no weight, so the folds need no loop."""
        logits = self.scale * scores.flatten(0, 1)
        return cross_entropy(logits, person.flatten(), reduction="none").view_as(person).mean(-1)
