"""Matching labels to their photos by name."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from maskconv.files.listing import JPEG_SUFFIXES, stem, with_suffix

_LABEL_SUFFIX = re.compile(
    r"(_gt(fine|coarse)_[a-z]+|\.(jpe?g|png|tiff?|bmp)"
    r"|[-_. ](masks?|labels?|labelids|lbl|lab|gt|seg|segmentation"
    r"|anno?|color|train_id|target|l|p))$"
)
_PHOTO_SUFFIX = re.compile(r"[-_. ](leftimg8bit|image|img|photo|rgb|sat)$")


class Photos:
    """The photos of a folder, by relative name."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_key: dict[str, list[str]] = {}
        self._by_base: dict[str, list[str]] = {}
        for name in names:
            key = _fold(stem(name))
            for variant in dict.fromkeys([key, _PHOTO_SUFFIX.sub("", key)]):
                self._by_key.setdefault(variant, []).append(name)
                self._by_base.setdefault(variant.rpartition("/")[2], []).append(name)

    def partner(self, label_key: str) -> str | None:
        """The photo for a label's relative name without its extension; None unless it is clear."""
        key = _fold(label_key)
        variants = dict.fromkeys([key, _LABEL_SUFFIX.sub("", key)])
        for variant in variants:
            if same_place := self._by_key.get(variant):
                return min(same_place, key=lambda name: len(stem(name)))
        folders = set(key.split("/")[:-1])
        for variant in variants:
            if namesakes := self._by_base.get(variant.rpartition("/")[2]):
                shared = {name: len(folders & set(_fold(name).split("/"))) for name in namesakes}
                most = max(shared.values())
                best = [name for name in namesakes if shared[name] == most]
                return best[0] if len(best) == 1 else None
        return None


def photos_among(images: list[str], *, mixed: bool) -> set[str]:
    """The photos in a listing of masks: JPEGs that share a name with a lossless file.

    In a folder known to be `mixed`, `a.png` beside `a_mask.png` is a photo too.
    """
    jpegs = set(with_suffix(images, JPEG_SUFFIXES))
    labels = [name for name in images if name not in jpegs] if jpegs else []
    candidates = jpegs
    if mixed and (suffixed := [n for n in images if _LABEL_SUFFIX.search(_fold(stem(n)))]):
        labels, candidates = suffixed, set(images) - set(suffixed)
    if not labels:
        return set()
    photos = Photos(sorted(candidates))
    paired = {photo for name in labels if (photo := photos.partner(stem(name)))}
    # Where most candidates are photos, the rest are photos that have no label yet.
    return candidates if 2 * len(paired) > len(candidates) else paired


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
