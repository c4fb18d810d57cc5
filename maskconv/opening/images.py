"""Which images are photos, and which are masks. Their content decides, and names break ties."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from maskconv.dataset.image_folders import GLANCE_PIXELS, is_label_folder, is_photo_folder
from maskconv.dataset.pairing import Label, pair, photos_among
from maskconv.dataset.splits import split_named
from maskconv.dataset.varying import LETTERS
from maskconv.files.large_images import read_glance
from maskconv.files.listing import (
    ARRAY_SUFFIXES,
    JPEG_SUFFIXES,
    join,
    size_of_file,
    stem,
    with_suffix,
)
from maskconv.files.raster import UNSUPPORTED_IMAGE
from maskconv.model import LabelError
from maskconv.pixels.looks import Looks, looks_of

_MOST_FOLDERS = 24  # With more, their names are keys, such as one for each patient.
_KIND_SHARE = 0.02  # A word that this share of the names has may say what kind of file it is.
_FIRST_LOOKS = 3
_MOST_LOOKS = 11


class Sorted(NamedTuple):
    masks: list[str]
    photos: list[str]
    are_all_photos: bool = False  # `masks` then has them, for a user who knows better.


def sort_images(root: str, names: Sequence[str], *, has_labels: bool, is_mixed: bool) -> Sorted:
    """`has_labels`: there are labels in another format. `is_mixed`: --images names this folder."""
    images = [name for name in names if not name.lower().endswith(ARRAY_SUFFIXES)]
    looks = _looks_by_name(root, images, has_labels=has_labels)
    result = _by_looks(looks, has_labels=has_labels, is_mixed=is_mixed)
    arrays = with_suffix(names, ARRAY_SUFFIXES) if len(images) < len(names) else []
    if has_labels or not arrays or _are_the_masks(result, arrays):
        return result  # Beside masks, arrays may be anything.
    of_arrays = _by_looks(_looks_by_name(root, arrays, has_labels=False), False, False)
    if of_arrays.are_all_photos and images:
        return result
    photos = sorted([*result.photos, *filter(_is_named_photo, result.masks)])
    photos = images if result.are_all_photos else photos
    return Sorted(of_arrays.masks, photos, of_arrays.are_all_photos)


def _are_the_masks(images: Sorted, arrays: Sequence[str]) -> bool:
    """One or two pictures beside NumPy files may be strays."""
    if images.are_all_photos or all(map(_is_named_photo, images.masks)):
        return False
    if images.masks[2:] or _have_photos(images.masks, images.photos):
        return True
    return len(arrays) < 3 * len(images.masks) and not _have_photos(arrays, images.photos)


def _have_photos(masks: Sequence[str], photos: Sequence[str]) -> bool:
    return any(found.photo for found in pair([Label(stem(name)) for name in masks], photos))


def _looks_by_name(root: str, names: Sequence[str], *, has_labels: bool) -> dict[str, Looks | None]:
    looks: dict[str, Looks | None] = {}
    for group in _groups(names):
        is_expected = _is_named_photo(group[0]) or group[0].lower().endswith(JPEG_SUFFIXES)
        if has_labels and is_expected and not _is_named_mask(group[0]):
            looks |= dict.fromkeys(group, Looks.PHOTO)  # They have their labels already.
        else:
            looks |= _judged(root, group)
    return looks


def _groups(names: Sequence[str]) -> list[list[str]]:
    """By folder, by the words that many names share, and by extension. Splits are one group."""
    homes = {name.rpartition("/")[0] for name in names}
    kinds = {home: "/".join(w for w in home.split("/") if not split_named(w)) for home in homes}
    by_folder = not _are_keys(kinds, names)
    spellings: dict[tuple[str, str], list[str]] = {}
    for name in names:
        home, _, base = name.rpartition("/")
        place = (kinds[home], base) if by_folder else ("", f"{kinds[home]}/{base}")
        spellings.setdefault((place[0], " ".join(LETTERS.findall(place[1]))), []).append(name)
    uses: Counter[str] = Counter()
    for (_, spelling), alike in spellings.items():
        uses.update(dict.fromkeys(spelling.split(), len(alike)))
    least = max(3, _KIND_SHARE * len(names))
    # The letters up to f are often the pieces of a checksum, as in `3fa9c0`.
    telling = [w for w in uses if uses[w] >= least and not re.fullmatch("[a-f]+", w)]
    # Such a word may be joined to the key, as in `imgfa9c0`.
    kinds_in = {word: [kind for kind in telling if _is_part(kind, word)] for word in uses}
    groups: dict[tuple[str, ...], list[str]] = {}
    for (folder, spelling), alike in spellings.items():
        *words, suffix = spelling.split()
        common = [kind for word in words for kind in kinds_in[word]]
        groups.setdefault((folder, suffix.lower(), *dict.fromkeys(common)), []).extend(alike)
    return [sorted(group) for group in groups.values()]


def _are_keys(kinds: Mapping[str, str], names: Sequence[str]) -> bool:
    """Whether the folders are one for each case, as `case1/scan.png` and `case1/mask.png` are."""
    folders = len(set(kinds.values()))
    if folders > _MOST_FOLDERS or folders <= 3 or len(names) > 4 * folders:
        return folders > _MOST_FOLDERS
    spelled = {(home, *LETTERS.findall(base)) for home, base in map(posixpath.split, names)}
    return len({words[1:] for words in spelled}) <= 6 and 2 * len(spelled) >= 3 * folders


def _is_part(kind: str, word: str) -> bool:
    return kind == word or (len(kind) > 2 and (word.startswith(kind) or word.endswith(kind)))


def _judged(root: str, group: Sequence[str]) -> dict[str, Looks | None]:
    """A few files speak for a group. Where they disagree, it holds both kinds, and each counts."""
    votes: Counter[Looks | None] = Counter()
    for number in (_FIRST_LOOKS, _MOST_LOOKS):
        votes = Counter(looks_of_file(join(root, name)) for name in _some_of(root, group, number))
        photos = votes[Looks.PHOTO]
        masks = votes[Looks.MASK] + votes[Looks.SOFT_MASK]
        if bool(photos) != bool(masks) or len(group) <= number:
            break
    if min(photos, masks) * 4 > photos + masks:
        each = {name: looks_of_file(join(root, name)) for name in group}
        if _holds_pairs(each):
            return each
        if named := _named_as(posixpath.dirname(group[0])):
            return dict.fromkeys(group, Looks.PHOTO if named == "photo" else Looks.SOFT_MASK)
    if photos > masks:
        return dict.fromkeys(group, Looks.PHOTO)
    if masks:
        return dict.fromkeys(group, max(Looks.MASK, Looks.SOFT_MASK, key=votes.__getitem__))
    return dict.fromkeys(group, Looks.BLANK if votes[Looks.BLANK] else None)


def _holds_pairs(looks: Mapping[str, Looks | None]) -> bool:
    """If not, some photos are merely flat, as a clear sky is, or some masks are noisy."""
    photos = [name for name in looks if looks[name] is Looks.PHOTO]
    masks = [Label(stem(name)) for name in looks if looks[name] is not Looks.PHOTO]
    paired = sum(found.photo is not None for found in pair(masks, photos))
    return 2 * paired >= len(masks) and (paired > 1 or len(looks) <= 3)


def _some_of(root: str, group: Sequence[str], number: int) -> Iterable[str]:
    """The smallest and the largest are among them, which differ most in a mixed group."""
    if len(group) <= number:
        return group
    spread = [*group[:: len(group) // 20 or 1], *group[1 :: len(group) // 20 or 1]]
    by_size = sorted(dict.fromkeys(spread), key=lambda name: size_of_file(join(root, name)))
    return {by_size[step * (len(by_size) - 1) // (number - 1)] for step in range(number)}


def looks_of_file(path: str) -> Looks | None:
    """None for a file that cannot be read. Its reader says why, if it turns out to matter."""
    try:
        raster = read_glance(path, GLANCE_PIXELS)
    except LabelError as error:  # Many bands, or CMYK, make a photo and no mask.
        is_image = not path.lower().endswith(ARRAY_SUFFIXES)
        return (
            Looks.PHOTO if is_image and error.findings[0].rule == UNSUPPORTED_IMAGE.name else None
        )
    looks = looks_of(raster.pixels)
    return Looks.SOFT_MASK if looks is Looks.MASK and raster.lossy else looks


def _by_looks(looks: dict[str, Looks | None], has_labels: bool, is_mixed: bool) -> Sorted:
    names = sorted(looks)
    has_sure_masks = any(verdict is Looks.MASK for verdict in looks.values())
    photos = {name for name in names if _is_photo(name, looks[name], has_sure_masks)}
    # An empty mask is what the files of its folder and extension are, whatever lies above that.
    of_masks = _places_of_masks(looks)
    photos = {name for name in photos if _place(name) not in of_masks}
    # A folder that is named for photos may hold their masks too.
    sure = [name for name in photos if looks[name] is Looks.PHOTO]
    if sure and len(sure) < len(photos):
        homes = set(map(posixpath.dirname, sure))
        among = [n for n in photos if looks[n] is not Looks.PHOTO and posixpath.dirname(n) in homes]
        found = pair([Label(stem(name)) for name in among], sure, nearby=True)
        photos -= {name for name, partner in zip(among, found, strict=True) if partner.photo}
    if len(photos) == len(names):
        # Noise, or tiny cells, may be masks all the same.
        named = [name for name in names if _is_named_mask(name)]
        if named and (has_labels or len(named) < len(names)):
            photos -= set(named)
        elif not has_labels:
            are_all_photos = Looks.PHOTO in looks.values() and not named
            return Sorted(*_split(names, _by_names(names, is_mixed)), are_all_photos)
    elif not any(looks[name] is Looks.PHOTO for name in photos):
        rest = [name for name in names if name not in photos]
        photos |= _by_names(rest, is_mixed)
        if has_labels:
            photos |= set(filter(_is_named_photo, rest))
    return Sorted(*_split(names, photos))


def _places_of_masks(looks: Mapping[str, Looks | None]) -> set[tuple[str, str]]:
    """In a folder that is named for masks, a few may be so noisy that they look like photos."""
    sure, soft, photos = (
        Counter(_place(name) for name, verdict in looks.items() if verdict is kind)
        for kind in (Looks.MASK, Looks.SOFT_MASK, Looks.PHOTO)
    )
    masks = sure + soft
    named = {place for place in masks if _named_as(place[0]) == "mask"}
    noisy = {place for place in named if masks[place] > 3 * photos[place]}
    return (sure.keys() - photos.keys()) | noisy


def _place(name: str) -> tuple[str, str]:
    return name.rpartition("/")[0], name.rpartition(".")[2]


def _split(names: Sequence[str], photos: set[str]) -> tuple[list[str], list[str]]:
    return [name for name in names if name not in photos], sorted(photos)


def _is_photo(name: str, looks: Looks | None, has_sure_masks: bool) -> bool:
    if looks in (Looks.MASK, Looks.PHOTO):
        return looks is Looks.PHOTO
    if _is_named_mask(name):
        return False
    is_jpeg = name.lower().endswith(JPEG_SUFFIXES)
    return _is_named_photo(name) or (is_jpeg and looks is None and has_sure_masks)


def _by_names(names: Sequence[str], is_mixed: bool) -> set[str]:
    """The photos among images that all look alike."""
    filed = set(filter(_is_named_photo, names))
    if 0 < len(filed) < len(names):
        return filed
    return photos_among(list(names), mixed=is_mixed)


def _is_named_photo(name: str) -> bool:
    return _named_as(posixpath.dirname(name)) == "photo"


def _is_named_mask(name: str) -> bool:
    return _named_as(posixpath.dirname(name)) == "mask"


@lru_cache(maxsize=4096)
def _named_as(folder: str) -> str:
    """By the last folder whose name tells."""
    for word in reversed(folder.split("/")):
        if is_photo_folder(word):
            return "photo"
        if is_label_folder(word):
            return "mask"
    return ""
