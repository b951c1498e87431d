"""The terms of Peng et al.'s equations 2 and 3, before weighting, in float32.

A squared norm is summed over its features. Every term is averaged over images or pairs.
"""

from collections.abc import Callable, Sequence
from inspect import isabstract, isclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from poseface import plugins
from poseface.errors import InputError
from poseface.models import identity_losses
from poseface.models.embedding import Predictions
from poseface.models.identity import ClassLoss, IdentityLoss, PairLoss

# A stage's key covers the code that it imports, so each built-in loss must be named here.
from poseface.models.identity_losses import arcface, cosface, npair, softmax, triplet  # noqa: F401
from poseface.models.reconstruction import Reconstructions
from poseface.models.settings import LossSettings

Gather = Callable[[Tensor], Tensor]
"""From one worker's rows of a batch to every worker's."""


def build_loss(settings: LossSettings) -> IdentityLoss:
    name = settings.loss
    kind = plugins.load(name) if plugins.is_plugin(name) else getattr(identity_losses, name).Loss
    if not (isclass(kind) and issubclass(kind, ClassLoss | PairLoss)) or isabstract(kind):
        raise InputError(
            f"The loss {name} must be a subclass of ClassLoss or PairLoss, from "
            f"{IdentityLoss.__module__}, that defines __call__. It is {kind!r}."
        )
    loss: IdentityLoss = kind()
    if not isinstance(loss.faces_a_person, int) or loss.faces_a_person < 1:
        raise InputError(f"{name}.faces_a_person must be 1 or more, not {loss.faces_a_person!r}.")
    if settings.loss_scale != "auto":
        loss.scale = settings.loss_scale
    if settings.loss_margin != "auto":
        loss.margin = settings.loss_margin
    return loss


def embedding_terms(
    predicted: Predictions,
    person: Tensor,
    pose: Tensor,
    landmarks: Tensor,
    loss: IdentityLoss,
    gather: Gather,
) -> dict[str, Tensor]:
    """Equation 2. A target component that is NaN is unknown, and adds nothing."""
    terms = {
        "pose": _known_squared_norm(predicted.pose, pose).mean(),
        "landmarks": _known_squared_norm(predicted.landmarks, landmarks).mean(),
    }
    if isinstance(loss, ClassLoss):
        return terms | {"identity": loss.checked(predicted.scores, person)}
    return terms | {
        "identity": loss.checked(gather(predicted.identity.float()), gather(person)),
        "classifier": cross_entropy(predicted.scores.float(), person),
    }


def reconstruction_terms(
    made: Reconstructions,
    person: Tensor,
    people: Sequence[int],
    loss: IdentityLoss,
    gather: Gather,
) -> dict[str, Tensor]:
    """Equation 3, one value a fold. `person` is [folds, pairs]."""
    if isinstance(loss, ClassLoss):
        assert made.scores is not None
        terms = {"identity": loss.of_folds(made.scores, person, people)}
    else:
        # Pairs lead, so that one exchange between workers serves every fold.
        pairs = gather(torch.stack([made.peer, made.reference]).float().permute(2, 0, 1, 3))
        faces = pairs.flatten(0, 1).unbind(1), gather(person.T).repeat_interleave(2, 0).T
        terms = {"identity": torch.stack(list(map(loss.checked, *faces)))}
    if made.errors:
        terms["self"], terms["cross"] = (error.mean(-1) for error in made.errors)
    return terms


def pair_term(made: Reconstructions) -> Tensor:
    """§5.4's Euclidean loss, ‖e1i − e2i‖², one value a fold."""
    return _squared_norm(made.reference.float() - made.peer.float()).mean(-1)


def _squared_norm(difference: Tensor) -> Tensor:
    return (difference * difference).sum(-1)


def _known_squared_norm(predicted: Tensor, target: Tensor) -> Tensor:
    return _squared_norm((predicted.float() - target).masked_fill(target.isnan(), 0))
