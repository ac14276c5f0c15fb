"""Tidy UTF-8 CSV, in which users' text cannot become a spreadsheet formula."""

from pathlib import Path

import pandas as pd

from relab_engine.files import replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(table: pd.DataFrame, path: Path, private: bool = False) -> None:
    safe = pd.DataFrame(
        {place: _as_text(column) for place, (_, column) in enumerate(table.items())}
    )
    with replacing(path, private) as temporary:
        header = [_defused(name) for name in table.columns]
        safe.to_csv(
            temporary,
            header=header,
            index=False,
            float_format="%.10g",
            lineterminator="\n",
            compression=None,
        )


def _as_text(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return column
    return column.map({value: _defused(value) for value in column.dropna().unique()})


def _defused(value: object) -> str:
    text = str(value)
    if not isinstance(value, str):
        return text.lower()
    is_number = text[1:].replace(".", "", 1).isdigit() and text[0] in "+-"
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) and not is_number else text
