"""Small synthetic cohorts on disk, and ways to run them."""

import sys
import time
from contextlib import nullcontext
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
import tomlkit

import relab_engine
from relab_engine.data.simulate import simulate
from relab_engine.data.synthetic_files import write_tables
from relab_engine.part import Part

RELAB = [sys.executable, "-m", "relab_tui"]
SCORE = "PicVocab_Unadj"
HOSTILE = "=1+1 <b>$x$ [/y]"
# Minutes of fits, for a run that is to be cancelled, and few splits to plan.
LONG = {"models": ["elastic_net"], "inner_folds": 20, "repeats": 300, "sample_sizes": [140]}
EVERY_KIND = {
    "half_split": {
        "targets": [HOSTILE, "Gender"],
        "confounds": ["FD"],
        "models": ["ridge", "fdr", "univariate"],
        "sample_sizes": [60, 120],
    },
    "cross_validation": {"kind": "cross_validation", "targets": [HOSTILE], "folds": 3},
    "target_noise": {
        "kind": "target_noise",
        "targets": [HOSTILE],
        "copies": 4,
        "folds": 3,
        "reliabilities": [0.8, 0.5],
    },
    "learning_curve": {"kind": "learning_curve", "targets": [HOSTILE]},
    "retest": {
        "kind": "retest",
        "targets": [HOSTILE, "PMAT24_A_CR"],
        "retest_table": "retest.csv",
        "folds": 3,
        "average": True,
    },
}
REPORTABLE = {
    "association": {"kind": "association", "targets": [HOSTILE], "permutations": 99},
    "lesion": {"kind": "lesion", "targets": [HOSTILE], "repeats": 1, "folds": 2},
}


@lru_cache(maxsize=4)
def _simulated(*shape):
    """The cohort, its joined table, and its files by name."""
    cohort = simulate(*shape)
    with TemporaryDirectory() as folder:
        write_tables(cohort, Path(folder))
        contents = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    return cohort, cohort.unrestricted.merge(cohort.restricted), contents


class Files:
    def __init__(self, folder: Path, n_subjects=140, n_nodes=14, seed=3, n_sites=1):
        folder.mkdir(parents=True)
        self.folder, self.n_nodes = folder, n_nodes
        self.cohort, self.table, contents = deepcopy(_simulated(n_subjects, n_nodes, seed, n_sites))
        self.edges = self.cohort.edges
        self.ids = self.table["Subject"].astype(str).tolist()
        for name, content in contents.items():
            (folder / name).write_bytes(content)
        np.save(folder / "fc.npy", self.edges)
        self._runs = 0

    def __truediv__(self, name):
        return self.folder / name

    def with_columns(self, **columns):
        self.table = pd.DataFrame(dict(self.table.items()) | columns)
        restricted = self.cohort.restricted.columns[1:]
        self.table.drop(columns=restricted).to_csv(self / "unrestricted.csv", index=False)
        return self

    def with_planted_pair(self, pair, strength):
        """Edges of independent noise, and a target y that goes with those of one pair alone."""
        rng, networks = np.random.default_rng(1), self.cohort.nodes["network"].to_numpy()
        ends = networks[np.c_[np.triu_indices(self.n_nodes, 1)]]
        self.pairs = np.array([" -- ".join(sorted(each)) for each in ends])
        y = rng.normal(size=len(self.edges))
        planted = strength * np.outer(y, self.pairs == pair)
        self.edges = (0.1 * (rng.normal(size=self.edges.shape) + planted)).astype(np.float32)
        np.save(self / "fc.npy", self.edges)
        return self.with_columns(y=y)

    def with_hostile_names(self):
        self.cohort.retest.rename(columns={SCORE: HOSTILE}).to_csv(self / "retest.csv", index=False)
        self.cohort.nodes.replace({"LH_Vis_1": HOSTILE, "Vis": "[red]"}).to_csv(
            self / "nodes.csv", index=False
        )
        return self.with_columns(**{HOSTILE: self.table[SCORE]})

    def spec(self, cohort=None, connectome=None, top=None, name="spec", **experiment) -> Path:
        """Writes a spec. None removes a default key."""
        vectors = {"path": "fc.npy", "subjects": "subjects.txt", "edge_order": "row"}
        study = {"targets": [SCORE], "repeats": 2, "inner_folds": 4}
        if experiment.get("kind", "half_split") == "half_split":
            study |= {"sample_sizes": [80]}
        study |= {"permutations": 0}
        if experiment.get("kind") == "association":
            del study["inner_folds"]
        table = {
            "cohort": {"tables": ["unrestricted.csv", "restricted.csv"]} | (cohort or {}),
            "connectomes": {"fc": vectors | {"nodes": "nodes.csv"} | (connectome or {})},
            "experiment": study | experiment,
        }
        (self / f"{name}.toml").write_text(tomlkit.dumps(_without_none(table | (top or {}))))
        return self / f"{name}.toml"

    def run(self, workers=1, written=True, **settings):
        """Most of a small run's time goes to tables that are `written`, and perhaps never read."""
        self._runs += 1
        spec = relab_engine.load_spec(self.spec(**settings))
        with nullcontext() if written else patch("relab_engine.pipeline.stages.write_reports"):
            return relab_engine.run(spec, self / f"run{self._runs}", workers, html=False)

    def two_cohorts(self):
        """Divides the families in a column. Returns the settings of the kinds that need two."""
        is_second = pd.factorize(self.table["Family_ID"])[0] % 2
        self.with_columns(part=is_second)
        self.spec(cohort={"include": ["part = 1"]}, name="second")
        first = {"cohort": {"include": ["part = 0"]}}
        study = {"targets": [HOSTILE if HOSTILE in self.table else SCORE], "confounds": ["FD"]}
        study |= {"subgroups": ["Gender"], "permutations": 19}
        final = first | study | {"kind": "final_model", "folds": 3}
        (model,) = self.run(**final).folder.path.glob("models/*.npz")
        applied = study | {"kind": "apply", "model": str(model), "targets": None}
        return {
            "final_model": final,
            "apply": applied | {"cohort": {"include": ["part = 1"]}},
            "replication": first | study | {"kind": "replication", "other": "second.toml"},
        }

    def settings_of(self, kind):
        return (EVERY_KIND | REPORTABLE).get(kind) or self.two_cohorts()[kind]

    def plan(self, **settings):
        from relab_engine.pipeline import plan

        return plan(relab_engine.load_spec(self.spec(**settings)), 1)

    def splits(self, run):
        """private/splits.csv, with each subject's row in `edges` and `table`."""
        splits = pd.read_csv(run.folder.private / "splits.csv", dtype={"subject": str})
        return splits.assign(row=splits["subject"].map({s: i for i, s in enumerate(self.ids)}))

    def matrices(self, diagonal=0.0):
        first, second = np.triu_indices(self.n_nodes, 1)
        stack = np.full((len(self.edges), self.n_nodes, self.n_nodes), diagonal, np.float32)
        stack[:, first, second] = stack[:, second, first] = self.edges
        return stack


def without_closing():
    """For runs whose pictures and predictions are never read. They take a third of the time."""
    return patch("relab_engine.runs.execute.WorkerPool.close", lambda *_: Part())


def values(run, table="results", column="value", **where):
    rows = run.table(table)
    for name, wanted in where.items():
        rows = rows[rows[name] == wanted]
    return rows[column].to_numpy()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


def open_to_others(*folders):
    """The files that another user could read, given the folder itself."""
    found = []
    for path in (path for folder in folders for path in folder.iterdir()):
        if path.stat().st_mode & 0o044:
            found += open_to_others(path) if path.is_dir() else [path]
    return found


def _without_none(table):
    return {
        key: _without_none(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if value is not None
    }
