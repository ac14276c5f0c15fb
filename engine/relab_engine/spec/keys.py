"""The keys of a table of the spec, described for forms and for the reference docs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import tomli

from relab_engine.spec.section import RARE, Holds, Section

_TABLES = (
    "cohort",
    "composites",
    "connectomes",
    "features",
    "estimators",
    "experiment",
    "planner",
    "report",
    "slurm",
)


@dataclass(frozen=True)
class KeyInfo:
    name: str
    help: str
    annotation: Any
    required: bool
    default: Any
    holds: Holds | None
    is_rare: bool
    is_list: bool
    takes_table: bool
    choices: tuple[Any, ...]  # empty unless they are all that is allowed
    also: tuple[Any, ...]  # single values allowed beside free text or numbers


@cache
def keys_of(section: type[Section]) -> list[KeyInfo]:
    left_out = *_TABLES, *getattr(section, "hidden", ())
    return [_key(section, name) for name in section.model_fields if name not in left_out]


def _key(section: type[Section], name: str) -> KeyInfo:
    field = section.model_fields[name]
    types = [each for each in _alternatives(field.annotation) if each is not NoneType]
    closed = [each for each in types if each is bool or get_origin(each) is Literal]
    values = sum(((True, False) if each is bool else get_args(each) for each in closed), ())
    # A subclass that only changes a default keeps the help of its parent.
    described = (getattr(base, "model_fields", {}).get(name) for base in section.__mro__)
    return KeyInfo(
        field.alias or name,
        " ".join(next(f.description for f in described if f and f.description).split()),
        field.annotation,
        field.is_required(),
        None if field.is_required() else field.default,
        next((mark for mark in field.metadata if isinstance(mark, Holds)), None),
        RARE in field.metadata,
        any(get_origin(each) is list for each in types),
        any(get_origin(each) is dict for each in types),
        values if closed == types else (),
        () if closed == types else values,
    )


def toml_value(value: Any) -> str:
    """On one line."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{toml_value(k)} = {toml_value(v)}' for k, v in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml_value, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)


def as_typed(value: Any) -> str:
    """Without the quotes and brackets that a form lets one leave out."""
    if isinstance(value, list) and all(map(_needs_no_quotes, value)):
        return ", ".join(map(as_typed, value))
    if value is None or value == {}:
        return ""
    return value if isinstance(value, str) and _needs_no_quotes(value) else toml_value(value)


def _needs_no_quotes(value: Any) -> bool:
    return not isinstance(value, str) or (
        value == value.strip() and "," not in value and from_toml(value) is None
    )


def from_toml(text: str, otherwise: Any = None) -> Any:
    try:
        value = tomli.loads(f"value = {text}")["value"]
    except tomli.TOMLDecodeError:
        return otherwise
    return value if isinstance(value, str | int | float | list | dict) else otherwise


def _alternatives(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) in (Union, UnionType, Annotated):
        for each in get_args(annotation)[: 1 if get_origin(annotation) is Annotated else None]:
            yield from _alternatives(each)
    else:
        yield annotation
