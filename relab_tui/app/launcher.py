"""Other processes: runs that outlive the app, and helpers that do not."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from relab_engine.errors import InputError, writing
from relab_engine.files import write_text
from relab_engine.runs.control import LIVE, true_status
from relab_engine.runs.folder import RunFolder, Status
from relab_engine.spec import Spec
from relab_tui.history import remember

# -P keeps a user's own modules in the working folder from shadowing relab's imports.
_RELAB = [sys.executable, "-P", "-m", "relab_tui"]
_SECONDS_TO_STOP = 5
_NICENESS = 5  # so that keys are answered while every core is busy


class Launcher:
    def __init__(self, workers: int | None) -> None:
        self._workers = ["--workers", str(workers)] if workers else []
        self._started: dict[Path, subprocess.Popen[bytes]] = {}
        self._helpers: list[subprocess.Popen[str]] = []

    def start(self, path: Path, spec: Spec | None) -> None:
        """Launches a spec into a folder, or resumes what is there."""
        folder = RunFolder(path.resolve())
        if self.status(folder).state in LIVE:
            raise InputError(f"{path} is running already.")
        folder.create()
        with writing(folder.path):
            source = spec_to_resume(folder)
            if spec:
                # A run may refuse the spec, which must then not pass for the one that made it.
                source = folder.private / "relaunch.toml" if folder.is_run else folder.launch_spec
                write_text(source, spec.as_toml(), private=True)
            folder.error_file.unlink(missing_ok=True)
            folder.cancel_file.unlink(missing_ok=True)
            folder.log.touch(0o600)
            with folder.log.open("w") as log:
                process = subprocess.Popen(
                    [*_RELAB, "--batch", source, "--output", folder.path, *self._workers],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, max(_NICENESS, os.nice(0)))
        self._started[folder.path] = process
        remember(folder.path)

    def status(self, folder: RunFolder) -> Status:
        """Also covers the time before a run takes its lock, and a spec that it refused."""
        process = self._started.get(folder.path)
        code = process.poll() if process else 0
        status = true_status(folder)
        if status.state in LIVE:
            return status
        if code is None and status.state != "finished":
            return Status("running", "Loading")
        if status.state == "new" and folder.cancel_file.exists():
            return Status("interrupted")
        if code in (1, 2) or (status.state == "new" and folder.error()):
            return Status("failed", done=status.done, total=status.total)
        return status

    def stop_if_loading(self, folder: RunFolder) -> None:
        if process := self._started.get(folder.path):
            if folder.status().state == "new":  # nothing else would tell this from a failure
                folder.cancel_file.touch(0o600)
            threading.Thread(target=_stop, args=(process,), daemon=True).start()

    def help_with(self, arguments: list[str | Path], tell: Callable[[str], None]) -> str:
        """Runs the command, as process pools cannot start here. Returns its last line."""
        with subprocess.Popen(
            [*_RELAB, *arguments, *self._workers],
            text=True,
            errors="replace",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            self._helpers.append(process)
            lines = []
            for line in process.stdout or ():
                lines.append(line)
                tell(line.strip())
        if process.returncode:
            raise InputError("".join(lines[-20:]).rpartition("relab: ")[2].strip())
        return "".join(lines[-1:]).strip()

    def stop_helpers(self) -> None:
        for process in self._helpers:
            process.terminate()


def spec_to_resume(folder: RunFolder) -> Path:
    return folder.spec if folder.is_run else folder.launch_spec


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Asks until it has ended, as a library can swallow a signal while it is being imported."""
    while process.poll() is None:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_STOP)
