"""A network of GaitBase's shape (Fan et al., CVPR 2023) with untrained weights, for timing."""

import torch
from torch import nn


def _convolution(inputs, outputs, size, stride=1):
    return nn.Conv2d(inputs, outputs, size, stride, size // 2)  # batch normalisation folds into it


class _Block(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.main = nn.Sequential(
            _convolution(inputs, outputs, 3, stride), nn.ReLU(), _convolution(outputs, outputs, 3)
        )
        self.short = nn.Identity() if inputs == outputs else _convolution(inputs, outputs, 1, stride)

    def forward(self, maps):
        return (self.main(maps) + self.short(maps)).relu()


class Network(nn.Module):
    """ResNet-9 on each 64x44 frame, the maximum over time, and 16 strips of 256 numbers."""

    def __init__(self):
        super().__init__()
        stages = (64, 64, 1), (64, 128, 2), (128, 256, 2), (256, 512, 1)
        self.backbone = nn.Sequential(
            _convolution(1, 64, 3), nn.ReLU(), *(_Block(*stage) for stage in stages)
        )
        self.heads = torch.randn(16, 512, 256)

    @torch.inference_mode()
    def forward(self, frames):
        maps = self.backbone(
            torch.from_numpy(frames)[:, None].float().to(memory_format=torch.channels_last) / 255
        ).amax(dim=0)
        return (maps.mean(dim=2) + maps.amax(dim=2)).T[:, None] @ self.heads
