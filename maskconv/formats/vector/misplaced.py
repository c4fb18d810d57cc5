"""Why a layer misses its photos, and the reading under which it would not."""

from __future__ import annotations

import glob
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from msgspec import structs

from maskconv.dataset import other_photos
from maskconv.files.extras import has_extra
from maskconv.formats.vector.layers import Layer
from maskconv.formats.vector.options import PHOTO, PIXELS, QGIS_PIXELS, Options
from maskconv.formats.vector.pairing import (
    Placed,
    cuts_on,
    declared,
    fits_as_pixels,
    grids_for,
    look_like_degrees,
)
from maskconv.formats.vector.scenes import Atlas, Coordinates, Scene, View, box_of
from maskconv.frames.projection import DEGREES, WEB_MERCATOR, on_map, short_name
from maskconv.geometry.parts import Floats
from maskconv.geometry.rle import MAX_COORDINATE
from maskconv.messages import count, dimensions, shell_word
from maskconv.model import Finding, LabelError, Rule
from maskconv.questions import Answer, Question, question
from maskconv.rules.photos import LABEL_WITHOUT_PHOTO
from maskconv.rules.shapes import UNKNOWN_SIZE

WRONG_CRS = Rule(
    "wrong-crs",
    "error",
    "Shapes miss their photo, and fit it in another coordinate reference system (CRS), or with x "
    "and y exchanged. Their file names a false CRS, or none. Other tools draw an empty mask.",
)
LABELS_MISS_PHOTO = Rule(
    "labels-miss-photo",
    "error",
    "No shape of a layer covers a pixel of a photo, and maskconv finds no reading of the "
    "coordinates that would. For labels in pixels, they reach far outside their photo.",
)

_TRIED = 12  # layers of each sort, under each reading


def judged(placed: Sequence[Placed], atlas: Atlas, options: Options) -> Iterator[Finding]:
    """A finding for each layer that misses. One reading that mends them is a question instead."""
    is_alone = len({entry.key for entry in placed}) == 1
    missing = [
        entry for entry in placed if not entry.cuts and (entry.layer.parts.total or not placed[1:])
    ]
    sound = [entry for entry in placed if entry.cuts and entry.layer.parts.total]
    has_a_file_each = bool(sound) and all(entry.is_own for entry in sound)

    def fits(entry: Placed, reading: Coordinates) -> bool:
        return _fits(entry, View(entry.layer, reading, options.size), atlas, is_alone=is_alone)

    for number, entry in enumerate(missing):
        view = View(entry.layer, declared(entry, atlas, options), options.size)
        grids = grids_for(entry, view, atlas, is_alone=is_alone)
        is_tried = entry.layer.parts.total and (number < _TRIED or grids)
        readings = [r for r in _others(view.coordinates, atlas) if is_tried and fits(entry, r)]
        readings = [r for r in readings if not r.are_pixels] or readings
        for_all = [r for r in readings if all(fits(other, r) for other in sound[:_TRIED])]
        if for_all:
            raise _question(view, for_all, grids or atlas.scenes)
        if readings:
            yield _mixed(view, readings[0], grids or atlas.scenes)
        else:
            yield _cause(view, grids, atlas, is_spare=has_a_file_each and not grids)


def photos_astray(used: Sequence[Placed], atlas: Atlas, options: Options) -> Iterator[Finding]:
    """Where a layer serves many photos, one may get no shape because its own place is wrong."""
    views = [
        View(entry.layer, declared(entry, atlas, options)) for entry in used if not entry.is_own
    ]
    labeled = {scene for entry in used for scene in entry.cuts}
    frames = [scene.frame for scene in atlas.scenes if scene in labeled and scene.frame]
    if not views or not frames:
        return
    systems = {frame.crs_name: frame for frame in frames if frame.has_crs}
    for scene in (scene for scene in atlas.scenes if scene not in labeled):
        path = scene.path or scene.name
        if scene.frame is None:
            hint = "Use the photo as a GeoTIFF, or put its world file beside it."
            message = "has no place on a map, so it gets no shapes and is left out"
            yield LABELS_MISS_PHOTO.at(path, message, hint, as_warning=True)
            continue
        for name, frame in systems.items() if scene.frame.crs_name not in systems else ():
            moved = scene._replace(frame=structs.replace(frame, transform=scene.frame.transform))
            if _shows_any(moved, views):
                own = f"is in {scene.frame.crs_name}" if scene.frame.has_crs else "names no CRS"
                message = f"{own}, and gets no shapes. In {name}, like other photos, it would"
                hint = (
                    f"If it is in {name}, set that in QGIS with Raster > Projections > Assign "
                    "Projection. Otherwise, leave it out with --exclude."
                )
                # The same numbers occur in every UTM zone, so a CRS that it names may be true.
                yield WRONG_CRS.at(path, message, hint, as_warning=scene.frame.has_crs)
                break


def _shows_any(scene: Scene, views: Sequence[View]) -> bool:
    with suppress(LabelError):
        return any(view.cut(scene).has_pixels for view in views)
    return False


def without_shapes(layer: Layer) -> Finding:
    """One empty file is of a photo that shows nothing. If all are, the export has failed."""
    hint = "Export the labels again. In QGIS, save the layer's edits first."
    return LABELS_MISS_PHOTO.at(
        layer.path, "has no shape, so its mask would be empty", hint, layer.place
    )


def _others(current: Coordinates, atlas: Atlas) -> list[Coordinates]:
    """The likeliest first. The photos' own CRS is in it only once."""
    systems = [PHOTO]
    if any(atlas.systems):
        systems = [current.crs, PHOTO, DEGREES, WEB_MERCATOR, *_local_zone(atlas)]
    systems = [PHOTO if {crs} == atlas.systems and crs != current.crs else crs for crs in systems]
    if {current.crs} == atlas.systems:
        systems = [crs for crs in systems if crs != PHOTO]
    readings = [Coordinates(crs, swaps) for swaps in (False, True) for crs in systems if crs]
    readings = [reading for reading in readings if not reading.are_pixels]
    readings += [Coordinates(PIXELS), Coordinates(QGIS_PIXELS)]
    return [reading for reading in dict.fromkeys(readings) if reading != current]


def _local_zone(atlas: Atlas) -> list[str]:
    """For photos in a CRS of the whole world, the UTM zone in which meters are usually given."""
    scene = next(
        (s for s in atlas.scenes if s.frame and s.frame.crs in (DEGREES, WEB_MERCATOR)), None
    )
    if scene is None or not has_extra("geo"):
        return []
    longitude, latitude = np.nan_to_num(box_of(scene, DEGREES, "")).reshape(2, 2).mean(axis=0)
    return [f"EPSG:{(32601 if latitude > 0 else 32701) + int((longitude + 180) % 360 // 6)}"]


def _fits(entry: Placed, view: View, atlas: Atlas, *, is_alone: bool) -> bool:
    with suppress(LabelError):  # Without the extra, only some readings can be tried.
        if view.coordinates.are_pixels:
            scenes = [s for s in grids_for(entry, view, atlas, is_alone=is_alone) if s.path]
        else:
            scenes = [atlas.scenes[number] for number in view.near(atlas)]
        return any(cuts_on([scene], view) for scene in scenes)
    return False


def _question(view: View, readings: Sequence[Coordinates], scenes: Sequence[Scene]) -> Question:
    answers = []
    for reading in readings:
        changes: dict[str, object] = {"swap_axes": reading.is_swapped or None}
        if reading.crs != view.coordinates.crs:
            changes["crs"] = reading.crs
        answers.append(Answer(changes, effect=f"reads them {_as(reading)}, which fits"))
    asked = question(view.layer.path, _miss(view, scenes), "", answers)
    return Question(WRONG_CRS.take_over(asked.findings[0]), asked.lead, answers)


def _mixed(view: View, reading: Coordinates, scenes: Sequence[Scene]) -> Finding:
    flags = (
        f"--crs {reading.crs}"
        if " " not in reading.crs and reading.crs != view.coordinates.crs
        else ""
    )
    flags += " --swap-axes" if reading.is_swapped else ""
    hint = (
        f"They fit {_as(reading)}, but the other layers do not. Correct this file in QGIS, or "
        f"convert it by itself with {flags.strip()}."
    )
    return WRONG_CRS.at(view.layer.path, _miss(view, scenes), hint, view.layer.place)


def _as(reading: Coordinates) -> str:
    words = {
        PHOTO: "in the CRS of the photo",
        PIXELS: "as pixels",
        QGIS_PIXELS: "as pixels with y upward, as QGIS has them on a photo without a place",
    }
    text = words.get(reading.crs) or f"in {short_name(reading.crs)}"
    return f"{text}, with x and y exchanged" if reading.is_swapped else text


def _miss(view: View, scenes: Sequence[Scene]) -> str:
    layer = view.layer
    crs = view.coordinates.crs
    if not crs:
        lead = "names no CRS" if layer.crs is None else "names a CRS that maskconv cannot follow"
    elif layer.crs is None and crs == layer.default_crs:
        lead = "names no CRS, which in GeoJSON means degrees. Read so, it misses its photo"
    else:
        lead = f"misses its photo when it is read {_as(view.coordinates)}"
    scene = next((scene for scene in scenes if scene.frame), scenes[0])
    return f"{lead}. Its shapes lie at {_span(view.extent.reshape(2, 2))}, and {_where(scene)}"


def _span(points: Floats) -> str:
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return f"x={left:.8g} to {right:.8g}, y={top:.8g} to {bottom:.8g}"


def _where(scene: Scene) -> str:
    name = scene.path or "the image"
    if scene.frame is None:
        return f"{name} has {dimensions(scene.size)} pixels and no place on a map"
    corners = on_map(np.array([[0.0, 0], scene.size]), scene.frame.transform)
    crs = f"in {scene.frame.crs_name}" if scene.frame.has_crs else "and names no CRS"
    return f"{name} lies at {_span(corners)} {crs}"


def _cause(view: View, grids: Sequence[Scene], atlas: Atlas, *, is_spare: bool) -> Finding:
    """`is_spare`: each photo has a file of its own, and this one has only lost its photo."""
    layer = view.layer
    are_pixels = view.coordinates.are_pixels and not look_like_degrees(layer)
    leave_out = (
        f"--exclude {shell_word(glob.escape(os.path.basename(layer.path)), os.name == 'nt')}"
    )
    leave_out = "name the other layers with --layer" if layer.name else f"add {leave_out}"
    if not grids and (is_spare or not atlas.scenes or are_pixels or not layer.parts.total):
        return _without_photo(view, are_pixels=are_pixels, is_spare=is_spare)
    scenes = grids or [atlas.scenes[n] for n in _near(view, atlas)] or atlas.scenes
    if are_pixels and not fits_as_pixels(view, scenes[0]):
        hint = (
            "If the photo is a smaller copy of the image that was labeled, give the size of that "
            "image with --size WxH, and the labels are scaled. If the shapes only reach over the "
            "edge, add --crs pixels."
        )
        if not scenes[0].path:
            hint = "Give the whole slide's size with --size WxH. QuPath shows it in the tab Image."
        message = f"has shapes at {_span(view.extent.reshape(2, 2))}, but {_where(scenes[0])}"
        return LABELS_MISS_PHOTO.at(layer.path, message, hint, layer.place)
    if not any(scene.frame for scene in scenes) and not are_pixels:
        hint = "Use the photo as a GeoTIFF, or put its world file beside it."
        message = f"has shapes on a map, but {_where(scenes[0])}"
    elif inside := len(view.cut(scenes[0]).features):
        hint = f"Use a photo with smaller pixels, or {leave_out}."
        message = (
            f"has {count(inside, 'shape')} on {scenes[0].name}, all too small to cover a pixel"
        )
    else:
        hint = (
            "Make sure that these photos are the ones that were labeled. If the shapes are in "
            f"another CRS, name it, as in --crs EPSG:32616. To go on without them, {leave_out}."
        )
        message = _miss(view, scenes)
    return LABELS_MISS_PHOTO.at(layer.path, message, hint, layer.place)


def _near(view: View, atlas: Atlas) -> list[int]:
    return [] if view.coordinates.are_pixels else list(view.near(atlas))


def _on_photos_beside(path: str) -> str:
    with suppress(OSError):
        return other_photos.advice_on(sorted(os.listdir(os.path.dirname(path) or ".")))
    return ""


def _without_photo(view: View, *, are_pixels: bool, is_spare: bool) -> Finding:
    layer = view.layer
    hint = _on_photos_beside(layer.path) or "Name the photos' folder with --images."
    if are_pixels and layer.parts.total and abs(view.extent).max() < MAX_COORDINATE:
        far = dimensions((math.ceil(view.extent[2]), math.ceil(view.extent[3])))
        hint += (
            " For a slide's masks without a photo, give its size with --size WxH. QuPath shows it "
            f"in the tab Image, and the shapes need at least {far}."
        )
        return UNKNOWN_SIZE.at(layer.path, "has no photo, and records no size", hint, layer.place)
    message = "has no photo to be drawn on"
    if is_spare:
        message = "lies on none of the photos, and is left out"
        hint = "Add its photo. If that is there, make sure that both have the right CRS."
    return LABEL_WITHOUT_PHOTO.at(layer.path, message, hint, layer.place, as_warning=is_spare)
