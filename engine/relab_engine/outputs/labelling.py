"""Changing the labels of a run, which are in its spec.toml. Nothing is refitted."""

from relab_engine.outputs.run import Run
from relab_engine.parsing import parse_spec, read_toml, save_toml
from relab_engine.reports.labels import Labels, nameable, with_label


def labels_of(run: Run) -> dict[str, str]:
    """Each name that can have one, with its label or else nothing."""
    facts, printed = run.reporter.target_facts, run.reporter.name
    classes = {t: (own["negative"], own["positive"]) for t, own in facts.items() if own["positive"]}
    names = nameable(run.spec, classes, run.reporter.confounds_of())
    return {name: "" if printed(name) == name else printed(name) for name in names}


def relabel(run: Run, name: str, label: str) -> None:
    table = read_toml(run.folder.spec)
    table.setdefault("report", {})["labels"] = with_label(run.spec.report.labels, name, label)
    Labels(parse_spec(table, str(run.folder.spec)))  # refuses one label for two things
    save_toml(table, run.folder.spec)
