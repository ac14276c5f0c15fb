"""The [slurm] table."""

import re
from math import ceil
from typing import Annotated

from pydantic import AfterValidator, Field

from relab_engine.spec.section import Section

_DURATION = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([MGT])i?B?", re.IGNORECASE)


def minutes(time: int | str) -> int:
    """From any of Slurm's forms: M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    if not (match := _DURATION.fullmatch(str(time))):
        raise ValueError(f'should be minutes, or a time such as "02:00:00", not {time!r}.')
    days, first, second, third = (int(part or 0) for part in match.groups())
    in_hours = match[1] or match[4]
    total = ceil(
        (days * 24 + first) * 60 + second + third / 60 if in_hours else first + second / 60
    )
    if not total:
        raise ValueError("should be at least one minute.")
    return total


def megabytes(memory: int | str) -> int:
    """A bare number counts gigabytes."""
    match = _SIZE.fullmatch(f"{memory}G" if str(memory).isdigit() else str(memory))
    if not match or not float(match[1]):
        raise ValueError(f'should be a size such as "16G" or "800M", not {memory!r}.')
    return ceil(float(match[1]) * {"M": 1, "G": 2**10, "T": 2**20}[match[2].upper()])


def _name(text: str) -> str:
    if not re.fullmatch(r"[\w.,@+-]+", text):
        raise ValueError(f"{text!r} is not a Slurm name: use letters, digits and _ . , @ + -.")
    return text


class SlurmSpec(Section):
    """With this table, the study runs as a Slurm job array."""

    partition: Annotated[str, AfterValidator(_name)] | None = None
    """The partition, if not the cluster's default."""
    account: Annotated[str, AfterValidator(_name)] | None = None
    """The account to charge, if not your default."""
    time: Annotated[int | str, AfterValidator(lambda v: minutes(v) and v)] = "01:00:00"
    """The limit for each job: minutes, or a Slurm time such as "02:00:00"."""
    memory: Annotated[int | str, AfterValidator(lambda v: megabytes(v) and v)] = "8G"
    """Memory for each job, such as "16G"."""
    cores: int = Field(4, ge=1, le=1024)
    """Cores for each job."""
    jobs: int = Field(10, ge=1, le=1000)
    """The most jobs in the array."""
