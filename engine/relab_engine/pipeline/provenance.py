"""What a run was made from, and the refusal to mix it with anything else."""

import hashlib
import json
import platform
import time
from functools import cache, reduce
from importlib.metadata import version
from operator import getitem
from typing import Any

import tomlkit

from relab_engine import method_changes
from relab_engine.errors import InputError
from relab_engine.files import write_text
from relab_engine.parsing import parse_spec
from relab_engine.runs.folder import FORMAT, RunFolder
from relab_engine.spec import Spec
from relab_engine.spec.differences import differences
from relab_engine.spec.whole import Key

_PACKAGES = ("relab-tui", "numpy", "scipy", "numba", "scikit-learn", "pandas", "pyarrow", "nibabel")


def describe(
    written: Spec, spec: Spec, digests: dict[str, str], n_units: int, has_sites: bool
) -> dict[str, Any]:
    essence = json.dumps([_essence(spec, has_sites), digests], sort_keys=True)
    return {
        "relab_format": FORMAT,
        "methods": method_changes.VERSION,
        method_changes.PLANNED_TESTS: True,
        "created": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
        "versions": {"python": platform.python_version()} | _versions(),
        "inputs": digests,
        "fingerprint": hashlib.sha256(essence.encode()).hexdigest(),
        "units": n_units,
        "has_sites": has_sites,
        "spec": spec.model_dump(exclude_none=True) | {"output": "."},
        "filled_in": [key for key, _, _ in differences(_essence(written), _essence(spec))],
    }


@cache
def _versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}


def spec_as_written(folder: RunFolder) -> dict[str, Any]:
    """The run's spec without the values that relab took from the data, such as sample_sizes."""
    provenance = folder.provenance()
    spec: dict[str, Any] = provenance["spec"]
    for *headings, name in provenance.get("filled_in", ()):
        reduce(getitem, headings, spec).pop(name, None)
    return spec


def check_same_study(folder: RunFolder, new: dict[str, Any]) -> dict[str, Any]:
    """The provenance to go on with. Of what decides the numbers, only repeats may have changed."""
    if not folder.is_run:
        return new
    old = folder.provenance()
    before, now = (parse_spec(each["spec"], str(folder.provenance_file)) for each in (old, new))
    had, has = (_essence(spec, old.get("has_sites", False)) for spec in (before, now))
    if has["cohort"]["site"] is False and not old.get("has_sites"):
        had["cohort"]["site"] = False  # which is how it ran
    changes = [_in_words(*change) for change in differences(had, has)]
    altered = (name for name, now in new["inputs"].items() if old["inputs"].get(name) != now)
    changes = changes or [
        f"the {'code of' if name.startswith('estimators.') else 'data in'} {name}"
        for name in altered
    ]
    if changes:
        raise InputError(
            f"{folder.path} holds a run of another study. What changed: {'; '.join(changes)}. "
            "Undo that, or choose another folder with output or --output.",
            ("output",),
        )
    return old | {"relab_format": FORMAT, "units": new["units"], "spec": new["spec"]}


def record(folder: RunFolder, provenance: dict[str, Any]) -> None:
    """provenance.json comes first, as it is what makes the folder a run."""
    write_text(folder.provenance_file, json.dumps(provenance, indent=2) + "\n")
    write_text(folder.spec, tomlkit.dumps(provenance["spec"]))


def _essence(spec: Spec, has_sites: bool = False) -> dict[str, Any]:
    """What decides the numbers. Digests stand in for paths, so data may move."""
    left_out: Any = dict.fromkeys(("output", "slurm", "planner", "report"), True)
    left_out["experiment"] = {"repeats", "subgroups"}
    # Where an atlas decides the edges, their digest shows it.
    for tables in ("connectomes", "features"):
        left_out[tables] = {"__all__": {"atlas", "atlas_map", "surfaces"}}
    essence = spec.with_paths(lambda _: "a file").model_dump(exclude=left_out)
    experiment = essence["experiment"]
    # A run that stored these values goes on under a spec that leaves them to relab.
    if experiment["standardize"] == "auto" and not spec.features:
        experiment["standardize"] = "none"
    if experiment["confounds_from"] == "auto" and not has_sites:
        experiment["confounds_from"] = "target"
    return essence


def _in_words(key: Key, before: Any, now: Any) -> str:
    name = ".".join(key)
    if isinstance(before, dict) or isinstance(now, dict):
        return (
            f"{name} was {'added' if before is None else 'removed' if now is None else 'changed'}"
        )
    return f"{name} from {json.dumps(before)} to {json.dumps(now)}".replace("null", "unset")
