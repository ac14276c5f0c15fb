"""Whole studies with sites, a score and a diagnosis, on cohorts that nothing was tuned to.

python -m benchmarks.sweep [--cohorts NAME ...] [--studies NAME ...] [--through batch api app]

ABIDE is read from RELAB_REFERENCE_DATA. Each line ends with the estimate over what `--batch` took.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import tomlkit

from benchmarks.common import SCORES, SCRATCH, abide_tables, batch, cohort, spec
from benchmarks.terminal import Terminal
from relab_engine import load_spec
from relab_engine.pipeline import plan

SHAPES = {"small": (360, 28, 41, 6), "large": (1450, 170, 41, 8)}
N_REGIONS = 148
NO_TESTS = {"permutations": 0}
STUDIES = {
    "sites": {"repeats": 10, "permutations": 39},
    "by_site": {"split_by": "site", "repeats": 10, "harmonize": "none"} | NO_TESTS,
    "combat": {"harmonize": "combat", "repeats": 5} | NO_TESTS,
    "models": {"models": ["elastic_net", "pls", "pcr", "cpm", "cpm_bagged"], "repeats": 2}
    | {"chance": False}
    | NO_TESTS,
    "folds": {"kind": "cross_validation", "scope": "cohort", "repeats": 2} | NO_TESTS,
    "association": {"kind": "association", "repeats": 2, "permutations": 1000},
    "lesion": {"kind": "lesion", "repeats": 1, "sample_sizes": [240]} | NO_TESTS,
    "replication": {"kind": "replication", "ids_coincide": True, "repeats": 4} | NO_TESTS,
    "final_model": {"kind": "final_model", "repeats": 1} | NO_TESTS,
    "apply": {"kind": "apply"},
    "regions": {"repeats": 20, "permutations": 39},
}
API = "import sys, relab_engine as r; r.run(r.load_spec(sys.argv[1]), sys.argv[2], 2, html=False)"


def data_of(name, second=False):
    """The data tables of a spec, and its targets and confounds."""
    if name in SHAPES:
        n_subjects, n_nodes, seed, n_sites = SHAPES[name]
        folder = cohort(n_subjects, n_nodes, seed + second, n_sites)
        written = load_spec(spec(folder, targets=[SCORES[1], "Gender"])).as_toml()
        return tomlkit.parse(written).unwrap() | {"experiment": COLUMNS["synthetic"]}
    return abide_tables() | {"experiment": COLUMNS["abide"]}


COLUMNS = {
    "synthetic": {"targets": [SCORES[1], "Gender"], "confounds": ["Age_in_Yrs", "FD"]},
    "abide": {"targets": ["AGE_AT_SCAN", "DX_GROUP"], "confounds": ["SEX", "func_mean_fd"]},
}


def write_spec(name, study):
    tables, path = data_of(name), SCRATCH / f"sweep-{name}-{study}.toml"
    tables["experiment"] = tables["experiment"] | STUDIES[study]
    if study in ("replication", "apply"):
        other = data_of(name, second=True)
        if name == "abide":
            tables["cohort"]["include"] = ["subject < 51000"]
            other["cohort"]["include"] = ["subject >= 51000"]
        path.with_suffix(".other.toml").write_text(tomlkit.dumps(other))
        tables["experiment"]["other"] = str(path.with_suffix(".other.toml"))
    if study == "regions":  # some edges stand in for them
        (source,) = tables.pop("connectomes").values()
        np.save(values := path.with_suffix(".npy"), np.load(source["path"])[:, :N_REGIONS])
        tables["features"] = {"regions": {"path": str(values), "subjects": source["subjects"]}}
    if study == "apply":
        score = tables["experiment"]["targets"][0]
        (model,) = (SCRATCH / f"sweep-{name}-final_model/models").glob(f"*-{score}-*")
        tables = other | {"experiment": STUDIES[study] | {"model": str(model)}}
    path.write_text(tomlkit.dumps(tables))
    return path


def through_api(path, folder):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", API, path, folder], check=True)
    return f"API {time.perf_counter() - start:.1f} s"


def through_app(path, folder):
    app = Terminal(path, "--output", folder, "--workers", "2")
    app.until(" subjects")
    os.write(app.fd, b"2")
    ready = app.until("Ready") - app.started
    app.press("l", "Launch into")
    start = time.perf_counter()
    os.write(app.fd, b"\r")
    took = app.until("Press Enter for its results", 900) - start
    app.rest(1)
    shown = app.press("\r", "AGE_AT_SCAN" if "abide" in path.name else SCORES[1]) / 1000
    app.process.kill()
    return f"app: ready {ready:.1f} s, run {took:.1f} s, results {shown:.1f} s"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--cohorts", nargs="+", default=[*SHAPES, "abide"])
    parser.add_argument("--studies", nargs="+", default=list(STUDIES))
    parser.add_argument("--through", nargs="+", default=["batch", "api", "app"])
    options = parser.parse_args()
    for name in options.cohorts:
        for study in options.studies:
            if (name, study) == ("abide", "lesion"):  # its nodes come without networks
                continue
            path, folder, found = write_spec(name, study), SCRATCH / "sweep", []
            for way, run in (("api", through_api), ("app", through_app)):
                shutil.rmtree(folder, ignore_errors=True)
                found += [run(path, folder)] if way in options.through else []
            if "batch" in options.through:
                estimate, took = plan(load_spec(path), 2).estimate, batch(path, name=path.stem)
                least, most = (s / took.seconds for s in (estimate.least_seconds, estimate.seconds))
                found.append(
                    f"--batch {took.seconds:.1f} s, {took.memory:.2f} GB; time {least:.2f} to "
                    f"{most:.2f}, memory {estimate.memory / 1e9 / took.memory:.2f}"
                )
            print(f"{name} {study}: {'; '.join(found)}", flush=True)


if __name__ == "__main__":
    main()
