"""Charts from rows of results."""

import pandas as pd

from relab_engine.charts import Bars, Curve


def mean_curve(name: str, rows: pd.DataFrame, x: str) -> Curve:
    """The mean of `value` at each x, with a band of 2 SD."""
    at = rows.groupby(x)["value"].agg(["mean", "std"])
    mean, band = at["mean"].to_numpy(float), 2 * at["std"].fillna(0).to_numpy(float)
    return Curve(name, at.index.to_numpy(float), mean, mean - band, mean + band)


def bars(
    title: str, value_label: str, rows: pd.DataFrame, row: str, series: dict[str, str]
) -> Bars:
    """`series` gives the column of each."""
    values = {name: rows[column].to_numpy(float) for name, column in series.items()}
    return Bars(title, value_label, row, rows[row].tolist(), values)
