"""No flag that is given twice loses a value."""

import json

import click
import pytest
from builders import cli, contents, load, save, stripes

from maskconv.cli.commands import maskconv as command_line


@pytest.fixture(autouse=True)
def _masks():
    for number in range(4):
        save(f"d/{number}.png", stripes(0, 1, 2))


def test_lists_add_up_and_are_recorded_as_one():
    twice = "--map 1=ignore --map 2=1 --split train=0.5 --split val=0.5"
    assert cli(f"convert d {twice} -o twice").exit_code == 0
    assert cli("convert d --map 1=ignore,2=1 --split train=0.5,val=0.5 -o once").exit_code == 0
    assert (load("twice/0.png") == stripes(0, 255, 1)).all()
    assert contents("twice") == contents("once")
    assert cli(f"convert d {twice} -o once --resume").exit_code == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--map 1=2 --map 1=0", "two meanings"),
        ("--split train=0.8 --split train=0.2", "repeated"),
        ("--palette voc --palette binary", "--palette takes one value"),
        ("--images a --images b", "'a', 'b'"),
        ("--to coco --to rgb", "--to takes one value"),
        ("-o a --out b", "-o takes one value"),
    ],
)
def test_a_contradiction_is_an_error(flags, words):
    result = cli(f"convert d {flags} --json")
    assert result.exit_code == 2
    assert words in json.loads(result.output)["findings"][0]["message"]


def test_one_value_may_be_repeated():
    assert cli("convert d --seed 0 --seed 0 --to index --to index -o a -o a").exit_code == 0


def test_every_flag_with_a_value_sees_all_its_values():
    flags = [p for c in command_line.commands.values() for p in c.params]
    assert [
        p.name for p in flags if isinstance(p, click.Option) and not p.is_flag and not p.multiple
    ] == []
