import subprocess
import sys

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
