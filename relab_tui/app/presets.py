"""The example specs, as starting points for a study."""

import filecmp
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relab_engine.errors import InputError, some
from relab_engine.kinds import known_kinds
from relab_engine.parsing import SpecError, parse_spec, read_toml
from relab_tui.app.draft import Draft
from relab_tui.demo import sample_folder

if TYPE_CHECKING:
    from relab_engine.data.browse import Browser

_BY_TARGET = ("classes", "baseline_reliability", "retest_columns")
_COLUMNS = ("targets", "confounds", "subgroups", "rename", "retest_table", "retest_where")
_OF_THE_USERS_DATA = (*_COLUMNS, "model", "other", "samples", *_BY_TARGET)


def presets() -> dict[str, Path]:
    """The example specs, by the comment on their first line."""
    paths = sorted(sample_folder().glob("*.toml"), key=lambda path: (path.stem != "demo", path))
    return {
        path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# "): path for path in paths
    }


def apply_preset(draft: Draft, path: Path, browser: Browser | None) -> str:
    """Makes one edit. Returns what the user should know of it, if anything."""
    preset = read_toml(path)
    if folder := demo_data_folder(draft):
        example = parse_spec(preset).anchored(folder).with_paths(draft.relative)
        tables = example.model_dump(exclude_unset=True)
        headings = ("cohort", "connectomes", "experiment", "planner", "report")
        draft.set_tables({name: tables.get(name) for name in headings})
        return ""
    return _apply_design(draft, preset, browser)


def demo_data_folder(draft: Draft) -> Path | None:
    """The folder of the draft's data, if they are the bundled ones or a copy of them."""
    try:
        spec = draft.data_spec()
    except SpecError:
        return None
    paths = [*spec.cohort.tables, *(own.path for own in spec.connectomes.values())]
    paths += [path for table in spec.features.values() for path in table.path]
    folder = Path(paths[0]).parent
    bundled = [
        path.name
        for path in sample_folder().iterdir()
        if path.suffix in (".csv", ".npy", ".txt", ".nii")
    ]
    if not {Path(path) for path in paths} <= {folder / name for name in bundled}:
        return None
    same, _, _ = filecmp.cmpfiles(folder, sample_folder(), bundled)
    return folder if len(same) == len(bundled) else None


def _apply_design(draft: Draft, preset: dict[str, Any], browser: Browser | None) -> str:
    """Takes the preset's design, and keeps the user's columns where they suit it."""
    experiment = {k: v for k, v in preset["experiment"].items() if k not in _OF_THE_USERS_DATA}
    for name in _OF_THE_USERS_DATA:
        if value := draft.get(("experiment", name)):
            experiment[name] = value
    if len(experiment.get("sample_sizes", ())) == 1:  # it suits the demo, and is no design
        del experiment["sample_sizes"]
    listed = draft.listed(("experiment", "models"))
    if own := [name for name in draft.get(("estimators",)) or () if name in listed]:
        experiment["models"] = [*experiment.get("models", ()), *own]
    tables, notes = {"experiment": experiment}, []

    if browser and not known_kinds()[experiment["kind"]].experiment.takes_binary_targets:
        targets = draft.listed(("experiment", "targets"))
        unsuited = [name for name in targets if _is_categorical(name, browser)]
        # If none would be left they all stay, and the form says what is needed.
        if 0 < len(unsuited) < len(targets):
            experiment["targets"] = [name for name in targets if name not in unsuited]
            for key in experiment.keys() & _BY_TARGET:
                experiment[key] = _without(experiment[key], unsuited, browser)
            if reliability := draft.get(("planner", "reliability")):
                tables["planner"] = draft.get(("planner",)) | {
                    "reliability": _without(reliability, unsuited, browser)
                }
            notes.append(f"Left out {some(unsuited)}: this preset needs continuous targets.")

    if "reliabilities" in experiment:
        # Noise can only lower a target's reliability.
        ceiling = _lowest_baseline(experiment.get("baseline_reliability"))
        if levels := [level for level in experiment["reliabilities"] if level < ceiling]:
            experiment["reliabilities"] = levels

    if len(preset["connectomes"]) > 1 and browser and len(browser.inputs.connectomes) == 1:
        notes.append("The example compares sets of connectomes: a on screen 1 adds one.")
    draft.set_tables(tables)
    return " ".join(notes)


def _is_categorical(name: object, browser: Browser) -> bool:
    try:
        column = browser.table.column(str(name))
    except InputError:  # the form reports it
        return False
    return column.kind == "category" or len(column.distinct) == 2


def _without(by_target: Any, targets: list[Any], browser: Browser) -> Any:
    """A spec may spell one column in several ways."""
    if not isinstance(by_target, dict):
        return by_target
    columns = {browser.table.find(str(name)) for name in targets}
    return {k: v for k, v in by_target.items() if browser.table.find(k) not in columns}


def _lowest_baseline(baselines: object) -> float:
    values = baselines.values() if isinstance(baselines, dict) else ()
    return min((value for value in values if isinstance(value, int | float)), default=1.0)
