"""The terms of a loss, and those that a user adds."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import isfunction
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from poseface import plugins
from poseface.errors import InputError
from poseface.models.identity import require_loss
from poseface.training.settings import TermSettings

Gather = Callable[[Tensor], Tensor]
"""From one worker's rows of a batch to every worker's."""


class Term(NamedTuple):
    """The loss is the sum of each weight times its value. Values are logged before weighting."""

    weight: float
    value: Tensor
    """The mean over the batch: one number, or one for each of some stacked folds."""


Terms = dict[str, Term]


class ExtraTerms(nn.Module):
    """Each gets float32 `embeddings`, [batch, features], `person`, [batch], and `pose`, [batch, 3].

    A pose is yaw, pitch and roll in degrees, and NaN where it is unknown. A class's constructor is
    told the embedding's `features` and the number of `people`, if it asks for them.
    """

    def __init__(self, settings: Mapping[str, TermSettings], features: int, people: int) -> None:
        super().__init__()
        self._settings, self._losses = settings, dict[str, Any]()
        for name, term in settings.items():
            if isinstance(code := plugins.load(term.loss), type):
                code = plugins.call(term.loss, term.args, features=features, people=people)
            if not callable(code):
                raise InputError(f"The term {term.loss} must be a module's class or a function.")
            if isfunction(code):
                plugins.checked_keywords(term.loss, term.args, 3)
            self._losses[name] = code
        self.trained = nn.ModuleList(c for c in self._losses.values() if isinstance(c, nn.Module))

    @property
    def is_empty(self) -> bool:
        return not self._losses

    def added_to(self, own: Terms, embeddings: Tensor, person: Tensor, pose: Tensor) -> Terms:
        for name, loss in self._losses.items():
            if name in own or name == "total":
                raise InputError(f"The method has a term called {name}. Give yours another name.")
            term = self._settings[name]
            bound = partial(loss, **term.args) if hasattr(loss, "__name__") else loss
            with torch.autocast(embeddings.device.type, enabled=False):
                value = bound(embeddings.float(), person, pose)
            own = own | {name: Term(term.weight, require_loss(value, loss, False))}
        return own


class _SquaredNorm(torch.autograd.Function):
    """Autograd's own takes thrice the passes."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        context.save_for_backward(values)
        norms: Tensor = torch.linalg.vector_norm(values.float(), dim=-1)
        return norms.square()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        values: Tensor = context.saved_tensors[0]
        return values * (2 * gradient[..., None]).to(values.dtype)


def squared_norm(values: Tensor) -> Tensor:
    """Over the last axis, summed in float32."""
    norms: Tensor = _SquaredNorm.apply(values)
    return norms


def squared_error(predicted: Tensor, target: Tensor) -> Tensor:
    """Of each component, in float32. One whose target is NaN is unknown, and adds nothing."""
    return (predicted.float() - target).masked_fill(target.isnan(), 0).square()
