"""The installed command, outside the checkout, as a user types it in a folder of data."""

import configparser
import os
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path
from urllib import request

import psutil
import pytest
from builders import ROOT, SAMPLES, load, load_json, run, words_of, write

PROJECT = ("maskconv", "setup.cfg", "setup.py", "pyproject.toml", "README.md", "LICENSE")


def succeed(*words, **options):
    result = run(*words, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def from_a_wheel(pip):
    succeed(*pip, "wheel", "--no-deps", "./project")
    return next(Path().glob("maskconv-*.whl"))


def from_a_git_url(_):
    if not shutil.which("git"):
        pytest.skip("needs git")
    git = ["git", "-C", "project", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        succeed(*git, *words)
    return "git+" + Path("project").resolve().as_uri()


@pytest.fixture
def scripts(monkeypatch):
    """The programs of an empty environment, beside a copy of the project."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    os.mkdir("project")
    for name in PROJECT:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, f"project/{name}")
    succeed(sys.executable, "-m", "venv", "--without-pip", "venv")
    return Path("venv", "Scripts" if os.name == "nt" else "bin").resolve()


@pytest.mark.parametrize("source", [from_a_wheel, from_a_git_url])
def test_the_commands_work_as_typed(source, scripts):
    pip = [sys.executable, "-m", "pip", "--python", scripts.parent]
    succeed(*pip, "install", "--no-deps", source(pip[:3]))
    shutil.rmtree("project", ignore_errors=True)

    home = succeed(scripts / "python", "-c", "import maskconv; print(maskconv.__path__[0])")
    assert Path(home).is_relative_to(Path("venv").resolve()) and Path(home, "py.typed").exists()
    for parts in ("report/page_parts", "report/viewer/static"):
        assert sorted(os.listdir(Path(home, parts))) == sorted(
            os.listdir(ROOT / "maskconv" / parts)
        )
    # The dependencies are borrowed, to save downloading them again.
    write(Path(home).parent / "borrowed.pth", "\n".join(site.getsitepackages()))

    shutil.copytree(SAMPLES / "scenes", "data")
    succeed(scripts / "maskconv", "rgb2index", "--palette", "palette.yml", cwd="data")
    succeed(scripts / "maskconv", "labelme2coco", "--remap-ids", cwd="data")
    succeed(scripts / "maskconv", "check", "index", "--report", "a.html", cwd="data")
    assert load("data/index/masks/street_01.png").max() == 5
    assert [c["id"] for c in load_json("data/coco/annotations.json")["categories"]] == [*range(5)]
    words = ["convert", "labelme", "--images", "photos", "--for", "paddleseg", "-o", "train"]
    assert "tools/train.py" in succeed(scripts / "maskconv", *words, cwd="data")
    succeed(scripts / "maskconv", "fix", "masks", "-o", "fixed", cwd="data")
    assert load("data/fixed/street_01.png").max() == 5
    watched = succeed(scripts / "maskconv", "watch", "--", scripts / "python", "-c", "pass")
    assert "neither PyTorch nor Paddle" in watched  # Only the probe can tell.


def run_the_readme(scripts):
    """Its commands, and then its Python."""
    blocks = re.findall(
        r"^```(\w+)\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.M | re.S
    )
    shutil.rmtree("out", ignore_errors=True)
    lines = [line for kind, body in blocks if kind == "sh" for line in body.splitlines()]
    commands = [words[1:] for words in map(words_of, lines) if words[0] == "maskconv"]
    assert {"check", "convert", "view", "fix"} <= {words[0] for words in commands}
    for words in commands:
        if words[0] == "view":
            assert b"maskconv" in page_of_the_viewer([scripts / "maskconv", *words, "--no-browser"])
        else:
            result = run(scripts / "maskconv", *words)
            assert result.returncode == ("samples/broken" in words), result.stdout + result.stderr
    succeed(scripts / "python", "-c", *(body for kind, body in blocks if kind == "python"))


def page_of_the_viewer(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            address = next(line.strip() for line in viewer.stdout if "http://" in line)
            opener = request.build_opener(request.ProxyHandler({}), request.HTTPCookieProcessor())
            with opener.open(address) as answer:
                return answer.read()
        finally:
            for process in [*psutil.Process(viewer.pid).children(recursive=True), viewer]:
                process.kill()


@pytest.mark.long
@pytest.mark.parametrize("source", [from_a_wheel, from_a_git_url])
def test_the_readme_runs_without_the_extras_and_with_them(source, scripts):
    pip = [sys.executable, "-m", "pip", "--python", scripts.parent]
    place = source(pip[:3])
    address = place.resolve().as_uri() if isinstance(place, Path) else place
    address = address.replace("git+file://", "git+file://localhost")  # Old pips need a host.
    shutil.copytree(SAMPLES, "samples")
    check = [scripts / "maskconv", "check"]
    # That CRS lies within a meter of the sample's own, but has to be reprojected.
    needing = [[*check, "samples/volumes"], [*check, "samples/maps", "--crs", "EPSG:25833"]]

    succeed(*pip, "install", "--no-compile", f"maskconv @ {address}")
    run_the_readme(scripts)
    for command in needing:
        result = run(*command)
        assert result.returncode and "python -m pip install" in result.stdout + result.stderr

    succeed(*pip, "install", "--no-compile", f"maskconv[geo,volumes] @ {address}")
    run_the_readme(scripts)
    for command in needing:
        assert "missing-extra" not in (output := run(*command).stdout) and "files read" in output


def lines_for_a_trainer():
    section = (ROOT / "docs/install.md").read_text("utf-8").split("## Beside a trainer")[1]
    return re.search(r"```shell\n(.*?)```", section, re.S)[1].splitlines()


def test_the_lines_for_a_trainer_name_every_dependency_but_opencv_and_kornia():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    needed = setup["options"]["install_requires"].strip().splitlines()
    named = [word for word in words_of(lines_for_a_trainer()[1]) if ">=" in word]
    assert named == [name for name in needed if not name.startswith(("opencv", "kornia"))]


@pytest.mark.long
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="numpy 1.26 has no wheel for it")
def test_the_lines_for_a_trainer_leave_its_numpy_and_opencv_alone(scripts):
    python, own = scripts / "python", ["numpy==1.26.4", "opencv-python-headless==4.10.0.84"]
    succeed(python, "-m", "ensurepip")
    succeed(python, "-m", "pip", "install", "--no-compile", *own)
    for line in lines_for_a_trainer():
        subprocess.run(
            f'"{python}"' + line.removeprefix("python"), cwd="project", shell=True, check=True
        )
    installed = succeed(python, "-m", "pip", "list", "--format=freeze").split()
    assert [one for one in installed if one.startswith(("numpy", "opencv"))] == own

    shutil.copytree(SAMPLES / "scenes", "data")
    words = ["convert", "masks", "--from", "rgb", "--palette", "palette.yml", "--images", "photos"]
    succeed(scripts / "maskconv", *words, "--for", "paddledetection", "-o", "out", cwd="data")
    assert load_json("data/out/train.json")["annotations"]  # OpenCV traced these.
