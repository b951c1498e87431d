"""CASIA-Net (Yi et al., "Learning Face Representation from Scratch", 2014).

It takes RGB where the original took grey, and has batch norm, so that it trains in few epochs.
"""

from torch import nn

from poseface.models.settings import BackboneSettings

_CHANNELS = ((32, 64), (64, 128), (96, 192), (128, 256), (160, 320))


def build(settings: BackboneSettings) -> nn.Module:
    return casia_net(settings.width)


def casia_net(width: float) -> nn.Sequential:
    """[batch, 3, H, W] to [batch, 320 * width]."""
    layers: list[nn.Module] = []
    inputs = 3
    for pair in _CHANNELS:
        if layers:  # Pooling and ReLU commute, and in this order ReLU has a quarter of the work.
            layers.insert(-1, nn.MaxPool2d(2, ceil_mode=True))
        for channels in pair:
            outputs = round(channels * width)
            layers += [
                nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(inplace=True),
            ]
            inputs = outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
