"""mmseg: the photos that a dataset finds, and the mask that it opens for each."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass

from maskconv.dataset.reach import not_opened
from maskconv.files.listing import IMAGE_SUFFIXES, join, list_files, with_suffix
from maskconv.files.text import read_text
from maskconv.messages import count, some
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO
from maskconv.trainers.config import BAD_CONFIG, MISSING_DATA, NO_SAMPLES, SKIPPED_PHOTO, Config
from maskconv.trainers.mmengine.dataset_classes import DatasetClass
from maskconv.trainers.mmengine.datasets import DatasetSettings, data_path
from maskconv.trainers.mmengine.settings import setting
from maskconv.trainers.mmengine.values import UNKNOWN
from maskconv.trainers.mmseg.numbering import own_setting


def add_masks(config: Config, dataset: DatasetSettings, kind: DatasetClass) -> None:
    settings = dataset.settings
    holder = settings if dataset.is_old else settings.section("data_prefix")
    keys = ("img_dir", "ann_dir") if dataset.is_old else ("img_path", "seg_map_path")
    list_key = "split" if dataset.is_old else "ann_file"
    if any(isinstance(settings.get(key), list | tuple) for key in (*keys, list_key)):
        config.not_checked.append(f"the files of {dataset.name}, which joins several folders")
        return
    if missing := [key for key in keys if holder and holder.get(key) is None]:
        message = f"{dataset.name} has no {' and no '.join(missing)}"
        config.report(BAD_CONFIG, holder, None, message, "Name the folders of photos and masks.")
        return
    photos, masks = (data_path(config, dataset, holder, key) for key in keys)
    photo_end = own_setting(config, dataset, kind, "img_suffix", str)
    mask_end = own_setting(config, dataset, kind, "seg_map_suffix", str)
    listed = setting(config, dataset.name, settings, list_key, str, "")
    if not photos or not masks or UNKNOWN in (photo_end, mask_end, listed):
        return
    for key, folder in zip(keys, (photos, masks), strict=True):
        if not os.path.isdir(folder):
            config.report(BAD_CONFIG, holder, key, f"{key} leads to a file", "Name its folder.")
            return
    folders = _Folders(config, dataset, photos, masks, photo_end, mask_end)
    if not listed:
        folders.add_all()
    elif path := data_path(config, dataset, settings, list_key):
        if os.path.isdir(path):
            folders.add_all()
        else:
            folders.add_listed(path)


@dataclass(frozen=True)
class _Folders:
    config: Config
    dataset: DatasetSettings
    photos: str
    masks: str
    photo_end: str
    mask_end: str

    def add_listed(self, path: str) -> None:
        config = self.config
        config.files_read += 1
        keys = [line.strip() for line in read_text(path, config.encoding).splitlines()]
        absent, outside = [], []
        reach = config.reach(self.photos, self.masks)
        for number, key in enumerate(keys, 1):
            photo = reach.follow(self.photos, key + self.photo_end)
            mask = reach.follow(self.masks, key + self.mask_end)
            if not photo or not mask:
                outside.append(key)
                continue
            lacking = [name for name in (photo, mask) if not os.path.isfile(name)]
            absent += [(number, key, name) for name in lacking[:1]]
            if mask not in lacking:
                config.add_mask(mask, key, None if lacking else photo, self.dataset.split)
        if outside:
            config.findings.append(not_opened(path, outside))
        if not keys:
            config.findings.append(NO_SAMPLES.at(path, "is empty", "List one name on each line."))
        if absent:
            _, key, name = absent[0]
            message, hint = "is an empty line, which mmseg takes for a name", "Delete it."
            if key:
                message = f"leads to {os.path.abspath(name)}, which does not exist"
                hint = (
                    f"Each line is a name without its ending. mmseg adds {self.photo_end!r} "
                    f"(img_suffix) and {self.mask_end!r} (seg_map_suffix)."
                )
            config.report_lines(MISSING_DATA, path, [n for n, _, _ in absent], message, hint)

    def add_all(self) -> None:
        config, names = self.config, list_files(self.photos)
        keys = [n.removesuffix(self.photo_end) for n in names if n.endswith(self.photo_end)]
        mask_names = [name for name in list_files(self.masks) if name.endswith(self.mask_end)]
        mask_paths = {os.path.abspath(join(self.masks, name)) for name in mask_names}
        skipped = [
            name
            for name in with_suffix(names, IMAGE_SUFFIXES)
            if not name.endswith(self.photo_end)
            and os.path.abspath(join(self.photos, name)) not in mask_paths
        ]
        self._report_skipped(skipped, len(keys))
        unlabeled = []
        for key in keys:
            photo, mask = self._paths(key)
            if os.path.isfile(mask):
                config.add_mask(mask, key, photo, self.dataset.split)
            else:
                unlabeled.append(key)
        if unlabeled:
            photo, mask = self._paths(unlabeled[0])
            message = f"has no mask at {os.path.abspath(mask)}, so training would stop there"
            if unlabeled[1:]:
                message += f" (also {some(key + self.photo_end for key in unlabeled[1:])})"
            hint = "Correct seg_map_suffix or the masks' folder, or add the mask."
            config.findings.append(MISSING_DATA.at(photo, message, hint))
        elif keys:
            have_photos = {*keys, *(os.path.splitext(name)[0] for name in skipped)}
            spare = [n for n in mask_names if n.removesuffix(self.mask_end) not in have_photos]
            self._report_spare(spare)

    def _paths(self, key: str) -> tuple[str, str]:
        return join(self.photos, key + self.photo_end), join(self.masks, key + self.mask_end)

    def _report_skipped(self, skipped: list[str], taken: int) -> None:
        ending = f"end in {self.photo_end!r}"
        if "img_suffix" not in self.dataset.settings:
            ending += f", which is the img_suffix of {self.dataset.kind}"
        hint = (
            "One dataset takes one img_suffix. Give all photos the same ending, or write a new "
            "folder with `maskconv convert --for mmseg`."
        )
        if taken and skipped:
            message = (
                f"mmseg skips {count(len(skipped), 'photo')} here, since it takes only names that "
                f"{ending}: {some(skipped)}"
            )
            files = [join(self.photos, name) for name in skipped]
            self.config.findings.append(SKIPPED_PHOTO.at(self.photos, message, hint, files=files))
        elif not taken:
            endings = Counter(os.path.splitext(name)[1] for name in skipped)
            if not endings:
                hint = "Correct the photos' folder in the config, or add the photos."
            elif len(endings) == 1:
                hint = f"Write `img_suffix={next(iter(endings))!r}` in {self.dataset.name}."
            message = f"has no names that {ending}"
            self.config.findings.append(NO_SAMPLES.at(self.photos, message, hint))

    def _report_spare(self, names: list[str]) -> None:
        # Splits may share a folder of masks, and then each has photos for only some of them.
        shared = os.path.basename(self.masks) != os.path.basename(self.photos)
        if names and not shared:
            message = f"has {count(len(names), 'mask')} that no photo leads to: {some(names)}"
            hint = "mmseg leaves them out. Add their photos, or correct the names."
            finding = LABEL_WITHOUT_PHOTO.at(self.masks, message, hint, as_warning=True)
            self.config.findings.append(finding)
