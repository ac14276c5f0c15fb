"""How often each default test rejects at 0.05 when the target is heritable noise.

python -m benchmarks.error_rates [--cohorts N] [--workers N]
"""

import argparse
from itertools import product

import pandas as pd

from relab_engine.workers import pool
from tests.null_studies import TARGETS, rejections


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "--cohorts", type=int, default=5, help="for each design; each has 10 targets"
    )
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    jobs = product(TARGETS, (False, True), (False, True), range(options.cohorts))
    with pool(one, options.workers) as run:
        found = pd.concat(table for _, table in run(jobs))
    for factor in (["target"], ["relatives", "confounds"]):
        print(
            (100 * found.pivot_table("rejected", "test", factor)).round(1).to_string(), end="\n\n"
        )
    print(found.groupby("test")["rejected"].agg(["mean", "size"]).round(4).to_string())


def one(job):
    target, relatives, confounds, _ = job
    return rejections(*job).assign(target=target, relatives=relatives, confounds=confounds)


if __name__ == "__main__":
    main()
