"""Every model of the half-split study on real ABIDE data, beside the reference values.

python -m benchmarks.abide [--sites]
"""

import sys

import pandas as pd
import tomlkit

from benchmarks.common import SCRATCH, abide_tables, batch
from tests.engine.data.test_real_files import ABIDE, ABIDE_WITH_SITES

MODELS = [
    "ridge",
    "lasso",
    "kernel_ridge",
    "kernel_ridge_dual",
    "cpm_positive",
    "cpm_negative",
    "univariate",
]


def main():
    with_sites = "--sites" in sys.argv
    tables = abide_tables()
    if not with_sites:
        tables["cohort"]["site"] = False
    experiment = {
        "targets": ["AGE_AT_SCAN", "FIQ", "DX_GROUP"],
        "confounds": ["SEX", "func_mean_fd"],
        "models": MODELS,
        "sample_sizes": [400],
        "permutations": 0,
    }
    (SCRATCH / "abide.toml").write_text(tomlkit.dumps(tables | {"experiment": experiment}))
    measured = batch(SCRATCH / "abide.toml", name="abide")
    print(
        (SCRATCH / "abide.log").read_text().rpartition("Writing reports\n")[2], measured, sep="\n"
    )
    means = (
        pd.read_csv(measured.folder / "summary.csv")
        .query("condition == 'observed'")
        .set_index(["target", "model", "metric"])["mean"]
    )
    for (target, model), metrics in (ABIDE_WITH_SITES if with_sites else ABIDE).items():
        for metric, (mean, sd) in metrics.items():
            found = means[target, model, metric]
            errors = (found - mean) / (sd * (1 / (20 if with_sites else 30) + 1 / 100) ** 0.5)
            print(
                f"{target:12}{model:13}{metric:10}{found:6.3f} against {mean:.2f}: "
                f"{errors:+.1f} standard errors"
            )


if __name__ == "__main__":
    main()
