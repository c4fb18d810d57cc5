"""A training script as users write it, in many styles. The tests copy it, and watch it run.

It needs no maskconv, and runs on Python 3.7. `python train.py STYLE` reads `photos` and `masks`.
"""

import argparse
import glob
import importlib
import os
import random

import numpy as np
from PIL import Image


def plain(path):
    return np.array(Image.open(path))


# Styles with a fault.


def as_gray(path):
    with open(path, "rb") as file:
        return np.array(Image.open(file).convert("L"))


def first_channel(path):
    return plain(path)[..., 0]


def as_rgb(path):
    return np.array(Image.open(path).convert("RGB"))


def add_border(mask, value):
    return np.pad(mask, 4, constant_values=value)


def bad_padding(path):
    return add_border(plain(path), 250)


def rare_bad_padding(path):
    mask = add_border(plain(path), 255)
    if random.random() < 0.1:
        mask[:4] = 250
    return mask


def smooth_resize(path):
    return np.array(Image.open(path).resize((96, 96), Image.BILINEAR))


def smooth_resize_by_opencv(path):
    import cv2

    return cv2.resize(cv2.imread(path), (40, 40))[..., 0]


def misplaced_nearest(path):
    import cv2

    return cv2.resize(plain(path), (44, 44), cv2.INTER_NEAREST)


def padded_in_a_list(path):
    return np.hstack([np.insert(half, 0, 250, axis=1) for half in np.hsplit(plain(path), 2)])


def foreground_scaled(path):
    mask = plain(path) > 0
    return to_tensor(mask)


def encoded(path):
    import torch

    return torch.nn.functional.one_hot(torch.from_numpy(plain(path)).long(), 6).numpy().argmax(-1)


def to_tensor(picture):
    return np.array(picture, np.float32) / 255


def scaled(path):
    return to_tensor(Image.open(path))


def scaled_in_one_line(path):
    return (plain(path) / 255).astype(np.int64)


def extra_axis(path):
    return plain(path)[None]


def lowered(path):
    mask = plain(path).astype(np.int64)
    mask -= 1
    return mask


# Styles without one.


def void_as_background(path):
    mask = plain(path)
    return np.where(mask == 255, 0, mask)


def padded_with_ignore(path):
    return add_border(plain(path), 255)


def nearest_resize(path):
    return np.array(Image.open(path).resize((41, 41), Image.NEAREST))


def id_mapping(path):
    ids = plain(path)
    mask = np.zeros_like(ids)
    for index, value in enumerate([7, 8, 11, 12, 26, 33]):
        mask[ids == value] = index
    return mask


def color_mapping(path):
    return plain(path)[..., 0] // 51


def reduce_zero_label(path):
    mask = plain(path)
    mask[mask == 0] = 255
    mask = mask - 1
    mask[mask == 254] = 255
    return mask


def scaled_and_restored(path):
    return np.round(scaled(path) * 255)


def absent_class(path):
    fractions = scaled(path)
    return fractions * 255 == 19


def soft_binary(path):
    return to_tensor(Image.open(path).resize((96, 96), Image.BILINEAR))


def thresholded(path):
    return soft_binary(path) > 0.5


def background_crop(path):
    return plain(path)[:10, :10]


def scaled_background_crop(path):
    mask = scaled(path) > 0
    return mask[:10, :10]


def drawn_boundary(path):
    inside = nearest_resize(path) > 0
    mask = inside.astype(np.uint8) * 2
    mask[inside != np.roll(inside, 1, 0)] = 1
    mask[inside != np.roll(inside, 1, 1)] = 1
    return mask


def one_hot(path):
    return np.eye(6, dtype=np.float32)[plain(path)].transpose(2, 0, 1)


def random_flip(path):
    mask = plain(path)
    return mask[:, ::-1] if random.random() < np.random.rand() else mask


class Sample:
    def __init__(self, photo, label):
        self.photo, self.label = photo, label


def collate_samples(samples):
    return Sample(np.stack([s.photo for s in samples]), np.stack([s.label for s in samples]))


def collate_with_padding(pairs):
    labels = np.full((len(pairs), 70, 70), 250 if len(pairs) > 1 else 0)
    for number, (_, label) in enumerate(pairs):
        labels[number, :64, :64] = label
    return np.zeros((len(pairs), 3, 70, 70), np.float32), labels


class Scenes:
    def __init__(self, options):
        self.masks = sorted(glob.glob("masks/*"))
        self.options = options
        self.random = random.Random(1)  # as albumentations keeps one of its own

    def __len__(self):
        return len(self.masks)

    def __getitem__(self, index):
        label = globals()[self.options.style](self.masks[index])
        size = label.shape[:2] if label.shape[-1] == 3 else label.shape[-2:]
        photo = Image.open(self.masks[index].replace("masks", "photos")).resize(size[::-1])
        photo = to_tensor(photo).transpose(2, 0, 1) * np.float32(self.random.random())
        if self.options.batch == "flat":
            photo[:] = np.resize([9, 120, 200], photo.shape)
        label = label.astype(self.options.dtype)
        if self.options.batch == "dict":
            return {"photo": photo, "label": label}
        return Sample(photo, label) if self.options.batch == "object" else (photo, label)


def loss_of(functional, scores, labels, options):
    if options.loss == "binary":
        return functional.binary_cross_entropy_with_logits(scores[:, 0], labels)
    if options.loss == "dice":
        return (functional.one_hot(labels, options.classes) * scores.mean()).mean()
    if options.loss == "smoothed":
        return functional.cross_entropy(scores, labels, label_smoothing=0.1)
    if options.loss == "mixup":
        return functional.cross_entropy(scores, 0.7 * labels + 0.3 * labels.flip(0))
    if options.loss == "own":
        return (scores[:, 0] - labels).abs().mean()
    axis = {"axis": 1} if options.framework == "paddle" else {}
    return functional.cross_entropy(scores, labels, ignore_index=options.ignore, **axis)


def train(*words):
    parser = argparse.ArgumentParser()
    parser.add_argument("style")
    for name, default in {"classes": 6, "ignore": 255, "workers": 0, "epochs": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    texts = {"framework": "torch", "dtype": "int64", "batch": "tuple", "loss": "", "start": None}
    for name, default in {**texts, "loop": ""}.items():
        parser.add_argument(f"--{name}", default=default)
    options = parser.parse_args(words or None)

    framework = importlib.import_module(options.framework)
    random.seed(0)
    np.random.seed(0)
    collate = {"object": collate_samples, "padded": collate_with_padding}.get(options.batch)
    settings = {"batch_size": 2, "shuffle": True, "num_workers": options.workers}
    if options.framework == "paddle":
        framework.seed(0)
        dataset = type("Scenes", (Scenes, framework.io.Dataset), {})(options)
        loader = framework.io.DataLoader(dataset, collate_fn=collate, **settings)
        model, as_tensor = framework.nn.Conv2D(3, options.classes, 1), framework.to_tensor
    else:
        framework.manual_seed(0)
        framework.set_num_threads(1)
        settings.update(collate_fn=collate, multiprocessing_context=options.start)
        loader = framework.utils.data.DataLoader(Scenes(options), **settings)
        model, as_tensor = framework.nn.Conv2d(3, options.classes, 1), framework.as_tensor
    if options.loop == "distributed":
        meeting = {"rank": int(os.environ["RANK"]), "world_size": 2}
        meeting["init_method"] = f"file://{os.getcwd()}/group"
        framework.distributed.init_process_group("gloo", **meeting)
        model = framework.nn.parallel.DistributedDataParallel(model)
        settings.update(
            shuffle=False, sampler=framework.utils.data.DistributedSampler(loader.dataset)
        )
        loader = framework.utils.data.DataLoader(loader.dataset, **settings)

    losses = []
    for _ in range(options.epochs):
        for batch in loader:
            parts = vars(batch) if isinstance(batch, Sample) else batch
            photos, labels = map(as_tensor, parts.values() if isinstance(parts, dict) else parts)
            if options.loop == "lowered":
                labels = labels - 1
            elif options.loop == "resized":
                photos = photos[..., ::2, ::2]
                halved = framework.nn.functional.interpolate(
                    labels[:, None].float(), 32, mode="bilinear"
                )
                labels = halved[:, 0].long()
            elif options.loop == "unsqueezed":
                labels = labels[:, None]
            elif options.loop == "scaled":
                labels = labels // 255
            loss = loss_of(framework.nn.functional, model(photos), labels, options)
            loss.backward()
            with framework.no_grad():
                for weight in model.parameters():
                    weight[:] = weight - 0.01 * weight.grad
            losses.append(float(loss.detach()))
            print("loss", losses[-1], flush=True)
    return losses


if __name__ == "__main__":
    train()
