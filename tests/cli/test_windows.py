"""Shells, code pages and open files. `make test-windows` runs what needs Windows itself."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from builders import (
    MASKCONV,
    ROOT,
    SAMPLES,
    annotation,
    cli,
    coco,
    command_line,
    convert,
    edit,
    findings_of,
    load,
    load_json,
    photo,
    run,
    save,
    stripes,
    write,
)
from configs import paddleseg

from maskconv import check
from maskconv.cli.windows import expanded
from maskconv.files.lock import locked
from maskconv.messages import shell_word

windows_only = pytest.mark.skipif(os.name != "nt", reason="needs Windows")
FOLDERS = ["my labels", "it's (1) & [2]; a,b ^#@{x}", "标注 数据", "标注", "-a"]


def in_a_pipe(*words, encoding="cp1252"):
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    return subprocess.run([*MASKCONV, *words], capture_output=True, env=environment).stdout


def in_cmd(line):
    return subprocess.run(f'cmd.exe /d /s /c "{line}"', capture_output=True)


def in_powershell(line):
    if not (program := shutil.which("pwsh") or shutil.which("powershell")):
        pytest.skip("needs PowerShell")
    script = write("pasted.ps1", f"{line}\nexit $LASTEXITCODE", "utf-8-sig")
    words = [program, "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File"]
    return subprocess.run([*words, script], capture_output=True)


@pytest.fixture
def _maskconv_is_a_command(monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
    monkeypatch.setenv("POWERSHELL_UPDATECHECK", "Off")


@pytest.mark.usefixtures("_maskconv_is_a_command")
@pytest.mark.parametrize("paste", [pytest.param(in_cmd, marks=windows_only), in_powershell])
@pytest.mark.parametrize("folder", FOLDERS)
def test_a_printed_command_can_be_pasted(folder, paste, monkeypatch):
    save(f"{folder}/猫 1.png", stripes(0, 255))
    if os.name == "nt":
        text = in_a_pipe("check", "--num-classes", "2", "--", folder).decode()
    else:  # PowerShell on Linux reads a line as it does on Windows.
        monkeypatch.setattr("maskconv.messages.shell_word", lambda word, _: shell_word(word, True))
        text = cli(["check", "--num-classes", "2", "--", folder]).stdout
    line, *_ = (one.strip() for one in text.splitlines() if one.strip().startswith("maskconv "))
    result = paste(line)
    assert result.returncode == 0, (line, result.stdout, result.stderr)
    (fixed,) = Path("fixed").rglob("*.png")
    assert fixed.name == "猫 1.png" and (load(fixed) == stripes(0, 1)).all()


@pytest.mark.parametrize(("code_page", "used"), [("cp1252", "utf-8"), ("gbk", "gbk")])
def test_redirected_output_keeps_its_names(code_page, used):
    save("标注/a.png", stripes(0, 255))
    text = in_a_pipe("check", "标注", encoding=code_page).decode(used)
    assert any("maskconv " in line and "标注" in line for line in text.splitlines())


def test_only_paths_are_expanded(monkeypatch):
    monkeypatch.setenv("USERPROFILE" if os.name == "nt" else "HOME", "home")
    masks = [os.path.normpath(write(name, "")) for name in ("m[1]/a.png", "m[1]/b.png")]
    write("c.png", "")
    words = ["check", "-q", os.path.join("m[1]", "*.png"), "--include", "*.png", "*.x", "$PATH"]
    assert expanded(words, command_line) == [*words[:2], *masks, *words[3:]]
    assert expanded(["convert", "-o", "~", "~a"], command_line) == ["convert", "-o", "home", "~a"]
    assert expanded(["explain", "*"], command_line) == ["explain", "*"]


def test_a_path_may_have_forward_slashes():
    coco("a/b/train.json", annotation())
    photo("a/photos/a.jpg")
    assert check("a/b", images="a/photos").ok
    assert convert("a/b", "coco", out="c/d", images="a/photos").ok and check("c/d").ok


def test_include_gets_its_pattern():
    save("beside.png", stripes(0, 1))
    save("in/a.png", stripes(0, 1))
    save("in/b.bmp", stripes(0, 9))
    result = run(*MASKCONV, "check", "in", "--include", "*.png", "--num-classes", "2")
    assert result.returncode == 0, result.stdout + result.stderr


def test_another_process_holds_the_lock_until_it_is_killed():
    save("in/a.png", stripes(0, 1))
    code = "from maskconv.files.lock import locked\nwith locked('输出 1'): input('locked\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as other:
        other.stdout.readline()
        found = findings_of(convert, "in", "index", out="输出 1")
        other.kill()
    assert [finding.rule for finding in found] == ["output-busy"]
    assert convert("in", "index", out="输出 1").ok
    with locked("输出 1"):
        pass
    assert not os.path.exists("输出 1/.maskconv.lock")


def test_lists_and_coco_files_have_the_same_bytes_on_every_system():
    save("in/街道/a b.png", stripes(0, 1))
    photo("photos/街道/a b.jpg")
    convert("in", "index", images="photos")
    assert Path("out/all.txt").read_bytes() == "../photos/街道/a b.jpg\t街道/a b.png\n".encode()
    convert("in", "index", "coco", "coco", images="photos")
    assert load_json("coco/annotations.json")["images"][0]["file_name"] == "街道/a b.jpg"


@windows_only
def test_an_output_that_is_open_elsewhere_is_named_and_kept():
    save("in/a.png", stripes(0, 1))
    convert("in", "index")
    save("in/a.png", stripes(1, 0))
    with open("out/a.png", "rb"):
        (finding,) = findings_of(convert, "in", "index", overwrite=True)
    assert finding.rule == "cannot-write" and finding.hint.startswith("Close the program")
    assert (load("out/a.png") == stripes(0, 1)).all()
    assert convert("in", "index", overwrite=True).ok and check("out").ok


@windows_only
def test_an_input_that_is_open_elsewhere_is_named():
    import _winapi

    path = save("in/a.png", stripes(0, 1))
    unshared = _winapi.CreateFile(path, _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
    found = findings_of(check, "in")
    _winapi.CloseHandle(unshared)
    assert found[0].rule == "unreadable-file" and found[0].hint.startswith("Close the program")


def test_fix_names_the_drives_where_a_config_spans_two():
    if ROOT.drive == Path.cwd().drive:
        pytest.skip("needs the checkout and the temporary folder on two Windows drives")
    config, scenes = paddleseg(), SAMPLES / "scenes"
    edit("data/train.txt", "images/0.jpg", str(scenes / "photos/street_01.jpg"))
    result = cli(["fix", "--config", config, "--images", str(scenes / "photos"), "-o", "fixed"])
    assert result.exit_code == 2 and ROOT.drive in result.output and not os.path.exists("fixed")
