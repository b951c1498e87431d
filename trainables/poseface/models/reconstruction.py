"""Disentanglement by feature reconstruction (Peng et al., §3.3 and Figure 4).

Every tensor has a leading axis of folds. The folds share no weights: stacking them only turns
several small matrix products into one.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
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
    rebuilt: Tensor | None
    """Every g(e1i, e1n) and then every g(e2i, e1n), [folds, 2 * pairs, 512], if the decoder ran."""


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
            nn.ReLU(),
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

    def forward(self, reference: Tensor, peer: Tensor) -> Reconstructions:
        """`reference` and `peer` are rich embeddings, [folds, pairs, 512]."""
        # References then peers along the pairs' axis, so that each layer runs once.
        identity = self.identity(torch.cat([reference, peer], dim=1))
        scores = rebuilt = None
        if self._decodes:
            non_identity = self.non_identity(reference).repeat(1, 2, 1)
            rebuilt = self.decoder(torch.cat([identity, non_identity], dim=2))
        of_reference, of_peer = identity.chunk(2, 1)
        if isinstance(self._loss, ClassLoss):
            scores = self._loss.scores(of_reference, self.classifier.mT).float() + self.padding
        return Reconstructions(of_reference, of_peer, scores, rebuilt)

    def weights_of(self, fold: int) -> dict[str, Tensor]:
        """One fold's trained layers, shaped as `nn.Linear` has them."""
        return {
            name: tensor[fold].T if name.endswith("weight") else tensor[fold, 0]
            for name, tensor in self.named_parameters()
        }
