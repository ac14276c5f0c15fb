"""Progress on stderr: a bar on a terminal, occasional plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from relab_engine.runs.folder import Status
from relab_engine.workers import Progress
from relab_tui.text import duration


@contextmanager
def stderr_progress(seconds_between_lines: float = 15) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Timed(_print, seconds_between_lines)
        return
    from rich import progress as rich
    from rich.console import Console

    columns = "{task.description}", rich.BarColumn(), "{task.fields[count]}"
    console = Console(stderr=True)
    with rich.Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        bar.add_task("Loading", total=None, count="")
        yield _Timed(partial(_draw, bar), 0)


class _Timed:
    def __init__(self, show: Callable[[Status], None], interval: float) -> None:
        self._show, self._interval = show, interval
        self._status, self._shown = Status(), 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now, is_new = time.monotonic(), stage != self._status.stage
        self._status = self._status.at(stage, done, total, now)
        if is_new or now - self._shown >= self._interval:
            self._shown = now
            self._show(self._status)

    def pace(self, share: float) -> None:
        self._status = replace(self._status, share=share)


def _count(status: Status) -> str:
    left = f", {duration(status.seconds_left)} left" if status.seconds_left else ""
    return f"{status.done:,} of {status.total:,}{left}" if status.total else ""


def _print(status: Status) -> None:
    line = f"{status.stage}: {_count(status)}" if status.total else status.stage
    with suppress(OSError):  # a full log must not end the run
        print(line, file=sys.stderr, flush=True)


def _draw(bar: Any, status: Status) -> None:
    if status.stage != bar.tasks[-1].description:
        bar.remove_task(bar.tasks[-1].id)
        bar.add_task(status.stage, total=status.total or None, count="")
    bar.update(
        bar.tasks[-1].id, completed=status.done, total=status.total or None, count=_count(status)
    )
