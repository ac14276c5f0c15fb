import shutil
from contextlib import suppress

import psutil
import pytest

from tests.tui.terminal import Terminal


@pytest.fixture
def in_own_folder(tmp_path, monkeypatch):
    """The app lists the runs under the working folder, and exports into it."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def terminal(tmp_path_factory):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    terminal = Terminal(tmp_path_factory.mktemp("tmux") / "s")
    yield terminal
    for pid in terminal.tmux("list-panes", "-F", "#{pane_pid}").split():
        with suppress(psutil.NoSuchProcess):
            for process in psutil.Process(int(pid)).children():  # a run would outlive the app
                process.terminate()
    terminal.tmux("kill-server")
