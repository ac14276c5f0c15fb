"""Who belongs to which family."""

from dataclasses import dataclass

import numpy as np

from relab_engine.arrays import Ints
from relab_engine.data.ids import subject_key
from relab_engine.data.tables.columns import MISSING_WORDS
from relab_engine.data.tables.subjects import SubjectTable
from relab_engine.errors import InputError, blaming

ZYGOSITIES = ("", "DZ", "MZ")

_FAMILY_COLUMNS = (
    "Family_ID", "rel_family_id", "ab_g_stc__design_id__fam", "family", "FamilyID", "famid",
    "fam_id",
)  # fmt: skip
_PARENT_COLUMNS = ("Mother_ID", "Father_ID")
_ZYGOSITY_COLUMNS = ("Zygosity", "ZygositySR", "ZygosityGT")  # a later one wins
_TWINS = {"mz": 2, "monozygotic": 2, "dz": 1, "notmz": 1, "not mz": 1, "dizygotic": 1}
_HCP_COLUMNS = (
    "PMAT24_A_CR", "PicVocab_Unadj", "PicVocab_AgeAdj", "CogTotalComp_Unadj", "ReadEng_Unadj",
    "CogFluidComp_Unadj", "3T_RS-fMRI_Count", "3T_Full_MR_Compl", "Age_in_Yrs", "ZygositySR",
)  # fmt: skip


@dataclass(frozen=True)
class Families:
    """A value for each row of the subject table."""

    labels: list[str]  # empty where the family is not known
    zygosity: Ints  # a place in ZYGOSITIES
    origin: str  # in words


def read_families(table: SubjectTable) -> Families:
    zygosity = np.zeros(len(table.keys), np.int64)
    setting = table.spec.family
    if setting is False:
        return Families(table.keys, zygosity, "everyone is declared unrelated")
    for name in filter(None, map(table.find, _ZYGOSITY_COLUMNS)):
        stated = np.array([_TWINS.get(label, 0) for label in _labels(table, name)])
        zygosity = np.where(stated > 0, stated, zygosity)
    with blaming("cohort", "family"):
        family = table.name_of(setting) if setting else table.find(*_FAMILY_COLUMNS)
    if family:
        return Families(_labels(table, family), zygosity, f"from the column {family}")
    if parents := [name for name in map(table.find, _PARENT_COLUMNS) if name]:
        labels = _linked([_labels(table, name) for name in parents])
        return Families(labels, zygosity, f"linked through {' and '.join(parents)}")
    if study := _study_of_twins(table):
        raise InputError(
            f"{table.sources[0].cells.path} looks like {study}, which has twins and siblings, but "
            "no table has a family column. Relatives on both sides of a split inflate every "
            "result. Add the table with family IDs (for HCP, the restricted one), or set "
            "family = false under [cohort] if these subjects are unrelated.",
            ("cohort", "family"),
        )
    return Families(table.keys, zygosity, "no family column, so everyone counts as unrelated")


def _labels(table: SubjectTable, name: str) -> list[str]:
    absent = {*MISSING_WORDS, *(subject_key(str(code)) for code in table.missing_codes(name))}
    labels = (subject_key(cell or "") for cell in table.text(name).to_pylist())
    return ["" if label in absent else label for label in labels]


def _linked(parent_columns: list[list[str]]) -> list[str]:
    """Anyone linked through a parent is one family, which takes the name of one parent."""
    from scipy.cluster.hierarchy import DisjointSet

    # A 0 is the pedigree files' way to say unknown.
    parents = [[p for p in row if p not in ("", "0")] for row in zip(*parent_columns, strict=True)]
    groups = DisjointSet(parent for row in parents for parent in row)
    for row in filter(None, parents):
        groups.merge(row[0], row[-1])
    return [groups[row[0]] if row else "" for row in parents]


def _study_of_twins(table: SubjectTable) -> str | None:
    if any(key.startswith("ndarinv") for key in table.keys):
        return "ABCD"
    age = table.find("Age")
    binned = age and {"22-25", "26-30", "31-35"} & set(table.text(age).unique().to_pylist())
    return "HCP" if table.find(*_HCP_COLUMNS) or (binned and table.find("Gender")) else None
