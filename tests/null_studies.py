"""Real runs on targets that the edges say nothing about, beyond kinship and a confound."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from relab_engine.stats.kinship import Kinship
from tests.cohorts import Files, without_closing
from tests.fitting import fit

N_SUBJECTS = 240
TARGETS = {
    "normal": lambda z, age: z + age,
    "skewed": lambda z, age: np.exp(z) + age,
    "binary": lambda z, age: z + age > 0,
    "unbalanced": lambda z, age: z + age > np.quantile(z + age, 0.85),
}


def summary_of(files, **study):
    with without_closing():
        return files.run(written=False, **study).table("summary")


def null_files(folder, target, relatives, confounds, seed, n_targets, n_subjects, signal=0.0):
    """With `signal`, the targets share that much of their SD with a few edges' own noise."""
    rng = np.random.default_rng([seed, relatives, confounds, list(TARGETS).index(target)])
    files = Files(Path(folder) / "data", n_subjects, 14, int(rng.integers(2**31)))
    family = pd.factorize(files.table["Family_ID"])[0] if relatives else np.arange(n_subjects)
    age = rng.normal(size=n_subjects) * confounds
    np.save(files / "fc.npy", files.edges + 0.05 * np.outer(age, rng.normal(size=91)))
    own, shared = rng.normal(size=(2, n_targets, n_subjects))
    heritable = (own + shared[:, family]) / 2**0.5
    if signal:
        weights = rng.normal(size=(n_targets, 91)) * (rng.random((n_targets, 91)) < 0.15)
        brain = stats.zscore(weights @ stats.zscore(files.edges).T, axis=1)
        heritable = signal * brain + (1 - signal**2) ** 0.5 * heritable
    columns = {f"y{i}": TARGETS[target](z, 0.5 * age) for i, z in enumerate(heritable)}
    study = {"targets": list(columns), "confounds": ["age"] * confounds}
    study |= {"cohort": {"family": None if relatives else False}}
    study |= {"allow_extreme": True}  # one skewed target in some hundreds has such a value
    return files.with_columns(age=age, **columns), study


def rejections(
    target, relatives, confounds, seed, n_targets=10, n=N_SUBJECTS, signal=0, **settings
):
    """A row for each test of each target."""
    with tempfile.TemporaryDirectory() as folder:
        files, study = null_files(folder, target, relatives, confounds, seed, n_targets, n, signal)
        study |= {"sample_sizes": [n * 5 // 6], "permutations": 39, "repeats": 2}
        if "kind" not in settings:
            study |= {"chance": False, "nbs_permutations": 199}
        summary = summary_of(files, **study | settings)
    tested = summary.dropna(subset="p").assign(rejected=lambda t: t["p"] <= 0.05)
    detected = summary.query("metric == 'detected'").assign(rejected=lambda t: t["mean"])
    found = pd.concat([tested, detected]).astype({"rejected": float})
    return found.assign(kind=target, relatives=relatives, confounds=confounds)


def differences(binary, signal, settings, seed, n_targets=10):
    """Comparisons whose true difference is 0, with the p of the corrected t-test for every metric.

    Two connectomes are equally noisy copies of one. Without signal, models and sizes are equal too.
    """
    kind, rng = "binary" if binary else "normal", np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patched:
        patched.setattr("relab_engine.reports.summary.has_valid_test", lambda *_: True)
        files, study = null_files(folder, kind, True, True, seed, n_targets, N_SUBJECTS, signal)
        edges, connectomes = np.load(files / "fc.npy"), {}
        for name in "ab":
            np.save(files / f"{name}.npy", edges + edges.std(0) * rng.normal(0, 0.7, edges.shape))
            connectomes[name] = {"path": f"{name}.npy", "subjects": "subjects.txt"}
        study |= {"top": {"connectomes": connectomes}, "permutations": 0, "chance": False}
        table = files.run(models=["ridge", "svr_squared"], **study | settings).table("comparisons")
    is_null = ~table["metric"].isin(["r2", "mae"]) & (not signal) | (
        table["factor"] == "connectome"
    )
    return table[is_null].assign(rejected=table["p"] <= 0.05, signal=signal)


def replication_rejections(target, seed, n_targets=100, **settings):
    """As `site_rejections`, with four of the sites as each cohort."""
    study = {"kind": "replication", "other": "second.toml", "cohort": {"include": ["part = 0"]}}
    found = site_rejections(target, "family", seed, n_targets, **study | settings)
    return found.drop(columns="split_by")


def files_with_sites(folder, target, rng, n_targets, confound=False):
    """Targets follow eight sites in mean and in spread, as the edges do, and run in families."""
    files = Files(Path(folder) / "data", N_SUBJECTS, 14, int(rng.integers(2**31)), n_sites=8)
    family, site = (pd.factorize(files.table[name])[0] for name in ("Family_ID", "site"))
    own, shared = rng.normal(size=(2, n_targets, N_SUBJECTS))
    heritable = (own + shared[:, family]) / 2**0.5
    means, spreads = rng.normal(0, [[[0.7]], [[0.4]]], (2, n_targets, 8))[..., site]
    age = rng.normal(size=N_SUBJECTS) if confound else np.zeros(N_SUBJECTS)
    if confound:
        np.save(files / "fc.npy", files.edges + 0.05 * np.outer(age, rng.normal(size=91)))
    columns = {
        f"y{i}": TARGETS[target](z, 0) * np.exp(spread) + mean + 0.5 * age
        if target in ("normal", "skewed")
        else TARGETS[target](z, mean + 0.5 * age)
        for i, (z, mean, spread) in enumerate(zip(heritable, means, spreads, strict=True))
    }
    return files.with_columns(part=site % 2, age=age, **columns), list(columns)


def association_rejections(target, seed, n_targets=50, **settings):
    """For each target and level, whether anything is found."""
    rng = np.random.default_rng([seed, list(TARGETS).index(target)])
    with tempfile.TemporaryDirectory() as folder:
        files, targets = files_with_sites(folder, target, rng, n_targets, confound=True)
        study = {"kind": "association", "confounds": ["age"], "permutations": 199, "repeats": 0}
        run = files.run(written=False, targets=targets, allow_extreme=True, **study | settings)
        lowest = run.table("associations").groupby(["level", "target"])[["p_fwe", "q"]].min()
    every = pd.MultiIndex.from_product([lowest.index.levels[0], targets], names=lowest.index.names)
    found = (lowest.reindex(every) <= 0.05).astype(float).reset_index()  # no component, no finding
    found = found.melt(["level", "target"], var_name="metric", value_name="rejected")
    return found.query("level != 'component' or metric != 'q'").assign(kind=target)


def site_rejections(target, split_by, seed, n_targets=100, **settings):
    rng = np.random.default_rng([seed, list(TARGETS).index(target), split_by == "site"])
    with tempfile.TemporaryDirectory() as folder:
        files, targets = files_with_sites(folder, target, rng, n_targets)
        study = {"sample_sizes": None, "permutations": 39, "repeats": 3}
        study |= {} if settings.get("kind") == "lesion" else {"chance": False}
        study |= {"allow_extreme": True, "split_by": split_by}
        files.spec({"include": ["part = 1"]}, name="second")
        summary = summary_of(files, targets=targets, **study | settings)
    summary = summary.query("metric in ('r', 'icc', 'icc_haufe', 'detected')")
    rejected = (summary["p"] <= 0.05).where(summary["metric"] != "detected", summary["mean"])
    return summary.assign(rejected=rejected.astype(float), split_by=split_by, kind=target)


COUNT_DESIGNS = ("plain", "confound", "twins")
COUNT_TARGETS = {
    "normal": lambda z: z,
    "skewed": np.exp,
    "mostly_zero": lambda z: np.where(z > 1.3, np.round(5 * z), 0),
    "rare": lambda z: 1.0 * (z > np.quantile(z, 0.94)),
}


def detections_on_counts(target, design, n_halves):
    """The share of null halves of sparse streamline counts in which fdr finds any edge."""
    rng, n, p, detected = np.random.default_rng(0), 100, 435, []
    rows = np.arange(n)
    family = np.r_[rows[:60] // 2, 30:70] if design == "twins" else rows
    for _ in range(n_halves):
        age = rng.normal(size=n) * (design == "confound")
        latent = rng.normal(size=(n, p))[family] + 0.6 * np.outer(age, rng.normal(size=p))
        present = latent > stats.norm.isf(rng.choice([0.01, 0.03, 0.3, 1], p))
        x = np.round(np.exp(rng.normal(6, 2.5, p) + 0.7 * rng.normal(size=(n, p)))) * present
        y = COUNT_TARGETS[target](rng.normal(size=n)[family] + 0.7 * age)
        kinship = Kinship(family, np.zeros(n, int))
        detected.append(fit("fdr", x, y, age=age, kinship=kinship).weights.any())
    return np.mean(detected)


def cross_validated(binary, seed):
    """Ridge's accuracy on ten noise targets, by each scheme in halves of 50."""
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        files = Files(Path(folder) / "data", 140, 14, seed)
        noise = {
            f"y{i}": rng.permutation(140) % 2 if binary else rng.normal(size=140) for i in range(10)
        }
        settings = {"sample_sizes": [100], "folds": [3, 10, "loo"], "inner_folds": 20, "repeats": 1}
        run = files.with_columns(**noise).run(
            kind="cross_validation", targets=list(noise), **settings
        )
        return run.table("results").query("metric in ('r', 'auc')").assign(binary=binary)
