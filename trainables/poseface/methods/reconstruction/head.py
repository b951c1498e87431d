"""Figure 4 and equation 3 of Peng et al."""

import torch
from torch import Tensor, nn

from poseface.methods.head import Head, Pairs, Start
from poseface.training.stacking import in_one_pass
from poseface.training.terms import Term, Terms, squared_norm

_NON_IDENTITY = 128
_HIDDEN = 512


class Reconstruction(Head):
    stackable = True

    def __init__(self, start: Start, **gammas: float) -> None:
        super().__init__()
        self.gamma = {name.removeprefix("gamma_"): weight for name, weight in gammas.items()}
        self.identity = start.embedding()
        if self.gamma["self"] or self.gamma["cross"]:
            self.non_identity = start.layer("non_identity", _NON_IDENTITY)
            self.decoder = nn.Sequential(
                nn.Linear(start.embedding_size + _NON_IDENTITY, _HIDDEN),
                nn.ReLU(inplace=True),
                nn.Linear(_HIDDEN, start.features),
            )

    def forward(self, features: Tensor) -> Tensor:
        embeddings: Tensor = self.identity(features)
        return embeddings

    def loss(self, pairs: Pairs) -> Terms:
        """Equation 3, with §5.4's L2 baseline as a last term:

            γ_identity · identity loss + γ_self · ‖g(i₁, n₁) − r₁‖² + γ_cross · ‖g(i₂, n₁) − r₁‖²
                                       + γ_pair · ‖i₁ − i₂‖²

        1 is the reference and 2 its peer; r, i and n are the rich, identity and non-identity
        features; g is the decoder.
        """
        gamma, each = self.gamma, pairs.spread
        r1, r2 = pairs.distinct_references, pairs.peers
        i1, i2 = in_one_pass(self.identity, r1, r2)
        terms = {"identity": Term(gamma["identity"], pairs.identity_loss(each(i1), i2))}
        if gamma["self"] or gamma["cross"]:
            n1 = self.non_identity(r1)
            g1, g2 = in_one_pass(
                self.decoder, torch.cat([i1, n1], -1), torch.cat([i2, each(n1)], -1)
            )
            own = squared_norm(g1 - r1).gather(-1, pairs.which)
            terms["self"] = Term(gamma["self"], own.mean(-1))
            terms["cross"] = Term(gamma["cross"], squared_norm(g2 - each(r1)).mean(-1))
        if gamma["pair"]:
            terms["pair"] = Term(gamma["pair"], squared_norm(each(i1) - i2).mean(-1))
        return terms
