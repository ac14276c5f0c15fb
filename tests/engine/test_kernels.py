"""Compiled code gives the same results whatever is in the cache."""

import os
import subprocess
import sys

import pytest

HEAD = "from relab_engine.fitting.compiled import kernel\n"
DOUBLE = f"{HEAD}@kernel\ndef times(x):\n    return 2 * x\n"
CALLER = f"""{HEAD}
from callee import times

@kernel
def twice(x):
    return times(times(x))
"""
# Two calls, so that the callee is not inlined.
STEPS = f"""{HEAD}
import numpy as np
from relab_engine.models.solvers.active_set import _ActiveSet, _step

@kernel
def steps(values, factor):
    rows, scratch = np.arange(len(values)), factor[:1].copy()
    active = _ActiveSet(rows, rows, np.sign(values), values, factor[0].copy(), factor)
    _step(active, _step(active, len(values), 0.3, scratch), 0.3, scratch)
    return values
"""


def printed(folder, script, cache="cache"):
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(folder / cache))
    command, options = [sys.executable, "-B", "-c", script], {"capture_output": True, "text": True}
    done = subprocess.run(command, cwd=folder, env=os.environ | homes, **options)
    assert done.stderr == ""
    return done.stdout.strip()


def test_the_process_that_compiles_gets_the_bits_of_those_that_load(tmp_path):
    (tmp_path / "kernels.py").write_text(STEPS)
    script = """
import numpy as np, kernels
rng = np.random.default_rng(0)
for n in range(5, 70):
    print(kernels.steps(rng.normal(size=n), rng.random((n, n)) + 1).tolist())
print(len(kernels.steps.stats.cache_hits))
"""
    *compiled, n_compiled_hits = printed(tmp_path, script).splitlines()
    *loaded, n_loaded_hits = printed(tmp_path, script).splitlines()
    assert (n_compiled_hits, n_loaded_hits) == ("0", "1")
    assert compiled == loaded


def test_a_change_in_another_file_reaches_the_kernels_that_call_it(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    for factor in (2, 3):
        (tmp_path / "callee.py").write_text(DOUBLE.replace("2", str(factor)))
        assert printed(tmp_path, "import caller; print(caller.twice(1))") == str(factor**2)


def test_the_code_for_other_types_is_never_taken(tmp_path):
    """Its file can end up in their place when two processes save at once."""
    (tmp_path / "kernels.py").write_text(DOUBLE)
    assert printed(tmp_path, "from kernels import *; print(times(1), times(0.25))") == "2 0.5"
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_integers.replace(for_floats)
    assert printed(tmp_path, "from kernels import *; print(times(0.25))") == "0.5"


@pytest.mark.parametrize("from_the_start", [True, False])
def test_kernels_need_no_cache(tmp_path, from_the_start):
    """A file stands where each folder should be, which stops root too."""
    (tmp_path / "kernels.py").write_text(DOUBLE)
    (tmp_path / "home").touch()
    script = "import kernels, os; os.system('rm -r __pycache__; touch __pycache__')"
    if from_the_start:
        (tmp_path / "__pycache__").touch()
    assert printed(tmp_path, f"{script}; print(kernels.times(21))", "home") == "42"
