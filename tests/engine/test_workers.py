import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from relab_engine.runs.folder import Status

SCRIPT = """
from functools import partial
from relab_engine import Stopped, workers

workers._ENVIRONMENT["PYTHONHASHSEED"] = "invalid"  # so that no worker's Python starts
try:
    with workers.pool(partial(max, bytes(10**6)), 2) as run:
        list(run([b""]))
except Stopped as error:
    print(error)
"""


def test_a_worker_that_dies_at_start_stops_the_run():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=90
    )
    assert "worker process was killed" in done.stdout


def python(script, **more):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, capture_output=True, text=True, timeout=90, **more)


def test_a_killed_pool_leaves_no_file(tmp_path):
    script = """
import os
from relab_engine.workers import pool
with pool(abs, 2) as run:
    print(list(run([-1])), flush=True)
    os.kill(os.getpid(), 9)
"""
    done = python(script, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "[(-1, 1)]\n")
    assert not list(tmp_path.iterdir())


def test_workers_start_without_stdout_and_stderr():
    script = """
from relab_engine.workers import pool
import sys
sys.stdout = sys.stderr = None
with pool(abs, 2) as run:
    sys.exit(dict(run([-7]))[-7])
"""
    assert python(script).returncode == 7


def test_workers_that_are_still_starting_leave_ctrl_c_to_their_parent():
    script = """
import multiprocessing, os, signal
from relab_engine.workers import pool
with pool(abs, 2) as run:
    for worker in multiprocessing.active_children():
        os.kill(worker.pid, signal.SIGINT)
    print(list(run([-1])))
"""
    done = python(script)
    assert (done.stdout, done.stderr) == ("[(-1, 1)]\n", "")


@pytest.mark.parametrize(
    "fault",
    [
        "loky.process_executor._ExecutorManagerThread.start = no_thread",
        "Function.__reduce__ = lambda _: (bytearray, (2**60,))",  # fails in the worker
    ],
)
def test_a_pool_that_lacks_memory_to_start_says_so(fault):
    script = f"""
import loky.process_executor, sys
from relab_engine.workers import pool
from relab_engine.runs.process import exit_code

class Function: ...

def no_thread(_):
    raise RuntimeError("can't start new thread")

def work():
    with pool(Function(), 2) as run:
        list(run([1]))

{fault}
sys.exit(exit_code(work))
"""
    done = python(script)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith("relab: Out of memory")


def test_time_left_follows_the_work_and_not_the_steps():
    begun = Status().at("Fitting", 0, 10, now=0)
    assert begun.at("Fitting", 8, 10, now=40).seconds_left == 10
    assert replace(begun, share=0.25).at("Fitting", 8, 10, now=40).seconds_left == 120


def test_one_thread_holds_for_a_library_that_is_loaded_later():
    script = """
import numpy, threadpoolctl
from relab_engine.workers import one_thread
with one_thread():
    before = len(threadpoolctl.threadpool_info())
import scipy.linalg
with one_thread():
    pools = threadpoolctl.threadpool_info()
print(len(pools) > before, {pool["num_threads"] for pool in pools})
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed == "True {1}\n"
