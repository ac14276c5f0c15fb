"""Tables of where the weights lie, and of how models agree about it."""

from typing import Any

import numpy as np
import pandas as pd

from relab_engine.arrays import Floats
from relab_engine.data.connectomes.triangle import as_matrix, node_pairs
from relab_engine.part import EDGE_ONE, PICTURE_ONE
from relab_engine.reports.results import KEY, Results, sums_of
from relab_engine.stats.icc import ICC_OF

MAP = [*KEY, "weights"]


def consistency(run: Results) -> pd.DataFrame:
    keys, rows = [*KEY[:3], "weights", "model_a", "model_b"], {}
    for key in sums_of(run.sums, "consistency"):
        *fixed, a, b = key[1:]
        for scope, icc in zip(("within", "out"), run.sums.mean(key), strict=True):
            rows[*fixed, a, b, scope] = rows[*fixed, b, a, scope] = icc
    place = run.spec.experiment.models.index
    by_model = sorted(rows, key=lambda key: (place(str(key[-3])), place(str(key[-2]))))
    table = pd.DataFrame([(*key, rows[key]) for key in by_model], columns=[*keys, "scope", "icc"])
    return run.ordered(table, list(table.columns))


def regions(run: Results) -> pd.DataFrame:
    last = ["node", "network", "positive", "negative"]
    nodes = {name: run.nodes(name)[last[:2]] for name in run.spec.connectomes}
    tables = []
    for key in sums_of(run.sums, "regions"):
        positive, negative = run.sums.mean(key)
        labels: dict[str, Any] = dict(zip(MAP, key[1:], strict=True))
        tables.append(nodes[str(key[1])].assign(**labels, positive=positive, negative=negative))
    return run.ordered(pd.concat(tables or [pd.DataFrame(columns=[*MAP, *last])]), last)


def representative(run: Results) -> pd.DataFrame:
    last = ["repeat", "icc", "haufe_univariate_r"]
    return run.ordered(run.frame(run.closing, "representative", [*KEY, *last]), last)


def edges(run: Results) -> pd.DataFrame:
    """Each edge's mean and SD over unit-norm maps, and the share of fits that select it."""
    last = ["edge", "node_a", "node_b", "mean", "sd", "selected"]
    maps = [key[1:-1] for key in sums_of(run.sums, "edges") if key[-1] == "maps"]
    spec, all_nodes = run.spec, ["", *(row["node"] for row in run.records("nodes"))]
    # As categories, the texts of millions of rows take a fraction of the memory.
    texts = {
        name: pd.CategoricalDtype(list(dict.fromkeys(values)))
        for name, values in (
            ("connectome", spec.connectomes),
            ("target", spec.experiment.targets),
            ("model", spec.experiment.models),
            ("weights", ICC_OF),
            ("node_a", all_nodes),
            ("node_b", all_nodes),
        )
    }
    tables = []
    for key in run.ordered(pd.DataFrame(maps, columns=MAP), []).itertuples(index=False, name=None):
        total, squares, selected, (fits, count) = (
            run.sums.sums["edges", *key, name].astype(float)
            for name in ("sum", "squares", "selected", "maps")
        )
        mean = total / EDGE_ONE / (count or np.nan)
        variance = np.maximum(squares / EDGE_ONE - count * mean**2, 0) / (
            count - 1 if count > 1 else np.nan
        )
        kept, names = run.facts.sums["kept", key[0]].astype(np.int64), run.nodes(key[0])["node"]
        ends = (
            [names.take(nodes[kept]).array for nodes in node_pairs(len(names))]
            if len(names)
            else ["", ""]
        )
        columns = (
            kept + 1,
            *ends,
            mean / np.sqrt(len(mean)),
            np.sqrt(variance / len(mean)),
            selected / fits,
        )
        table = pd.DataFrame(dict(zip([*MAP, *last], (*key, *columns), strict=True)))
        tables.append(table.astype(texts))
    return pd.concat(tables or [pd.DataFrame(columns=[*MAP, *last])], ignore_index=True)


def representative_matrices(run: Results, key: tuple[Any, ...]) -> list[Floats]:
    """Both halves' weights as nodes x nodes, scaled to an RMS of 1. Empty without nodes."""
    n_nodes, sums = len(run.nodes(key[0])), run.closing.sums
    if not n_nodes or ("representative", *key, 1) not in sums:
        return []
    kept = run.facts.sums["kept", key[0]]
    return [
        as_matrix(sums["representative", *key, half] / PICTURE_ONE, n_nodes, kept)
        for half in (1, 2)
    ]
