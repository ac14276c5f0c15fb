"""The installed app in a real 80x24 pseudo-terminal."""

import os
import pty
import select
import termios
import time

import numpy as np
import psutil

from benchmarks.common import RELAB, SCRATCH


class Terminal:
    def __init__(self, *arguments):
        (SCRATCH / "app").mkdir(parents=True, exist_ok=True)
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

    def until(self, text, seconds=60):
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
