"""The two kinds of identity loss. The built-in losses and a user's own subclass one of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from poseface.errors import InputError
from poseface.models.arcface import class_cosines


class IdentityLoss(ABC):
    """`scale` and `margin` are a subclass's defaults, which a study's settings replace."""

    scale = 1.0
    margin = 0.0
    faces_a_person = 1
    """A batch is made of runs of this many faces, each run of one person."""

    @abstractmethod
    def __call__(self, values: Tensor, person: Tensor, /) -> Tensor:
        """The mean over the batch. `values` is float32, and `person` is [batch]."""

    @abstractmethod
    def scores(self, features: Tensor, centres: Tensor) -> Tensor:
        """[..., batch, features] and the classifier's [..., people, features] to their scores."""

    def checked(self, values: Tensor, person: Tensor) -> Tensor:
        loss: object = self(values.float(), person)
        if not isinstance(loss, Tensor) or loss.ndim:
            found = f"shape {list(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
        elif values.requires_grad and not loss.requires_grad:
            found = "a constant"
        else:
            return loss
        raise InputError(
            f"The loss {type(self).__module__}:{type(self).__name__} must give one number, as a "
            f"tensor with a gradient, but gave {found}."
        )


class ClassLoss(IdentityLoss):
    """Takes `scores`, [batch, people]: by default the cosines to each person's centre."""

    def scores(self, features: Tensor, centres: Tensor) -> Tensor:
        return class_cosines(features, centres)

    def of_folds(self, scores: Tensor, person: Tensor, people: Sequence[int]) -> Tensor:
        """One value a fold. Past a fold's number of `people`, its scores are -inf."""
        folds = zip(scores, person, people, strict=True)
        return torch.stack([self.checked(each[:, :count], own) for each, own, count in folds])


class PairLoss(IdentityLoss):
    """Takes the identity features of all workers' faces, [batch, features].

    One person may have several runs in a batch. In the reconstruction stage a run is always two
    faces: a peer and then its reference.
    """

    faces_a_person = 2

    def scores(self, features: Tensor, centres: Tensor) -> Tensor:
        """The classifier learns on the side, so that a later stage can use a class loss."""
        return features.detach() @ centres.mT
