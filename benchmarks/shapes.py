"""Each model on shapes that it was not tuned to, beside plain scikit-learn and the estimate.

scikit-learn gets the benefit of the doubt: RidgeCV leaves one out instead of running 20 folds,
and the others time one fold of one target and multiply. Shapes where that takes minutes have none.
"""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV, lasso_path

from benchmarks.common import cohort, spec, timed
from relab_engine import load_spec
from relab_engine.models.design import row_products
from relab_engine.pipeline import plan
from relab_engine.runs.estimate import unit_seconds
from relab_engine.studies.training import Matrix
from relab_engine.studies.warm_up import compile_kernels

SHAPES = [
    (15, 50),
    (15, 400),
    (15, 2000),
    (100, 50),
    (100, 400),
    (100, 2000),
    (400, 50),
    (400, 400),
]
WORK = [
    ("ridge", 1),
    ("ridge", 40),
    ("ridge", "binary"),
    ("kernel_ridge", 1),
    ("lasso", 1),
    ("lasso", "binary"),
    ("cpm_positive", 1),
    ("svr", 1),
    ("fdr", 1),
    ("nbs", 1),
]
LARGEST_FOR_PATHS = 250_000  # values in a half


def scikit_learn(model, x, targets, binary):
    """CPU seconds for one half."""
    x = x - x.mean(axis=0)
    grid, y = (x**2).sum() / len(x) * np.logspace(4, -4, 100), targets[0]
    if model == "ridge" and not binary:
        return timed(RidgeCV(grid, alpha_per_target=True).fit, x, targets.T)[0]
    if model not in ("ridge", "lasso") or x.size > LARGEST_FOR_PATHS:
        return np.nan
    if not binary:
        return 21 * timed(lambda: lasso_path(x, (y - y.mean()).astype(x.dtype), eps=0.01))[0]
    if model == "lasso":
        grid = np.abs((y - y.mean()) @ x).max() * np.logspace(0, -2, 100)
    fitter = (
        LogisticRegression(warm_start=True)
        if model == "ridge"
        else LogisticRegression(l1_ratio=1, solver="liblinear")
    )
    return (
        21
        * 10
        * sum(timed(fitter.set_params(C=1 / penalty).fit, x, y)[0] for penalty in grid[5::10])
    )


def main():
    warnings.simplefilter("ignore")
    compile_kernels([model for model, _ in WORK])
    print("CPU seconds for one split (two halves): relab / scikit-learn / estimate")
    for n_nodes, half in SHAPES:
        folder = cohort(2 * half + 40, n_nodes, 7)
        extra = np.random.default_rng(0).normal(size=(2 * half + 40, 39))
        ids = np.loadtxt(folder / "subjects.txt")
        np.savetxt(
            folder / "more.csv",
            np.c_[ids, extra],
            "%.7g",
            ",",
            header=",".join(["Subject", *(f"y{i}" for i in range(39))]),
            comments="",
        )
        matrix, cells = None, []
        for model, count in WORK:
            if model == "lasso" and half > 400 and n_nodes > 15:
                continue  # see lasso_2000 in studies.py
            targets = (
                ["Gender"]
                if count == "binary"
                else ["PicVocab_Unadj", *(f"y{i}" for i in range(count - 1))]
            )
            path = spec(
                folder,
                targets=targets,
                models=[model],
                sample_sizes=[2 * half],
                repeats=1,
                chance=False,
                permutations=0,
            )
            path.write_text(
                path.read_text().replace('"restricted.csv",', '"restricted.csv", "more.csv",')
            )
            planned = plan(load_spec(path), 1)
            study, (unit,), train = planned.study, planned.study.units(), planned.splits[0][1].train
            if matrix is None:
                values = planned.inputs.connectomes["fc"].read(study.cohort.edges["fc"].rows)
                values.flags.writeable = False
                matrix = Matrix(values, row_products(values) if study.uses_products("fc") else None)
            ours = timed(study.run, unit, matrix if study.uses_products("fc") else Matrix(values))[
                0
            ]
            y = np.array([target.values[train] for target in study.cohort.targets])
            theirs = 2 * scikit_learn(model, values[train], y, count == "binary")
            cells.append(
                f"  {model} {count}: {ours:.3f} / {theirs:.3f} / {unit_seconds(study, unit):.3f}"
            )
        print(f"{values.shape[1]:,} edges, halves of {half:,}", *cells, sep="\n", flush=True)


if __name__ == "__main__":
    main()
