import os
import struct
import zlib

import pytest
from builders import (
    MASKCONV,
    annotation,
    cli,
    coco,
    contents,
    convert,
    labelme,
    photo,
    png_of,
    png_of_chunks,
    run,
    save,
    shape,
    stripes,
    write,
)

from maskconv import check
from maskconv.runner import mapping

HUGE = 100_000, 100_000
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)
)


def refusal(*words, memory=2 << 30):
    """In a real process, with too little memory for what the input asks."""
    resource = pytest.importorskip("resource")

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    result = run(*MASKCONV, *words, preexec_fn=limit, timeout=60)
    assert result.returncode in (1, 2) and "Traceback" not in result.stderr, result.stderr
    return result.stdout + result.stderr


@pytest.mark.parametrize(
    ("command", "build"),
    [
        ("check", lambda: write("a.png", png_of(*HUGE, 8, 0, [b""]))),
        ("remap", lambda: write("a.png", png_of(*HUGE, 1, 0, [b""]))),
        ("labelme2index", lambda: labelme("a.json", shape(), size=HUGE)),
        ("labelme2coco", lambda: labelme("a.json", shape(), size=HUGE)),
        ("coco2index", lambda: coco("a.json", annotation(), size=HUGE)),
    ],
)
def test_too_many_pixels_are_refused_before_allocating(command, build):
    assert "above the --max-pixels limit of 500,000,000" in refusal(command, build())


@pytest.fixture(scope="module")
def gigabyte_png():
    packer, row = zlib.compressobj(1), bytes(1 + 16_000 * 4)
    packed = b"".join(packer.compress(row) for _ in range(17_000)) + packer.flush()
    header = struct.pack(">IIBB3x", 16_000, 17_000, 8, 6)
    return png_of_chunks((b"IHDR", header), (b"IDAT", packed), (b"IEND", b""))


@pytest.mark.parametrize(
    "command", ["check", "palette", "rgb2index --palette voc --unknown nearest"]
)
def test_an_image_that_does_not_fit_in_memory_is_named(command, gigabyte_png, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    output = refusal(*command.split(), write("big.png", gigabyte_png), memory=1 << 30)
    assert "big.png" in output and "does not fit in memory" in output and "panic" not in output


def test_a_16_bit_image_that_fits_in_memory_only_once_is_named(gigabyte_png, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    header = struct.pack(">IIBB3x", 8_000, 17_000, 16, 6)
    path = write("big.png", png_of_chunks((b"IHDR", header)) + gigabyte_png[33:])
    assert "does not fit in memory" in refusal("check", path)


def test_a_header_alone_sets_no_memory_aside():
    path = write("a.png", png_of(22_000, 22_000, 16, 6, [b""]))
    assert "fewer rows than its header says" in refusal("check", path)


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif"])
def test_the_pixel_limit_can_be_set(suffix):
    path = save("a" + suffix, stripes(0, 1))
    assert check(path, max_pixels=32 * 24).ok
    assert "add --max-pixels 768" in check(path, max_pixels=767).findings[0].hint


def test_a_file_too_large_to_share_the_memory_runs_alone(monkeypatch):
    for number in range(6):
        save(f"in/{number}.png", stripes(0, 1)[: 24 if number % 2 else 2])
    convert("in", "index", out="plain")
    monkeypatch.setattr(mapping, "_PIXEL_BUDGET", 1000)
    monkeypatch.setattr(mapping, "_SMALL", 1)
    assert convert("in", "index", workers=2).findings == ()
    assert contents("out") == contents("plain")


@pytest.mark.parametrize(
    ("flag", "name", "text"),
    [
        ("--palette", "a.yml", "[" * 100_000),
        ("--palette", "a.yml", "[" * 100 + "]" * 100),
        ("--palette", "a.yml", BOMB),
        ("--palette", "a.yml", "&a [*a]"),
        ("--palette", "a.json", "[" * 100_000 + "]" * 100_000),
        ("--config", "a.yml", BOMB),
        ("--config", "a.yml", MERGE_BOMB),
        ("--config", "a.yml", "_base_: a.yml"),
        ("--config", "a.yml", "_BASE_: [./a.yml]"),
        ("--", "a.json", '{"shapes": ' + "[" * 100_000 + "]" * 100_000 + "}"),
    ],
    ids=range(10),
)
def test_absurd_structure_is_refused_with_the_limit(flag, name, text):
    output = refusal("check", flag, write(name, text))
    assert "too-complex" in output and "limit of" in output


@pytest.mark.parametrize(
    "name", ["../x.jpg", "a/../../x.jpg", "..\\x.jpg", "{here}/x.jpg", "C:\\x.jpg", "//a/x.jpg"]
)
@pytest.mark.parametrize("target", ["index", "labelme"])
def test_a_file_name_cannot_lead_out_of_the_output(name, target):
    path = coco("a.json", annotation(), images=[name.format(here=os.getcwd())])
    assert convert(path, "coco", target).ok
    assert len([name for name in os.listdir("out") if name.startswith("x.")]) == 1
    assert sorted(os.listdir()) == ["a.json", "out"]


def test_an_image_path_cannot_lead_out_of_the_output():
    photo("a.jpg")
    labelme("in/deep/a.json", shape(), name="../../a.jpg")
    before = contents(".")
    assert convert("in", "labelme", "coco", copy_images=True).ok
    assert {name for name in contents(".") if not name.startswith("out")} == before.keys()
    assert os.path.isfile("out/images/deep/a.jpg")


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_a_link_cannot_lead_out_of_the_output():
    save("in/deep/a.png", stripes(0, 1))
    os.makedirs("elsewhere"), os.makedirs("out")
    os.symlink("../elsewhere", "out/deep")
    assert "unsafe-name" in cli("index2rgb in -o out").output and not os.listdir("elsewhere")
