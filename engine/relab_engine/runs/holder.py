"""Holding a run: the lock, the heartbeat, and the status that others watch."""

import fcntl
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TextIO

from relab_engine.errors import InputError, Stopped, explaining_full_disk, explaining_no_memory
from relab_engine.files import write_text
from relab_engine.runs.deletion import Deleted, noticing_deletion
from relab_engine.runs.folder import RunFolder, Status
from relab_engine.runs.heartbeat import Heartbeat
from relab_engine.runs.interrupts import interruptible
from relab_engine.workers import Paced, Progress

_BEAT = 0.3  # seconds
_RETRY = 0.05  # seconds; a watcher's look at the lock takes it for an instant


@contextmanager
def holding(folder: RunFolder, patience: float = 0.5) -> Iterator[None]:
    """Refuses a run that another process holds. The system frees a dead process's lock."""
    try:
        lock = folder.lock.open("r+")
    except FileNotFoundError:
        raise Deleted(folder) from None
    with lock:
        deadline = time.monotonic() + patience
        while (other := _take(folder, lock)) != "silent":
            if other == "unknown" or time.monotonic() < deadline:
                time.sleep(_RETRY)
                continue
            raise InputError(
                f"{folder.path} is being run by another process, on "
                f"{folder.status().host or 'this machine'}. Wait for it, or watch or cancel it "
                f"with: relab {folder.path}"
            )
        folder.cancel_file.unlink(missing_ok=True)  # meant for an earlier holder
        stop = threading.Event()
        threading.Thread(target=_beat, args=(folder, lock, stop), daemon=True).start()
        try:
            yield
        finally:
            stop.set()


def _take(folder: RunFolder, lock: TextIO) -> Heartbeat:
    """Takes the lock if it can. Returns what is known of another holder."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return "beating"
    except OSError:  # this file system has no locks
        return folder.heartbeat()
    return "silent" if folder.status().host == socket.gethostname() else folder.heartbeat()


def _beat(folder: RunFolder, lock: TextIO, stop: threading.Event) -> None:
    while not stop.wait(_BEAT):
        with suppress(OSError, ValueError):  # the lock may just have been closed
            os.utime(lock.fileno())
            folder.cancel_file.unlink()
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


class StatusWriter:
    """Passes progress on, and keeps status.json up to date with it."""

    def __init__(
        self, folder: RunFolder, progress: Progress, check_exists: Callable[[], None]
    ) -> None:
        self._folder, self._progress, self._check_exists = folder, progress, check_exists
        self.ended = False
        self._status = Status("running", host=socket.gethostname())
        self._written = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now, new_stage = time.time(), stage != self._status.stage
        self._status = self._status.at(stage, done, total, now)
        if new_stage or now - self._written > _BEAT:
            self._written = now
            self._check_exists()
            self._folder.write_status(self._status)
        self._progress(stage, done, total)

    def pace(self, share: float) -> None:
        self._status = replace(self._status, share=share)
        if isinstance(self._progress, Paced):
            self._progress.pace(share)

    def end(self, state: str, **more: object) -> None:
        self._check_exists()
        self._folder.write_status(replace(self._status, state=state, updated=time.time(), **more))  # type: ignore[arg-type]
        self.ended = True


@contextmanager
def reporting(folder: RunFolder, progress: Progress) -> Iterator[StatusWriter]:
    """Records why a run stopped, if it does."""
    with noticing_deletion(folder) as check_exists:
        status_writer = StatusWriter(folder, progress, check_exists)
        try:
            with interruptible(), explaining_no_memory(), explaining_full_disk():
                folder.error_file.unlink(missing_ok=True)
                status_writer("Preparing", 0, 0)
                yield status_writer
        except BaseException as error:
            if not status_writer.ended:  # a late interrupt leaves a run finished, or queued
                _record(folder, status_writer, error)
            raise


def _record(folder: RunFolder, status_writer: StatusWriter, error: BaseException) -> None:
    with suppress(OSError, Deleted):
        status_writer.end("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
        expected = isinstance(error, InputError | Stopped | KeyboardInterrupt)
        write_text(folder.error_file, str(error) if expected else repr(error), private=True)
