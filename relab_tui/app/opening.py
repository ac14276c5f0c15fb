"""What it means to open a path, or to clone a run."""

from pathlib import Path

from relab_engine.errors import InputError
from relab_engine.parsing import read_toml
from relab_engine.runs.folder import RunFolder
from relab_tui.app.draft import Draft


def open_path(path: Path, draft: Draft) -> Draft | RunFolder:
    """A run, a spec, a proposal for a data folder, or the draft with one more file."""
    path = path.resolve()
    if RunFolder(path).is_run:
        return RunFolder(path)
    if path.suffix.casefold() == ".toml":
        return Draft.of_file(path)
    if (path / "spec.toml").is_file():
        return Draft.of_file(path / "spec.toml")
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    from relab_engine.data.discovery import TABLE_SUFFIXES, propose
    from relab_engine.data.freesurfer import measure_in

    if path.is_dir():
        proposal = propose(path)
        return Draft(proposal.table(), path, notes=proposal.notes)
    is_table = path.suffix.casefold() in TABLE_SUFFIXES and "netmats" not in path.name
    if is_table and (measure := measure_in(path)):
        draft.add(("features", measure, "path"), [draft.relative(path)])
    elif is_table:
        draft.add(("cohort", "tables"), [draft.relative(path)])
    else:
        draft.set(("connectomes", path.stem, "path"), draft.relative(path))
    return draft


def clone(folder: RunFolder) -> Draft:
    """What the user left to be taken from the data, such as sample_sizes, stays open."""
    from relab_engine.pipeline.provenance import spec_as_written

    if folder.is_run and "filled_in" in folder.provenance():
        origin, table = folder.spec, spec_as_written(folder)
    else:  # it never started, or an older relab made it
        origin = folder.launch_spec if folder.launch_spec.is_file() else folder.spec
        table = read_toml(origin)
    table.pop("output", None)
    return Draft(table, origin)  # without a file, so that saving never writes into the run


def data_of_subject(folder: RunFolder, subject: str) -> tuple[Draft, str]:
    """A draft with the data that hold a subject of the run, and their ID there."""
    draft = clone(folder)
    if other := draft.spec().experiment.second_cohort:
        from relab_engine.data.ids import subject_key
        from relab_engine.data.tables.sources import read_sources

        own = read_sources(draft.spec().cohort)[0].rows
        if subject_key(subject) not in own:
            return Draft.of_file(Path(other)), subject.removeprefix("second:")
    return draft, subject
