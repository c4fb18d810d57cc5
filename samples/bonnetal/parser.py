"""A bonnetal parser for color masks.

Copy it to `train/tasks/segmentation/dataset/maskconv/parser.py`, and set `dataset.name` to
"maskconv". `dataset.location` holds `palette.yml`, `train/img`, `train/lbl`, `valid/img` and
`valid/lbl`. The config's `labels` list the palette's classes in the same order.
"""

import random
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

import maskconv


class Pairs(Dataset):
    """Photos and masks, paired by name. With a `crop`, they are cropped and flipped at random."""

    def __init__(self, folder, palette, size, means, stds, crop=None):
        self.items = maskconv.open_masks(
            folder / "lbl", palette, source="rgb", images=folder / "img"
        )
        self.num_classes, self.size, self.crop = palette.num_classes, size, crop
        self.means, self.stds = (torch.tensor(values).view(3, 1, 1) for values in (means, stds))

    def __len__(self):
        return len(self.items)

    def __getitem__(self, number):
        item = self.items[number]
        mask = item.mask
        # bonnetal's loss has no ignore value: void must be a class, with the weight 0.
        maskconv.verify(mask, self.num_classes, ignore_index=None, name=item.key)
        with Image.open(item.image_path) as photo:
            pixels = np.array(photo.convert("RGB").resize(self.size, Image.BILINEAR))
        # Any other filter would average class numbers along the edges.
        labels = np.array(Image.fromarray(mask).resize(self.size, Image.NEAREST))
        image = torch.from_numpy(pixels).permute(2, 0, 1) / 255
        label = torch.from_numpy(labels).long()
        if self.crop:
            x, y = (random.randint(0, a - b) for a, b in zip(self.size, self.crop, strict=True))
            window = ..., slice(y, y + self.crop[1]), slice(x, x + self.crop[0])
            image, label = image[window], label[window]
            if random.random() < 0.5:
                image, label = image.flip(-1), label.flip(-1)
        return (image - self.means) / self.stds, label


class Parser:
    def __init__(
        self,
        img_prop,
        img_means,
        img_stds,
        classes,
        train,
        location=None,
        batch_size=None,
        crop_prop=None,
        workers=2,
    ):
        self.img_prop, self.img_means, self.img_stds = img_prop, img_means, img_stds
        self.classes = classes
        if not train:  # Inference asks only for sizes and names.
            return
        root = Path(location).expanduser()
        palette = maskconv.Palette.load(root / "palette.yml")
        if palette.num_classes != len(classes):
            raise ValueError(f"`labels` has {len(classes)} classes; the palette {palette.names}")
        size = img_prop["width"], img_prop["height"]
        crop = (crop_prop["width"], crop_prop["height"]) if crop_prop else size
        if crop[0] > size[0] or crop[1] > size[1]:
            raise ValueError(f"crop_prop {crop} does not fit inside img_prop {size}")
        self.train_loader = DataLoader(
            Pairs(root / "train", palette, size, img_means, img_stds, crop),
            batch_size,
            shuffle=True,
            num_workers=workers,
            drop_last=True,  # Batch normalization fails on a last batch of one.
        )
        if not len(self.train_loader):
            raise ValueError(f"{root / 'train'} holds fewer samples than one batch of {batch_size}")
        # Validation takes whole images, so fewer of them fit in the same memory.
        fitting = max(1, batch_size * crop[0] * crop[1] // (size[0] * size[1]))
        valid = Pairs(root / "valid", palette, size, img_means, img_stds)
        self.valid_loader = DataLoader(valid, fitting, num_workers=workers)

    def get_train_set(self):
        return self.train_loader

    def get_valid_set(self):
        return self.valid_loader

    def get_train_batch(self):
        return next(iter(self.train_loader))

    def get_valid_batch(self):
        return next(iter(self.valid_loader))

    def get_train_size(self):
        return len(self.train_loader)

    def get_valid_size(self):
        return len(self.valid_loader)

    def get_img_size(self):
        return self.img_prop["height"], self.img_prop["width"], self.img_prop["depth"]

    def get_n_classes(self):
        return len(self.classes)

    def get_class_string(self, idx):
        return self.classes[idx]

    def get_means_stds(self):
        return self.img_means, self.img_stds
