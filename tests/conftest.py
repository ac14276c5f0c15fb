import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # collections are slow with so many modules loaded


def pytest_collection_modifyitems(items):
    """The slow folders go first, so that no long file is left running alone at the end."""
    order = {"tui": 0, "runs": 1, "studies": 2, "tests": 3, "reports": 4}
    items.sort(key=lambda item: order.get(item.path.parent.name, len(order)))


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """No test touches the user's cache or list of runs."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("RELAB_CACHE", str(home / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))


@pytest.fixture
def reference_data():
    if not os.environ.get("RELAB_REFERENCE_DATA"):
        pytest.skip("RELAB_REFERENCE_DATA does not name a folder of real data")
    return Path(os.environ["RELAB_REFERENCE_DATA"])


@pytest.fixture
def files(tmp_path):
    from tests.cohorts import Files

    return Files(tmp_path / "data")


@pytest.fixture
def folder(tmp_path):
    from tests.folders import Folder

    return Folder(tmp_path / "study")


@pytest.fixture
def unwritten(monkeypatch):
    """For tests that take tables from the API. Writing them is half of a small run's time."""
    monkeypatch.setattr("relab_engine.pipeline.stages.write_reports", lambda run, html: None)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
