"""The usual spellings of one subject ID, and of one column name."""

import re

# In order of preference, as `plain_name` spells them.
ID_COLUMNS = (
    "subject", "src_subject_id", "participant_id", "subjectkey", "sub_id", "subject_id",
    "subjectid", "eid", "f.eid", "participant.eid", "participant", "subj", "subid", "sub", "id",
)  # fmt: skip

_DECORATION = re.compile(r"^sub[-_]|(?<=ndar)_")
_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:[.,]0+)?")


def subject_key(spelling: str) -> str:
    key = _DECORATION.sub("", spelling.strip().casefold())
    number = _WHOLE_NUMBER.fullmatch(key)
    return number[1] if number else key


def key_order(key: str) -> tuple[int, str]:
    return len(key), key


def plain_name(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.strip().casefold())
