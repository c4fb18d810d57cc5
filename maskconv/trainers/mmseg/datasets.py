"""mmseg: the files that a dataset finds, and the class that each value of a mask becomes."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass
from typing import Any

from maskconv.dataset.reach import not_opened
from maskconv.files.listing import IMAGE_SUFFIXES, join, list_files, with_suffix
from maskconv.files.text import read_text
from maskconv.messages import count, some
from maskconv.model import IGNORE, Rule
from maskconv.palette.presets import PRESETS
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO
from maskconv.trainers.config import (
    BAD_CONFIG,
    CONFIG_MISMATCH,
    MISSING_DATA,
    NO_SAMPLES,
    SKIPPED_PHOTO,
    Config,
)
from maskconv.trainers.mmengine import (
    DatasetClass,
    DatasetSettings,
    class_names,
    data_path,
    setting,
    unknown,
)
from maskconv.trainers.python_config.values import UNKNOWN

# The dataset classes of mmseg 1.2.2, for when its source is not at hand.


def _row(
    classes: tuple[str, ...] | int, photos: str = ".jpg", masks: str = ".png", reduces: bool = False
) -> DatasetClass:
    defaults = {"img_suffix": photos, "seg_map_suffix": masks, "reduce_zero_label": reduces}
    if isinstance(classes, int):
        return DatasetClass(unnamed=classes, defaults=defaults)
    return DatasetClass(classes, defaults=defaults)


def _preset(name: str) -> tuple[str, ...]:
    return tuple(row.name for row in PRESETS[name]() if row.index != IGNORE)


_STREETS = _preset("cityscapes")
_VESSELS = ("background", "vessel")
_ISPRS = ("impervious_surface", "building", "low_vegetation", "tree", "car", "clutter")
_LOVEDA = ("background", "building", "road", "water", "barren", "forest", "agricultural")

BUILT_IN = {
    "BaseSegDataset": _row(()),
    "CustomDataset": _row(()),  # The same, in mmseg 0.x.
    "ADE20KDataset": _row(150, reduces=True),
    "BDD100KDataset": _row(_STREETS),
    "ChaseDB1Dataset": _row(_VESSELS, ".png", "_1stHO.png"),
    "CityscapesDataset": _row(_STREETS, "_leftImg8bit.png", "_gtFine_labelTrainIds.png"),
    "COCOStuffDataset": _row(171, masks="_labelTrainIds.png"),
    "DarkZurichDataset": _row(_STREETS, "_rgb_anon.png", "_gt_labelTrainIds.png"),
    "DRIVEDataset": _row(_VESSELS, ".png", "_manual1.png"),
    "HRFDataset": _row(_VESSELS, ".png"),
    "iSAIDDataset": _row(16, ".png", "_instance_color_RGB.png"),
    "ISPRSDataset": _row(_ISPRS, ".png", reduces=True),
    "LIPDataset": _row(20),
    "LoveDADataset": _row(_LOVEDA, ".png", reduces=True),
    "MapillaryDataset_v1": _row(66),
    "MapillaryDataset_v2": _row(124),
    "NightDrivingDataset": _row(_STREETS, "_leftImg8bit.png", "_gtCoarse_labelTrainIds.png"),
    "PascalContextDataset": _row(60),
    "PascalContextDataset59": _row(59, reduces=True),
    "PascalVOCDataset": _row(_preset("voc")),
    "PotsdamDataset": _row(_ISPRS, ".png", reduces=True),
    "REFUGEDataset": _row(3, ".png"),
    "STAREDataset": _row(_VESSELS, ".png", ".ah.png"),
    "SynapseDataset": _row(9),
}


# Which class each value of a mask becomes, once a dataset has loaded it.

CLASSES_RENUMBERED = Rule(
    "classes-renumbered",
    "error",
    "The trainer changes the masks' values as it loads them, and these masks were not made for "
    "that. `reduce_zero_label` ignores 0 and lowers the rest by one; some dataset classes turn it "
    "on by themselves. In mmseg, naming only some of a dataset class's classes ignores the "
    "others. This is only a warning if the masks may be right.",
)

USE_PLAIN_CLASS = "For data of your own, write `type='BaseSegDataset'`"


@dataclass(frozen=True)
class Numbering:
    dataset: DatasetSettings
    kind: DatasetClass
    names: tuple[str, ...]  # empty if nothing names the classes
    total: int
    reduces: bool

    @property
    def is_subset(self) -> bool:
        return bool(self.kind.names) and self.names != self.kind.names

    def stored_names(self, total: int) -> list[str | None]:
        """The class that each value in a file becomes, or None if it is ignored."""
        names: list[str | None] = [
            *self.names,
            *map("class_{}".format, range(len(self.names), total)),
        ]
        if self.is_subset:
            names = [name if name in self.names else None for name in self.kind.names]
        else:
            names = names[:total]
        return [None, *names] if self.reduces else names


def own_setting(
    config: Config, dataset: DatasetSettings, kind: DatasetClass, key: str, of_type: type
) -> Any:
    default = kind.defaults[key]
    value = setting(config, dataset.name, dataset.settings, key, of_type, default)
    if value is default and not isinstance(default, of_type):
        unknown(config, f"{dataset.name}.{key}")
        return UNKNOWN
    return value


def numbering_of(config: Config, dataset: DatasetSettings, kind: DatasetClass) -> Numbering | None:
    """None if it cannot be known, or if the dataset refuses to start."""
    given = class_names(config, dataset)
    reduces = own_setting(config, dataset, kind, "reduce_zero_label", bool)
    if given is UNKNOWN or reduces is UNKNOWN:
        return None
    _check_pipeline(config, dataset, reduces)
    holder = dataset.class_holder
    names = given or kind.names
    if given and kind.unnamed:
        config.not_checked.append(
            f"the files of {dataset.name}: {dataset.kind} renumbers its masks to fit `classes`, "
            "and its own names are known only where mmseg is installed or is under --root"
        )
        return None
    if kind.names and (foreign := [name for name in names if name not in kind.names]):
        message = f"{dataset.kind} takes only its own classes, and not {some(map(repr, foreign))}"
        hint = f"{USE_PLAIN_CLASS}, with img_suffix and seg_map_suffix.{kind.if_edited('mmseg')}"
        config.report(BAD_CONFIG, holder, "classes", message, hint)
        return None
    total = len(names) or len(kind)
    if not total and dataset.split != "train":
        message = f"{dataset.name} names no classes, and the metric needs them"
        hint = f"Add {dataset.how_to_name_classes()} to each dataset, with the background."
        is_test = dataset.split == "test"
        config.report(BAD_CONFIG, dataset.settings, "type", message, hint, as_warning=is_test)
    numbering = Numbering(dataset, kind, names, total, reduces)
    _check_palette(config, numbering)
    return numbering


def _check_palette(config: Config, numbering: Numbering) -> None:
    holder = numbering.dataset.class_holder
    total = numbering.total
    colors = holder.get("palette")
    if not isinstance(colors, list | tuple) or len(colors) in (0, total):
        return
    if not (numbering.is_subset and len(colors) >= len(numbering.kind)):
        message = f"palette has {count(len(colors), 'color')} for {count(total, 'class')}"
        config.report(CONFIG_MISMATCH, holder, "palette", message, "Give each class one color.")


def _check_pipeline(config: Config, dataset: DatasetSettings, reduces: bool) -> None:
    if dataset.split == "test":
        return
    for step in dataset.steps_of("LoadAnnotations"):
        own = step.get("reduce_zero_label", False if dataset.is_old else None)
        if own is None or own is UNKNOWN or bool(own) == reduces:
            continue
        message = f"LoadAnnotations has reduce_zero_label={own}, but {dataset.name} has {reduces}"
        hint = (
            "If 0 is a class in your masks, set it to False in both places. If 0 marks unlabeled "
            "pixels, set it to True in both. An inherited pipeline changes only if you give the "
            "dataset a whole `pipeline` of your own."
        )
        config.report(CONFIG_MISMATCH, step, "reduce_zero_label", message, hint)
    loads = dataset.steps_of("LoadAnnotations")
    resizes = dataset.steps_of("Resize")
    order = [step for step in dataset.steps if step in loads or step in resizes]
    if dataset.split == "val" and loads and resizes and order[-1] in resizes:
        message = "validation resizes the mask, but compares it with a prediction of the old size"
        hint = "In the pipeline for validation, put LoadAnnotations after Resize."
        config.report(CONFIG_MISMATCH, loads[0], "type", message, hint, as_warning=True)


# The photos that a dataset finds, and the mask that it opens for each.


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
        absent = []
        outside = []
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
            message = "is an empty line, which mmseg takes for a name"
            hint = "Delete it."
            if key:
                message = f"leads to {os.path.abspath(name)}, which does not exist"
                hint = (
                    f"Each line is a name without its ending. mmseg adds {self.photo_end!r} "
                    f"(img_suffix) and {self.mask_end!r} (seg_map_suffix)."
                )
            config.report_lines(MISSING_DATA, path, [n for n, _, _ in absent], message, hint)

    def add_all(self) -> None:
        config = self.config
        names = list_files(self.photos)
        keys = [n.removesuffix(self.photo_end) for n in names if n.endswith(self.photo_end)]
        mask_names = [name for name in list_files(self.masks) if name.endswith(self.mask_end)]
        mask_paths = {os.path.abspath(join(self.masks, name)) for name in mask_names}
        skipped = [
            name
            for name in with_suffix(names, IMAGE_SUFFIXES)
            if not name.endswith(self.photo_end)
            and os.path.abspath(join(self.photos, name)) not in mask_paths
        ]
        unused = {name.removesuffix(self.mask_end) for name in mask_names}.difference(keys)
        loses_labels = any(os.path.splitext(name)[0] in unused for name in skipped)
        self._report_skipped(skipped, len(keys), loses_labels=loses_labels)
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

    def _report_skipped(self, skipped: list[str], taken: int, *, loses_labels: bool) -> None:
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
            self.config.findings.append(
                SKIPPED_PHOTO.at(
                    self.photos, message, hint, files=files, as_warning=not loses_labels
                )
            )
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
