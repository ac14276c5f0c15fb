"""Which files belong to which subject."""

import glob
import re
from pathlib import Path

from relab_engine.data.ids import key_order, subject_key
from relab_engine.errors import InputError, some

SUBJECT = "{subject}"

# Parts of BIDS names that must not differ among pooled files.
_ENTITY = re.compile(r"(?:^|_)(atlas|seg|task|space|desc|stat|den|res)-([A-Za-z0-9]+)")
_HCP_RUN = re.compile(r"REST\d_(?:LR|RL|AP|PA)")


def is_pattern(path: str) -> bool:
    return SUBJECT in path or ("*" in path and not Path(path).exists())


def files_by_subject(pattern: str, runs: list[str]) -> dict[str, list[Path]]:
    """Sorted by ID and by path. `*` and `**` are wild; everything else is literal."""
    if SUBJECT not in pattern:
        raise InputError(f"{pattern}: mark where the ID is in the file names with {SUBJECT}.")
    pieces = re.split(r"(\{subject\}|\*\*/|\*)", pattern)
    wild = {SUBJECT: "*", "**/": "**/", "*": "*"}
    search = "".join(wild.get(piece) or glob.escape(piece) for piece in pieces)
    wild = {SUBJECT: "(?P=id)", "**/": "(?:.*/)?", "*": "[^/]*"}
    expression = "".join(wild.get(piece) or re.escape(piece) for piece in pieces)
    matcher = re.compile(expression.replace("(?P=id)", "(?P<id>(?:sub-)?(?:NDAR_)?[^/]+?)", 1))

    found = sorted(glob.glob(search, recursive="**/" in pieces))  # noqa: PTH207
    matches = [match for path in found if (match := matcher.fullmatch(path))]
    if not matches:
        raise InputError(f"{pattern}: no file matches this pattern.")
    tails = [match.string[len(pieces[0].rpartition("/")[0]) :].casefold() for match in matches]
    for run in runs:
        if not any(run.casefold() in tail for tail in tails):
            raise InputError(f"{pattern}: no file has '{run}' in its path. Check runs.")
    by_key: dict[str, tuple[str, list[Path]]] = {}
    for match, tail in zip(matches, tails, strict=True):
        if not runs or any(run.casefold() in tail for run in runs):
            _, files = by_key.setdefault(subject_key(match["id"]), (match["id"], []))
            files.append(Path(match.string))
    by_subject = dict(by_key[key] for key in sorted(by_key, key=key_order))
    _refuse_mixtures(pattern, by_subject, bool(runs))
    return by_subject


def _refuse_mixtures(pattern: str, by_subject: dict[str, list[Path]], runs_chosen: bool) -> None:
    entities: dict[str, set[str]] = {}
    for files in by_subject.values():
        seen: dict[tuple[Path, str], Path] = {}
        for path in files:
            for entity, value in _ENTITY.findall(path.name):
                entities.setdefault(entity.replace("seg", "atlas"), set()).add(value)
            run = _HCP_RUN.search(path.name)
            if run and (other := seen.setdefault((path.parent, run[0]), path)) != path:
                raise InputError(
                    f"{other} and {path.name} are versions of one run. Narrow the pattern in path."
                )
    for entity, values in entities.items():
        if len(values) > 1 and not (entity == "task" and runs_chosen):
            raise InputError(
                f"{pattern} matches more than one {entity} ({some(sorted(values), 6)}), which must "
                "not be pooled. Narrow the pattern in path."
            )
