"""Holding a run: the lock, the heartbeat, and the status that others watch."""

import fcntl
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TextIO

from relab_engine.errors import InputError, Stopped, explaining_full_disk, interruptible
from relab_engine.files import write_text
from relab_engine.runs.folder import RunFolder, Status
from relab_engine.workers import Progress

_BEAT = 0.3  # seconds
_RETRY = 0.05  # seconds; a watcher's look at the lock takes it for an instant


@contextmanager
def holding(folder: RunFolder, patience: float = 0.5) -> Iterator[None]:
    """Refuses a run that another process holds. The system frees a dead process's lock."""
    with folder.lock.open("r+") as lock:
        deadline = time.monotonic() + patience
        while not (taken := _take(folder, lock)) and time.monotonic() < deadline:
            time.sleep(_RETRY)
        if not taken:
            raise InputError(
                f"{folder.path} is being run by another process, on "
                f"{folder.status().host or 'this machine'}. Wait for it, or watch or cancel it "
                f"with: relab {folder.path}"
            )
        stop = threading.Event()
        threading.Thread(target=_beat, args=(folder, stop), daemon=True).start()
        try:
            yield
        finally:
            stop.set()


def _take(folder: RunFolder, lock: TextIO) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # this file system has no locks
        return not folder.has_heartbeat()
    if folder.status().host != socket.gethostname() and folder.has_heartbeat():
        return False
    folder.cancel_file.unlink(missing_ok=True)  # meant for an earlier holder
    return True


def _beat(folder: RunFolder, stop: threading.Event) -> None:
    while not stop.wait(_BEAT):
        with suppress(OSError):
            os.utime(folder.lock)
            folder.cancel_file.unlink()
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


class StatusWriter:
    """Passes progress on, and keeps status.json up to date with it."""

    def __init__(self, folder: RunFolder, progress: Progress) -> None:
        self._folder, self._progress = folder, progress
        self._status = Status("running", host=socket.gethostname())
        self._written = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now, status = time.time(), self._status
        if new_stage := stage != status.stage:
            status = replace(status, stage=stage, started=now, done_at_start=done)
        self._status = replace(status, done=done, total=total, updated=now)
        if new_stage or now - self._written > _BEAT:
            self._written = now
            self._folder.write_status(self._status)
        self._progress(stage, done, total)

    def end(self, state: str, **more: object) -> None:
        self._folder.write_status(replace(self._status, state=state, updated=time.time(), **more))  # type: ignore[arg-type]


@contextmanager
def reporting(folder: RunFolder, progress: Progress) -> Iterator[StatusWriter]:
    """Records why a run stopped, if it does."""
    status_writer = StatusWriter(folder, progress)
    try:
        with interruptible(), explaining_full_disk():
            folder.error_file.unlink(missing_ok=True)
            status_writer("Preparing", 0, 0)
            yield status_writer
    except BaseException as error:
        with suppress(OSError):
            status_writer.end("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
            expected = isinstance(error, InputError | Stopped | KeyboardInterrupt)
            write_text(folder.error_file, str(error) if expected else repr(error), private=True)
        raise
