"""Disentanglement by feature reconstruction (Peng et al., §3.3 and Figure 4).

Every tensor has a leading axis of folds. The folds share no weights: stacking them only turns
several small matrix products into one. A reference that several pairs share is computed once.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding
from torch.nn.utils.rnn import pad_sequence

from poseface.models.identity import ClassLoss, IdentityLoss

Weights = Mapping[str, Tensor]

_HIDDEN = 512


class Reconstructions(NamedTuple):
    reference: Tensor
    """e1i, [folds, pairs, 256]."""
    peer: Tensor
    """e2i, likewise."""
    scores: Tensor | None
    """The reference's, [folds, pairs, people]. A pair loss needs none."""
    errors: tuple[Tensor, Tensor] | None
    """‖g(e1i, e1n) − e1r‖² and ‖g(e2i, e1n) − e1r‖², each [folds, pairs], if the decoder ran."""


def rows_of(values: Tensor, rows: Tensor) -> Tensor:
    """Of each fold's [faces, features], its own `rows`."""
    folds, faces, _ = values.shape
    firsts = torch.arange(0, folds * faces, faces, device=rows.device)
    return embedding(rows + firsts[:, None], values.flatten(0, 1))


class _SquaredNorm(torch.autograd.Function):
    """Over the last axis, summed in float32. Autograd's own takes thrice the passes."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        context.save_for_backward(values)
        norms: Tensor = torch.linalg.vector_norm(values.float(), dim=-1)
        return norms.square()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        values: Tensor = context.saved_tensors[0]
        return values * (2 * gradient[..., None]).to(values.dtype)


class StackedLinear(nn.Module):
    """One linear layer a fold, each starting from the layer `name` of that fold's weights."""

    def __init__(self, folds: Sequence[Weights], name: str = "") -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.stack([fold[f"{name}weight"].T for fold in folds]))
        self.bias = nn.Parameter(torch.stack([fold[f"{name}bias"][None] for fold in folds]))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)


class ReconstructionNet(nn.Module):
    """Starts from each fold's `EmbeddingNet` weights. The classifier stays fixed."""

    classifier: Tensor
    padding: Tensor

    def __init__(self, folds: Sequence[Weights], loss: IdentityLoss, decodes: bool = True) -> None:
        super().__init__()
        self._loss, self._decodes = loss, decodes
        self.identity = StackedLinear(folds, "identity.")
        self.non_identity = StackedLinear(folds, "non_identity.")
        _, rich, identity = self.identity.weight.shape
        both = identity + self.non_identity.weight.shape[2]
        self.decoder = nn.Sequential(
            StackedLinear([nn.Linear(both, _HIDDEN).state_dict()] * len(folds)),
            nn.ReLU(inplace=True),
            StackedLinear([nn.Linear(_HIDDEN, rich).state_dict()] * len(folds)),
        )
        # Workers would wait for the gradient of a layer that never runs.
        self.non_identity.requires_grad_(decodes)
        self.decoder.requires_grad_(decodes)
        # Folds differ in their number of people. A logit of -inf takes the padding out of softmax.
        classifiers = [fold["classifier.weight"] for fold in folds]
        self.people = list(map(len, classifiers))
        padding = pad_sequence([torch.zeros(len(c)) for c in classifiers], True, -torch.inf)
        self.register_buffer("classifier", pad_sequence(classifiers, True).mT.contiguous())
        self.register_buffer("padding", padding[:, None])

    def forward(self, references: Tensor, peers: Tensor, which: Tensor) -> Reconstructions:
        """From rich embeddings, [folds, faces, 512]. `which` is each peer's reference's number."""
        # References then peers along the faces' axis, so that each layer runs once.
        counts = [references.shape[1], peers.shape[1]]
        identity = self.identity(torch.cat([references, peers], dim=1))
        scores = errors = None
        if self._decodes:
            itself = torch.arange(counts[0], device=which.device).expand(len(which), -1)
            rebuilds = torch.cat([itself, which], dim=1)
            non_identity = rows_of(self.non_identity(references), rebuilds)
            rebuilt = self.decoder(torch.cat([identity, non_identity], dim=2))
            own, cross = _SquaredNorm.apply(rebuilt - rows_of(references, rebuilds)).split(
                counts, 1
            )
            errors = own.gather(1, which), cross
        of_references, of_peer = identity.split(counts, dim=1)
        of_reference = rows_of(of_references, which)
        if isinstance(self._loss, ClassLoss):
            scores = self._loss.scores(of_reference, self.classifier.mT).float() + self.padding
        return Reconstructions(of_reference, of_peer, scores, errors)

    def weights_of(self, fold: int) -> dict[str, Tensor]:
        """One fold's trained layers, shaped as `nn.Linear` has them."""
        return {
            name: tensor[fold].T if name.endswith("weight") else tensor[fold, 0]
            for name, tensor in self.named_parameters()
        }
