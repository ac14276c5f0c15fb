"""The rows of a form, derived from the typed spec."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from relab_engine.kinds import known_kinds
from relab_engine.parsing import DATA_TABLES, sections
from relab_engine.spec.keys import KeyInfo, from_toml, keys_of
from relab_engine.spec.whole import Key
from relab_tui.app.draft import Draft

if TYPE_CHECKING:
    from relab_engine.data.browse import Browser


@dataclass(frozen=True)
class Field:
    key: Key
    info: KeyInfo | None = None  # None for a heading or an unknown key
    is_heading: bool = False

    @property
    def is_rare(self) -> bool:
        """So are all keys of the tables beside the data, the experiment and its estimators."""
        if self.key[:1] == ("experiment",):
            return bool(self.info and self.info.is_rare)
        return not self.key or self.key[0] not in (*DATA_TABLES, "estimators")

    @property
    def default(self) -> Any:
        return self.info.default if self.info else None

    def choices(self, draft: Draft) -> dict[Any, str]:
        """Every allowed value with its help, if they can be listed."""
        if self.key == ("experiment", "kind"):
            return {name: kind.experiment.__doc__ or "" for name, kind in known_kinds().items()}
        if self.key == ("experiment", "models"):
            from relab_engine.models import known_models

            tables = draft.get(("estimators",))
            names = tables if isinstance(tables, dict) else ()
            estimators = {
                name: str(draft.get(("estimators", name, "class")) or "") for name in names
            }
            return estimators | {
                name: model.__doc__ or "" for name, model in known_models().items()
            }
        return dict.fromkeys(self.info.choices if self.info else (), "")

    def parse(self, text: str) -> Any:
        """What is typed is TOML, but quotes and brackets may be left out. Empty is the default."""
        if not text.strip() or self.info is None:
            return None
        items = [from_toml(item, item.strip()) for item in text.split(",") if item.strip()]
        texts = [str(item) for item in items]
        tables = _bare_tables(text) if self.info.takes_table else []
        readings = [from_toml(text), from_toml(f"{{{text}}}"), *tables, items, texts, text.strip()]
        if self.info.is_list:
            readings[0] = readings[0] if isinstance(readings[0], list | dict) else None
        adapter: TypeAdapter[Any] = TypeAdapter(self.info.annotation, config={"strict": True})
        for reading in (reading for reading in readings if reading is not None):
            try:
                adapter.validate_python(reading)
            except ValidationError:
                continue
            return reading
        # The form says what is wrong with it.
        return items if self.info.is_list else from_toml(text, text.strip())


def fields(draft: Draft, of_data: bool) -> Iterator[Field]:
    classes, table = sections(draft.kind), draft.table()

    def named(*kinds: str) -> list[Key]:
        tables = ((kind, table.get(kind)) for kind in kinds)
        return [(kind, name) for kind, names in tables if isinstance(names, dict) for name in names]

    headings: list[Key] = [("experiment",), *named("estimators"), ()]
    headings += [("planner",), ("report",), ("slurm",)]
    if of_data:
        headings = [("cohort",), *named("connectomes", "features", "composites")]
    for heading in headings:
        yield Field(heading, is_heading=True)
        known = keys_of(classes[heading[0] if heading else ""])
        yield from (Field((*heading, info.name), info) for info in known)
        present: Any = table
        for name in heading:
            present = present.get(name)
        names = {info.name for info in known} | (set() if heading else set(classes))
        if isinstance(present, dict):
            yield from (Field((*heading, name)) for name in present if name not in names)


def class_choices(targets: list[Any], browser: Browser) -> dict[str, dict[str, list[Any]]]:
    """Each way to compare two values of a target that has only a few, in words."""
    choices = {}
    for name in map(str, targets):
        if browser.table.find(name) and (own := browser.table.column(name)).may_hold_classes:
            for positive, negative in permutations(map(own.label, own.distinct), 2):
                pair = [from_toml(text, text) for text in (negative, positive)]
                choices[f"{name}: {positive} (positive) against {negative}"] = {name: pair}
    return choices


def _bare_tables(text: str) -> list[dict[str, Any]]:
    """Readings of "visit = baseline, site = NYU, UCLA": with lists, and with single values."""
    from relab_engine.data.tables.rules import clauses

    table: dict[str, list[Any]] = {}
    for part in clauses(text):
        name, is_new, value = (each.strip() for each in part.partition("="))
        if is_new:
            values = table.setdefault(str(from_toml(name, name)), [])
        elif not table:
            return []
        value = value if is_new else name
        values.append(from_toml(value, value))
    return [table, {name: own[0] if len(own) == 1 else own for name, own in table.items()}]
