"""An item's pictures, drawn when they are asked for: a small one, and the layers of a large one."""

from __future__ import annotations

import base64
import io
import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from zlib_ng import zlib_ng

from maskconv.dataset.samples import Sample
from maskconv.dataset.scans import holds_volume
from maskconv.files.images import open_image
from maskconv.files.raster import TOO_MANY_PIXELS
from maskconv.messages import printable
from maskconv.model import IGNORE, Color, Finding, LabelError, Size
from maskconv.pixels.runs import count_values, nearest
from maskconv.report import pictures, previews, regions, slices
from maskconv.report.colors import NO_CLASS, apart, css
from maskconv.report.previews import PhotoFile, Preview
from maskconv.report.regions import Regions
from maskconv.report.slices import NO_FOCUS, Focus
from maskconv.report.viewer.catalog import Catalog, Entry

_SIDE = 400
_NO_NUMBER = -2  # for a region that has no class
DIFFERENCES: dict[str, Color] = {
    "missed": (255, 160, 0),
    "added": (0, 210, 255),
    "another class": (255, 0, 255),
}


@dataclass
class Read:
    """Both sides, with the catalog's numbers for their classes. Either may be unreadable."""

    truth: Regions | None = None
    predicted: Regions | None = None
    photo: PhotoFile | None = None
    findings: list[Finding] = field(default_factory=list)
    legend: dict[int, Color] = field(default_factory=dict)  # the classes of both sides


def read(
    catalog: Catalog, entry: Entry, focus: Focus = NO_FOCUS, *, with_prediction: bool = True
) -> Read:
    """`focus` chooses the slice of a volume."""
    result = Read()
    source = catalog.source
    plan = catalog.plan
    try:
        if focus.number is None and holds_volume(entry.item):
            focus = _what_matters(catalog, entry, focus)
        found = regions.read(entry.item, source.format, source.reading, focus=focus)
        if plan:
            found = regions.with_no_data(found, entry.item, source.reading)
        result.truth = _renumbered(found, catalog, is_predicted=False)
        if plan and entry.other and with_prediction:
            other = plan.sides.other
            number, frame = found.slice or (None, None)
            size = frame.size if frame else found.whole_size
            reading = plan.sides.reading_beside(entry.item, size, frame)
            found = regions.read(
                entry.other, other.format, reading, plan.sides.min_score, Focus(number)
            )
            result.predicted = _renumbered(found, catalog, is_predicted=True)
    except LabelError as error:
        result.findings += error.findings
    except MemoryError:
        finding = TOO_MANY_PIXELS.at(entry.item.path, "does not fit in memory", "Free some.")
        result.findings.append(finding)
    truth = result.truth
    present = (n for side in (truth, result.predicted) if side for n in previews.classes_in(side))
    result.legend = apart({number: catalog.class_at(number).color for number in present})
    sample = truth.sample if truth else Sample((0, 0))
    result.photo = next(
        previews.photo_files(entry.item, sample, truth.size if truth else None), None
    )
    return result


def _what_matters(catalog: Catalog, entry: Entry, focus: Focus) -> Focus:
    """The slice where the prediction is worst, or else one with the values of a finding."""
    plan = catalog.plan
    focus = replace(focus, values=[n for finding in entry.findings for n in finding.mark.values])
    if plan is None or entry.other is None:
        return focus
    truth = regions.read_volume(entry.item, catalog.source.format, catalog.source.reading)
    reading = plan.sides.reading_beside(entry.item, truth.frame.size, truth.frame)
    with suppress(LabelError):  # It is reported when it is read again.
        other = regions.read_volume(entry.other, plan.sides.other.format, reading)
        if other.frame.shape == truth.frame.shape:
            ours = _numbers_by_value(catalog, truth, is_predicted=False)
            theirs = _numbers_by_value(catalog, other, is_predicted=True)
            number = slices.most_differing(truth.voxels, other.voxels, ours, theirs, focus.index)
            return replace(focus, number=number)
    return focus


def _numbers_by_value(
    catalog: Catalog, volume: regions.Volume, *, is_predicted: bool
) -> NDArray[Any]:
    table = np.full(1 << 16, _NO_NUMBER, np.int16)
    for value, index in volume.classes.items():
        number = catalog.number_of(index, is_predicted=is_predicted)
        if number is not None and 0 <= value < len(table):
            table[value] = number
    return table


def _renumbered(found: Regions, catalog: Catalog, *, is_predicted: bool) -> Regions:
    def number_of(index: int | None) -> int | None:
        return catalog.number_of(index, is_predicted=is_predicted)

    return replace(
        found,
        regions=[replace(region, index=number_of(region.index)) for region in found.regions],
        boxes=[(points, number_of(index) or 0) for points, index in found.boxes],
    )


def thumbnail(catalog: Catalog, entry: Entry, show: str, label: int | None) -> bytes:
    """With `label`, only that class is drawn on the photo."""
    found = read(catalog, entry, Focus(index=label), with_prediction=show != "truth")
    side = found.predicted if show == "predicted" and found.predicted else found.truth
    if side is None or found.truth is None:
        image = _small_photo(found.photo, None) or Image.new("RGB", (4, 3), NO_CLASS)
        return pictures.encoded(image, "JPEG", quality=85)
    size = pictures.fitted((0, 0, *found.truth.size), _SIDE, found.truth.aspect)
    small = _scaled(side, size)
    preview = previews.colored(small, found.legend, catalog.backgrounds)
    if found.photo and found.photo.size == found.truth.size:
        preview.photo = _small_photo(found.photo, size)
    if show == "difference" and found.predicted:
        theirs = _numbers(_scaled(found.predicted, size))
        _show_difference(preview, _numbers(small), theirs, catalog, label)
    elif label is not None and label not in catalog.backgrounds:
        preview.labeled = _numbers(small) == label
        preview.colors[~preview.labeled] //= 3
    return pictures.encoded(pictures.flattened(preview), "JPEG", quality=88, subsampling=0)


def _scaled(found: Regions, size: Size) -> Regions:
    width, height = found.size
    slots = found.slots[nearest(height, size[1])][:, nearest(width, size[0])]
    factor = size[0] / width
    boxes = [([(x * factor, y * factor) for x, y in points], n) for points, n in found.boxes]
    return replace(found, slots=slots, boxes=boxes)


def _numbers(found: Regions) -> NDArray[Any]:
    numbers = [_NO_NUMBER if region.index is None else region.index for region in found.regions]
    return np.array(numbers).take(found.slots)


def _show_difference(
    preview: Preview, ours: NDArray[Any], theirs: NDArray[Any], catalog: Catalog, label: int | None
) -> None:
    differs = (ours != theirs) & (ours >= 0)
    if label is not None:
        differs &= (ours == label) | (theirs == label)
    nothing = [*catalog.backgrounds, IGNORE, _NO_NUMBER]
    missed, added, another = DIFFERENCES.values()
    preview.colors //= 4
    preview.colors[differs] = another
    preview.colors[differs & np.isin(theirs, nothing)] = missed
    preview.colors[differs & np.isin(ours, nothing)] = added
    preview.labeled = differs
    preview.regions = None
    preview.fill = 150
    if preview.photo:
        preview.photo = preview.photo.convert("L")


def _small_photo(photo: PhotoFile | None, size: Size | None) -> Image.Image | None:
    if photo is None:
        return None
    size = size or pictures.fitted((0, 0, *photo.size), _SIDE)
    try:
        if photo.is_plain:
            image: Image.Image = open_image(io.BytesIO(photo.data))
            image.draft("RGB", size)  # A JPEG's decoder then skips the finest detail.
        else:
            image = photo.decoded()
        return image.convert("RGB").resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
    except (LabelError, OSError, SyntaxError):  # A photo is only decoration.
        return None


def photo_uri(photo: PhotoFile | None) -> str | None:
    if photo is None:
        return None
    if photo.is_plain:
        kind = "png" if photo.header.suffix == ".png" else "jpeg"
        return f"data:image/{kind};base64,{base64.b64encode(photo.data).decode()}"
    try:
        return pictures.uri(photo.decoded(), "PNG", compress_level=1)
    except LabelError:
        return None


def layer(catalog: Catalog, found: Regions, legend: dict[int, Color]) -> dict[str, Any]:
    """For the page's own drawing: each pixel's region, and what the regions are."""
    pixels = count_values(found.slots)
    each = math.prod(found.whole_size) / found.slots.size
    slots = np.ascontiguousarray(found.slots, "u1" if len(found.regions) <= 256 else "<u2")

    def described(slot: int, region: regions.Region) -> dict[str, Any]:
        number = region.index
        color = legend.get(_NO_NUMBER if number is None else number) or region.color or NO_CLASS
        return {
            "label": number,
            "stored": printable(region.stored),
            "color": color,
            "pixels": round(pixels.get(slot, 0) * each),
            "isBlank": region.is_blank or number in catalog.backgrounds,
        }

    return {
        "size": found.size,
        "slots": base64.b64encode(zlib_ng.compress(slots.tobytes(), 2)).decode(),
        "regions": [described(*pair) for pair in enumerate(found.regions)],
        "boxes": [
            {"points": points, "label": number, "color": css(legend[number])}
            for points, number in found.boxes
        ],
    }
