"""Train a small network, and score it under a data set's benchmark. Needs PyTorch.

python examples/train_network.py            on simulated people, who are written to ./simulated
python examples/train_network.py casia-b    on any data set whose benchmark sets people apart to train on
"""

import sys

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

import fastgait

EPOCHS, FRAMES, STRIPS = 8, 8, 8


class Network(nn.Module):
    """Each frame's features, their maximum over time, and a vector for each horizontal strip."""

    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(1, 16, 5, 2, 2), nn.BatchNorm2d(16), nn.ReLU()),
            *(nn.Conv2d(16, 32, 3, 2, 1), nn.BatchNorm2d(32), nn.ReLU()),
            *(nn.Conv2d(32, 64, 3, 2, 1), nn.BatchNorm2d(64), nn.ReLU()),
        )
        self.strips = nn.Sequential(
            nn.Conv1d(STRIPS * 64, STRIPS * 32, 1, groups=STRIPS), nn.BatchNorm1d(STRIPS * 32)
        )

    def forward(self, frames):
        batch, count = frames.shape[:2]
        maps = self.features(nn.functional.avg_pool2d(frames.flatten(0, 1)[:, None] / 255, 2))
        strips = maps.unflatten(0, (batch, count)).amax(1).mean(3).transpose(1, 2)
        return nn.functional.normalize(self.strips(strips.reshape(batch, -1, 1))[..., 0])


def random_frames(items):
    frames = [item.walk.silhouettes[np.random.choice(len(item.walk), FRAMES)] for item in items]
    return torch.from_numpy(np.stack(frames)), torch.tensor([item.person for item in items])


def main():
    root = sys.argv[1] if sys.argv[1:] else fastgait.simulate(60, "simulated", views=[54, 90, 126])
    walks = fastgait.protocol_walks(root, "official")
    torch.manual_seed(0)
    network, classes = Network(), nn.Linear(STRIPS * 32, walks.train.people.max() + 1)
    optimiser = torch.optim.Adam([*network.parameters(), *classes.parameters()], 3e-3)
    loader = DataLoader(
        walks.train, 32, shuffle=True, drop_last=True, num_workers=2, collate_fn=random_frames
    )
    for epoch in range(EPOCHS):
        for frames, people in loader:
            loss = nn.functional.cross_entropy(classes(16 * network(frames)), people, label_smoothing=0.1)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.2f}")

    network.eval()
    with torch.no_grad():
        vectors = [network(torch.from_numpy(item.walk.silhouettes[None, ::4]))[0] for item in walks.test]
    print(fastgait.evaluate({"embeddings": torch.stack(vectors).numpy(), **walks.test.labels}, walks.dataset))


if __name__ == "__main__":
    main()
