"""What differs between two runs: their settings, and each result that both have."""

from pathlib import Path

import pandas as pd

from relab_engine.records import Label
from relab_engine.reports.results import Results, matching
from relab_engine.spec.differences import differences
from relab_engine.spec.keys import as_typed


def settings(first: Results, second: Results, names: tuple[str, str]) -> pd.DataFrame:
    """As they ran, so with defaults filled in. Files differ by name or contents, not by folder."""
    specs = [
        run.spec.with_paths(lambda path: Path(path).name).model_dump(exclude_none=True)
        for run in (first, second)
    ]
    digests = first.provenance["inputs"], second.provenance["inputs"]
    rows = [
        (".".join(key).removeprefix("experiment."), as_typed(a), as_typed(b))
        for key, a, b in differences(specs[0], specs[1])
    ]
    rows += [
        (f"data: {name}", f"digest {a[:8]}", f"digest {b[:8]}")
        for (name,), a, b in differences(*digests)
        if a and b
    ]
    return pd.DataFrame(rows, columns=["setting", *names])


def results(first: Results, second: Results, names: tuple[str, str]) -> pd.DataFrame:
    """A connectome, size or model of which each run has one need not be the same."""
    if not all("summary" in run.table_names for run in (first, second)):
        return pd.DataFrame()
    a, b = (matching(run.table("summary"), condition="observed") for run in (first, second))
    labels = [name for name in Label.__annotations__ if name in a or name in b]
    a, b = (table.reindex(columns=[*labels, "metric", "mean"]) for table in (a, b))
    varying = [name for name in labels if max(a[name].nunique(), b[name].nunique()) > 1]
    keys = [name for name in labels if name in varying or name == "target"] + ["metric"]
    a, b = (table[[*keys, "mean"]].astype(dict.fromkeys(keys, "string")) for table in (a, b))
    both = a.merge(b, on=keys).set_axis([*keys, *names], axis=1).dropna(subset=list(names))
    return both.assign(difference=both[names[1]] - both[names[0]]).fillna("")
