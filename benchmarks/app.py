"""The installed app in a real pseudo-terminal: start-up, answers to keys, a huge table, idling."""

import os
import pty
import select
import shutil
import subprocess
import termios
import time

import numpy as np
import pandas as pd
import psutil

from benchmarks.common import RELAB, SCRATCH, cohort, spec


class Terminal:
    def __init__(self, *arguments):
        self.fd, far = pty.openpty()
        termios.tcsetwinsize(far, (24, 80))
        environment = os.environ | {
            "TERM": "xterm-256color",
            "XDG_STATE_HOME": str(SCRATCH / "app/state"),
        }
        self.started = time.perf_counter()
        self.process = psutil.Popen(
            [*RELAB, *arguments],
            stdin=far,
            stdout=far,
            stderr=far,
            cwd=SCRATCH / "app",
            env=environment,
        )

    def until(self, text, seconds=10):
        """When the text next appears."""
        seen, deadline = b"", time.perf_counter() + seconds
        while text.encode() not in seen:
            if not select.select([self.fd], [], [], max(0, deadline - time.perf_counter()))[0]:
                self.process.kill()
                raise TimeoutError(text)
            seen += os.read(self.fd, 1 << 16)
        return time.perf_counter()

    def rest(self, seconds):
        end = time.perf_counter() + seconds
        while select.select([self.fd], [], [], max(0, end - time.perf_counter()))[0]:
            os.read(self.fd, 1 << 16)

    def press(self, key, text):
        """Milliseconds from the key to the text that answers it."""
        self.rest(0.15)
        start = time.perf_counter()
        os.write(self.fd, key.encode())
        return 1000 * (self.until(text) - start)

    def keys(self, name, steps):
        times = [self.press(*step) for step in steps]
        print(
            f"{name}: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms of {len(times)}"
        )


def main():
    shutil.rmtree(SCRATCH / "app", ignore_errors=True)
    (SCRATCH / "app").mkdir(parents=True)
    start = time.perf_counter()
    subprocess.run([*RELAB, "--help"], check=True, capture_output=True)
    print(f"--help: {time.perf_counter() - start:.2f} s")

    app = Terminal("--demo")
    print(f"First frame: {app.until('Experiment') - app.started:.2f} s")
    moving = [
        ("2", "[experiment]"),
        *[("j", "›"), ("k", "›")] * 4,
        ("1", "[Files]"),
        ("3", "progress"),
        ("2", "[experiment]"),
    ]
    app.until("left", 90)
    app.keys("Keys during a run", moving * 3)
    app.press("3", "progress")
    app.until("finished", 40)
    app.press("\r", "predicts")
    app.keys("New chart", [("\t", "┤"), *[(key, "┤") for key in "mtmv"], *[("\t", "┤")] * 5])
    app.keys("Keys at rest", moving * 3)
    app.press("3", "progress")
    app.rest(9)
    before = sum(app.process.cpu_times()[:2])
    app.rest(10)
    print(f"Idle: {10 * (sum(app.process.cpu_times()[:2]) - before):.1f}% CPU")
    app.process.kill()

    folder = cohort(40_000, 5)
    table = pd.read_csv(folder / "unrestricted.csv")
    if table.shape[1] < 600:
        numbers = np.random.default_rng(0).integers(0, 100_000, (len(table), 600 - table.shape[1]))
        table.join(pd.DataFrame(numbers).add_prefix("x")).to_csv(
            folder / "unrestricted.csv", index=False
        )
    app = Terminal(spec(folder, sample_sizes=[400]))
    print(f"40,000 x 600 read: {app.until('40,000 subjects') - app.started:.1f} s from the start")
    print(f"  browsable {app.press(chr(9), '40,000 of 40,000'):.0f} ms after the key")
    app.keys(
        "  moving in it",
        [("j", "›"), ("\x1b[6~", "›"), ("G", "›"), ("g", "›"), *[("\x1b[C", "›")] * 15],
    )
    print(f"  sorting {app.press('s', '▲'):.0f} ms")
    app.process.kill()


if __name__ == "__main__":
    main()
