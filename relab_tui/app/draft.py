"""The spec being edited, which may be incomplete or wrong. Every edit is saved at once."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from relab_engine.errors import InputError
from relab_engine.files import write_text
from relab_engine.kinds import DEFAULT_KIND, known_kinds
from relab_engine.parsing import SpecError, data_spec, parse_spec, read_toml, save_toml
from relab_engine.spec import Spec
from relab_engine.spec.keys import keys_of
from relab_engine.spec.whole import Key, anchor
from relab_tui.history import state_folder


class Draft:
    def __init__(
        self,
        table: dict[str, Any],
        origin: Path,
        file: Path | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        """`origin` is the spec or data folder that it came from. Unsaved edits to it come back."""
        self.file, self._origin = file, origin.resolve()
        self.folder = (origin if origin.is_dir() else origin.parent).resolve()
        self._base, self.notes = table, notes  # on what was found in a data folder
        self._edits: list[tuple[Key, Any]] = []
        with suppress(OSError, ValueError):
            self._edits = [
                (tuple(key), value) for key, value in json.loads(self._journal.read_bytes())
            ]
        self._replay()

    @classmethod
    def of_file(cls, path: Path) -> Draft:
        return cls(read_toml(path), path, path.resolve())

    @property
    def is_edited(self) -> bool:
        return self._table != self._base

    @property
    def kind(self) -> str:
        kind = self.get(("experiment", "kind"))
        return kind if isinstance(kind, str) and kind in known_kinds() else DEFAULT_KIND

    def get(self, key: Key) -> Any:
        value: Any = self._table
        for name in key:
            value = value.get(name) if isinstance(value, dict) else None
        return value

    def listed(self, key: Key) -> list[Any]:
        return as_list(self.get(key))

    def extended(self, key: Key, values: list[Any]) -> list[Any]:
        """The key's list, and then the values that it lacks."""
        listed = self.listed(key)
        return listed + [value for value in dict.fromkeys(values) if value not in listed]

    def add(self, key: Key, values: list[Any]) -> None:
        self.set(key, self.extended(key, values))

    def set(self, key: Key, value: Any) -> None:
        """None restores the default."""
        self._edits.append((key, value))
        self._record()

    def set_tables(self, tables: dict[str, Any]) -> None:
        """Replaces several whole tables in one edit, which one undo takes back."""
        self.set((), tables)

    def undo(self) -> None:
        del self._edits[-1:]
        self._record()

    def table(self) -> dict[str, Any]:
        """Keys of other kinds are left out, but come back with their kind."""
        table = deepcopy(self._table)
        others = {name for kind in known_kinds().values() for name in kind.experiment.model_fields}
        others -= {key.name for key in keys_of(known_kinds()[self.kind].experiment)}
        for heading in ("cohort", "experiment"):
            table.setdefault(heading, {})
        if isinstance(table["experiment"], dict):
            table["experiment"] = {k: v for k, v in table["experiment"].items() if k not in others}
        return table

    def spec(self) -> Spec:
        return parse_spec(self.table()).anchored(self.folder)

    def data_spec(self) -> Spec:
        """Enough to load the data with, whatever is wrong elsewhere."""
        data = self.table()
        # A composite that is still being filled in needs the tables' columns to pick from.
        if isinstance(composites := data.get("composites"), dict):
            unfinished = {key[1] for key in self.problems() if key[0] == "composites" and key[1:]}
            data["composites"] = {k: v for k, v in composites.items() if k not in unfinished}
        return data_spec(data).anchored(self.folder)

    def problems(self) -> dict[Key, str]:
        try:
            self.spec()
        except SpecError as error:
            return error.problems
        return {}

    def relative(self, path: Path | str, folder: Path | None = None) -> str:
        folder = folder or self.folder
        return os.path.relpath(path, folder) if Path(path).is_relative_to(folder) else str(path)

    def absolute(self, path: str) -> Path:
        return Path(anchor(path, self.folder))

    def save(self, path: Path) -> None:
        if self.problems():
            raise InputError(
                "Mend the marked keys first. Your edits are kept until then, even if you quit."
            )
        path, table = path.resolve(), self.table()
        if path.parent != self.folder:
            moved = self.spec().with_paths(lambda text: self.relative(text, path.parent))
            table = moved.model_dump(exclude_unset=True)
        save_toml(table, path)
        self._edits = []
        self._record()
        self.file, self._origin, self.folder, self._base = path, path, path.parent, table
        self._record()

    @property
    def _journal(self) -> Path:
        return state_folder() / f"draft-{hashlib.sha256(bytes(self._origin)).hexdigest()[:16]}.json"

    def _record(self) -> None:
        self._replay()
        with suppress(OSError):  # a full home folder must not stop the editing
            if self._edits:
                write_text(self._journal, json.dumps(self._edits, default=str), private=True)
            else:
                self._journal.unlink(missing_ok=True)

    def _replay(self) -> None:
        self._table = deepcopy(self._base)
        for key, value in self._edits:
            if key:
                self._write(key, value)
            else:
                for heading, table in value.items():
                    self._write((heading,), table)

    def _write(self, key: Key, value: Any) -> None:
        table = self._table
        for name in key[:-1]:
            if not isinstance(table.get(name), dict):
                table[name] = {}
            table = table[name]
        if value is None:
            table.pop(key[-1], None)
        else:
            table[key[-1]] = deepcopy(value)


def as_list(value: Any) -> list[Any]:
    """A spec may give a list of one as that value."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
