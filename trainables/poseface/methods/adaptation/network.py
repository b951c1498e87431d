"""A recogniser that learns to give, for a degraded photo, what it gave for the sharp one."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity

from poseface.methods.adaptation import AdaptationSettings
from poseface.methods.adaptation.camera import degraded, varied
from poseface.methods.adaptation.changes import add_changes, merge_changes
from poseface.methods.network import Backbone, Network, Targets
from poseface.models.weights import Weights
from poseface.training.terms import Term, Terms


class AdaptationNet(Network):
    """It starts as the recogniser, and adds no layer."""

    settings: AdaptationSettings
    centres: Tensor

    def __init__(
        self, backbone: Backbone, people: int, settings: AdaptationSettings, seed: int
    ) -> None:
        super().__init__(backbone, people, settings, seed)
        self._original = [deepcopy(self.backbone).requires_grad_(False).eval()]  # Not its state.
        torch.manual_seed(seed)
        add_changes(self.backbone, settings)
        unknown = torch.zeros(people, backbone.features)
        self.register_buffer("centres", unknown if backbone.centres is None else backbone.centres)

    def forward(self, inputs: Tensor) -> Tensor:
        embeddings: Tensor = self.backbone(inputs)
        return embeddings

    def prepare(self, images: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        is_varied = torch.rand(len(images), device=images.device) < self.settings.variety
        with torch.autocast(images.device.type, enabled=False):
            sharp = varied(images, is_varied).contiguous(memory_format=torch.channels_last)
        original: nn.Module = self._original[0].to(images.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        return degraded(sharp, self.settings.for_probes(None), random), (original(sharp), is_varied)

    def loss(self, features: Tensor, embeddings: Tensor, targets: Targets) -> Terms:
        """γ_distil · (1 − cos(e, the original's e)) + γ_pair · (1 − cos(e, the person's centre))
        + γ_identity · identity loss
        """
        own, (original, is_varied), embeddings = self.settings, targets.prepared, embeddings.float()
        distil = 1 - cosine_similarity(embeddings, original.float())
        terms = {"distil": Term(own.gamma_distil, distil.mean())}
        # A varied photo is no longer quite its person, so their labels teach it nothing.
        labelled = torch.where(is_varied[:, None], embeddings.detach(), embeddings)
        if own.gamma_pair:
            pair = 1 - cosine_similarity(labelled, self.centres[targets.person])
            terms["pair"] = Term(own.gamma_pair, pair.mean())
        if own.gamma_identity:
            identity = targets.identity_terms(own.gamma_identity, labelled, self.centres)
            terms["identity"] = identity["identity"]
        return terms

    def settled(self) -> nn.Module:
        merge_changes(self.backbone)
        return self.backbone

    def handover(self) -> Weights:
        return {"classifier.weight": self.centres}
