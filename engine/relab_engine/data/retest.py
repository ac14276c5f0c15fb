"""Later measurements of the targets: from a second table, or from paired columns."""

import numpy as np

from relab_engine.arrays import Floats
from relab_engine.data.cohort import usable_column
from relab_engine.data.ids import by_target
from relab_engine.data.tables.subjects import SubjectTable, read_sources
from relab_engine.errors import InputError
from relab_engine.spec import CohortSpec
from relab_engine.spec.experiments import Retest

_FEWEST_RETESTED = 5


def read_measurements(table: SubjectTable, experiment: Retest) -> dict[str, Floats]:
    """For each target, the subject table's rows x occasions."""
    paired = by_target(
        experiment.retest_columns, experiment.targets, "experiment", "retest_columns"
    )
    second = _second_table(table, experiment) if experiment.retest_table else table
    row_of = {key: row for row, key in enumerate(second.keys)}
    rows = [row_of.get(key, -1) for key in table.keys]
    measurements = {}
    for name in experiment.targets:
        later = paired.get(name, [name] * (second is not table))
        if not later:
            raise InputError(
                f"Target '{name}' has no second measurement. Set retest_table, "
                "or list it in retest_columns."
            )
        occasions = [
            _numbers(table, name),
            *(np.r_[_numbers(second, column), np.nan][rows] for column in later),
        ]
        measurements[name] = values = np.column_stack(occasions)
        if (count := np.isfinite(values).all(axis=1).sum()) < _FEWEST_RETESTED:
            raise InputError(
                f"Only {count} subjects have every measurement of '{name}'. "
                "Check the retest's IDs and columns."
            )
    return measurements


def _second_table(table: SubjectTable, experiment: Retest) -> SubjectTable:
    assert experiment.retest_table is not None
    spec = CohortSpec(
        tables=[experiment.retest_table], where=experiment.retest_where, decimal=table.spec.decimal
    )
    sources = read_sources(spec, table.id_name)
    names = [
        name
        for place, name in enumerate(sources[0].cells.names)
        if name and place != sources[0].id_place
    ]
    codes = {name: table.missing_codes(table.find(name) or "") for name in names}
    return SubjectTable(spec.model_copy(update={"missing": codes | {"*": []}}), sources)


def _numbers(table: SubjectTable, name: str) -> Floats:
    column = usable_column(table, name)
    if column.kind != "number":
        raise InputError(f"Column '{name}' holds categories, and retest reliability needs numbers.")
    return column.values
