import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("builders")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "corpus" in item.fixturenames:
            item.add_marker("corpus")


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def corpus():
    """Real files, which other licenses keep out of the repository."""
    if not (folder := os.environ.get("MASKCONV_CORPUS")):
        pytest.skip("MASKCONV_CORPUS is not set")
    return Path(folder)
