"""What can be wrong with the structure of a COCO file: its ids, keys and category list."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec import UNSET

from maskconv.files.json_text import decode
from maskconv.formats.coco.file import CocoFile, Head, as_id, has_mask, is_crowd, rewriting
from maskconv.formats.coco.reader import corners
from maskconv.formats.reading import Purpose
from maskconv.messages import count, some
from maskconv.model import Finding, Fix, Mark, Rule
from maskconv.rules.shapes import NO_SEGMENTATION, UNKNOWN_SIZE

UNLISTED_CATEGORY = Rule(
    "unlisted-category",
    "error",
    "An annotation's `category_id` is not in `categories`. Loaders stop with a KeyError.",
)
UNKNOWN_IMAGE = Rule(
    "unknown-image",
    "error",
    "An annotation's `image_id` is not in `images`, so loaders drop it without a word. This is "
    "only a warning with `--unknown drop` or `--mend`, which leave it out.",
)
REPEATED_ID = Rule(
    "repeated-id",
    "error",
    "Two images or two annotations have one `id`, as happens when files are merged. pycocotools "
    "keeps the last, so an image is trained with another image's objects.",
)
ANNOTATION_ID_ZERO = Rule(
    "annotation-id-zero",
    "warning",
    "An annotation has the id 0. pycocotools takes 0 to mean no match, so a perfect prediction of "
    "that object is scored as a miss.",
)
TEXT_ID = Rule(
    "text-id",
    "error",
    'Ids are text in one place and numbers in another. To pycocotools "7" is not 7, so the '
    "annotations belong to nothing. This is only a warning if they are text throughout.",
)
MISSING_KEY = Rule(
    "missing-key",
    "error",
    "An annotation lacks `id`, `bbox`, `area` or `iscrowd`, or an image lacks `file_name`. "
    "pycocotools' evaluation and most loaders stop with a KeyError, or drop the annotation.",
)
REPEATED_CATEGORY = Rule(
    "repeated-category",
    "error",
    "A COCO file gives one category id two names, so its annotations are unclear. If it only "
    "repeats an entry or a name, this is a warning: many trainers count each entry as a class.",
)
ALL_CROWD = Rule(
    "all-crowd",
    "error",
    "Every annotation has `iscrowd` 1. Detectors skip crowds, so nothing is left to train on. "
    "CVAT marks every brush mask this way.",
)
NO_ANNOTATIONS = Rule(
    "no-annotations",
    "warning",
    "A COCO file has no annotation. That is right for a list of test images, but a model that is "
    "trained on it learns only the background.",
)
DROPPED_ANNOTATION = Rule(
    "dropped-annotation",
    "error",
    "The trainer's loader leaves out crowds and annotations marked `ignore`, and then the images "
    "that have no other object. This is only a warning as long as some object is left.",
)


def _image_name(file: CocoFile, head: Head) -> str:
    wanted = as_id(head.image_id)
    return next((image.name for image in file.images if as_id(image.id) == wanted), "")


def about(
    rule: Rule,
    file: CocoFile,
    heads: Sequence[Head],
    what: str,
    hint: str,
    *,
    as_warning: bool = False,
    fix: Fix | None = None,
) -> Finding:
    """One finding for these annotations, placed at the first."""
    first = heads[0]
    name = _image_name(file, heads[0])
    place = "an annotation" if first.id is UNSET else f"annotation {first.id}"
    ids = [head.id for head in heads[1:] if head.id is not UNSET]
    also = f" (also {some(ids, 10)})" if ids else f" (and {len(heads) - 1:,} more)"
    box = tuple(corners(decode(first.bbox, object, file.path, place))) if len(first.bbox) else ()
    return rule.at(
        file.path,
        what + (also if len(heads) > 1 else ""),
        hint,
        f"{place}, image {name}" if name else place,
        as_warning=as_warning,
        mark=Mark(name, outlines=(box,) if box else ()),
        fix=fix,
    )


def has_orphans(file: CocoFile) -> bool:
    """Whether an annotation's category or image is not listed, so that --mend leaves it out."""
    images = map(as_id, {head.image_id for head in file.heads})
    return not (file.used_ids <= file.names.keys() and file.image_ids.issuperset(images))


def check_references(
    file: CocoFile, purpose: Purpose, *, mending: bool = False, drops_unknown: bool = False
) -> Iterator[Finding]:
    """The faults that leave the meaning of annotations open."""
    if heads := [head for head in file.heads if as_id(head.category_id) not in file.names]:
        ids = some(dict.fromkeys(head.category_id for head in heads))
        what = f"has a category_id that `categories` lacks: {ids}"
        hint = "Add the missing category, or correct the category_id. Only you know which is wrong."
        if mending:
            what += "; left out"
            hint = "Add the category to keep them."
        yield about(UNLISTED_CATEGORY, file, heads, what, hint, as_warning=mending)

    images = Counter(as_id(image.id) for image in file.images)
    if heads := [head for head in file.heads if as_id(head.image_id) not in images]:
        ids = some(dict.fromkeys(head.image_id for head in heads))
        what = f"has an image_id that `images` lacks: {ids}"
        flag = "--unknown drop" if purpose in ("draw", "objects") else "--mend"
        hint = (
            "Add the missing image, or correct the image_id. If the image was removed on purpose, "
            f"{flag} leaves its annotations out."
        )
        if left_out := mending or drops_unknown:
            what += "; left out"
            hint = "Add the image to keep them."
        yield about(UNKNOWN_IMAGE, file, heads, what, hint, as_warning=left_out)
    if twice := [image.name for image in file.images if images[as_id(image.id)] > 1]:
        hint = "Give each image its own id, and its annotations that image_id."
        yield REPEATED_ID.at(file.path, f"images share an id: {some(twice)}", hint, "images")

    if unclear := [key for key, name in file.names.items() if name is None]:
        names = some(f"{c.id} is {c.label!r}" for c in file.categories if c.id in unclear)
        message = f"one id has two names: {names}"
        hint = "Give each category its own id."
        yield REPEATED_CATEGORY.at(file.path, message, hint, "categories")
    if nameless := [image.id for image in file.images if not image.name]:
        message = f"has no `file_name` for the image ids {some(nameless)}"
        yield MISSING_KEY.at(file.path, message, "Add the names.", "images")
    if sizeless := [image.name for image in file.images if image.size == (0, 0)]:
        message = f"has no positive `width` and `height` for {some(sizeless)}"
        yield UNKNOWN_SIZE.at(file.path, message, "Add the photos' sizes.", "images")


def check_loading(file: CocoFile) -> Iterator[Finding]:
    """The faults that maskconv reads past, but that stop or mislead pycocotools and trainers."""
    hint = "Give each annotation a number of its own from 1, and numbers for all other ids."
    fix = rewriting(file.path, safe=True, mend=True)

    def where(test: Callable[[Head], object]) -> list[Head]:
        return [head for head in file.heads if test(head)]

    ids = Counter(head.id for head in file.heads if isinstance(head.id, int | str))
    if len(ids) < ids.total():
        heads = where(lambda head: isinstance(head.id, int | str) and ids[head.id] > 1)
        what = "shares its id with another"
        yield about(REPEATED_ID, file, heads, what, hint, fix=fix)
    if 0 in ids:
        heads = where(lambda head: head.id == 0)[:1]
        yield about(ANNOTATION_ID_ZERO, file, heads, "has id 0", hint, fix=fix)

    images = {image.id for image in file.images}
    if heads := where(
        lambda head: (
            (head.image_id not in images and as_id(head.image_id) in file.image_ids)
            or isinstance(head.category_id, str) != file.text_category_ids
        )
    ):
        what = (
            f"has image_id {heads[0].image_id!r} and category_id {heads[0].category_id!r}, but "
            "text on one side is a number on the other"
        )
        yield about(TEXT_ID, file, heads, what, hint, fix=fix)
    elif file.text_category_ids or any(isinstance(key, str) for key in images | ids.keys()):
        yield TEXT_ID.at(
            file.path, "has ids that are text, not numbers", hint, as_warning=True, fix=fix
        )

    if heads := where(lambda h: UNSET in (h.id, h.area, h.iscrowd) or not len(h.bbox)):
        keys = [k for k in ("id", "area", "iscrowd") if any(getattr(h, k) is UNSET for h in heads)]
        if any(not len(head.bbox) for head in heads):
            keys.append("bbox")
        what = f"lacks {' or '.join(keys)}"
        yield about(MISSING_KEY, file, heads, what, "Add the missing keys.", fix=fix)


def check_crowds(file: CocoFile, *, checking: bool) -> Iterator[Finding]:
    if not file.only_crowds:
        return
    message = f"every annotation is a crowd ({len(file.heads):,} of them)"
    if checking:
        hint = "If they are single objects, set `iscrowd` to 0."
        yield ALL_CROWD.at(
            file.path, message, hint, fix=rewriting(file.path, safe=False, mend=True)
        )
    else:
        yield ALL_CROWD.at(file.path, message, "If they are single objects, add --crowd object.")


def check_annotated(file: CocoFile) -> Iterator[Finding]:
    if not file.heads:
        message = f"lists {count(len(file.images), 'image')}, but no annotation"
        hint = "That is fine for a list of test images. If not, export it with its labels."
        yield NO_ANNOTATIONS.at(file.path, message, hint)


def check_has_masks(file: CocoFile) -> Iterator[Finding]:
    """One finding for a file of boxes, in place of one for each image."""
    if file.annotations and not any(map(has_mask, file.annotations)):
        message = f"has {count(len(file.annotations), 'box')} and no mask"
        hint = "Export it with segmentations. Boxes alone can only train a box detector."
        yield NO_SEGMENTATION.at(file.path, message, hint)


def check_dropped(file: CocoFile, *, loads_crowds: bool) -> Iterator[Finding]:
    """What PaddleDetection's loader leaves out in silence. Empty boxes have their own rule."""

    def is_dropped(head: Head) -> bool:
        return bool(head.ignore) or (is_crowd(head.iscrowd) and not loads_crowds)

    dropped = list(filter(is_dropped, file.heads))
    if not file.heads:
        message = "has no annotations, so the loader finds no image to use"
        yield DROPPED_ANNOTATION.at(
            file.path, message, "Give it labeled images. An image list has none."
        )
    elif dropped and not file.only_crowds:
        what = "is a crowd or marked `ignore`, so the loader leaves it out"
        hint = "If that is not what you mean, set `iscrowd` and `ignore` to 0."
        yield about(DROPPED_ANNOTATION, file, dropped, what, hint, as_warning=dropped != file.heads)
