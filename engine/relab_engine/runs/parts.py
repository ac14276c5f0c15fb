"""Parts as files: zip archives of Arrow tables and raw sums, whose checksums reveal damage."""

import hashlib
import json
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from relab_engine.files import flush_to_disk, replacing
from relab_engine.part import Part, Unit, merged


def save_part(part: Part, path: Path, fingerprint: str) -> None:
    sums = {key: _narrowed(values) for key, values in part.sums.items()}
    index = {
        "fingerprint": fingerprint,
        "units": part.units,
        "tables": list(part.tables),
        "sums": [[key, values.dtype.str, values.shape] for key, values in sums.items()],
    }
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr("index.json", json.dumps(index))
        for name, table in part.tables.items():
            stream = pa.BufferOutputStream()
            with pa.ipc.new_stream(stream, table.schema, options=_PACKED) as writer:
                writer.write_table(table.combine_chunks())
            archive.writestr(f"{name}.arrow", stream.getvalue().to_pybytes())
        with archive.open("sums.bin", "w", force_zip64=True) as file:
            for values in sums.values():
                file.write(values.tobytes())


def load_part(path: Path, fingerprint: str, sums: bool = True) -> Part | None:
    """None if the file is gone, damaged, or from another study."""
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # damage can raise anything
        index = json.loads(archive.read("index.json"))
        if index["fingerprint"] != fingerprint:
            return None
        part = Part([Unit(*unit) for unit in index["units"]])
        for name in index["tables"]:
            part.tables[name] = pa.ipc.open_stream(archive.read(f"{name}.arrow")).read_all()
        blob, offset = archive.read("sums.bin") if sums else b"", 0
        for key, dtype, shape in index["sums"] if sums else ():
            values = np.frombuffer(blob, dtype, int(np.prod(shape)), offset).reshape(shape)
            part.sums[tuple(key)] = values
            offset += values.nbytes
        return part
    return None


class Tasks:
    """The folder of finished work. Files may overlap after a crash; each unit counts once."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self.folder, self.fingerprint = folder, fingerprint
        self._tables: dict[Path, Part] = {}

    def add(self, part: Part) -> Path:
        name = hashlib.sha256(repr(sorted(part.units)).encode()).hexdigest()[:16]
        path = self.folder / f"{name}.zip"
        save_part(part, path, self.fingerprint)
        return path

    def scan(self, verify: bool = False) -> dict[Path, Part]:
        """The files that count, with their units and tables. Only new files are read."""
        paths = self._listing()
        self._tables = {
            path: self._tables[path] for path in paths if path in self._tables and not verify
        }
        for path in paths:
            if path not in self._tables and (part := load_part(path, self.fingerprint, verify)):
                self._tables[path] = Part(part.units, part.tables)
        counted: dict[Path, Part] = {}
        covered: set[Unit] = set()
        for path, part in sorted(self._tables.items(), key=lambda item: -len(item[1].units)):
            if covered.isdisjoint(part.units):
                counted[path] = part
                covered.update(part.units)
        return counted

    def done(self, verify: bool = False) -> set[Unit]:
        return {unit for part in self.scan(verify).values() for unit in part.units}

    def load(self, paths: Iterable[Path]) -> Part:
        return merged(filter(None, (load_part(path, self.fingerprint) for path in paths)))

    def compact(self, paths: list[Path]) -> tuple[Path, Part]:
        """Replaces the files by one."""
        whole = self.load(paths)
        if len(paths) == 1:
            return paths[0], whole
        path = self.add(whole)
        flush_to_disk(path)  # a power cut must not take the old files and the new
        for old in set(paths) - {path}:
            old.unlink(missing_ok=True)
        return path, whole

    def tidy(self) -> None:
        """Deletes what is damaged or redundant. Only for the one process that holds the run."""
        counted = self.scan(verify=True)
        for path in self.folder.iterdir():
            if path not in counted:
                path.unlink()

    def _listing(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9a-f]*.zip"))


_PACKED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def _narrowed(values: np.ndarray) -> np.ndarray:
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    return values.astype(np.min_scalar_type(-1 - largest), copy=False)
