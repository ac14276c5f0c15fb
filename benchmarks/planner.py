"""The planner's real error: from sizes up to a quarter of the largest, against the largest."""

import argparse
import shutil

import numpy as np
import pandas as pd

import relab_engine
from benchmarks.common import SCORES, SCRATCH, cohort, spec
from relab_engine.reports.planner import fitted_curves


def cases(seed):
    rng = np.random.default_rng(seed)
    largest, n_nodes = int(rng.choice([800, 1200])), int(rng.choice([20, 35, 50, 80]))
    folder = cohort(2 * largest + 200, n_nodes, seed)
    targets = [*SCORES, "ListSort_Unadj", "Flanker_Unadj", "Age_in_Yrs"]
    runs = []
    for sizes, repeats in (([largest // 8, largest // 4, largest // 2], 100), ([2 * largest], 8)):
        shutil.rmtree(SCRATCH / "planner", ignore_errors=True)
        path = spec(
            folder,
            targets=targets,
            confounds=["Gender", "FD"],
            sample_sizes=sizes,
            repeats=repeats,
            chance=False,
            permutations=0,
        )
        run = relab_engine.run(relab_engine.load_spec(path), SCRATCH / "planner", 1, html=False)
        runs.append((run, run.table("summary").set_index(["target", "metric"])["mean"]))
    shutil.rmtree(folder)
    for (_, target, _, metric), _, curves in fitted_curves(runs[0][0]):
        expected, low, high = curves.value(largest) if curves else np.full(3, np.nan)
        true = runs[1][1][target, metric]
        yield {"metric": metric, "error": expected - true, "covered": low <= true <= high}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("seeds", type=int, nargs="*", default=range(201, 211))
    found = pd.DataFrame([case for seed in parser.parse_args().seeds for case in cases(seed)])
    for metric, own in found.groupby("metric"):
        told = own.dropna()
        print(
            f"{metric:10} {len(own)} cases, {len(own) - len(told)} cannot tell; within 0.05 in "
            f"{(own['error'].abs() <= 0.05).mean():.0%} of all; median error "
            f"{told['error'].abs().median():.3f}, "
            f"largest {told['error'].abs().max():.3f}, bias {told['error'].mean():+.3f}; in range "
            f"{told['covered'].mean():.0%}"
        )


if __name__ == "__main__":
    main()
