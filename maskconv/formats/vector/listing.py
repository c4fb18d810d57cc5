"""From files of shapes to items: one for each photo that has shapes, with those in its pixels."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from maskconv.dataset.folders import Folder, key_for
from maskconv.dataset.image_folders import is_photo_folder
from maskconv.dataset.items import Dataset, Item, Origin, Photo
from maskconv.files.extras import MISSING_EXTRA, has_extra
from maskconv.files.images import read_header
from maskconv.files.listing import join
from maskconv.formats.entries import UNCLEAR_CLASS
from maskconv.formats.format import Candidate, Format, Holds
from maskconv.formats.label_files import skipped
from maskconv.formats.reading import Request
from maskconv.formats.vector import classes, misplaced, pairing, reader
from maskconv.formats.vector.layers import Layer
from maskconv.formats.vector.options import PHOTO, PIXELS, QGIS_PIXELS, Options
from maskconv.formats.vector.pairing import Placed
from maskconv.formats.vector.reader import Shown, Stack
from maskconv.formats.vector.scenes import Atlas, Scene
from maskconv.formats.writer import Writer
from maskconv.frames.maps import MapFrame
from maskconv.frames.projection import parsed
from maskconv.geometry.parts import AREA
from maskconv.geometry.spans import area
from maskconv.messages import count, dimensions, some
from maskconv.model import Finding, LabelError, has_error
from maskconv.options import bad_option
from maskconv.questions import Answer, Question, question
from maskconv.rules.photos import is_stretched
from maskconv.runner.mapping import Runner


class Files(NamedTuple):
    """One format's way to its layers."""

    suffixes: tuple[str, ...]
    recognize: Callable[[Candidate], bool]
    read: Callable[[str, str], list[Layer]]  # from a path and an encoding
    wanted: str  # as in "is not a shapefile"


def by_its_name(_: Candidate) -> bool:
    """For a suffix that no other format has. The reader says if the content is another."""
    return True


def vector_format(title: str, files: Files, writer: Writer | None = None) -> Format:
    return Format(
        title=title,
        holds=Holds(one_file=True, finds_photos=True),
        suffixes=files.suffixes,
        recognize=files.recognize,
        open=partial(open_dataset, files),
        palette=reader.palette,
        inspect=reader.inspect,
        fingerprint=reader.fingerprint,
        read=reader.read,
        writer=writer,
        options=Options,
    )


def open_dataset(files: Files, folder: Folder, request: Request, runner: Runner) -> Dataset:
    options: Options = request.options
    paths = [join(folder.root, name) for name in folder.candidates(files.suffixes)]
    shared = files, request.decoding.encoding, folder.is_one_file
    read = dict(zip(paths, runner.map(_layers_in, shared, paths, "reading"), strict=True))
    layers = [entry for own in read.values() for entry in own if isinstance(entry, Layer)]
    findings = [entry for own in read.values() for entry in own if isinstance(entry, Finding)]
    if lacking := [finding for finding in findings if finding.rule == MISSING_EXTRA.name]:
        raise LabelError(lacking[0])
    unreadable = [path for path, own in read.items() if _have_error(own)]
    if not layers:
        return Dataset(folder.root, [], findings, unreadable=unreadable, content={})

    _require_known_crs(options)
    if request.is_prediction and all(layer.grid for layer in layers):
        # maskconv wrote these, so the flags that explain odd files are meant for the truth.
        options = Options(class_from="none" if options.class_from == "none" else None)
        request = replace(request, options=options)
    photos = [(join(folder.photo_root, name), name) for name in folder.photos]
    scenes = list(runner.map(_scene_of, None, photos, "looking at photos"))
    findings += (entry for entry in scenes if isinstance(entry, Finding))
    atlas = Atlas([entry for entry in scenes if isinstance(entry, Scene)])
    placed = pairing.with_names(layers, folder.root, atlas, folder.patterns)
    placed = pairing.chosen(placed, options.layer)
    pairing.place(placed, atlas, options)
    missed = list(misplaced.judged(placed, atlas, options))
    if not request.is_prediction and not any(o.layer.parts.total or o.layer.grid for o in placed):
        missed = [misplaced.without_shapes(entry.layer) for entry in placed]
        placed = []
    unreadable += (finding.path for finding in missed if finding.severity == "error")
    findings += missed
    used = [entry for entry in placed if entry.cuts]
    findings += () if missed else misplaced.photos_astray(used, atlas, options)
    findings += (finding for entry in used for finding in entry.layer.without_shape())
    # Where a photo has several layers, the others would give it a mask that lacks a class.
    has_one_each = all(entry.is_own for entry in used) and len({entry.kind for entry in placed}) < 2
    if unreadable and not has_one_each:
        used = []
    others = [path for layer in layers for path in (layer.path, *layer.more_files)]
    rest = Dataset(
        folder.root, [], findings, (), list(dict.fromkeys(unreadable)), others, content={}
    )
    return _with_items(rest, used, request, folder.path) if used else rest


def _have_error(found: Sequence[Layer | Finding]) -> bool:
    return has_error(entry for entry in found if isinstance(entry, Finding))


def _layers_in(shared: tuple[Files, str, bool], path: str) -> Sequence[Layer | Finding]:
    files, encoding, is_named = shared
    try:
        is_labels = is_named or files.recognize(Candidate(path, encoding))
        layers = files.read(path, encoding) if is_labels else []
    except LabelError as error:
        return error.findings
    return layers or [skipped(path, files.wanted)]


def _scene_of(_: None, photo: tuple[str, str]) -> Scene | Finding:
    path, name = photo
    try:
        header = read_header(path)
    except LabelError as error:
        return error.findings[0]
    if isinstance(header.frame, MapFrame) and header.orientation == 1:
        return Scene(name, path, header.size, header.frame)
    return Scene(name, path, header.shown_size)


def _require_known_crs(options: Options) -> None:
    is_a_code = options.crs not in (None, PHOTO, PIXELS, QGIS_PIXELS)
    if is_a_code and has_extra("geo") and parsed(options.crs) is None:
        hint = "Give the code that QGIS shows in the layer's properties, such as EPSG:32616."
        raise bad_option(f"--crs {options.crs} is not a known CRS", hint)


def _with_items(dataset: Dataset, used: Sequence[Placed], request: Request, path: str) -> Dataset:
    options: Options = request.options
    order = list(used) if options.layer else _large_shapes_first(used)
    by_scene: dict[Scene, list[Placed]] = {}
    for entry in order:
        for scene in entry.cuts:
            by_scene.setdefault(scene, []).append(entry)
    by_scene = dict(sorted(by_scene.items(), key=lambda pair: pair[0].name))
    _require_same_proportions(by_scene, options)
    if not options.layer and options.class_from != "none":
        classes.require_no_rivals(by_scene, path)
    filled = [entry for entry in used if entry.layer.parts.total]
    naming = classes.naming(filled, options, path)

    shown: dict[tuple[Placed, Scene], Shown] = {}
    uses: dict[str, list[str]] = {}
    for entry in used:
        labels, codes = naming.labels(entry)
        for scene, cut in entry.cuts.items():
            present, places = np.unique(codes[cut.features], return_inverse=True)
            where = f" of {entry.kind}" if by_scene[scene][1:] else ""
            shown[entry, scene] = own = Shown(
                cut,
                entry.layer.numbers_of(cut.features),
                [labels[code] for code in present.tolist()],
                places,
                where,
                has_marks=entry.layer.is_from_qupath,
            )
            for label, number in own.uses().items():
                uses.setdefault(label, []).extend([entry.layer.path] * number)
    if "" in uses and not request.checking and request.labels.unknown == "error":
        raise _on_no_class(uses[""], naming)
    uses.pop("", None)

    keys = _keys(list(by_scene))
    items = []
    for scene, own_layers in by_scene.items():
        stack = Stack(scene.size, scene.frame, [shown[entry, scene] for entry in own_layers])
        item = _item(scene, keys[scene], own_layers, stack)
        items.append(item._replace(origin=_on_its_slide(scene, own_layers[0].layer, options)))
    colors = {name: color for entry in reversed(used) for name, color in entry.layer.colors.items()}
    return replace(
        dataset,
        items=items,
        notes=[*filter(None, [naming.note]), *_notes(order, by_scene)],
        label_uses=uses,
        content={path: colors},
    )


def _on_its_slide(scene: Scene, layer: Layer, options: Options) -> Origin | None:
    slide = options.size or (layer.grid.slide if layer.grid else None)
    return None if scene.frame or slide in (None, scene.size) else Origin(scene.size, slide=slide)


def _large_shapes_first(used: Sequence[Placed]) -> list[Placed]:
    """Files have no order of their own, and a house lies on a field."""
    areas: Counter[str] = Counter()
    shapes: Counter[str] = Counter()
    for entry in used if len({entry.kind for entry in used}) > 1 else ():
        for cut in entry.cuts.values():
            areas[entry.kind] += int(abs(cut.polygons.signed_areas()).sum())
            areas[entry.kind] += sum(map(area, cut.drawn.values()))
            shapes[entry.kind] += len(cut.features)
    return sorted(used, key=lambda entry: -areas[entry.kind] / max(1, shapes[entry.kind]))


def _require_same_proportions(by_scene: Mapping[Scene, Sequence[Placed]], options: Options) -> None:
    for scene in by_scene:
        if options.size and scene.path and is_stretched(options.size, scene.size):
            message = (
                f"--size {dimensions(options.size)} has other proportions than {scene.path}, "
                f"which is {dimensions(scene.size)}"
            )
            hint = "Give the size of the whole image that the photo is a smaller copy of."
            raise bad_option(message, hint)


def _on_no_class(paths: Sequence[str], naming: classes.Naming) -> Question:
    answers = [
        Answer({"unknown": "ignore"}, effect="marks their pixels as ignored"),
        Answer({"unknown": "drop"}, effect="leaves them out, as suits a frame around the labels"),
    ]
    message = (
        f"has {count(paths.count(paths[0]), 'shape')} without a value for {naming.attribute!r}"
    )
    asked = question(paths[0], message, "Give each a class, or say what they are.", answers)
    return Question(UNCLEAR_CLASS.take_over(asked.findings[0]), asked.lead, answers)


def _keys(scenes: Sequence[Scene]) -> dict[Scene, str]:
    """`train/images/a.tif` gives `train/a`, unless two keys would then be one."""
    whole = {scene: key_for(scene.name) for scene in scenes}
    short = {}
    for scene, key in whole.items():
        *folders, name = key.split("/")
        short[scene] = posixpath.join(*(f for f in folders if not is_photo_folder(f)), name)
    return short if len(set(short.values())) == len(short) else whole


def _item(scene: Scene, key: str, layers: Sequence[Placed], stack: Stack) -> Item:
    files = (path for entry in layers for path in (entry.layer.path, *entry.layer.more_files))
    first = min(layers, key=lambda entry: entry.key)
    return Item(
        first.layer.path,
        key,
        Photo(scene.name, scene.path, scene.path, is_given=True) if scene.path else Photo(),
        place="" if first.is_own and len(first.cuts) == 1 else f"image {scene.name}",
        content=stack,
        frame=None if scene.path else scene.frame,
        more_files=tuple(path for path in dict.fromkeys(files) if path != first.layer.path),
    )


def _notes(order: Sequence[Placed], by_scene: Mapping[Scene, Sequence[Placed]]) -> Iterator[str]:
    kinds = list(dict.fromkeys(entry.kind for entry in order))
    if kinds[1:] and any(own[1:] for own in by_scene.values()):
        yield f"The layers are drawn in this order, which --layer can change: {some(kinds, 12)}."
    outside = thin = 0
    for entry in order:
        features = np.concatenate([cut.features for cut in entry.cuts.values()])
        outside += len(np.unique(entry.layer.parts.features)) - len(np.unique(features))
        if not entry.layer.is_from_qupath:
            thin += sum(int((cut.kinds != AREA).sum()) for cut in entry.cuts.values())
    if outside:
        yield f"Left out {count(outside, 'shape')} that no photo shows."
    if thin:
        yield (
            f"Lines and points ({thin:,}) are drawn one pixel wide, as GDAL draws them. For wider "
            "ones, make them polygons with Vector > Buffer in QGIS."
        )
    if nuclei := sum(entry.layer.nuclei for entry in order):
        yield f"Each cell is drawn whole. Left out the nucleus of {count(nuclei, 'cell')}."
