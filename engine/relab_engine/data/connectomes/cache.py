"""A private store of converted connectomes, which only ever grows by whole rows.

A row counts once its line is in the index, so an interrupted conversion continues where it was.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from platformdirs import user_cache_path

from relab_engine.arrays import Floats32
from relab_engine.data.connectomes.forms import Converted
from relab_engine.errors import reading, writing
from relab_engine.files import private_folder, taking_turns

_VERSION = 1  # raise it whenever a conversion would give other values


class Row(NamedTuple):
    offset: int
    length: int
    content: str
    names: list[str] | None
    frames: int
    label: str


def signature(paths: Iterable[Path], *more: object) -> str:
    """Changes whenever one of the files does."""
    facts: list[object] = [*more]
    for path in paths:
        with reading(path, "a file"):
            status = path.stat()
        facts += (str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


class Store:
    def __init__(self, folder: Path) -> None:
        self._values, self._index = folder / "values.f32", folder / "index.jsonl"
        self.rows: dict[str, Row] = {}
        self._names: list[list[str] | None] = [None]
        for path in (self._values, self._index):
            path.touch(0o600)
        stored, whole = self._values.stat().st_size // 4, 0
        with suppress(ValueError, TypeError, IndexError), self._index.open("rb") as lines:
            for line in lines:
                key, offset, length, content, names, frames, label = json.loads(line)
                if offset + length > stored or not line.endswith(b"\n"):
                    break
                if isinstance(names, list):
                    self._names.append(names)
                names = names if isinstance(names, list) else self._names[names]
                self.rows[key] = Row(offset, length, content, names, frames, label)
                whole += len(line)
        os.truncate(self._index, whole)

    def add(self, key: str, converted: Converted) -> None:
        with self._values.open("r+b") as file, np.errstate(over="ignore"):
            offset = file.seek(0, os.SEEK_END) // 4
            file.seek(4 * offset)
            file.write(np.ascontiguousarray(converted.values, np.float32).data)
        row = Row(
            offset,
            len(converted.values),
            converted.content,
            converted.names,
            converted.frames,
            converted.label,
        )
        known = row.names in self._names
        line = row._replace(names=self._names.index(row.names)) if known else row  # type: ignore[arg-type]
        with self._index.open("a") as file:
            file.write(json.dumps([key, *line]) + "\n")
        if not known:
            self._names.append(row.names)
        self.rows[key] = row

    def forget_if_stale(self, wanted: set[str]) -> None:
        """Starts afresh once most rows come from files that have since changed."""
        if 2 * sum(key.partition(":")[0] in wanted for key in self.rows) < len(self.rows):
            for path in (self._index, self._values):
                path.unlink()  # a process that has the values mapped keeps them
                path.touch(0o600)
            self.rows, self._names = {}, [None]

    def values(self) -> Floats32:
        length = self._values.stat().st_size // 4
        return (
            np.memmap(self._values, np.float32, "r", shape=length)
            if length
            else np.empty(0, np.float32)
        )


@contextmanager
def open_store(settings: object) -> Iterator[Store]:
    """The store for one way of reading one path, for one process at a time."""
    root = Path(os.environ.get("RELAB_CACHE") or user_cache_path("relab"))
    with writing(root, "Set RELAB_CACHE to another folder."):
        folder = private_folder(
            private_folder(root / "connectomes") / signature([], _VERSION, settings)
        )
    with taking_turns(folder):
        yield Store(folder)
