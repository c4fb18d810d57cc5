"""Valid files, damaged at random. Each gives a result or a finding, never anything else.

Each batch runs in a process of its own, so that a crash or a hang fails one test and names its
input. MASKCONV_MUTATIONS sets how many each batch tries.
"""

import copy
import json
import os
import random
import struct
import sys
import zlib

import numpy as np
import pytest
import yaml
from builders import (
    COLORS,
    annotation,
    coco_of,
    colored,
    encoded,
    findings_of,
    in_base64,
    labelme_of,
    mask_shape,
    paletted,
    run_script,
    save,
    shape,
    stripes,
    write,
)
from configs import bonnetal, paddledetection, paddleseg, pysot

import maskconv

ODD = [None, True, 0, -1, 1, 255, 256, 2**31, 10**30, 0.5, -1e9, 1e308, float("nan"), float("inf")]
ODD += ["", " ", "7", "cat", "\0", "../x", "猫", "x" * 300, [], [[]], [None], [1, 2], {}, {"a": 1}]
PALETTE = {
    "ignore_index": 255,
    "classes": [{"name": n, "color": c, "id": i} for i, (n, c) in enumerate(COLORS.items())],
}
LABELME = labelme_of(
    shape(group_id=1),
    shape("dog", [[9, 9], [12, 12]], "circle"),
    shape("background", [[3, 3], [5, 5]], "rectangle"),
    shape("dog", [[1, 20], [30, 20], [30, 3]], "linestrip"),
    mask_shape("cat", (20, 4), np.eye(4)),
    imageData=in_base64(stripes(0, 255)),
)
COCO = coco_of(
    annotation(),
    annotation(segmentation={"counts": [30, 8, 730], "size": [24, 32]}, iscrowd=1),
    annotation(segmentation={"counts": "n08jf0", "size": [24, 32]}, category_id=3, image_id=2),
    categories=[(0, "cat"), (3, "dog")],
    images=["a.jpg", "b.jpg"],
)


def change_tree(tree, rng):
    tree = copy.deepcopy(tree)
    for _ in range(rng.randint(1, 3)):
        parent = tree
        while parent:
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85:
                parent = parent[key]
                continue
            parent[key] = copy.deepcopy(rng.choice(ODD))
            if rng.random() < 0.2:
                del parent[key]
            break
    return tree


def change_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        new = rng.choice([b"", rng.randbytes(1), bytes([rng.choice(b'\0\1\2\3\x10"[{:,\n -9')])])
        data[at : at + rng.choice([0, 1, 1, 1, 1, 8, 10_000])] = new
    return bytes(data)


def change_text(tree, dump, rng):
    if rng.random() < 0.8:
        return dump(change_tree(tree, rng)).encode()
    return change_bytes(dump(tree).encode(), rng)


def change_png(data, rng):
    """With valid checksums, so that the damage reaches the decoders."""
    chunks, at = [], 8
    while at < len(data):
        end = at + 8 + int.from_bytes(data[at : at + 4], "big")
        chunks.append(data[at + 4 : end])
        at = end + 4
    number = rng.randrange(len(chunks))
    chunks[number] = chunks[number][:4] + change_bytes(chunks[number][4:], rng)
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return data[:8] + b"".join(framed)


def palettes(rng):
    table = change_bytes(b"name,r,g,b,id\nbackground,0,0,0,0\ncat,255,0,0,1\n", rng)
    for path in (
        write("p.yml", change_text(PALETTE, yaml.safe_dump, rng)),
        write("p.json", change_text(PALETTE, json.dumps, rng)),
        write("p.csv", table),
    ):
        yield save("in/a.png", colored(stripes(0, 1))), "rgb", path


def labelme_files(rng):
    yield write("in/a.json", change_text(LABELME, json.dumps, rng)), "labelme", None


def coco_files(rng):
    yield write("in/a.json", change_text(COCO, json.dumps, rng)), "coco", None


def images(rng):
    mask = stripes(0, 1, 2)
    picture = rng.choice([mask, mask > 0, colored(mask), paletted(mask, list(COLORS.values()))])
    kind = rng.choice(["PNG", "PNG", "PNG", "BMP", "TIFF", "GIF", "WEBP"])
    change = change_png if kind == "PNG" and rng.random() < 0.8 else change_bytes
    yield write("in/a.png", change(encoded(picture, kind), rng)), rng.choice(["rgb", "ids"]), COLORS


def configs(rng):
    path = rng.choice([bonnetal, paddledetection, paddleseg, pysot])()
    with open(path) as file:
        tree = yaml.safe_load(file.read().replace("!COCODataSet", "  name: COCODataSet"))
    write(path, change_text(tree, yaml.safe_dump, rng))
    findings_of(maskconv.check, config=path)
    return ()


def try_all(mutate, seeds):
    for seed in seeds:
        print(seed, flush=True)
        rng, small = random.Random(seed), {"max_pixels": 1 << 22}
        for path, source, palette in mutate(rng):
            page = "a.html" if seed % 10 == 0 else None
            found = findings_of(maskconv.check, path, palette=palette, report=page, **small)
            for target in ("index", "labelme", "coco"):
                how = {"source": source, "target": target, "palette": palette, "overwrite": True}
                how |= {"mend": source == target == "coco" and rng.random() < 0.5}
                found += findings_of(maskconv.convert, path, target, **how, **small)
            assert all(finding.message and finding.hint for finding in found)


@pytest.mark.parametrize("mutate", [palettes, labelme_files, coco_files, images, configs])
@pytest.mark.long
def test_a_damaged_file_gives_a_result_or_a_finding(mutate):
    total = int(os.environ.get("MASKCONV_MUTATIONS", 200))
    result = run_script(__file__, mutate.__name__, 0, total, timeout=60 + total)
    last = result.stdout.split()[-1]
    assert (result.returncode, last) == (0, str(total - 1)), result.stderr[-3000:]


if __name__ == "__main__":
    try_all(globals()[sys.argv[1]], range(int(sys.argv[2]), int(sys.argv[3])))
