"""How much memory this job really has."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def memory_limit() -> int:
    """Bytes: the least of what the machine, the cgroups and Slurm allow."""
    return min(psutil.virtual_memory().available, *_cgroup_limits(), *_slurm_limits(), 2**62)


def _cgroup_limits(
    root: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")
) -> Iterator[int]:
    """A limit may sit on any group above the process's own."""
    for line in own.read_text().splitlines() if own.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for level in (Path(group), *Path(group).parents):
            with suppress(OSError, ValueError):
                yield int((root / controllers / level.relative_to("/") / name).read_text())


def _slurm_limits() -> Iterator[int]:
    def number(name: str) -> int:
        text = os.environ.get(name, "")
        return int(text) if text.isdigit() else 0

    cores = number("SLURM_CPUS_ON_NODE") or number("SLURM_CPUS_PER_TASK") or 1
    for megabytes in (number("SLURM_MEM_PER_NODE"), number("SLURM_MEM_PER_CPU") * cores):
        if megabytes:
            yield megabytes * 2**20
