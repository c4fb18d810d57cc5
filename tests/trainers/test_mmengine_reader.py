"""MMEngine's Python configs are read without being run."""

import os
import sys

import pytest
from builders import write
from mmengine_configs import BASE, EXAMPLES, NEW, model, new, old

from maskconv import LabelError
from maskconv.trainers.python_config.reader import UnreadBase, read_config
from maskconv.trainers.python_config.values import UNKNOWN


def read(files):
    for name, text in ({"main.py": files} if isinstance(files, str) else files).items():
        write(name, text)
    return read_config("main.py")


def refusal(files):
    with pytest.raises(LabelError) as caught:
        read(files)
    return caught.value.findings[0]


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples(name):
    files, expected = EXAMPLES[name]
    tree = read(files).tree
    assert {key: tree[key] for key in expected} == expected


def test_each_key_has_its_file_and_line():
    text = "a = {{\n_base_.n}}\nmodel = dict(\n  head=dict(\n    num_classes=3))"
    head = read(old(text)).tree["model"]["head"]
    assert head.where("num_classes") == ("main.py", "line 6")
    assert head.where("type") == ("base.py", "line 2")


def test_a_file_saved_on_windows():
    text = "\ufeff# 类别\r\nnames = ('背景',)\r\nroot = 'D:\\data'\r\n"
    assert read(text).tree == {"names": ("背景",), "root": "D:\\data"}


def test_nothing_is_run():
    files = {
        "mine.py": "open('imported', 'w')",
        "main.py": "import mine\na = dict(b=open('ran', 'w'), c=mine.N, d=1)",
    }
    assert read(files).tree["a"] == {"b": UNKNOWN, "c": UNKNOWN, "d": 1}
    assert sorted(os.listdir()) == ["main.py", "mine.py"]


@pytest.mark.parametrize(
    "code",
    [
        "change(head)",
        "change([heads])",
        "if unknown():\n    head['n'] = 2",
        "for each in heads:\n    each['n'] = 2\n    break",
        "while True:\n    heads[0]['n'] = 2",
        "heads[unknown()]['n'] = 2",
        "(head if unknown() else {})['n'] = 2",
        "head.update(unknown())",
        "head[unknown()] = 2",
        "head |= dict(n=2)",
        "head.clear()",
        "def change():\n    later['n'] = 2\nlater = head\nchange()",
        "if unknown():\n    head = {}\nhead['n'] = 2",
        "[each.update(n=2) for each in heads if unknown()]",
    ],
)
def test_what_unreadable_code_may_change_is_unknown(code):
    tree = read(f"head = dict(n=1)\nheads = [head]\nmodel = dict(head=head, k=5)\n{code}").tree
    assert tree["model"].section("head").get("n") is UNKNOWN
    assert tree["model"]["k"] == 5


@pytest.mark.parametrize(
    "code",
    [
        "exec('n = 2')",
        "globals()['n'] = 2",
        "from mine import *",
        "try:\n    n = 2\nexcept OSError:\n    pass",
        "def change():\n    global n\n    n = 2\nn = 1\nchange()",
        "n = 1 / 0",
        "n = misspelled",
    ],
)
def test_a_variable_that_unreadable_code_may_set_is_unknown(code):
    assert read(f"n = 1\n{code}").tree["n"] is UNKNOWN


def test_unreadable_code_leaves_the_rest_of_the_base_known():
    tree = read(old("change(_base_.model.sizes)")).tree
    assert tree["model"] == {**model()["model"], "sizes": UNKNOWN}


def test_a_missing_base_leaves_only_what_the_file_sets():
    config = read("\n_base_ = ['gone.py', 'absent::a/b.py']\nmodel = dict(head=dict(n=3))")
    place = ("main.py", "line 2")
    assert config.unread_bases == [
        UnreadBase("gone.py", place),
        UnreadBase("absent::a/b.py", place),
    ]
    head = config.tree["model"]["head"]
    assert (head["n"], head.get("ignore_index", 255)) == (3, UNKNOWN)
    assert config.tree.section("train_dataloader").get("dataset") is UNKNOWN


def test_a_base_in_a_package_is_found_without_importing_it(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    write("mmfake/__init__.py", "raise SystemExit")
    write("mmfake/.mim/configs/fcn/base.py", BASE)
    write("mmfake/configs/base.py", BASE)
    head = read("_base_ = 'mmfake::fcn/base.py'").tree["model"]["head"]
    assert head == {"type": "FCN", "num_classes": 19, "_scope_": "mmfake"}
    assert read(NEW.replace(".base", "mmfake.configs.base")).tree["n"] == 19
    assert "mmfake" not in sys.modules


def test_an_imported_type_is_its_name():
    files = new("data = dict(type=kind)")
    files["base.py"] = "from mmdet.datasets import CocoDataset as Coco\nkind = Coco"
    assert read(files).tree["data"] == {"type": "CocoDataset"}


def test_environment_variables(monkeypatch):
    monkeypatch.setenv("MASKCONV_DATA", "here")
    tree = read("a = '{{$MASKCONV_DATA:data}}/train'\nb = '{{$MASKCONV_NOT_SET:}}/train'").tree
    assert tree == {"a": "here/train", "b": UNKNOWN}


@pytest.mark.parametrize(
    ("files", "rule", "words"),
    [
        ("a = 1\nb = dict(c=1 d=2)", "syntax-error", "not valid Python"),
        (old("n = dict(a=1)"), "bad-config", "n is a dict here, but not in base.py, line 1"),
        (
            {"a.py": BASE, "b.py": BASE, "main.py": "\n_base_ = ['a.py', 'b.py']"},
            "bad-config",
            "two bases set n: a.py and b.py",
        ),
        ("\n_base_ = 'main.py'", "too-complex", "cycle"),
    ],
)
def test_what_mmengine_refuses_is_named_with_its_line(files, rule, words):
    finding = refusal(files)
    assert (finding.rule, finding.path, finding.location) == (rule, "main.py", "line 2")
    assert words in finding.message


def test_the_styles_cannot_mix():
    assert refusal({**new(""), "base.py": "_base_ = []"}).rule == "bad-config"


LIMITS = {
    "product": "a = [0] * 10**12",
    "power": "a = 9 ** 9 ** 9",
    "squares": "a = 9\n" + "a = a * a\n" * 50,
    "range": "a = [i for i in range(10**12)]",
    "doubled text": "a = 'x'\n" + "a = f'{a}{a}'\n" * 50,
    "shared lists": "a = [0]\n" + "a = [a, a]\n" * 50,
    "list in itself": "a = []\na.append(a)",
    "long sum": "a = 1" + " + 1" * 5000,
    "large file": "#" * 1_000_001,
    "many files": {f"{i or 'main'}.py": f"_base_ = '{i + 1}.py'" for i in range(102)},
}


@pytest.mark.parametrize("name", LIMITS)
def test_input_past_a_limit_is_refused(name):
    assert refusal(LIMITS[name]).rule == "too-complex"
