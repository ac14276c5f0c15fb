"""A run folder that is deleted or moved while it is in use."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from relab_engine.errors import Stopped
from relab_engine.files import noting_writes
from relab_engine.runs.folder import RunFolder


class Deleted(Stopped):
    def __init__(self, folder: RunFolder) -> None:
        super().__init__(
            f"{folder.path}, or a part of it, was deleted or moved while relab was using it. "
            "Run the study again: it resumes from whatever is left."
        )


@contextmanager
def noticing_deletion(folder: RunFolder) -> Iterator[Callable[[], None]]:
    """Whatever error follows from a deletion becomes Deleted. Yields a check that raises it."""
    try:
        # While it is open, no new folder at the same path can pass for this one.
        handle = os.open(folder.path, os.O_RDONLY)
    except FileNotFoundError:
        raise Deleted(folder) from None
    original = os.fstat(handle)

    def is_gone() -> bool:
        try:
            folder.provenance_file.stat()
            return not os.path.samestat(original, folder.path.stat())
        except OSError as error:  # a passing fault of the file system is no deletion
            return isinstance(error, FileNotFoundError | NotADirectoryError)

    def check() -> None:
        if is_gone():
            raise Deleted(folder)

    with noting_writes() as written:
        try:
            yield check
        except Exception as error:
            if is_gone() or _misses_a_file_in(folder.path, error):
                _remove_remains(folder, written)
                raise Deleted(folder) from None
            raise
        finally:
            os.close(handle)


def _misses_a_file_in(folder: Path, error: Exception) -> bool:
    if isinstance(error, FileNotFoundError):
        return Path(str(error.filename)).is_relative_to(folder)
    return False


def _remove_remains(folder: RunFolder, written: set[Path]) -> None:
    """What the run wrote during or after the deletion would make the place unusable for a run."""
    if any(path.exists() for path in (folder.provenance_file, folder.spec, folder.lock)):
        return  # only a part was deleted, or a new run has begun here
    for of_workers in (folder.work, folder.tasks, folder.private_tasks, folder.slurm):
        shutil.rmtree(of_workers, ignore_errors=True)
    files = [path for path in written if path.is_relative_to(folder.path)]
    folders = {folder.path, folder.private, *(path.parent for path in files)}
    innermost_first = sorted(folders, reverse=True)
    for remove in (*(path.unlink for path in files), *(path.rmdir for path in innermost_first)):
        with suppress(OSError):
            remove()
