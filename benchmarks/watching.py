"""What `watch` adds to a training step of a small U-Net: `python -m benchmarks.watching`.

It needs PyTorch. Watched and plain epochs take turns, since a machine's speed drifts.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

import maskconv
from maskconv.watch.probe import FIRST_BATCHES

SIDE, BATCH, CLASSES, STEPS, ROUNDS = 128, 4, 6, 24, 6


def _block(given: int, made: int) -> nn.Module:
    first, second = nn.Conv2d(given, made, 3, padding=1), nn.Conv2d(made, made, 3, padding=1)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([_block(3, 8), _block(8, 16), _block(16, 32)])
        self.up = nn.ModuleList([_block(48, 16), _block(24, 8)])
        self.head = nn.Conv2d(8, CLASSES, 1)

    def forward(self, photos: torch.Tensor) -> torch.Tensor:
        levels = [self.down[0](photos)]
        for block in self.down[1:]:
            levels.append(block(nn.functional.max_pool2d(levels[-1], 2)))
        features = levels.pop()
        for block in self.up:
            larger = nn.functional.interpolate(features, scale_factor=2)
            features = block(torch.cat([larger, levels.pop()], 1))
        return self.head(features)


class Scenes(torch.utils.data.Dataset):
    """Each mask has ignored pixels, which make the probe's check take longer."""

    def __init__(self, folder: str) -> None:
        random = np.random.default_rng(0)
        self.photo, self.mask = Path(folder, "photo.png"), Path(folder, "mask.png")
        Image.fromarray(random.integers(0, 256, (SIDE, SIDE, 3), np.uint8)).save(self.photo)
        cells = random.choice(np.array([*range(CLASSES), 255], np.uint8), (8, 8))
        Image.fromarray(cells).resize((SIDE, SIDE), Image.NEAREST).save(self.mask)

    def __len__(self) -> int:
        return BATCH * STEPS

    def __getitem__(self, _: int) -> tuple[torch.Tensor, torch.Tensor]:
        photo, mask = (torch.from_numpy(np.array(Image.open(p))) for p in (self.photo, self.mask))
        return photo.permute(2, 0, 1) / 255, mask.long()


def epoch(model: nn.Module, dataset: Scenes) -> list[float]:
    """The CPU seconds of each step, with its loading."""
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    times = [time.process_time()]
    for photos, labels in torch.utils.data.DataLoader(dataset, BATCH):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(photos), labels, ignore_index=255).backward()
        optimizer.step()
        times.append(time.process_time())
    return np.diff(times).tolist()


class NoModel(nn.Module):
    """Without the U-Net's time and its noise, what is left of a step shows the probe's own cost."""

    def __init__(self) -> None:
        super().__init__()
        self.scores = nn.Parameter(torch.zeros(BATCH, CLASSES, SIDE, SIDE))

    def forward(self, _: torch.Tensor) -> torch.Tensor:
        return self.scores


def milliseconds(model: nn.Module, dataset: Scenes) -> tuple[float, float, float]:
    """A plain step, a watched step, and what the first watched steps take more in all."""
    plain, watched = [], []
    epoch(model, dataset)
    for _ in range(ROUNDS):
        plain.append(epoch(model, dataset))
        with maskconv.watch():
            watched.append(epoch(model, dataset))
    before, after = (
        statistics.median(seconds for run in runs for seconds in run[FIRST_BATCHES:])
        for runs in (plain, watched)
    )
    start = statistics.median(sum(run[:FIRST_BATCHES]) for run in watched) - FIRST_BATCHES * before
    return 1000 * before, 1000 * after, 1000 * start


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        for model in (UNet(), NoModel()):
            plain, watched, start = milliseconds(model, Scenes(folder))
            print(
                f"{type(model).__name__}: {plain:.1f} ms a step, {watched:.1f} ms watched", end=""
            )
            print(f" ({watched - plain:+.1f} ms), and {start:.0f} ms more at the start")


if __name__ == "__main__":
    main()
