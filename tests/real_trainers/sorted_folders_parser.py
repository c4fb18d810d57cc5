"""A loader in the style of bonnetal's parsers: sorted folders, gray labels, random crops."""

import glob

import numpy as np
import torch
from PIL import Image
from torchvision import transforms
from torchvision.transforms import functional


class Pairs(torch.utils.data.Dataset):
    def __init__(self, split):
        self.photos = sorted(glob.glob(f"data/{split}/img/*"))
        self.labels = sorted(glob.glob(f"data/{split}/lbl/*"))

    def __len__(self):
        return len(self.photos)

    def __getitem__(self, index):
        with open(self.photos[index], "rb") as file:
            photo = Image.open(file).convert("RGB")
        with open(self.labels[index], "rb") as file:
            label = Image.open(file).convert("L")
        box = transforms.RandomCrop.get_params(photo, (40, 40))
        photo = functional.resized_crop(photo, *box, (48, 48), Image.BILINEAR)
        label = functional.resized_crop(label, *box, (48, 48), Image.NEAREST)
        return functional.to_tensor(photo), torch.from_numpy(np.array(label)).long()


if __name__ == "__main__":
    torch.manual_seed(0)
    loader = torch.utils.data.DataLoader(Pairs("train"), 2, shuffle=True, num_workers=2)
    unused = iter(loader)  # bonnetal starts one that it never reads.
    model, loss = torch.nn.Conv2d(3, 2, 1), torch.nn.CrossEntropyLoss(weight=torch.ones(2))
    for _ in range(2):
        for photos, labels in loader:
            loss(model(photos), labels).backward()
