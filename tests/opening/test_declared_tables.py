"""The class table that came with a dataset is used, or the run stops."""

import os

import numpy as np
import pytest
from builders import cli, findings_of, labelme, load, photo, save, shape, stripes, write
from following import printed_commands

import maskconv

MASK = stripes(0, 1, 2)
NAMES = ["ground", "deer", "rider"]
COLORS = [[0, 0, 0], [64, 128, 64], [0, 128, 192]]  # CamVid has these too.
HEX = [f"#{bytes(color).hex()}" for color in COLORS]
ROWS = list(zip(range(3), NAMES, COLORS, strict=True))


def masks(mask=MASK, colors=None):
    for key in ("p0", "p1", "p2"):
        photo(f"in/images/{key}.jpg")
        save(f"in/masks/{key}.png", mask if colors is None else np.array(colors, np.uint8)[mask])


def shapes(key="a"):
    labelme(f"in/{key}.json", shape("zebra"), shape("ant"), name=f"{key}.jpg")
    photo(f"in/{key}.jpg")


def names(**options):
    report = maskconv.convert("in", "out", **options)
    assert report.ok, report.findings
    return [row.name for row in report.classes]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("dataset_meta.json", {"label_map": dict(enumerate(NAMES)), "segmentation_colors": COLORS}),
        ("x.json", {"label_map": {i: n for i, n, _ in ROWS[::-1]}, "colors": COLORS}),
        ("config_v1.2.json", {"labels": [{"name": n, "color": c} for _, n, c in ROWS], "v": 1.2}),
        ("x.json", dict(zip(HEX, NAMES, strict=True))),
        ("x.json", [{"id": i, "name": n, "color": c} for i, n, c in ROWS[::-1]]),
        ("x.json", {i: {"name": n, "rgb": c} for i, n, c in ROWS}),
        ("x.json", {"about": {"class_names": NAMES, "palette": COLORS}}),
        ("x.yaml", "".join(f"- label: {n}\n  colour: {c}\n  note: x\n" for _, n, c in ROWS)),
        ("x.txt", "".join(f"{n} {tuple(c)}\n" for _, n, c in ROWS)),
        ("x.txt", "".join(f"{i} {n} {r} {g} {b}\n" for i, n, (r, g, b) in ROWS)),
        ("meta/x.csv", "name,hex\n" + "".join(f"{n},{HEX[i]}\n" for i, n, _ in ROWS)),
    ],
)
def test_a_table_of_colors_is_known_by_its_content(name, content):
    masks(colors=COLORS)
    write(f"in/{name}", content)
    assert names() == NAMES and np.array_equal(load("out/p0.png"), MASK)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.json", {"rider": 2, "ground": 0, "deer": 1}),
        ("x.yaml", "0: ground\n1: deer\n2: rider"),
        ("x.json", {"categories": [{"id": i, "name": n} for i, n, _ in ROWS]}),
        ("x.json", {"label2id": {n: i for i, n, _ in ROWS}}),
        ("x.txt", "ground = 0\ndeer = 1\nrider = 2"),
        ("pets.yaml", "train: images\nval: images\nnames: [ground, deer, rider]"),
        ("x.txt", '{\n\t"class_names": ["ground", "deer", "rider"]\n}'),
        ("x.txt", "{0: 'ground', 1: 'deer', 2: 'rider'}"),
        ("x.xml", "<a>" + "".join(f'<class id="{i}">{n}</class>' for i, n, _ in ROWS) + "</a>"),
        (
            "labels.xml",
            "<a>"
            + "".join(f"<label><id>{i}</id><name>{n}</name></label>" for i, n, _ in ROWS[::-1])
            + "</a>",
        ),
        ("x.pbtxt", "".join(f"item {{\n id: {i} # }}\n name: '{n}'\n}}\n" for i, n, _ in ROWS)),
        ("images/classes.txt", "ground\ndeer\nrider"),
        ("images/x.txt", "0 ground\n1 deer\n2 rider"),
        ("obj.names", "ground\ndeer\nrider"),
        ("类别.txt", "ground\ndeer\nrider"),
    ],
)
def test_a_table_of_names_is_known_by_its_content(name, content):
    masks()
    write(f"in/{name}", content)
    assert names() == NAMES and np.array_equal(load("out/p0.png"), MASK)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("README.txt", "Our classes\nbackground\nand others"),
        ("about.txt", "These are the classes.\nThe background is black.\nSee the paper."),
        ("requirements.txt", "numpy\ntorch\nlabelme"),
        ("people.txt", "ann\nbob\neve"),
        ("labels.txt", "p0.png\np1.png\np2.png"),
        ("train_labels.txt", "p0\np1\np2"),
        ("labels.csv", "id,label\np0,cat\np1,dog\np2,cat"),
        ("labels.csv", "image,label\np0,cat\np1,dog\np2,owl"),
        ("run.txt", "0 loss=0.9\n1 loss=0.5\n2 loss=0.4"),
        ("config.yaml", "seed: 0\ngpus: 1\nworkers: 2"),
        ("config.yaml", "epochs: 9\nclass_names: [a, b, c]"),
        ("class_counts.json", {"a": 0, "b": 1, "c": 2}),
        ("color_calibration.json", {"gain": 1.5}),
        ("kinds.json", {"a": 0, "b": 7}),
        ("pip.txt", "labelme\nnumpy\ntorch"),
        ("folders.txt", "images\nlabels\nmasks"),
        ("compose.yml", "services:\n  web:\n    labels: [a, b, c]"),
        ("labels.txt", "The labels were drawn in 2020.\nSee the paper."),
        ("label_tool.txt", "我们使用了标注工具。".encode("gbk")),
        ("labels.xlsx", b"PK"),
        ("x.txt", "images\nmasks"),
        ("x.txt", "下载数据。\n然后解压。".encode("gbk")),
        ("x.csv", "id,name,age\n1,Ann,34\n2,Bob,51\n3,Eve,29"),
        ("x.csv", "id,label\n1,cat\n2,dog\n3,cat\n4,cat"),
        ("x.xml", '<project><item name="a"/><label for="b">B</label></project>'),
        ("x.xml", "<unclosed>"),
        ("p9.xml", "<annotation><object><name>cat</name></object></annotation>"),
        ("graph.pbtxt", 'node { name: "a" op: "Add" }\nnode { name: "b" op: "Mul" }'),
        ("images/labels.txt", "p0.jpg 1\np1.jpg 0\np2.jpg 1"),
        ("classes.py", "class Net: ..."),
    ],
)
def test_other_files_are_no_tables(name, content):
    masks()
    write(f"in/{name}", content)
    assert names() == ["background", "class_1", "class_2"]


@pytest.mark.parametrize("name", ["labels.txt", "animals.txt"])
def test_label_files_do_not_crowd_out_the_table(name):
    for number in range(15):
        shapes(f"color_{number}")
    write(f"in/{name}", "_background_\nzebra\nant")
    write("in/people.txt", "ann\nbob")
    assert names() == ["_background_", "zebra", "ant"]


@pytest.mark.parametrize("dataset", [masks, shapes])
@pytest.mark.parametrize(
    ("name", "content", "rule"),
    [
        ("palette.yml", "classes:\n- {name: zebra\n- {name: ant}", "syntax-error"),
        ("classes.json", '{"zebra": 1, "ant" 2}', "syntax-error"),
        ("labels.txt", "background\nzebra\nant\n裂缝".encode("gbk"), "text-encoding"),
        ("my_classes.csv", "name,index\nzebra,0\nant,7", "bad-palette"),
        ("data.yaml", "names: [zebra, ant", "syntax-error"),
        ("pets.yaml", "names: [zebra, ant", "syntax-error"),
        ("x.json", '{"classes": ["zebra", "ant"],}', "syntax-error"),
        ("x.csv", "id,name\n0,背景\n1,裂缝".encode("gbk"), "text-encoding"),
        ("x.yaml", "labels:\n  0: zebra\n  1: ant\ncolor_map:\n  0: [1, 2, 3]", "bad-palette"),
        ("x.csv", "id,name\n0,ground\n1,zebra\nz,ant", "bad-palette"),
        ("x.txt", "0 background\n1 zebra\n1 ant", "bad-palette"),
        ("x.txt", "背景\n斑马\n蚂蚁".encode("gbk"), "text-encoding"),
        ("x.xml", '<a><class id="1">zebra</class><class id="2">ant</a>', "syntax-error"),
        ("x.pbtxt", "item { id: 1 name: 'zebra' }\nitem { id: 2 name: 'ant }", "bad-palette"),
        ("classes.xlsx", b"PK", "bad-palette"),
        ("dataset.json", {"channel_names": {}, "labels": {"all": [1, 2]}}, "bad-palette"),
    ],
)
def test_a_table_that_cannot_be_read_stops_every_command(dataset, name, content, rule):
    dataset()
    write(f"in/{name}", content)
    for command in (maskconv.convert, maskconv.check, maskconv.draft_palette, maskconv.fix):
        first = findings_of(command, "in")[0]
        assert (first.rule, os.path.basename(first.path)) == (rule, name)
    assert os.listdir() == ["in"]


def test_palette_encoding_applies_to_a_table_that_was_found():
    shapes()
    write("in/labels.txt", "background\nzebra\nant\n裂缝", "gbk")
    assert names(palette_encoding="gbk") == ["background", "zebra", "ant", "裂缝"]


def test_no_preset_is_taken_over_a_file_with_the_masks_colors():
    masks(colors=COLORS)
    write("in/x.json", {"things": [f"deer is {COLORS[1]}", f"rider is {COLORS[2]}"]})
    assert os.path.basename(findings_of(maskconv.convert, "in", "out")[0].path) == "x.json"


def test_an_odd_name_does_not_hide_a_table_of_colors():
    masks(colors=COLORS)
    write("in/x.json", dict(zip(["<none>", "deer", "misc."], COLORS, strict=True)))
    assert names() == ["<none>", "deer", "misc."]


def test_colors_are_not_taken_without_names_that_cannot_be_read():
    masks(colors=COLORS)
    write("in/x.json", {"label_map": {0: None, 1: "deer", 2: "rider"}, "colors": COLORS})
    assert findings_of(maskconv.convert, "in", "out")[0].rule == "bad-palette"


def test_no_preset_is_taken_over_a_list_of_names():
    masks(stripes(0, 1, 2, 3), [*COLORS, [128, 128, 128]])
    assert "Sky" in [row.name for row in maskconv.convert("in", "guessed").classes]
    write("in/classes.txt", "\n".join(NAMES))
    assert findings_of(maskconv.convert, "in", "out")[0].rule == "unclear-dataset"
    masks(colors=[[0, 0, 0], [128, 0, 0], [0, 128, 0]])
    assert names() == NAMES and np.array_equal(load("out/p0.png"), MASK)


@pytest.mark.parametrize(
    "colors",
    [[[0, 0, 0], [255, 0, 0]], [[0, 0, 0], [1, 0, 0], [2, 0, 0]], [[9, 9, 200], [200, 9, 9]]],
)
def test_a_list_of_names_beside_color_masks_is_not_dropped(colors):
    listed = NAMES[: len(colors)]
    masks(stripes(*range(len(colors))), colors)
    write("in/classes.txt", "\n".join(listed))
    result = cli(["convert", "in", "-o", "out"])
    assert "classes.txt" in result.output
    if colors == [[0, 0, 0], [255, 0, 0]]:
        assert maskconv.Palette.load("out/palette.yml").names == listed
    else:
        assert result.exit_code == 2 and cli(printed_commands("convert in")[0]).exit_code == 0


@pytest.mark.parametrize("name", ["labels.xlsx", "colormap.toml", "class_colors.py"])
def test_no_preset_is_taken_over_a_type_of_file_that_is_not_read(name):
    masks(stripes(0, 1, 2, 3), [*COLORS, [128, 128, 128]])
    write(f"in/{name}", "deer")
    assert name in findings_of(maskconv.convert, "in", "out")[0].message
    (command,) = printed_commands("convert in")
    assert "camvid" in command and cli([*command, "-o", "published"]).exit_code == 0
    rows = "".join(f"{n},{r},{g},{b}\n" for _, n, (r, g, b) in ROWS)
    write("in/classes.csv", f"name,r,g,b\n{rows}wall,128,128,128")
    assert names() == [*NAMES, "wall"]


def test_names_and_colors_in_two_files():
    masks(colors=COLORS)
    write("in/classes.txt", "\n".join(NAMES))
    write("in/colors.json", COLORS)
    assert names() == NAMES


def test_two_tables_that_differ_are_a_question_for_objects():
    shapes()
    write("in/labels.txt", "background\nzebra\nant")
    write("in/classes.txt", "ant\nzebra")
    firsts = set()
    for number, words in enumerate(printed_commands("convert in")):
        assert cli([*words, "-o", f"out{number}"]).exit_code == 0
        firsts.add(maskconv.Palette.load(f"out{number}/palette.yml").names[1])
    assert firsts == {"ant", "zebra"}


def test_label_mapping_and_masks_dir():
    masks(stripes(2, 1, 0))
    save("in/gt/p0.png", MASK)
    mapping = "label_mapping: {0: ignore_label, 1: 0, 2: 1, 3: 2}"
    write("in/data.yaml", f"masks_dir: gt\nnames: [road, car, bus]\n{mapping}")
    assert names() == ["road", "car", "bus"]
    assert np.array_equal(load("out/p0.png"), stripes(255, 0, 1))


@pytest.mark.parametrize(
    ("name", "content", "void"),
    [
        ("dataset.json", {"channel_names": {}, "labels": {"a": 0, "b": 1, "ignore": 2}}, 2),
        ("classes.txt", "0 a\n1 b\n255 void", 255),
        ("classes.json", {"a": 0, "b": 1, "unlabeled": 255}, 255),
        ("classes.json", {"labels": ["a", "b", "edge"], "ignore_index": 2}, 2),
        (
            "config.json",
            {
                "labels": [
                    {"name": n, "evaluate": len(n) < 2} for n in ("a", "b", "void--unlabeled")
                ]
            },
            2,
        ),
    ],
)
def test_a_declared_void_stays_void(name, content, void):
    masks(stripes(0, 1, void))
    write(f"in/{name}", content)
    assert names() == ["a", "b"] and np.array_equal(load("out/p0.png"), stripes(0, 1, 255))


def test_255_after_other_grays_is_a_class():
    masks(stripes(0, 128, 255))
    write("in/classes.json", {0: "ground", 128: "deer", 255: "rider"})
    assert names() == NAMES and np.array_equal(load("out/p0.png"), MASK)


def test_yolo_has_its_names_from_any_plain_table():
    photo("in/images/a.jpg")
    write("in/labels/a.txt", "1 0.1 0.1 0.4 0.1 0.4 0.5")
    write("in/pets.names", "zebra\nant")
    assert names() == ["background", "zebra", "ant"]


@pytest.mark.parametrize(
    ("colors", "expected", "words"),
    [
        ([color[::-1] for color in COLORS], NAMES, "red and blue exchanged"),
        ([*COLORS[:2], [0, 130, 190]], NAMES, "gives 'rider' the color (0, 128, 192)"),
        ([*COLORS[:2], [9, 9, 200]], [*NAMES, "color_0909c8"], "lacks the masks' colors (9, 9"),
        (
            [[0, 0, 0], [9, 9, 200], [200, 9, 9]],
            ["background", "color_0909c8", "color_c80909"],
            "deer",
        ),
        (None, [*NAMES, "id_7"], "lacks the masks' values 7"),
    ],
)
def test_palette_fits_the_table_to_the_masks(colors, expected, words):
    masks(MASK if colors else stripes(0, 1, 7), colors)
    write("in/classes.json", dict(zip(NAMES, COLORS, strict=True)))
    assert cli("convert in -o failed").exit_code != 0
    assert words in " ".join(maskconv.draft_palette("in", dry_run=True).notes)
    (command,) = printed_commands("palette in")
    assert cli([*command, "-o", "out"]).exit_code == 0
    assert maskconv.Palette.load("out/palette.yml").names == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.txt", "1 deer\n2 rider"),
        ("classes.txt", "1 deer\n2 rider"),
        ("x.csv", "id,name\n1,deer\n2,rider"),
        ("map.pbtxt", "item{id:1 name:'/m/1' display_name:'deer'} item{id:2 name:'rider'}"),
    ],
)
def test_a_table_that_starts_at_1_leaves_0_for_the_background(name, content):
    masks()
    write(f"in/{name}", content)
    assert names() == ["background", "deer", "rider"] and np.array_equal(load("out/p0.png"), MASK)


UNNAMED = ["background", "class_1", "class_2"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("x.txt", "ground\ndeer\nrider", [NAMES, ["background", *NAMES], UNNAMED]),
        ("x.txt", "deer\nrider", [["background", "deer", "rider"], UNNAMED]),
        ("x.txt", "1 ground\n2 deer\n3 rider", [NAMES, ["background", *NAMES], UNNAMED]),
        ("classes.txt", "1 ground\n2 deer\n3 rider", [NAMES, ["background", *NAMES]]),
    ],
)
def test_a_list_that_may_name_the_classes_is_a_question(name, content, expected):
    masks()
    write(f"in/{name}", content)
    found = []
    for number, words in enumerate(printed_commands("convert in")):
        assert cli([*words, "-o", f"out{number}"]).exit_code == 0
        assert np.array_equal(load(f"out{number}/p0.png"), MASK)
        found.append(maskconv.Palette.load(f"out{number}/palette.yml").names)
    assert found == expected


def test_a_list_with_a_background_names_masks_in_vocs_colors():
    masks(colors=[[0, 0, 0], [128, 0, 0], [0, 128, 0]])
    write("in/x.txt", "background\ndeer\nrider")
    assert names() == ["background", "deer", "rider"]


@pytest.mark.parametrize(("encoding", "listed"), [("gbk", "裂缝 剥落"), ("cp1251", "яма люк")])
def test_a_list_of_the_labels_in_another_encoding_stops(encoding, listed):
    labelme("in/a.json", *map(shape, listed.split()), name="a.jpg")
    photo("in/a.jpg")
    write("in/x.txt", listed.replace(" ", "\n"), encoding)
    assert findings_of(maskconv.convert, "in", "out")[0].rule == "text-encoding"
    assert names(palette_encoding=encoding) == ["background", *listed.split()]
