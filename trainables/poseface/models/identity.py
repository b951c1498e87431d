"""The two kinds of identity loss. The built-in losses and a user's own subclass one of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Self

import torch
from torch import Tensor, nn

from poseface import plugins
from poseface.errors import InputError
from poseface.models.arcface import class_cosines
from poseface.models.settings import LossSettings


class IdentityLoss(nn.Module, ABC):
    """A subclass defines `forward(values, person)`, or `__call__`: the mean loss over the batch.

    `values` is float32, and `person` is [batch]. Any parameters that it has train with the network.
    `scale` and `margin` are its defaults, which a study's settings replace.
    """

    scale: Any = 1.0
    margin: Any = 0.0
    faces_a_person = 1
    """A batch is made of runs of this many faces, each run of one person."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        """It is a working module before its `__init__` runs, with its own copy of any parameter."""
        nn.Module.__init__(loss := super().__new__(cls))
        for base in reversed(cls.__mro__):
            for name, value in vars(base).items():
                if isinstance(value, nn.Parameter | nn.Module):
                    setattr(loss, name, deepcopy(value))
        return loss

    def __init__(self) -> None:
        pass

    def __setattr__(self, name: str, value: Any) -> None:
        """Torch refuses a parameter named like a class attribute, such as a `scale` that learns."""
        if hasattr(type(self), name) and isinstance(value, nn.Parameter | nn.Module):
            registry: Any = self._parameters if isinstance(value, nn.Parameter) else self._modules
            vars(self)[name] = registry[name] = value
        else:
            super().__setattr__(name, value)

    @abstractmethod
    def scores(self, features: Tensor, centres: Tensor) -> Tensor:
        """[..., batch, features] and the classifier's [..., people, features] to their scores."""

    def checked(self, values: Tensor, person: Tensor) -> Tensor:
        with torch.autocast(values.device.type, enabled=False):
            return require_loss(self(values.float(), person), self, values.requires_grad)


class ClassLoss(IdentityLoss):
    """Takes `scores`, [batch, people]: by default the cosines to each person's centre."""

    def scores(self, features: Tensor, centres: Tensor) -> Tensor:
        return class_cosines(features, centres)

    def of_folds(self, scores: Tensor, person: Tensor, people: Sequence[int]) -> Tensor:
        """One value a fold. Past a fold's number of `people`, its scores are -inf."""
        folds = zip(scores, person, people, strict=True)
        return torch.stack([self.checked(each[:, :count], own) for each, own, count in folds])


class PairLoss(IdentityLoss):
    """Takes the embeddings of all workers' faces, [batch, features].

    One person may have several runs in a batch. In the second stage a run is always two faces: a
    peer and then its reference.
    """

    faces_a_person = 2

    def scores(self, features: Tensor, centres: Tensor) -> Tensor:
        """The classifier learns on the side, so that a later stage can use a class loss."""
        return features.detach() @ centres.mT


def build_loss(settings: LossSettings, features: int, people: int) -> IdentityLoss:
    """Its constructor is told the embedding's `features` and the `people` if it asks for them."""
    kind = plugins.load(name := settings.loss_class)
    is_a_loss = isinstance(kind, type) and issubclass(kind, ClassLoss | PairLoss)
    if not is_a_loss or (kind.forward, kind.__call__) == (nn.Module.forward, nn.Module.__call__):
        raise InputError(
            f"The loss {name}{plugins.where(kind)} must be a subclass of ClassLoss or PairLoss, "
            f"from {__name__}, that defines forward or __call__. It is {kind!r}."
        )
    loss: IdentityLoss = plugins.call(name, settings.loss_args, features=features, people=people)
    if not isinstance(loss.faces_a_person, int) or loss.faces_a_person < 1:
        raise InputError(f"{name}.faces_a_person must be 1 or more, not {loss.faces_a_person!r}.")
    for attribute, value in (("scale", settings.loss_scale), ("margin", settings.loss_margin)):
        if value != "auto":
            own = getattr(loss, attribute)
            own.data.fill_(value) if isinstance(own, Tensor) else setattr(loss, attribute, value)
    return loss


def require_loss(value: object, giver: object, needs_gradient: bool, folds: int = 0) -> Tensor:
    """One number, or one for each of some stacked `folds`."""
    if not isinstance(value, Tensor) or value.shape != ((folds,) if folds else ()):
        found = f"shape {list(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
    elif needs_gradient and not value.requires_grad:
        found = "a constant"
    else:
        return value
    code: Any = giver if hasattr(giver, "__name__") else type(giver)
    raise InputError(
        f"The loss {code.__module__}:{code.__name__}{plugins.where(code)} must give one number, "
        f"as a tensor with a gradient, but gave {found}."
    )
