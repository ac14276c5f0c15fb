"""relab beside the fastest peers, at paper scale, on one core. A ratio counts only if both agree.

python -m benchmarks.peers [--splits N] [--only NAME ...] [--figure2]
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks import peer_models as peer
from benchmarks.common import FORTY, SCORES, batch, cohort, spec, timed
from relab_engine import load_spec
from relab_engine.data.connectomes.triangle import node_pairs
from relab_engine.data.dataset import Dataset
from relab_engine.fitting import Design, Rows, Targets, TrainingSet
from relab_engine.fitting.gram import cohort_gram
from relab_engine.fitting.maps import written_out
from relab_engine.models import MODELS
from relab_engine.pipeline import plan
from relab_engine.stats.confounds import ConfoundModel
from relab_engine.stats.metrics import pearson
from relab_engine.studies.noisy_targets import noisy_copies
from relab_engine.studies.warm_up import compile_kernels

# How often Figure 2 does each piece of work: 200 halves, four targets, observed and chance.
IN_FIGURE_2 = {
    "lasso": 1200,
    "logistic lasso": 400,
    "ridge": 400,
    "logistic ridge": 800,
    "CPM": 1600,
    "NBS": 800,
}
OTHERS = ["elastic net", "PLS", "PCR", "target noise", "large ridge", "further split"]
ON_THE_GRAM = ["ridge", "logistic ridge", "PLS", "PCR"]
FIGURE_2_MODELS = [
    "ridge",
    "lasso",
    "kernel_ridge",
    "cpm_positive",
    "cpm_negative",
    "univariate",
    "fdr",
    "nbs",
]


def work(study, matrix, repeat):
    """For each piece of work: relab's way, from the raw matrix, and the peer's."""
    (train, _, folds, *_), _ = study.splitter.halves(400, repeat)
    *scores, sex = study.cohort.targets
    confounds, rng = ConfoundModel(scores[0].confounds, train), np.random.default_rng(repeat)
    x, labels = matrix.matrix[train], sex.values[train]
    residuals = confounds.residuals(np.array([target.values[train] for target in scores]))
    eight = np.r_[residuals, rng.permuted(residuals[[0, 1, 2, 0, 1]], axis=1)]
    y = residuals[repeat % 3]

    def relab(models, targets, binary=False):
        training = TrainingSet.of(Design(replace(matrix, index=train)), folds, confounds=confounds)
        given = Targets.of(targets, binary)
        return np.concatenate(
            [written_out(MODELS[name].fit(training, given).weights) for name in models]
        )

    return {
        "lasso": (lambda: relab(["lasso"], y), lambda: peer.adelie_lasso(x, y, folds)),
        "logistic lasso": (
            lambda: relab(["lasso"], labels, True),
            lambda: peer.adelie_lasso(x, labels, folds),
        ),
        "ridge": (
            lambda: relab(["ridge"], eight),
            lambda: timed(peer.himalaya_ridge, x, eight, folds),
        ),
        "logistic ridge": (
            lambda: relab(["ridge"], labels, True),
            lambda: timed(peer.logistic_ridge, x, labels, folds),
        ),
        "elastic net": (
            lambda: relab(["elastic_net"], y),
            lambda: peer.adelie_lasso(x, y, folds, 0.5),
        ),
        "PLS": (lambda: relab(["pls"], y), lambda: timed(peer.ikpls, x, y, folds)),
        "PCR": (lambda: relab(["pcr"], y), lambda: timed(peer.pcr, x, y, folds)),
        "CPM": (
            lambda: relab(["cpm_positive", "cpm_negative"], y),
            lambda: timed(peer.cpm, x, y, folds),
        ),
    }


def nbs_work(study, matrix, repeat):
    """Each of Figure 2's four targets, as NBS stops early only where it finds nothing."""
    (train, _, folds, *_), _ = study.splitter.halves(400, repeat)
    for target in study.cohort.targets:
        confounds, y, pairs = (
            ConfoundModel(target.confounds, train),
            target.values[train],
            node_pairs(376),
        )
        design, space = Design(replace(matrix, index=train)), study.cohort.features["fc"].space
        training = TrainingSet.of(design, folds, confounds=confounds, space=space)
        seconds, fit = timed(MODELS["nbs"].fit, training, Targets.of(y))
        rng = np.random.default_rng(1)
        yield (
            (seconds, fit.weights),
            timed(peer.nbs, matrix.matrix[train], y, confounds.basis, pairs, rng),
        )


def noise_work(repeat):
    """One fold of Gell et al.'s simulation: 582 subjects, 79,800 edges, 1,101 targets."""
    folder, rng = cohort(647, 400), np.random.default_rng(repeat)
    x = np.load(folder / "fc.npy")
    x.flags.writeable = False
    score = np.loadtxt(folder / "unrestricted.csv", delimiter=",", skiprows=1, usecols=5)
    targets = np.concatenate(
        [score[None], *(noisy_copies(score, r**0.5, 100, rng) for r in np.linspace(0.5, 0.99, 11))]
    )
    train, test = (np.sort(rows) for rows in np.split(rng.permutation(647), [582]))
    folds = np.arange(582) % 20

    def predicted():
        design = Design(replace(Rows.of(x), index=train), zscore_features=True)
        fit = MODELS["ridge"].fit(TrainingSet.of(design, folds), Targets.of(targets[:, train]))
        return fit.predict(replace(design.rows, index=test))

    return timed(predicted), timed(peer.himalaya_ridge, x[train], targets[:, train], folds, x[test])


def further_split(folder):
    """CPU seconds through --batch for each half of a further split of eight targets."""
    design = {"targets": FORTY[:8], "sample_sizes": [400], "chance": False, "permutations": 0}
    few, many = (batch(spec(folder, repeats=n, **design), 1).cpu_seconds for n in (20, 220))
    return (many - few) / 400


def peer_split(study, matrix, repeat):
    """CPU seconds for himalaya's half of a split: it picks the rows, fits and predicts the rest."""
    (train, test, folds, *_), _ = study.splitter.halves(400, repeat)
    targets = np.random.default_rng(repeat).normal(size=(8, len(train)))

    def predicted():
        x = matrix[train]
        return peer.himalaya_ridge(x, targets, folds) @ (matrix[test] - x.mean(axis=0)).T

    return timed(predicted)[0]


def large_ridge_work():
    """Halves of 2,000 x 4,950. relab's side is a whole split, with its maps and metrics."""
    design = {"sample_sizes": [4000], "chance": False, "permutations": 0, "confounds": []}
    planned = plan(load_spec(spec(cohort(4040, 100, 7), repeats=3, **design)), 1)
    study, (target,) = planned.study, planned.study.cohort.targets
    rows = Rows.of(planned.inputs.connectomes["fc"].read(study.cohort.features["fc"].rows))
    gram_seconds, gram = timed(cohort_gram, rows.matrix)
    gram.flags.writeable = False
    dataset = Dataset(study.cohort, "fc", replace(rows, gram=gram))
    for unit in study.units():
        seconds = timed(study.run, unit, dataset)[0] / 2 + gram_seconds / 200
        train, _, folds, *_ = study.splits(unit)[0]
        training = TrainingSet.of(Design(dataset.rows(train)), folds)
        weights = MODELS["ridge"].fit(training, Targets.of(target.values[train])).coefficients()
        yield (seconds, weights), timed(peer.ridge_cv, rows.matrix[train], target.values[train])


def agreement(ours, theirs):
    """The lowest correlation over the rows. Two empty rows agree."""
    return np.where(
        ours.any(axis=1) | theirs.any(axis=1), np.nan_to_num(pearson(ours, theirs)), 1
    ).min()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[*IN_FIGURE_2, *OTHERS])
    parser.add_argument("--figure2", action="store_true", help="also run the whole of Figure 2")
    options = parser.parse_args()
    study = {"targets": [*SCORES, "Gender"], "models": FIGURE_2_MODELS, "sample_sizes": [400]}
    figure_2 = spec(cohort(), "figure2", permutations=0, **study)
    planned = plan(load_spec(figure_2), 1)
    values = planned.inputs.connectomes["fc"].read(planned.study.cohort.features["fc"].rows)
    values.flags.writeable = False
    gram_seconds, products = timed(cohort_gram, values)
    products.flags.writeable = False
    matrix, found = replace(Rows.of(values), gram=products), defaultdict(list)
    compile_kernels(MODELS.values())
    for repeat in range(1, options.splits + 1):
        for name, (ours, theirs) in work(planned.study, matrix, repeat).items():
            if name in options.only:
                found[name].append((timed(ours), theirs()))
        found["NBS"] += nbs_work(planned.study, matrix, repeat) if "NBS" in options.only else []
        found["target noise"] += [noise_work(repeat)] if "target noise" in options.only else []
    found["large ridge"] += large_ridge_work() if "large ridge" in options.only else []

    print(f"The cohort's Gram matrix takes {gram_seconds:.2f} s; rows that use it carry 1/200.")
    print(f"{'work':16}{'peer s':>8}{'relab s':>9}{'ratio':>7}  agreement")
    peer_total = 0
    for name, runs in found.items():
        if runs:
            ours, theirs = (np.mean([run[side][0] for run in runs]) for side in (0, 1))
            ours += gram_seconds / 200 * (name in ON_THE_GRAM)
            agreed = min(agreement(run[0][1], run[1][1]) for run in runs)
            ratio = f"{theirs / ours:.1f}x" if agreed > 0.95 else "none"
            print(f"{name:16}{theirs:8.2f}{ours:9.3f}{ratio:>7}  {agreed:.4f}", flush=True)
            peer_total += theirs * IN_FIGURE_2.get(name, 0)
            if name == "ridge" and "further split" in options.only:
                ours = further_split(cohort())
                whole = np.mean([peer_split(planned.study, values, n + 1) for n in range(10)])
                ratios = f"{whole / ours:6.1f}x  {theirs / ours:.1f}x of its fit alone"
                print(f"{'  in --batch':16}{whole:8.2f}{ours:9.3f}{ratios}", flush=True)
    if options.figure2:
        del values, matrix
        measured = batch(figure_2, name="figure2")
        print(
            f"Figure 2: peers {peer_total:,.0f} CPU s; relab {measured}; "
            f"{peer_total / measured.cpu_seconds:.1f}x",
            flush=True,
        )
        tested = batch(spec(cohort(), "figure2_tested", **study), name="figure2_tested")
        print(f"With its tests: {tested}; {tested.seconds / measured.seconds:.2f} times as long")


if __name__ == "__main__":
    main()
