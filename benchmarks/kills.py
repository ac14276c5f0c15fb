"""Every kind of study, killed at random points and resumed, beside the same study left alone.

python -m benchmarks.kills [KILLS_FOR_EACH_KIND] [--cold]

With --cold, each killed study starts without compiled kernels, as after an install.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import time

import tomlkit

from benchmarks.common import RELAB, SCRATCH, batch
from relab_engine import load_spec
from relab_engine.runs.folder import RunFolder
from relab_tui.demo import sample_folder

COMPILING = 10  # seconds
# An example of each kind, cut to some ten seconds.
STUDIES = {
    "demo": {"repeats": 6, "permutations": 39, "models": ["ridge", "lasso", "cpm_positive"]},
    "figure4_within_sample": {"repeats": 3, "folds": [10], "permutations": 39},
    "gell_target_noise": {"repeats": 2, "copies": 20},
    "gell_learning_curve": {"repeats": 10},
    "gell_retest": {"repeats": 1},
    "model_final": {"repeats": 2, "permutations": 39},
    "model_applied": {"permutations": 20_000},
    "replication": {"repeats": 20, "permutations": 39},
    "reportable_association": {"repeats": 4},
    "reportable_lesion": {"repeats": 1, "permutations": 19},
}


def contents(folder):
    """Of all that a user reads. The report says when it was made."""
    created = json.loads((folder / "provenance.json").read_text())["created"].encode()
    paths = (path for ending in ("csv", "npz", "html") for path in folder.rglob(f"*.{ending}"))
    return {path.relative_to(folder): path.read_bytes().replace(created, b"") for path in paths}


def killed(path, folder, rng, longest, environment):
    """The stage that it had reached, or None if it finished first."""
    command = [*RELAB, "--batch", path, "--output", folder, "--workers", str(rng.choice([1, 2]))]
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, start_new_session=True, env=environment, **quiet) as process:
        while not RunFolder(folder).is_held() and process.poll() is None:  # nothing is written yet
            time.sleep(0.01)
        try:
            process.wait(rng.uniform(0, longest))
            return None
        except subprocess.TimeoutExpired:
            rng.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
    status = RunFolder(folder).status()
    return None if status.state == "finished" else status.stage or "Starting"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kills", type=int, nargs="?", default=5)
    parser.add_argument("--cold", action="store_true")
    options = parser.parse_args()
    rng, folder, kernels = random.Random(1), SCRATCH / "killed", SCRATCH / "kernels"
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(kernels)} if options.cold else {})
    for name, experiment in STUDIES.items():
        table = tomlkit.parse(load_spec(sample_folder() / f"{name}.toml").as_toml())
        table["experiment"].update(experiment)
        (path := SCRATCH / "kills.toml").write_text(tomlkit.dumps(table))
        whole, stages = batch(path, name="left_alone"), []
        while len(stages) < options.kills:
            shutil.rmtree(folder, ignore_errors=True)
            shutil.rmtree(kernels, ignore_errors=True)
            longest = whole.seconds / 2 + COMPILING * options.cold
            while len(stages) < options.kills and (
                stage := killed(path, folder, rng, longest, environment)
            ):
                stages.append(stage)
            again = [*RELAB, "--batch", path, "--output", folder]
            subprocess.run(again, check=True, capture_output=True, env=environment)
            ours, theirs = contents(folder), contents(whole.folder)
            if odd := [str(file) for file in ours | theirs if ours.get(file) != theirs.get(file)]:
                raise SystemExit(f"{name}: after kills in {stages}, these differ: {odd}")
        kind = table["experiment"]["kind"]
        print(f"{kind}: {len(ours)} files are the same after kills in {stages}", flush=True)


if __name__ == "__main__":
    main()
