"""The command on a machine that limits it: in memory, in where it may write, and in its streams."""

import errno
import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from relab_engine import InputError, Stopped, load_spec
from relab_engine.errors import explaining_no_memory, reading
from relab_engine.pipeline import plan, planning
from relab_engine.runs.folder import RunFolder
from tests.cohorts import RELAB

# A pool even for a small study.
WITH_A_POOL = """
import sys
from relab_tui import cli
def dispatch(options, dispatch=cli._dispatch):
    from relab_engine.runs import estimate
    estimate._WORTH_A_POOL = 0
    dispatch(options)
cli._dispatch = dispatch
sys.exit(cli.main())
"""


def shell(line, *command, **more):
    """Runs `line`, in which "$@" is the command."""
    more = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | more
    return subprocess.run(["bash", "-c", line, "-", *command], text=True, timeout=180, **more)


def batch_with_workers(files):
    arguments = ["--batch", files.spec(), "--output", files / "run", "--workers", "2"]
    return [sys.executable, "-c", WITH_A_POOL, *arguments]


@pytest.fixture
def broken_pipe():
    read_end, write_end = os.pipe()
    os.close(read_end)
    yield write_end
    os.close(write_end)


def test_a_run_needs_nobody_to_read_its_output(files, broken_pipe):
    done = shell('"$@" <&- >&-', *batch_with_workers(files), stderr=broken_pipe)
    assert (done.returncode, RunFolder(files / "run").status().state) == (0, "finished")


def test_other_modes_need_nobody_either(files, broken_pipe):
    check = [*RELAB, "--check", files.spec()]
    assert shell('"$@" 2>&-', *check, stdout=broken_pipe).returncode == 0
    assert shell('"$@"', *RELAB, "--help", stdout=broken_pipe).returncode == 0
    refused = shell('"$@" 2>&-', *RELAB, "--batch", files / "none.toml")
    assert (refused.returncode, refused.stdout) == (2, "")
    for closed in ("<&-", ">&-"):
        app = shell(f'"$@" {closed}', *RELAB)
        assert (app.returncode, "needs a terminal" in app.stderr) == (2, True)


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="no /dev/full")
def test_a_check_whose_text_is_lost_fails(files):
    done = shell('"$@" >/dev/full', *RELAB, "--check", files.folder)
    assert done.returncode == 1
    assert (
        done.stderr == "relab: Done, but stdout could not be written (No space left on device).\n"
    )


@pytest.mark.parametrize("limit", ["-v 60000", "-v 400000", "-v 800000", "-d 200000"])
def test_a_ulimit_too_low_to_start_is_named(files, limit):
    done = shell(f'ulimit {limit}; "$@"', *RELAB, "--batch", files.spec())
    assert done.returncode == 1
    assert done.stderr.startswith(f"relab: `ulimit {limit[:2]}` allows")


def test_a_small_study_runs_under_the_lowest_ulimit(files):
    done = shell('ulimit -v 921600; OPENBLAS_NUM_THREADS=8 "$@"', *batch_with_workers(files))
    assert done.returncode == 0, done.stderr
    assert (files / "run/report.html").exists()


def test_the_estimate_counts_the_room_under_ulimit(files, monkeypatch):
    spec = load_spec(files.spec())
    monkeypatch.setattr(planning, "room_under_ulimit", lambda: 50e6)
    with pytest.raises(InputError, match=r"more memory than `ulimit -v`.* --workers 1"):
        plan(spec)
    assert plan(spec, 1).estimate.workers == 1


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOMEM, os.strerror(errno.ENOMEM)),
        ImportError("libhdf5.so: failed to map segment from shared object"),
        RuntimeError("can't start new thread"),
    ],
)
def test_a_lack_of_memory_is_not_blamed_on_a_file(tmp_path, error):
    with (
        pytest.raises(Stopped, match="Out of memory"),
        explaining_no_memory(),
        reading(tmp_path, "a table"),
    ):
        raise error


@pytest.mark.parametrize("columns", [1, 8])
def test_progress_in_a_narrow_terminal(columns):
    script = """
from relab_tui.progress import stderr_progress
with stderr_progress() as progress:
    progress("Fitting", 1, 100)
"""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (3, columns))
    done = shell('"$@"', sys.executable, "-c", script, stderr=terminal)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as file, suppress(OSError):
        while chunk := file.read(4096):
            shown += chunk
    assert (done.returncode, b"Traceback" in shown) == (0, False)
