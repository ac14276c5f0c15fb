"""What is kept between starts: the folder for it, and which runs the app lists."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from relab_engine.files import private_folder, write_text
from relab_engine.runs.folder import RunFolder

_REMEMBERED = 200


def state_folder() -> Path:
    return private_folder(user_state_path("relab"))


def remember(path: Path) -> None:
    with suppress(OSError):
        paths = dict.fromkeys([*_remembered(), path])
        text = "\0".join(map(str, list(paths)[-_REMEMBERED:]))
        write_text(state_folder() / "runs.txt", text, private=True)


def known_runs(places: list[Path]) -> list[RunFolder]:
    """Those launched or opened before, and those under runs/ in these folders; the newest first."""
    paths = {*_remembered(), *(path.resolve() for place in places for path in place.glob("runs/*"))}
    started = {}
    for folder in map(RunFolder, paths):
        with suppress(OSError):
            started[folder] = (
                (folder.provenance_file if folder.is_run else folder.launch_spec).stat().st_mtime
            )
    return sorted(started, key=lambda folder: -started[folder])


def _remembered() -> list[Path]:
    with suppress(OSError, ValueError):
        paths = (state_folder() / "runs.txt").read_text("utf-8").split("\0")
        return [Path(path) for path in paths if path]
    return []
