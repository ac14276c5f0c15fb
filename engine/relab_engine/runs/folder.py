"""The run folder, which is a run's only state."""

import fcntl
import json
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from relab_engine.errors import InputError, blaming, reading, writing
from relab_engine.files import UNFINISHED, private_folder, write_text
from relab_engine.runs.heartbeat import Heartbeat, heartbeat

FORMAT = 2


@dataclass(frozen=True)
class Status:
    state: str = "new"  # running, queued, finished, interrupted or failed
    stage: str = ""
    done: int = 0
    total: int = 0
    done_at_start: int = 0
    share: float = 0.0  # of the work since then, where steps differ in length
    started: float = 0.0  # when the stage began
    updated: float = 0.0
    host: str = ""
    jobs: list[str] = field(default_factory=list)  # Slurm's

    def at(self, stage: str, done: int, total: int, now: float) -> Status:
        begun = self
        if stage != self.stage:
            begun = replace(self, stage=stage, started=now, done_at_start=done, share=0.0)
        return replace(begun, done=done, total=total, updated=now)

    @property
    def rate(self) -> float | None:
        """Steps a second."""
        steps, seconds = self.done - self.done_at_start, self.updated - self.started
        return steps / seconds if steps > 0 and seconds > 0 else None

    @property
    def seconds_left(self) -> float | None:
        if self.rate and self.share:
            return (1 / self.share - 1) * (self.updated - self.started) * (self.done < self.total)
        return (self.total - self.done) / self.rate if self.rate else None


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.spec = path / "spec.toml"
        self.provenance_file = path / "provenance.json"
        self.tasks = path / "tasks"
        self.facts = path / "facts.zip"
        self.closing = path / "closing.zip"
        self.private = path / "private"
        self.private_tasks = self.private / "tasks"
        self.work = self.private / "work"
        self.lock = self.private / "lock"
        self.log = self.private / "log.txt"
        self.launch_spec = self.private / "launch.toml"
        self.error_file = self.private / "error.txt"  # messages can name subjects
        self.cancel_file = self.private / "cancel"
        self.slurm = self.private / "slurm"
        self.status_file = path / "status.json"

    @property
    def is_run(self) -> bool:
        with suppress(OSError, ValueError, TypeError):
            return "relab_format" in json.loads(self.provenance_file.read_bytes())
        return False

    def provenance(self) -> dict[str, Any]:
        if not self.is_run:
            raise InputError(f"{self.path} is not a relab run: it has no provenance.json of one.")
        with reading(self.provenance_file, "JSON"):
            provenance: dict[str, Any] = json.loads(self.provenance_file.read_bytes())
            if provenance["relab_format"] > FORMAT:
                raise InputError(f"{self.path} was written by a newer relab. Upgrade to open it.")
        return provenance

    def check_usable(self) -> None:
        """A folder is written into only if it is a run, or holds nothing of anyone's."""
        if self.is_run or not self.path.exists():
            return
        ours = {self.private, self.lock, self.log, self.launch_spec, self.cancel_file}
        with reading(self.path, "a folder"):
            is_empty = self.path.is_dir() and all(
                entry in ours or entry.name.startswith(UNFINISHED) for entry in self.path.rglob("*")
            )
        if not is_empty:
            raise InputError(
                f"{self.path} exists and is not a relab run, so nothing is written there. "
                "Choose another folder with output or --output.",
                ("output",),
            )

    def create(self) -> None:
        self.check_usable()
        with blaming("output"), writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            private_folder(self.private)
            if not self.lock.exists():  # touching it would fake a heartbeat
                self.lock.touch(0o600)

    def status(self) -> Status:
        with suppress(OSError, ValueError, TypeError):
            return Status(**json.loads(self.status_file.read_bytes()))
        return Status()

    def write_status(self, status: Status) -> None:
        write_text(self.status_file, json.dumps(asdict(status)))

    def is_held(self) -> bool:
        """Whether a process is working on the run. Slurm jobs in the queue do not count."""
        try:
            with self.lock.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            return False
        except OSError:  # no locks on this file system, or not our folder
            return self.heartbeat() != "silent"
        return self.status().host != socket.gethostname() and self.heartbeat() != "silent"

    def heartbeat(self) -> Heartbeat:
        """Locks may not reach across machines, so the holder also keeps touching the lock file."""
        with suppress(OSError):
            if self.status().state == "running":
                return heartbeat(self.lock)
        return "silent"

    def error(self) -> str:
        """Why the run failed."""
        for path in (self.error_file, self.log):
            with suppress(OSError):
                if text := path.read_text(errors="replace").strip():
                    return "\n".join(text.splitlines()[-12:])
        return ""
