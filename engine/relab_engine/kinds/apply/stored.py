"""What only this kind stores."""

from typing import NotRequired, TypedDict

from relab_engine.part import StoredTable


class AppliedModel(TypedDict):
    about: str  # the model's description, as JSON
    target: str  # by this cohort's name
    scored: int  # subjects
    filled: float  # the share of the features' values that were missing
    unseen_sites: int
    overlap: NotRequired[int]  # with the training cohort, in scans


APPLIED = StoredTable("applied", AppliedModel)
