"""A usual PyTorch loop: JPEG folders, `DataLoader` workers, eager. It trains the identity loss."""

import os

import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from poseface.methods.embedding.network import EmbeddingNet
from poseface.methods.network import Backbone
from poseface.models.backbones import build_backbone, feature_count
from poseface.training.precision import autocast


def train(photos, settings, device, layout):
    """Gives the network and its last epoch's loss."""
    side = settings.input_px
    transform = v2.Compose(
        [
            v2.Resize(side),
            v2.RandomHorizontalFlip(),
            v2.RandomCrop(side, round(settings.shift * side), padding_mode="edge"),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize([0.5] * 3, [0.5] * 3),
        ]
    )
    faces = ImageFolder(photos, transform)
    loader = DataLoader(
        faces,
        settings.batch_size,
        shuffle=True,
        num_workers=os.cpu_count(),
        persistent_workers=True,
        pin_memory=device.type == "cuda",
        multiprocessing_context="fork",
    )
    module = build_backbone(settings, seed=0)
    backbone = Backbone(module, feature_count(module, settings), settings)
    net = EmbeddingNet(backbone, len(faces.classes), settings, seed=0)
    net.to(device, memory_format=layout).train()
    optimiser = torch.optim.Adam(net.parameters(), settings.learning_rate, fused=True)
    for epoch in range(1, settings.epochs + 1):
        total = 0
        for step, (images, people) in enumerate(loader):
            factor = settings.rate_factor(epoch, step, len(loader))
            optimiser.param_groups[0]["lr"] = settings.learning_rate * factor
            images = images.to(device, non_blocking=True, memory_format=layout)
            with autocast(settings.precision, device):
                scores = net.classifier(net.embed(net(images)))
                loss = cross_entropy(scores, people.to(device, non_blocking=True))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.detach()
    return net, float(total) / len(loader)
