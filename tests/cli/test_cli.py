import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from builders import (
    COLORS,
    MASKCONV,
    SAMPLES,
    cli,
    colored,
    command_line,
    contents,
    labelme,
    run,
    save,
    shape,
    stripes,
    words_of,
    write,
)

import maskconv


@pytest.fixture
def masks():
    write("palette.json", COLORS)
    return save("in/a.png", colored(stripes(0, 1, 2)))


def on_a_terminal(*words, **environment):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "", "COLUMNS": "60"} | environment
    subprocess.run([*MASKCONV, *words], stdout=theirs, env=environment)
    try:
        return os.read(ours, 4000).decode()
    finally:
        os.close(ours), os.close(theirs)


def test_the_version():
    assert run(*MASKCONV, "--version").stdout == f"maskconv {maskconv.__version__}\n"


def test_help_lists_every_command():
    listed = re.findall(r"^  (\w+)  ", cli(["--help"]).output, re.M)
    assert sorted(listed) == sorted(command_line.commands)


@pytest.mark.parametrize("name", command_line.commands)
def test_help_shows_each_flag_once_in_a_small_group(name):
    groups = re.findall(r"^(\S.*):\n((?:  .*\n)+)", cli([name, "--help"]).output, re.M)
    flags = {title: re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.M) for title, text in groups}
    declared = [flag.opts[-1] for flag in command_line.commands[name].params]
    expected = ["--help", *(word for word in declared if word.startswith("--"))]
    assert sorted(flag for own in flags.values() for flag in own) == sorted(expected)
    assert "More" not in flags and max(map(len, flags.values())) <= 14
    if name == "convert":
        assert next(iter(flags.values()))[:3] == ["--for", "--to", "--out"]


def test_a_summary_begins_with_the_result():
    output = cli(["convert", str(SAMPLES / "cvat"), "-o", "out"]).output
    assert output.startswith("No faults found. 5 files read, 5 written to out.\n")
    assert not re.search("paddle|mmseg|ultralytics|trainer", output, re.I)


def test_help_loads_no_numpy():
    imports = run(sys.executable, "-X", "importtime", "-m", "maskconv", "--help").stderr
    assert "click" in imports and "numpy" not in imports


@pytest.mark.parametrize("name", command_line.commands)
def test_the_example_in_each_help_parses(name):
    examples = cli([name, "--help"]).output.split("Example:")[1].strip().splitlines()
    for program, command, *words in map(words_of, examples):
        assert (program, command) == ("maskconv", name)
        assert command_line.commands[name].make_context(name, words).params


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("rgb2idx", "Did you mean 'rgb2index'?"),
        ("chekc", "Did you mean 'check'?"),
        ("coco2labelme", "convert --from coco --to labelme"),
        ("check --num-clases 2", "--num-classes"),
        ("check --skip colour-mask", "Did you mean 'color-mask'?"),
        ("check --ignore-index never", "Give a number, or none."),
        ("check nowhere", "looked for"),
        ("labelme2index in", "saw 1 .png"),
        ("rgb2index in --palette palette.json --unknown repiar", "Did you mean 'repair'?"),
        ("rgb2index in --palette palette.json -o in", "is the input folder"),
    ],
)
def test_a_run_that_cannot_start_exits_with_2(masks, line, words):
    before, result = contents("."), cli(line)
    assert (result.exit_code, result.stdout) == (2, "") and words in result.stderr
    assert contents(".") == before


def test_errors_exit_with_1_and_warnings_only_when_strict():
    save("in/a.png", stripes(0, 1))
    flags = ["--num-classes 2", "--num-classes 1", "--num-classes 3", "--num-classes 3 --strict"]
    assert [cli(f"check in {more}").exit_code for more in flags] == [0, 1, 0, 1]


def test_the_summary_ends_with_the_settings(masks):
    assert cli("rgb2index in --palette palette.json").stdout.replace("\\", "/") == (
        "No faults found. 1 file read, 1 written to index.\n"
        "Found labels for 1 image at in/a.png, in the format rgb. "
        "The classes are from palette.json.\n\n"
        "index  class       pixels   share  files  objects\n"
        "    0  background     264  34.38%      1        -\n"
        "    1  cat            264  34.38%      1        -\n"
        "    2  dog            240  31.25%      1        -\n\n"
        "num_classes: 3\nignore_index: 255\n"
    )


@pytest.mark.parametrize(
    "line", ["check in", "check nowhere", "palette in", "explain color-mask", "remap in"]
)
def test_json_has_the_same_keys_for_every_command(masks, line):
    result = cli(f"{line} --json")
    printed = json.loads(result.stdout)
    assert printed.keys() == maskconv.Report().to_dict().keys()
    assert printed["ok"] == (result.exit_code == 0)


def test_a_dry_run_reports_the_same_and_writes_nothing(masks):
    before, dry = contents("."), cli("rgb2index in --palette palette.json --json --dry-run")
    assert contents(".") == before
    real = cli("rgb2index in --palette palette.json --json")
    assert json.loads(dry.stdout)["classes"] == json.loads(real.stdout)["classes"]


def test_output_is_replaced_only_on_request(masks):
    write("index/a.png", "mine")
    assert "may be your own work" in cli("rgb2index in --palette palette.json").stderr
    assert contents("index") == {"a.png": b"mine"}
    assert cli("rgb2index in --palette palette.json --overwrite -q").output == ""
    assert contents("index")["a.png"] != b"mine"


def test_list_bad_prints_only_paths():
    result = cli(["check", SAMPLES / "broken", "--list-bad"])
    paths = result.stdout.splitlines()
    assert result.exit_code == 1 and len(paths) == 7 and all(map(os.path.isfile, paths))


def test_explain_reads_a_log_on_stdin():
    assert "holds 76" in cli("explain", b"\xff\nIndexError: Target 76 is out of bounds.").stdout


def test_color_and_wrapping_only_on_a_terminal(masks):
    assert "\x1b[1;31merror" in on_a_terminal("check", "in")
    plain = on_a_terminal("check", "in", NO_COLOR="1")
    assert "error" in plain and "\x1b" not in plain + cli("check in").output
    assert all(len(line) < 60 or "maskconv " in line for line in plain.splitlines())


def test_control_characters_are_neutralized_and_wide_ones_aligned():
    labelme("in/a.json", shape("a\x1b[2J\r\u202eb"), shape("行人", [[9, 9], [20, 9], [20, 20]]))
    output = cli("check in").output
    assert "a\\x1b[2J\\r\\u202eb" in output and not {"\x1b", "\r", "\u202e"} & set(output)
    widths = {len(line) + 2 * ("行人" in line) for line in output.splitlines() if "%" in line}
    assert len(widths) == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_a_file_name_stays_text_in_a_suggested_command():
    name = "-$(touch x) 'a;.png"
    save(name, stripes(0, 1) > 0)
    command = maskconv.check(".").findings[0].hint.split("\nmaskconv ")[1]
    assert run("sh", "-c", f"{shlex.join(MASKCONV)} {command}").returncode == 0
    assert sorted(os.listdir()) == [name, "fixed"]
