"""Synthetic cohorts kept in a scratch folder, and timed runs of the command."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import tomlkit

from relab_engine.data.synthetic_files import write_synthetic_cohort

SCRATCH = Path(os.environ.get("RELAB_SCRATCH", Path(__file__).parent / "scratch"))
SCRATCH.mkdir(parents=True, exist_ok=True)
RELAB = [sys.executable, "-m", "relab_tui"]
SCORES = ["PMAT24_A_CR", "PicVocab_Unadj", "CogTotalComp_Unadj"]
FORTY = [*SCORES, *(f"score{i}" for i in range(37))]
CONFOUNDS = ["Age_in_Yrs", "Gender", "FD"]
os.environ["RELAB_CACHE"] = str(SCRATCH / "cache")
os.environ["XDG_STATE_HOME"] = str(SCRATCH / "state")  # keeps these runs off the list in the app


def cohort(n_subjects=958, n_nodes=376, seed=1, n_sites=1) -> Path:
    """By default, the paper's scale."""
    folder = SCRATCH / f"cohort-{n_subjects}-{n_nodes}-{seed}-{n_sites}"
    if not (folder / "spec.toml").exists():
        shutil.rmtree(folder, ignore_errors=True)
        write_synthetic_cohort(folder, n_subjects, n_nodes, seed, n_sites)
    if not (folder / "scores.csv").exists():
        table, rng = pd.read_csv(folder / "unrestricted.csv"), np.random.default_rng(seed)
        more = {name: table[SCORES[1]] + rng.normal(0, 10, len(table)) for name in FORTY[3:]}
        table[["Subject"]].assign(**more).round(2).to_csv(folder / "scores.csv", index=False)
    return folder


def spec(folder: Path, name="benchmark", **experiment) -> Path:
    vectors = {
        "path": "fc.npy",
        "subjects": "subjects.txt",
        "edge_order": "row",
        "nodes": "nodes.csv",
    }
    table = {
        "cohort": {"tables": ["unrestricted.csv", "restricted.csv", "scores.csv"]},
        "connectomes": {"fc": vectors},
        "experiment": {"targets": SCORES[:1], "confounds": CONFOUNDS} | experiment,
    }
    (folder / f"{name}.toml").write_text(tomlkit.dumps(table))
    return folder / f"{name}.toml"


def abide_tables() -> dict:
    """The data tables of a spec, for the files in RELAB_REFERENCE_DATA."""
    from tests.engine.data.test_real_files import STACK, TABLE

    data = Path(os.environ["RELAB_REFERENCE_DATA"]).resolve()
    stack = STACK | {key: str(data / STACK[key]) for key in ("path", "subjects")}
    return {"cohort": {"tables": [str(data / TABLE)]}, "connectomes": {"ho": stack}}


@dataclass
class Measured:
    seconds: float
    cpu_seconds: float
    memory: float  # peak GB over all processes, counting shared pages once
    folder: Path

    def __str__(self):
        size = sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())
        return (
            f"{self.seconds:.1f} s, {self.cpu_seconds:.0f} CPU s, {self.memory:.2f} GB, "
            f"{size / 1e6:.0f} MB on disk"
        )


def batch(path: Path, workers=2, name="run") -> Measured:
    folder = SCRATCH / name
    shutil.rmtree(folder, ignore_errors=True)
    start, before, peak = time.perf_counter(), os.times(), 0
    command = [*RELAB, "--batch", path, "--output", folder, "--workers", str(workers)]
    with (SCRATCH / f"{name}.log").open("w") as log:
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(own.memory_full_info().pss for own in family))
            with suppress(psutil.TimeoutExpired):
                process.wait(min(1, 0.1 + (time.perf_counter() - start) / 50))
    if process.returncode:
        raise SystemExit((SCRATCH / f"{name}.log").read_text())
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return Measured(time.perf_counter() - start, cpu, peak / 1e9, folder)


def timed(function, *arguments):
    """CPU seconds, and the result."""
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result
