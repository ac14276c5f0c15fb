"""Large halves on one core, beside release 0.1.0. A ratio counts only if both agree.

python -m benchmarks.released [NAME ... | report]

It needs a clone with its history. Each side runs one split through the documented API.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

RELEASE = "5954257"
_ITS_OWN_NEEDS = ["charset-normalizer", "submitit", "tomli-w"]
# The number of nodes, the model and the target.
WORK = {
    "logistic_ridge": (100, "ridge", "Gender"),
    "lasso": (100, "lasso", "CogTotalComp_Unadj"),
    "wide_lasso": (400, "lasso", "CogTotalComp_Unadj"),
}


def one_split(path, whole_path):
    """With whichever relab can be imported: CPU seconds, and the results by metric."""
    import relab_engine

    if whole_path:
        from relab_engine.models.solvers import penalty_search

        penalty_search.RISE = float("inf")
    clock = []

    def progress(stage, done, total):
        clock.extend([time.process_time()] * (stage == "Fitting"))

    with TemporaryDirectory() as output:
        start = time.process_time()
        run = relab_engine.run(relab_engine.load_spec(path), output, 1, progress, html=False)
        whole = time.process_time() - start
        results = run.table("results").groupby("metric")["value"].mean().dropna()
    return {"split": clock[-1] - clock[0], "whole": whole, "results": results.to_dict()}


def released_paths(scratch):
    folder = scratch / "released"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", "--prefix=released/", RELEASE])
        subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
        install = [sys.executable, "-m", "pip", "install", "-q", "--target", folder / "needs"]
        subprocess.run([*install, *_ITS_OWN_NEEDS], check=True)
    return os.pathsep.join(str(folder / part) for part in ("", "engine", "needs"))


def in_a_process(path, imports="", whole_path=False):
    command = [sys.executable, "-P", __file__, "--one", path, "whole" * whole_path]
    environment = os.environ | {"PYTHONPATH": imports, "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output(command, env=environment))


def report():
    """`--report` of forty targets on two workers, each side from a run of its own."""
    from benchmarks.common import SCRATCH, cohort, spec
    from benchmarks.studies import STUDIES

    (shape, _, experiment), seconds = STUDIES["forty_targets"], []
    path = spec(cohort(*shape), "report", **experiment)
    for imports in ("", released_paths(SCRATCH)):
        environment = os.environ | {"PYTHONPATH": imports}
        relab = partial(subprocess.run, env=environment, check=True, capture_output=True)
        with TemporaryDirectory(dir=SCRATCH) as scratch:
            command, run, out = (
                [sys.executable, "-P", "-m", "relab_tui"],
                f"{scratch}/run",
                Path(scratch, "out"),
            )
            relab([*command, "--batch", path, "--output", run])
            start = time.perf_counter()
            relab([*command, "--report", run, "--output", out])
            seconds.append(time.perf_counter() - start)
            print(f"{seconds[-1]:.0f} s for {len(list(out.rglob('*.png')))} figures", flush=True)
    print(f"report: {seconds[1] / seconds[0]:.1f}x")


def main():
    from benchmarks.common import SCRATCH, cohort, spec

    imports, design = released_paths(SCRATCH), {"repeats": 1, "chance": False, "permutations": 0}
    for name in sys.argv[1:] or WORK:
        n_nodes, model, target = WORK[name]
        # Without confounds, as the release did not refit their removal in inner folds.
        settings = {"targets": [target], "models": [model], "confounds": []} | design
        small = spec(cohort(140, 15, 7), name, **settings)
        path = spec(cohort(4040, n_nodes, 7), name, sample_sizes=[4000], **settings)
        for own in ("", imports):
            in_a_process(small, own)  # compiles
        theirs, sides = in_a_process(path, imports), {name: in_a_process(path)}
        if model == "lasso":
            sides[f"{name}, whole path"] = in_a_process(path, whole_path=True)
        for label, ours in sides.items():
            shared = {"r", "icc", "icc_haufe"} & ours["results"].keys()
            apart = max(abs(ours["results"][m] - theirs["results"][m]) for m in shared)
            times = (
                f"{part} {ours[part]:.1f} s, released {theirs[part]:.1f} s, "
                f"{theirs[part] / ours[part]:.1f}x"
                for part in ("split", "whole")
            )
            agreed = f"r = {ours['results']['r']:.2f}; {sorted(shared)} within {apart:.0e}"
            print(f"{label}: {'; '.join(times)}; {agreed}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(one_split(Path(sys.argv[2]), sys.argv[3])))
    elif sys.argv[1:] == ["report"]:
        report()
    else:
        main()
