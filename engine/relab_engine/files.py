"""Reading text, and writing files so that a crash or another user can do no harm."""

import fcntl
import os
import re
import secrets
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from relab_engine.errors import InputError

UNFINISHED = ".unfinished-"
_written: ContextVar[set[Path]] = ContextVar("written")


def read_text(path: Path, largest: int) -> str:
    check_size(path, largest)
    return decoded(path.read_bytes(), path)


def decoded(content: bytes, path: Path) -> str:
    """By its byte order mark, else as UTF-8, else as Windows-1252. Every line ends in \\n."""
    from bs4.dammit import UnicodeDammit

    if not content.removeprefix(BOM_UTF8):
        return ""
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path}: this is not a text file, or not of the type that its name says.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def check_size(path: Path, largest: int) -> None:
    if (size := path.stat().st_size) > largest:
        raise InputError(
            f"{path}: at {size / 1e6:,.0f} MB, this is over the limit of {largest / 1e6:,.0f} MB "
            "for such a file. Check that it is the right one, or export only what the study uses."
        )


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it is whole."""
    temporary = path.with_name(f"{UNFINISHED}{secrets.token_hex(4)}-{path.name}")
    try:
        temporary.touch(0o600 if private else 0o666)
        yield temporary
        _written.get(set()).add(path)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def noting_writes() -> Iterator[set[Path]]:
    """The files that this thread writes by `replacing`, as it writes them."""
    with _written.set(set()):
        yield _written.get()


def write_text(path: Path, text: str, private: bool = False) -> None:
    with replacing(path, private) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def private_folder(path: Path, parents: bool = True) -> Path:
    path.mkdir(0o700, parents=parents, exist_ok=True)
    path.chmod(0o700)
    return path


@contextmanager
def taking_turns(folder: Path) -> Iterator[None]:
    """One process at a time in a private folder, unless its file system has no locks."""
    with (folder / "lock").open("w") as lock:
        os.fchmod(lock.fileno(), 0o600)
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def flush_to_disk(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def file_name(parts: Iterable[object]) -> str:
    """Safe on any file system, whatever the parts hold."""
    name = re.sub(r"[^\w.]+", "-", " ".join(map(str, parts))).strip("-.")
    return name.encode()[:150].decode(errors="ignore")


def shipped(package: str, name: str) -> Path:
    """A file of an installed package, which is not imported for it."""
    from importlib.metadata import distribution

    return Path(str(distribution(package).locate_file(name)))
