"""Rebuilds a trained embedding network from its stage's folder."""

from poseface.location import Location
from poseface.models.backbones import build_backbone
from poseface.models.embedding import EmbeddingNet
from poseface.models.settings import BackboneSettings
from poseface.stages.artefacts import read_weights


def load_embedding_net(folder: Location, settings: BackboneSettings) -> EmbeddingNet:
    """Behind a frozen recogniser, the network takes that recogniser's features, not images."""
    weights = read_weights(folder)
    blank = settings.model_copy(update={"pretrained": False})
    net = EmbeddingNet(
        build_backbone(blank, seed=0),
        features=weights["rich.0.weight"].shape[1],
        people=len(weights["classifier.weight"]),
    )
    net.load_state_dict(weights)
    return net.eval()
