"""Disentanglement by feature reconstruction (Peng et al., §3.3 and Figure 4).

Every tensor has a leading axis of folds. The folds share no weights: stacking them only turns
several small matrix products into one.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

Weights = Mapping[str, Tensor]

_HIDDEN = 512


class Reconstructions(NamedTuple):
    logits: Tensor
    """The reference's, [folds, pairs, people]."""
    from_self: Tensor
    """g(e1i, e1n), [folds, pairs, 512]."""
    from_peer: Tensor
    """g(e2i, e1n), [folds, pairs, 512]."""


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

    def __init__(self, folds: Sequence[Weights]) -> None:
        super().__init__()
        self.identity = StackedLinear(folds, "identity.")
        self.non_identity = StackedLinear(folds, "non_identity.")
        _, rich, identity = self.identity.weight.shape
        both = identity + self.non_identity.weight.shape[2]
        self.decoder = nn.Sequential(
            StackedLinear([nn.Linear(both, _HIDDEN).state_dict()] * len(folds)),
            nn.ReLU(),
            StackedLinear([nn.Linear(_HIDDEN, rich).state_dict()] * len(folds)),
        )
        # Folds differ in their number of people. A logit of -inf takes the padding out of softmax.
        classifiers = [fold["classifier.weight"] for fold in folds]
        padding = pad_sequence([torch.zeros(len(c)) for c in classifiers], True, -torch.inf)
        self.register_buffer("classifier", pad_sequence(classifiers, True).mT.contiguous())
        self.register_buffer("padding", padding[:, None])

    def forward(self, reference: Tensor, peer: Tensor) -> Reconstructions:
        """`reference` and `peer` are rich embeddings, [folds, pairs, 512]."""
        # References then peers along the pairs' axis, so that each layer runs once.
        identity = self.identity(torch.cat([reference, peer], dim=1))
        non_identity = self.non_identity(reference).repeat(1, 2, 1)
        from_self, from_peer = self.decoder(torch.cat([identity, non_identity], dim=2)).chunk(2, 1)
        logits = (identity[:, : reference.shape[1]] @ self.classifier).float() + self.padding
        return Reconstructions(logits, from_self, from_peer)

    def weights_of(self, fold: int) -> dict[str, Tensor]:
        """One fold's trained layers, shaped as `nn.Linear` has them."""
        return {
            name: tensor[fold].T if name.endswith("weight") else tensor[fold, 0]
            for name, tensor in self.named_parameters()
        }
