"""Writes tests/fixtures/run-format-N.zip: a synthetic cohort, and runs of it.

Run it with a release, to keep that release's runs under test. It uses the public interface alone.
"""

import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import relab_engine

SCORE = "PicVocab_Unadj"
FIRST, SECOND = "site <= site03", "site > site03"  # the cohorts of the replication
STUDIES = {
    "half_split": {
        "models": ["ridge", "lasso", "pls", "cpm", "univariate", "fdr", "nbs"],
        "targets": [SCORE, "Gender"],
        "nbs_permutations": 39,
        "subgroups": ["Gender"],
    },
    "unfinished": {"repeats": 30, "split_by": "site"},
    "folds_in_halves": {"kind": "cross_validation", "folds": [3, "loo"], "sample_sizes": [60]},
    "target_noise": {"kind": "target_noise", "copies": 3, "folds": 3, "reliabilities": [0.8, 0.5]},
    "learning_curve": {"kind": "learning_curve", "reliabilities": [0.5]},
    "retest": {"kind": "retest", "retest_table": "retest.csv", "folds": 3},
    "final_model": {"kind": "final_model", "folds": 3},
    "apply": {"kind": "apply", "model": f"../runs/final_model/models/synthetic-{SCORE}-ridge.npz"},
    "replication": {"kind": "replication", "other": "second.toml"},
    "association": {"kind": "association"},
    "lesion": {"kind": "lesion", "repeats": 1, "folds": 2},
}


def stop_midway(stage: str, done: int, total: int) -> None:
    if stage == "Fitting" and done:
        raise KeyboardInterrupt


with TemporaryDirectory(prefix="relab-") as scratch:
    data = Path(scratch, "data")
    shape = ["--subjects", "200", "--nodes", "14", "--sites", "6"]
    subprocess.run(
        [sys.executable, "-P", "-m", "relab_tui", "--simulate", data, *shape], check=True
    )
    whole = (data / "spec.toml").read_text()
    (data / "second.toml").write_text(
        whole.replace("[cohort]", f"[cohort]\ninclude = ['{SECOND}']")
    )
    base = relab_engine.load_spec(data / "spec.toml").model_dump(
        include={"cohort", "connectomes"}, exclude_unset=True
    )
    for name, study in STUDIES.items():
        experiment = {
            "targets": [SCORE],
            "confounds": ["FD"],
            "repeats": 2,
            "inner_folds": 4,
        } | study
        if study.get("kind") not in ("target_noise", "learning_curve", "retest"):
            experiment["permutations"] = 19
        cohort = base["cohort"] | {"include": [FIRST] * (name == "replication")}
        spec = relab_engine.parse_spec(
            base | {"cohort": cohort, "experiment": experiment}
        ).anchored(data)
        progress = stop_midway if name == "unfinished" else lambda *_: None
        with suppress(KeyboardInterrupt):
            run = relab_engine.run(spec, Path(scratch, "runs", name), 1, progress, html=False)
        shutil.rmtree(Path(scratch, "runs", name, "private", "work"), ignore_errors=True)
    name = f"tests/fixtures/run-format-{run.provenance['relab_format']}"
    shutil.make_archive(str(Path(__file__).parent.parent / name), "zip", scratch)
