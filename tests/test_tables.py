import pytest
from builders import COLORS, write

from maskconv import LabelError, Palette

BONNETAL = """\
dataset:
  labels: {0: background, 1: cat, 2: dog}
  color_map: {0: [0, 0, 0], 1: [0, 0, 255], 2: [255, 128, 0]}
"""
SUPERVISELY = [("background", "#000000"), ("cat", "#FF0000"), ("dog", "#0080FF")]
WITH_COLORS = [
    ("a.csv", "name,r,g,b\nbackground,0,0,0\ncat,255,0,0\ndog,0,128,255"),
    ("a.csv", "Blue;Class;GREEN;Red\n0;background;0;0\n0;cat;0;255\n255;dog;128;0\n;;;\n"),
    (
        "a.csv",
        "\ufeffPets\r\n\r\n label , hex \r\nbackground, #000000\r\ncat,ff0000\r\ndog,#0080ff",
    ),
    ("a.csv", 'index,name,color\n2,dog,"0,128,255"\n0,background,"0,0,0"\n1,cat,"255,0,0"'),
    ("a.csv", "Pets,,,\nname,r,g,b\nbackground,0.0,0,0\n\ncat,255,0,0\ndog,0,128,255\n"),
    ("a.tsv", "class\tr\tg\tb\nbackground\t0\t0\t0\ncat\t255\t0\t0\ndog\t0\t128\t255\n"),
    ("label_colors.txt", "0 0 0\t\tbackground\n255 0 0\tcat\r\n0 128 255\tdog\n"),
    ("labelmap.txt", "# label:color_rgb\nbackground:0,0,0::\ncat:255,0,0::\ndog:0,128,255::\n"),
    ("meta.json", {"classes": [{"title": t, "color": c, "id": 633} for t, c in SUPERVISELY]}),
    ("cfg.yaml", BONNETAL),
]
NAMES_ONLY = [
    ("labels.txt", "__ignore__\nbackground\ncat\n\ndog\n"),
    ("labels.txt", "2: dog\n0: background\n1: cat\n"),
    ("_classes.csv", "Pixel Value, Class\n0, background\n1, cat\n2, dog"),
    ("data.yaml", "path: .\nnames: [background, cat, dog]"),
    ("data.yaml", "names:\n  0: background\n  2: dog\n  1: cat"),
    ("a.json", {"categories": [{"id": 18, "name": "dog"}, {"id": 17, "name": "cat"}]}),
]


@pytest.mark.parametrize(("name", "content"), WITH_COLORS)
def test_tables_with_colors(name, content):
    palette = Palette.load(write(name, content))
    assert dict(zip(palette.names, map(list, palette.colors), strict=True)) == COLORS
    assert palette.names == list(COLORS)


@pytest.mark.parametrize(("name", "content"), NAMES_ONLY)
def test_tables_of_names(name, content):
    assert Palette.load(write(name, content)).names == list(COLORS)


def test_bonnetal_has_no_ignore_value():
    assert Palette.load(write("cfg.yaml", BONNETAL)).ignore_index is None


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "cat,255,0,0\ndog,0,0,255", "no header"),
        ("a.csv", "name,r,g\ncat,1,2", "lacks a color column"),
        ("a.csv", "name,r,g,b\n", "no rows"),
        ("a.csv", "name,color\ncat,255,0,0", "more cells than the header"),
        ("a.csv", "name,r,g,b\ncat,1,2,3\nSource: our survey,,,", "line 3.*a note under"),
        ("a.txt", '"cat:1","2","3::"\n"dog:4","5","6::"', "no header"),
        ("a.txt", "48.8 10.7 5.7 cat\n1 2 3 dog", "not a color"),
        ("a.txt", "1 2 3 cat\n4 5 6 dog\n7 8 bird", "line 3"),
        ("a.xlsx", "PK", "Save the sheet as CSV"),
        ("a.json", {"shapes": []}, "labelme file"),
    ],
)
def test_an_unclear_table_says_what_is_unclear(name, content, words):
    with pytest.raises(LabelError, match=words):
        Palette.load(write(name, content))
