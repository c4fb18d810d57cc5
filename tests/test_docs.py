"""The manual against the code. Run this file to rewrite docs/rules.md."""

import re
import shutil
import sys

import pytest
from builders import MASKCONV, ROOT, SAMPLES, cli, command_line, edit, load, need, run, write

import maskconv
from maskconv.commands.explain import catalog

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(?:`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
RULES_HEAD = """\
# Rules

An error will crash or corrupt training, or stops a run. A warning might. `check --skip RULE`
silences a rule, `--strict` makes warnings fail, and `maskconv explain RULE` prints its text.

| Rule | Severity | Meaning |
|---|---|---|
"""


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def rules_page():
    rows = (f"| `{r.name}` | {r.severity} | {r.explanation} |\n" for r in catalog().values())
    return RULES_HEAD + "".join(rows)


def run_command(line):
    program, _, rest = line.partition(" ")
    if rest.startswith("view "):  # It serves until it is stopped, as test_install.py does.
        assert command_line.commands["view"].make_context("view", rest.split()[1:]).params
    elif program == "maskconv":
        result = cli(rest)
        assert result.exit_code == ("samples/broken" in line), result.output
    elif program == "cp":
        shutil.copytree(*rest.split()[1:])
    else:  # test_install.py and .ci/run cover these.
        assert line.startswith(("python -m pip install", "make "))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.stem
)
def test_the_commands_and_code_on_a_page_run(page):
    """In order, in one folder. A YAML block is saved under the name that introduces it."""
    if page.stem == "volumes":
        need("nibabel"), need("nrrd")
    shutil.copytree(SAMPLES, "samples")
    script = ""
    for name, language, body in BLOCK.findall(text_of(page)):
        if language == "yaml":
            write(name, body)
        elif language == "sh":
            for line in body.splitlines():
                run_command(line)
        elif language == "console":
            line, _, output = body.partition("\n")
            assert cli(line.removeprefix("$ maskconv ")).stdout.replace("\\", "/") == output
        elif language == "python":
            script += body
    if "import torch" in script:
        need("torch")
    result = run(sys.executable, "-c", script)
    assert result.returncode == 0, result.stderr


def test_the_example_format_works_with_one_row_in_the_table():
    (code,) = re.findall(r"^```py\n(.*?)^```", text_of("docs/architecture.md"), re.M | re.S)
    shutil.copytree(ROOT / "maskconv", "maskconv")
    write("maskconv/formats/boxes.py", code)
    edit("maskconv/formats/table.py", "_MODULES = {", '_MODULES = {"boxes": "boxes",')
    write("in/a.boxes", "boxes 8 6\ncat 1 1 2 3\n")
    write("in/b.boxes", "boxes 8 6\ncat 1 1\n")
    result = run(*MASKCONV, "convert", "in", "--from", "boxes", "--to", "index", "-o", "out")
    assert "short-row" in result.stdout and load("out/a.png").sum() == 6
    assert "short-row" in run(*MASKCONV, "check", "in").stdout


def test_the_rules_page_is_current():
    assert text_of("docs/rules.md") == rules_page(), "Run: python tests/test_docs.py"


def test_the_flags_in_the_manual_are_the_commands_own():
    flags = {o for c in command_line.commands.values() for p in c.params for o in p.opts}
    written = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text_of("docs/commands.md")))
    others = {"--help", "-m", "--nworkers", "--nthreads"}
    assert written - others == {flag for flag in flags if flag.startswith("-")}


def test_every_public_name_and_json_key_is_in_the_manual():
    # As code, and whole: `fix(...)` describes the function, but "a fix" and `fixed` do not.
    described = set(re.findall(r"(?:`|\bmaskconv\.)(\w+)(?=[`(.])", text_of("docs/python.md")))
    assert set(maskconv.__all__) - described == set()
    assert all(f"`{key}`" in text_of("docs/commands.md") for key in maskconv.Report().to_dict())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", text_of(page)):
        assert (page.parent / path).exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in text_of(page.parent / path).lower()


if __name__ == "__main__":
    (ROOT / "docs/rules.md").write_text(rules_page(), encoding="utf-8")
