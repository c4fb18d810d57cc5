"""Which layers belong to which photos: by their names where those fit, else by where they lie."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from maskconv.dataset.image_folders import split_of_folder
from maskconv.dataset.pairing import Label, Patterns, pair
from maskconv.files.listing import relative, stem
from maskconv.formats.vector.layers import Layer
from maskconv.formats.vector.options import PHOTO, PIXELS, Options
from maskconv.formats.vector.scenes import Atlas, Coordinates, Cut, Scene, View
from maskconv.messages import near_match, some
from maskconv.options import bad_option
from maskconv.pixels.runs import Ints

_WORD = re.compile(r"[^\W_]+")
_PLAIN = "main"  # the kind of a file that has only its photo's name
_MANY_FILES = 4


@dataclass(eq=False)
class Placed:
    """A layer on its way to its photos."""

    layer: Layer
    key: str  # its file's relative name, without the suffix
    named: list[int] = field(default_factory=list)  # the photos that this name fits
    is_surely_named: bool = False  # It has the photo's whole name, or --pair says so.
    kind: str = ""  # what it holds, such as `roads`. Each photo may have its own layer of a kind.
    is_own: bool = False  # It is for its photo alone, and not for the neighbors that it reaches.
    cuts: dict[Scene, Cut] = field(default_factory=dict)

    @property
    def names(self) -> set[str]:
        """Those by which --layer chooses it."""
        if self.layer.name:
            return {self.layer.name}
        return {self.kind, self.key, posixpath.basename(self.key)}


def with_names(
    layers: Sequence[Layer], root: str, atlas: Atlas, patterns: Patterns
) -> list[Placed]:
    placed = [Placed(layer, stem(relative(layer.path, root))) for layer in layers]
    numbers = {scene.name: number for number, scene in enumerate(atlas.scenes)}
    by_words: dict[tuple[str, ...], list[str]] = {}
    for name in numbers:
        by_words.setdefault(_words(stem(posixpath.basename(name))), []).append(name)
    keys = list(dict.fromkeys(entry.key for entry in placed))
    pairs = dict(zip(keys, pair(list(map(Label, keys)), numbers, patterns=patterns), strict=True))
    for entry in placed:
        found = pairs[entry.key]
        inside = [] if patterns else _named_inside(_words(entry.key), by_words)
        names = [found.photo] if found.photo else list(found.candidates)
        if inside and not set(names) & set(inside):
            names = inside
        entry.named = [numbers[name] for name in names]
        entry.is_surely_named = bool(names) and bool(patterns or inside)
        entry.kind = _kind(entry, names[0] if names else "")
    _tell_kinds_apart(placed, atlas)
    return placed


def _words(name: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(name.casefold()))


def _named_inside(words: tuple[str, ...], photos: dict[tuple[str, ...], list[str]]) -> list[str]:
    """The photos whose whole name is a part of this one. A mere number may as well be a class."""
    for length in range(len(words), 0, -1):
        for start in range(len(words) - length, -1, -1):
            run = words[start : start + length]
            if run in photos and not "".join(run).isdecimal():
                return photos[run]
    return []


def _kind(entry: Placed, photo: str) -> str:
    if entry.layer.name:
        return entry.layer.name
    of_photo = _words(stem(photo))
    *folders, name = entry.key.split("/")
    words = _WORD.findall("/".join([*(f for f in folders if not split_of_folder(f)), name]))
    if photo:
        words = [w for w in words if w.casefold() not in of_photo and not re.search(r"\d", w)]
    return "_".join(words) or _PLAIN


def _tell_kinds_apart(placed: Sequence[Placed], atlas: Atlas) -> None:
    """Such as `a_expert1` and `a_expert2`, whose numbers do matter."""
    uses = Counter((entry.kind, *entry.named) for entry in placed if entry.named)
    crowded = {kind for (kind, *_), number in uses.items() if number > 1}
    for entry in placed:
        if entry.kind in crowded and entry.named and not entry.layer.name:
            of_photo = _words(stem(atlas.scenes[entry.named[0]].name))
            words = [word for word in _WORD.findall(entry.key) if word.casefold() not in of_photo]
            entry.kind = "_".join(words) or _PLAIN


def chosen(placed: Sequence[Placed], wanted: Sequence[str]) -> list[Placed]:
    """In the order of --layer."""
    if not wanted:
        return list(placed)
    result: dict[Placed, None] = {}
    for name in wanted:
        own = [entry for entry in placed if name.casefold() in map(str.casefold, entry.names)]
        if not own:
            kinds = list(dict.fromkeys(entry.kind for entry in placed))
            hint = f"{near_match(name, kinds)}The layers are: {some(kinds, 20)}."
            raise bad_option(f"--layer {name!r} matches no layer", hint)
        result |= dict.fromkeys(own)
    return list(result)


def declared(entry: Placed, atlas: Atlas, options: Options) -> Coordinates:
    """What the user says, or else the file, or else what its photos leave."""
    layer = entry.layer
    scenes = [atlas.scenes[number] for number in entry.named]
    has_map = any(scene.frame for scene in scenes) if scenes else bool(atlas.systems)
    if options.crs:
        crs = options.crs
    elif layer.crs is not None:
        crs = layer.crs
    elif layer.grid:
        crs = PHOTO if layer.grid.frame else PIXELS
    elif layer.is_from_qupath or not has_map:
        crs = PIXELS
    else:
        crs = layer.default_crs if any(atlas.systems) else PHOTO
    return Coordinates(crs, options.swap_axes)


def grids_for(entry: Placed, view: View, atlas: Atlas, *, is_alone: bool) -> list[Scene]:
    """Those that need no search on the map: its photos by name, or else a size without a photo."""
    layer = entry.layer
    are_pixels = view.coordinates.are_pixels
    if entry.named:
        return [atlas.scenes[number] for number in entry.named]
    if are_pixels and view.slide and not (layer.grid and layer.grid.slide):
        return [Scene(entry.key, None, view.slide)]
    if layer.grid and (are_pixels or not atlas.systems):
        return [Scene(entry.key, None, layer.grid.size, layer.grid.frame)]
    return list(atlas.scenes) if are_pixels and is_alone and len(atlas.scenes) == 1 else []


def place(placed: Sequence[Placed], atlas: Atlas, options: Options) -> None:
    """Gives each its cuts. One that has shapes and gets no cut misses its photo."""
    is_alone = len({entry.key for entry in placed}) == 1
    waiting: dict[Placed, tuple[View, dict[int, Ints]]] = {}
    for entry in placed:
        view = View(entry.layer, declared(entry, atlas, options), options.size)
        grids = grids_for(entry, view, atlas, is_alone=is_alone)
        is_settled = view.coordinates.are_pixels or not entry.layer.parts.total
        if is_settled or (grids and not entry.named) or (entry.is_surely_named and not is_alone):
            entry.is_own = bool(grids)
            entry.cuts = cuts_on(grids, view, is_told=options.crs is not None)
        if not entry.cuts and not is_settled:
            waiting[entry] = view, view.near(atlas)
    homes = _homes(waiting)
    for entry, (view, near) in waiting.items():
        entry.is_own = entry in homes or not near
        if entry.named and not entry.is_own and not entry.is_surely_named:
            entry.kind = _kind(entry, "")
        grids = [atlas.scenes[number] for number in homes.get(entry, near)]
        entry.cuts = cuts_on(grids, view)


def cuts_on(scenes: Sequence[Scene], view: View, *, is_told: bool = False) -> dict[Scene, Cut]:
    """`is_told`: the user has said that these are pixels, so that nothing speaks against it."""
    if view.coordinates.are_pixels and not is_told:
        scenes = [scene for scene in scenes if fits_as_pixels(view, scene)]
    cuts = ((scene, view.cut(scene)) for scene in scenes)
    return {scene: cut for scene, cut in cuts if cut.has_pixels or not view.layer.parts.total}


def fits_as_pixels(view: View, scene: Scene) -> bool:
    """Shapes that reach far over the edge were drawn on a larger image."""
    if not view.layer.parts.total:
        return True
    corners = view.in_pixels(view.layer.boxes.reshape(-1, 2), scene)
    slack = np.multiply(scene.size, 0.1) + 2
    is_inside = ((corners >= -slack) & (corners <= slack + scene.size)).all()
    return bool(is_inside) and not look_like_degrees(view.layer)


def look_like_degrees(layer: Layer) -> bool:
    if layer.is_from_qupath or layer.grid or not len(layer.boxes):
        return False
    sides = layer.boxes[:, 2:] - layer.boxes[:, :2]
    return bool(abs(layer.boxes).max() <= 180 and 0 < np.median(sides.max(axis=1)) < 1)


def _homes(waiting: dict[Placed, tuple[View, dict[int, Ints]]]) -> dict[Placed, list[int]]:
    """Where there is a file for each photo, a shape that crosses an edge stays out of the next."""
    nears = {entry: near for entry, (_, near) in waiting.items() if near}
    if all(_stays_on(entry.named, near) for entry, near in nears.items()):
        return {entry: entry.named for entry in nears}
    best = {entry: max(near, key=lambda number: len(near[number])) for entry, near in nears.items()}
    keys = {entry.key for entry in nears}
    spellings = {re.sub(r"\d+", "", key) for key in keys}
    is_series = len(keys) > 1 and len(spellings) == 1
    is_one_each = len({(best[entry], entry.layer.name) for entry in nears}) == len(nears)
    is_one_each = is_one_each and all(_stays_on([best[entry]], nears[entry]) for entry in nears)
    if not is_one_each or not (is_series or len(keys) >= _MANY_FILES):
        return {}
    for entry in nears:
        entry.kind = entry.layer.name or (_PLAIN if is_series else _kind(entry, ""))
    return {entry: _same_place(best[entry], near) for entry, near in nears.items()}


def _stays_on(scenes: Sequence[int], near: dict[int, Ints]) -> bool:
    """Whether every part that lies on any photo also touches one of these."""
    own = [near[number] for number in scenes if number in near]
    return bool(own) and bool(
        np.isin(np.concatenate(list(near.values())), np.concatenate(own)).all()
    )


def _same_place(best: int, near: dict[int, Ints]) -> list[int]:
    """Such as the photos of several dates."""
    return [number for number, parts in near.items() if len(parts) == len(near[best])]
