"""Small inputs, and ways to run maskconv on them. Each test has its own working folder."""

import base64
import importlib
import io
import itertools
import json
import os
import random
import shlex
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import maskconv
from maskconv.cli.commands import maskconv as command_line

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "samples"
MASKCONV = [sys.executable, "-m", "maskconv"]

COLORS = {"background": [0, 0, 0], "cat": [255, 0, 0], "dog": [0, 128, 255]}
SQUARE = [[2, 2], [8, 2], [8, 8], [2, 8]]
RING = [2, 2, 8, 2, 8, 8, 2, 8]


def mostly_long(cases, quick):
    """`make test` runs the first few of these cases, and `make test-long` the others."""
    marks = [()] * quick + [pytest.mark.long] * len(cases)
    return [pytest.param(case, marks=mark) for case, mark in zip(cases, marks, strict=False)]


def need(module):
    """CI names in MASKCONV_REQUIRE what it installed, so that nothing is skipped there."""
    if module.partition(".")[0] in os.environ.get("MASKCONV_REQUIRE", "").split():
        found = importlib.import_module(module)
    else:
        found = pytest.importorskip(module, exc_type=ImportError)
    _seed_all()
    return found


def _seed_all():
    """Trainers draw weights, crops and scales. A script that trains must set its own seeds."""
    random.seed(0)
    np.random.seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)
    if "paddle" in sys.modules:
        sys.modules["paddle"].seed(0)


def write(path, content, encoding="utf-8"):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content, ensure_ascii=False)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return str(path)


def edit(path, old, new):
    text = Path(path).read_bytes().decode()
    assert old in text
    write(path, text.replace(old, new))


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file, kind, **options)
    return file.getvalue()


def save(path, image, kind=None, **options):
    kind = kind or Image.registered_extensions()[Path(path).suffix.lower()]
    return write(path, encoded(image, kind, **options))


def load(path):
    with Image.open(path) as image:
        return np.array(image)


def load_json(path):
    return json.loads(Path(path).read_bytes())


def photo(path, size=(32, 24), orientation=1):
    """Each path gets another, since equal photos are twins."""
    random = np.random.default_rng(zlib.crc32(Path(path).as_posix().encode(errors="replace")))
    noise = random.integers(0, 256, (size[1], size[0], 3), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = orientation
    return save(path, noise, **({"exif": exif} if orientation > 1 else {}))


def stripes(*values, dtype=np.uint8):
    """A 32x24 mask with a vertical band for each value."""
    return np.tile(np.array(values, dtype)[np.arange(32) * len(values) // 32], (24, 1))


def colored(mask, colors=COLORS):
    return np.array(list(colors.values()), np.uint8)[mask]


def paletted(mask, colors):
    image = Image.fromarray(mask)
    image.putpalette([c for color in colors for c in color] + [0] * (768 - 3 * len(colors)))
    return image


def png_of(width, height, bits, color_type, rows, *chunks):
    """A PNG from raw rows, for the kinds that Pillow does not write."""
    header = struct.pack(">IIBBBBB", width, height, bits, color_type, 0, 0, 0)
    body = zlib.compress(b"".join(b"\0" + row for row in rows))
    return png_of_chunks((b"IHDR", header), *chunks, (b"IDAT", body), (b"IEND", b""))


def png_of_chunks(*chunks):
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks
    )


def random_mask(rng, classes, *, ignore=True):
    """Boxes that cross the border, rings around holes, diagonals and single pixels."""
    height, width = rng.integers(1, 48, 2)
    values = [*range(classes), *([255] if ignore else [])]
    mask = np.full((height, width), rng.choice(values), np.uint8)
    y, x = np.mgrid[:height, :width]
    for _ in range(rng.integers(1, 10)):
        cy, cx, r = rng.integers(0, height), rng.integers(0, width), rng.integers(1, 16)
        distance = np.hypot(y - cy, x - cx)
        shapes = [
            (abs(y - cy) < r) & (abs(x - cx) < r),
            (distance < r) & (distance > r / 2),
            y - cy == x - cx,
            distance == 0,
            rng.random(mask.shape) < 0.03,
        ]
        mask[shapes[rng.integers(len(shapes))]] = rng.choice(values)
    return mask


def shape(label="cat", points=SQUARE, kind="polygon", **more):
    return {"label": label, "points": points, "shape_type": kind, "group_id": None, **more}


def mask_shape(label, corner, pixels):
    far = [corner[0] + pixels.shape[1] - 1, corner[1] + pixels.shape[0] - 1]
    return shape(label, [list(corner), far], "mask", mask=in_base64(pixels.astype(np.uint8)))


def in_base64(image, kind="PNG"):
    return base64.b64encode(encoded(image, kind)).decode()


def labelme_of(*shapes, size=(32, 24), name="a.jpg", **more):
    return {
        "version": "5.5.0",
        "flags": {},
        "shapes": list(shapes),
        "imagePath": name,
        "imageData": None,
        "imageHeight": size[1],
        "imageWidth": size[0],
        **more,
    }


def labelme(path, *shapes, **more):
    return write(path, labelme_of(*shapes, **{"name": Path(path).stem + ".jpg", **more}))


def annotation(**changes):
    """A key that is given as `...` is left out."""
    fields = {"image_id": 1, "category_id": 0, "segmentation": [RING], "bbox": [2, 2, 6, 6]}
    return fields | {"area": 36, "iscrowd": 0} | changes


def coco_of(*annotations, categories=((0, "cat"),), images=("a.jpg",), size=(32, 24)):
    numbered = ({"id": n} | fields for n, fields in enumerate(annotations, 1))
    return {
        "images": [
            {"id": n, "file_name": name, "width": size[0], "height": size[1]}
            for n, name in enumerate(images, 1)
        ],
        "categories": [{"id": number, "name": name} for number, name in categories],
        "annotations": [{k: v for k, v in a.items() if v is not ...} for a in numbered],
    }


def coco(path, *annotations, **more):
    return write(path, coco_of(*annotations, **more))


def convert(src, source, target="index", out="out", **options):
    return maskconv.convert(src, out, source=source, target=target, **options)


def findings_of(function, *arguments, **keywords):
    """Whether they are reported or raised."""
    try:
        return function(*arguments, **keywords).findings
    except maskconv.LabelError as error:
        return error.findings


def rules(report):
    return [finding.rule for finding in report.findings]


def only(report, rule):
    assert rules(report) == [rule], "\n".join(map(str, report.findings))
    return report.findings[0]


def errors(report):
    return [str(finding) for finding in report.findings if finding.severity == "error"]


def words_of(line):
    """As a shell splits it. On Windows a backslash is a part of a path."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = "" if os.name == "nt" else "\\"
    return list(words)


def cli(line, stdin=None):
    """In this process, where a traceback fails the test."""
    words = words_of(line) if isinstance(line, str) else list(map(str, line))
    return CliRunner().invoke(command_line, words, stdin, catch_exceptions=False)


def run(*words, **options):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)


def run_script(path, *words, **options):
    """A test file as a program of its own, which can import the tests' helpers."""
    folders = [str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    return run(sys.executable, path, *words, env=environment, **options)


def follow(finding):
    """Run the `fix` command in a hint, and go on with its copy."""
    (line,) = finding.command_lines
    words = words_of(line)[1:]
    assert words[0] == "fix", line
    out = words[words.index("-o") + 1]
    changed = run_fix(words)
    assert changed, line
    adopt(words, out, changed)


def run_fix(words):
    """The files that a `fix` command changes, by their names in its copy."""
    result = cli([*words, "--json"])
    assert result.exit_code in (0, 1), f"{words}\n{result.output}"
    return sorted({change["path"] for change in json.loads(result.stdout)["changes"]})


def adopt(words, copy, changed):
    """Put the files that `fix` changed where their originals are, so that a test can judge them."""
    paths = list(itertools.takewhile(lambda word: not word.startswith("-"), words[1:]))
    if paths:
        base = Path(os.path.commonpath([p if os.path.isdir(p) else Path(p).parent for p in paths]))
    else:  # A config leads to the files.
        (base,) = [p for p in [Path(), *Path().glob("[!.]*/**")] if _is_copied(p, copy, changed[0])]
    for name, content in contents(copy).items():
        if content and name not in changed and (base / name).exists():
            assert content == (base / name).read_bytes(), f"{name} was changed without a word"
    for name in changed:
        assert (base / name).exists(), name
        shutil.copy(Path(copy, name), base / name)
    shutil.rmtree(copy)
    return [(base / name).as_posix() for name in changed]


def _is_copied(folder, copy, name):
    return (folder / name).is_file() and folder != Path(copy)


def contents(folder):
    """Hidden files too."""
    paths = sorted(Path(folder).rglob("*"))
    return {p.relative_to(folder).as_posix(): p.is_file() and p.read_bytes() for p in paths}
