"""A palette or a page never takes the place of a person's file."""

import os
from pathlib import Path

from builders import cli, contents, labelme, photo, save, shape, stripes, write


def test_an_edited_palette_is_kept():
    save("d/a.png", stripes(0, 1))
    cli("palette d")
    assert cli("palette d --overwrite").exit_code == 0 and not os.path.exists(".replaced")
    drafted = Path("palette.yml").read_bytes()
    Path("palette.yml").write_bytes(edited := drafted + b"# mine\n")
    refused = cli("palette d")
    assert refused.exit_code == 2 and "--resume" not in refused.output
    assert os.path.join(".replaced", "palette.yml") in cli("palette d --overwrite").output
    assert contents(".replaced") == {"palette.yml": edited}
    assert Path("palette.yml").read_bytes() == drafted


def test_a_page_that_is_no_report_is_kept():
    save("d/a.png", stripes(0, 1))
    write("site/index.html", "<title>maskconv: my notes</title>")
    assert ".replaced" in cli("check d --report site/index.html").output
    assert ".replaced" not in cli("compare d d --report site/index.html").output
    assert ".replaced" not in cli("check d --report site/index.html").output
    assert contents("site/.replaced") == {"index.html": b"<title>maskconv: my notes</title>"}


def test_palette_takes_the_images_that_its_hint_asks_for():
    labelme("d/a.json", shape(), name="../shots/b.jpg", size=(None, None))
    photo("shots/b.jpg")
    assert "--images" in cli("palette d").output
    assert cli("palette d --images shots").exit_code == 0
