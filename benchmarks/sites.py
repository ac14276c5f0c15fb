"""Ridge studies of 20 synthetic sites through `relab --batch`, beside the same with site = false.

python -m benchmarks.sites [NAME ...]
"""

import sys

from benchmarks.common import FORTY, batch, cohort, spec

PAPER, NO_TESTS = (958, 376), {"permutations": 0, "sample_sizes": [400]}
STUDIES = {
    "default": (PAPER, {"sample_sizes": [400]}),
    "no_tests": (PAPER, NO_TESTS),
    "binary": (PAPER, NO_TESTS | {"targets": ["Gender"]}),
    "forty_targets": (PAPER, NO_TESTS | {"targets": FORTY, "repeats": 20}),
    "folds": (PAPER, {"kind": "cross_validation", "scope": "cohort"}),
    "large": ((4000, 100), {"repeats": 6}),
    "large_binary": ((4000, 100), {"repeats": 6, "permutations": 0, "targets": ["Gender"]}),
    "by_site": (PAPER, {"split_by": "site", "repeats": 20}),
    "combat": (PAPER, NO_TESTS | {"harmonize": "combat"}),
}


def main():
    for name in sys.argv[1:] or STUDIES:
        shape, experiment = STUDIES[name]
        folder = cohort(*shape, n_sites=20)
        with_sites = batch(spec(folder, name, **experiment), name=name)
        path = spec(folder, name, **experiment | {"split_by": "family", "harmonize": "none"})
        path.write_text(path.read_text().replace("[cohort]", "[cohort]\nsite = false"))
        without = batch(path, name=name)
        ratio = with_sites.seconds / without.seconds
        print(f"{name}: {ratio:.2f} times; {with_sites}; without: {without}", flush=True)


if __name__ == "__main__":
    main()
