"""A PyTorch Dataset over photos and color masks. Run this file to see one batch."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

import maskconv


class ColorMaskDataset(Dataset):
    """Each `masks/NAME.png` is the label of `photos/NAME.jpg`."""

    def __init__(self, photos: Path, masks: Path, palette: Path) -> None:
        self.photos = Path(photos)
        self.masks = sorted(Path(masks).glob("*.png"))
        self.palette = maskconv.Palette.load(palette)

    def __len__(self) -> int:
        return len(self.masks)

    def __getitem__(self, number: int) -> tuple[torch.Tensor, torch.Tensor]:
        path = self.masks[number]
        # A color outside the palette raises here, and the error names the file and the pixel.
        mask = maskconv.read_mask(path, self.palette, source="rgb")
        with Image.open(self.photos / f"{path.stem}.jpg") as photo:
            pixels = np.array(photo.convert("RGB"))
        return torch.from_numpy(pixels).permute(2, 0, 1) / 255, torch.from_numpy(mask).long()


if __name__ == "__main__":
    scenes = Path(__file__).parent / "scenes"
    dataset = ColorMaskDataset(scenes / "photos", scenes / "masks", scenes / "palette.yml")
    images, labels = next(iter(DataLoader(dataset, batch_size=4, num_workers=2)))
    print(f"images {tuple(images.shape)}, labels {tuple(labels.shape)} {labels.dtype}")
    print(f"classes {labels.unique().tolist()} of {dataset.palette.names}")
