"""Figure 3 and equation 2 of Peng et al."""

from torch import Tensor, nn

from poseface.methods.embedding import EmbeddingSettings
from poseface.methods.network import Backbone, Network, Targets, unchanging
from poseface.models.weights import Weights
from poseface.training.augmentation import LANDMARKS, POSE
from poseface.training.terms import Term, Terms, squared_error

RICH = 512
IDENTITY = 256
NON_IDENTITY = 128


class EmbeddingNet(Network):
    """`backbone` and `rich` are the trunk, θr. `identity` is θi and `non_identity` is θn."""

    settings: EmbeddingSettings

    def __init__(
        self, backbone: Backbone, people: int, settings: EmbeddingSettings, seed: int
    ) -> None:
        super().__init__(backbone, people, settings, seed)
        self.rich: nn.Module
        self.identity: nn.Module
        if backbone.settings.is_file and settings.embedding_size == "auto":
            rich = size = backbone.features  # Random layers would undo what a recogniser knows.
            self.rich, self.identity = unchanging(rich), nn.Identity()
        else:
            rich, size = (
                RICH,
                IDENTITY if settings.embedding_size == "auto" else settings.embedding_size,
            )
            self.rich = nn.Sequential(
                nn.Linear(backbone.features, rich, bias=False), nn.BatchNorm1d(rich)
            )
            self.identity = nn.Linear(rich, size)
        self.non_identity = nn.Linear(rich, NON_IDENTITY)
        self.classifier = nn.Linear(size, people, bias=False)
        self.pose = nn.Linear(NON_IDENTITY, POSE)
        self.landmarks = nn.Linear(NON_IDENTITY, LANDMARKS)

    def forward(self, inputs: Tensor) -> Tensor:
        rich: Tensor = self.rich(self.backbone(inputs))
        return rich

    def embed(self, features: Tensor) -> Tensor:
        identity: Tensor = self.identity(features)
        return identity

    def loss(self, features: Tensor, embeddings: Tensor, targets: Targets) -> Terms:
        """λ_identity · identity loss + λ_pose · ‖pose error‖² + λ_landmarks · ‖landmark error‖²"""
        own, non_identity = self.settings, self.non_identity(features)
        pose = squared_error(self.pose(non_identity), targets.pose).sum(-1)
        landmarks = squared_error(self.landmarks(non_identity), targets.landmarks).sum(-1)
        return targets.identity_terms(own.lambda_identity, embeddings, self.classifier.weight) | {
            "pose": Term(own.lambda_pose, pose.mean()),
            "landmarks": Term(own.lambda_landmarks, landmarks.mean()),
        }

    def handover(self) -> Weights:
        layers = ("identity.", "non_identity.", "classifier.")
        return {name: own for name, own in self.state_dict().items() if name.startswith(layers)}
