"""Parts as files: zip archives of Arrow tables and raw sums, whose checksums reveal damage.

What a part holds in private goes into a file of the same name in a private folder.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from relab_engine.errors import Stopped
from relab_engine.files import UNFINISHED, flush_to_disk, private_folder, replacing
from relab_engine.part import Part, Unit, merged
from relab_engine.runs import format_1
from relab_engine.runs.folder import FORMAT, RunFolder


class _Damaged(Exception):
    """The file was read in full, and its bytes are not what was written."""


def _read(path: Path, sums: bool) -> tuple[dict[str, Any], dict[str, bytes]]:
    # zipfile reports a failed read as a bad archive, so only bytes in memory can prove damage.
    with suppress(Exception), path.open("rb") as file:
        return _members(file, sums)
    try:
        return _members(io.BytesIO(path.read_bytes()), sums)
    except FileNotFoundError, MemoryError:
        raise
    except Exception as error:  # damage can raise anything
        if isinstance(error, OSError) and error.errno:
            raise _unreadable(path, error) from None
        raise _Damaged from None


def _members(file: BinaryIO, sums: bool) -> tuple[dict[str, Any], dict[str, bytes]]:
    with zipfile.ZipFile(file) as archive:
        index = json.loads(archive.read("index.json"))
        names = [f"{name}.arrow" for name in index["tables"]] + (["sums.bin"] if sums else [])
        return index, {name: archive.read(name) for name in names}


class Tasks:
    """The folder of finished work. Files may overlap after a crash; each unit counts once."""

    def __init__(self, run: RunFolder, provenance: Mapping[str, Any]) -> None:
        self.folder, self.private = run.tasks, run.private_tasks
        self.fingerprint = provenance["fingerprint"]
        self._spec = provenance["spec"]
        self._tables: dict[Path, Part] = {}
        self._damaged: set[Path] = set()

    def save(self, part: Part, path: Path) -> None:
        if part.private:
            companion = private_folder(self.private, parents=False) / path.name
            self.save(replace(part.private, units=part.units), companion)
        sums = {key: _narrowed(values) for key, values in part.sums.items()}
        index = {
            "format": FORMAT,
            "fingerprint": self.fingerprint,
            "units": part.units,
            "tables": list(part.tables),
            "sums": [[key, values.dtype.str, values.shape] for key, values in sums.items()],
            "private": part.private is not None,
        }
        # A bare ZipInfo has no date, so the same part is the same bytes.
        with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            archive.writestr(zipfile.ZipInfo("index.json"), json.dumps(index))
            for name, table in part.tables.items():
                stream = pa.BufferOutputStream()
                with pa.ipc.new_stream(stream, table.schema, options=_PACKED) as writer:
                    writer.write_table(table.combine_chunks())
                archive.writestr(zipfile.ZipInfo(f"{name}.arrow"), stream.getvalue().to_pybytes())
            with archive.open(zipfile.ZipInfo("sums.bin"), "w", force_zip64=True) as file:
                for values in sums.values():
                    file.write(np.ascontiguousarray(values).data.cast("B") if values.size else b"")

    def read(self, path: Path, private: bool = False) -> Part | None:
        """None if the file is gone, damaged, or from another study. One that cannot be read stops.

        With `private`, a part counts only together with its private sums.
        """
        with suppress(_Damaged):
            return self._load(path, True, private)
        return None

    def _load(self, path: Path, sums: bool, private: bool) -> Part | None:
        try:
            index, members = _read(path, sums)
        except FileNotFoundError:
            return None
        if index["fingerprint"] != self.fingerprint:
            return None
        part, offset = Part([Unit(*unit) for unit in index["units"]]), 0
        for name in index["tables"]:
            part.tables[name] = pa.ipc.open_stream(members[f"{name}.arrow"]).read_all()
        for key, dtype, shape in index["sums"] if sums else ():
            values = np.frombuffer(members["sums.bin"], dtype, int(np.prod(shape)), offset)
            part.sums[tuple(key)] = values.reshape(shape)
            offset += values.nbytes
        if "format" not in index:
            experiment = self._spec["experiment"]
            part.units = [format_1.upgraded_unit(unit, experiment) for unit in index["units"]]
            format_1.upgrade(part, self._spec)
        if private and index.get("private"):
            part.private = self._load(self.private / path.name, sums, False)
            if not part.private or part.private.units != part.units:
                raise _Damaged
        return part

    def unread(self) -> Tasks:
        """A copy without the tables that have been read, to send to a worker."""
        tasks = copy(self)
        tasks._tables = {}
        return tasks

    def add(self, part: Part) -> Path:
        name = hashlib.sha256(repr(sorted(part.units)).encode()).hexdigest()[:16]
        path = self.folder / f"{name}.zip"
        self.save(part, path)
        return path

    def scan(self, verify: bool = False) -> dict[Path, Part]:
        """The files that count, with their units and tables. Only new files are read."""
        paths, self._damaged = self._listing(), set()
        self._tables = {
            path: self._tables[path] for path in paths if path in self._tables and not verify
        }
        for path in (path for path in paths if path not in self._tables):
            try:
                if part := self._load(path, verify, private=verify):
                    self._tables[path] = Part(part.units, part.tables)
            except _Damaged:
                self._damaged.add(path)
        counted: dict[Path, Part] = {}
        covered: set[Unit] = set()
        for path, part in sorted(self._tables.items(), key=lambda item: -len(item[1].units)):
            if covered.isdisjoint(part.units):
                counted[path] = part
                covered.update(part.units)
        return counted

    def done(self, verify: bool = False) -> set[Unit]:
        return {unit for part in self.scan(verify).values() for unit in part.units}

    def load(self, paths: Iterable[Path], private: bool = False) -> Part:
        """Without any file that has gone or is damaged. `private` is as in `read`."""
        return merged(filter(None, (self.read(path, private) for path in paths)))

    def load_whole(self, paths: Iterable[Path]) -> Part:
        """All of every file, or nothing."""

        def whole(path: Path) -> Part:
            if part := self.read(path, private=True):
                return part
            raise Stopped(f"{path} was lost or damaged just now. Run the same command again.")

        return merged(map(whole, paths))

    def compact(self, paths: list[Path], whole: Part | None = None) -> Path:
        """Replaces the files by one. `whole` is their content, if that is at hand."""
        if len(paths) == 1:
            return paths[0]
        whole = whole or self.load_whole(paths)
        path = self.add(whole)
        # A power cut must not take the old files and the new.
        flush_to_disk(path)
        if whole.private:
            flush_to_disk(self.private / path.name)
        self._delete(set(paths) - {path})
        return path

    def tidy(self) -> None:
        """Deletes what is proven damaged or redundant. Only for the process that holds the run."""
        counted = self.scan(verify=True)
        self._delete(self._damaged | (self._tables.keys() - counted.keys()))
        for folder in (self.folder, self.private):
            for path in folder.glob(f"{UNFINISHED}*"):
                path.unlink()

    def keep_only(self, units: set[Unit]) -> None:
        self.scan()
        self._delete([path for path, part in self._tables.items() if not units >= {*part.units}])

    def _delete(self, paths: Iterable[Path]) -> None:
        for path in paths:
            path.unlink(missing_ok=True)
            (self.private / path.name).unlink(missing_ok=True)

    def _listing(self) -> list[Path]:
        """Not by glob, which takes a folder that cannot be read for an empty one."""
        try:
            return sorted(path for path in self.folder.iterdir() if path.match("[0-9a-f]*.zip"))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise _unreadable(self.folder, error) from None


def _unreadable(path: Path, error: OSError) -> Stopped:
    return Stopped(
        f"{path} cannot be read at the moment ({error.strerror}). Finished work is kept: "
        "try again once the file system answers."
    )


_PACKED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def _narrowed(values: np.ndarray) -> np.ndarray:
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    return values.astype(np.min_scalar_type(-1 - largest), copy=False)
