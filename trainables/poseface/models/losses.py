"""The terms of Peng et al.'s equations 2 and 3, before weighting, in float32.

A squared norm is summed over its features. Every term is averaged over images or pairs.
"""

from torch import Tensor
from torch.nn.functional import cross_entropy

from poseface.models.embedding import Predictions
from poseface.models.reconstruction import Reconstructions


def embedding_terms(
    predicted: Predictions, person: Tensor, pose: Tensor, landmarks: Tensor
) -> dict[str, Tensor]:
    """Equation 2. A target component that is NaN is unknown, and adds nothing."""
    return {
        "identity": cross_entropy(predicted.logits.float(), person),
        "pose": _known_squared_norm(predicted.pose, pose).mean(),
        "landmarks": _known_squared_norm(predicted.landmarks, landmarks).mean(),
    }


def reconstruction_terms(
    made: Reconstructions, person: Tensor, reference: Tensor
) -> dict[str, Tensor]:
    """Equation 3, one value a fold. `person` is [folds, pairs]; `reference` is e1r."""
    identity = cross_entropy(made.logits.flatten(0, 1), person.flatten(), reduction="none")
    return {
        "identity": identity.view_as(person).mean(-1),
        "self": _squared_norm(made.from_self.float() - reference).mean(-1),
        "cross": _squared_norm(made.from_peer.float() - reference).mean(-1),
    }


def _squared_norm(difference: Tensor) -> Tensor:
    return (difference * difference).sum(-1)


def _known_squared_norm(predicted: Tensor, target: Tensor) -> Tensor:
    return _squared_norm((predicted.float() - target).masked_fill(target.isnan(), 0))
