"""The headless modes of the command."""

import math
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from relab_engine.errors import printable, some, writing
from relab_engine.parsing import load_spec
from relab_engine.runs import control
from relab_engine.runs.deletion import noticing_deletion
from relab_engine.runs.folder import RunFolder
from relab_engine.spec import Spec
from relab_engine.workers import usable_cores
from relab_tui.history import remember
from relab_tui.progress import stderr_progress
from relab_tui.text import aligned, cost, cost_of_tests, hanging, target_costs

if TYPE_CHECKING:
    from relab_engine.data.tables.columns import Column
    from relab_engine.data.targets import Target

_LONGEST_LINE = 100


def batch(path: Path, output: Path | None, workers: int | None, local: bool) -> None:
    spec = _load(path, local)
    from relab_engine import pipeline
    from relab_engine.reports.audit import audit_lines

    if folder := output or spec.output:
        remember(Path(folder).resolve())  # so that an open app lists it
    with stderr_progress() as progress:
        run = pipeline.run(spec, output, workers, progress)
    status = run.folder.status()
    if status.state == "queued":
        print(
            f"Queued as Slurm jobs {' and '.join(status.jobs)}. Watch with: relab {run.folder.path}"
        )
        return
    with noticing_deletion(run.folder):
        reporter = run.reporter
        print(printable(aligned(reporter.headline(), _width())))
        print(_wrapped(reporter.key))
        _section(
            "Verdict", (line for block in reporter.whole_verdict() for line in block.split("\n"))
        )
        _section("Audit", audit_lines(run))
    print(f"\nResults are in {printable(run.folder.path)}")


def check(path: Path, workers: int | None, local: bool) -> None:
    # `relab --check . > spec.toml` starts with an empty one.
    spec_file = path / "spec.toml"
    if path.is_dir() and not (spec_file.exists() and spec_file.stat().st_size):
        return _propose(path)
    spec = _load(path, local)
    from relab_engine import pipeline

    with stderr_progress() as progress:
        plan = pipeline.plan(spec, workers, progress, time_estimators=True)
    cohort, table, experiment = plan.study.cohort, plan.inputs.table, plan.spec.experiment
    _section("Files", (f"{name}: {text}" for name, text in plan.inputs.describe()), first=True)
    columns = [
        f"{t.name} (target): {_target_words(t, table.column(t.name))}" for t in cohort.targets
    ]
    columns += [
        f"{name} (confound): {table.column(name).describe()}" for name in experiment.confounds
    ]
    _section("Columns", columns)
    who = [f"{len(cohort.subjects):,} usable subjects in {len(cohort.kinship.sizes):,} families"]
    for reason, count in cohort.reasons():
        examples = some((s for s, r in cohort.exclusions if r == reason), 5)
        who.append(f"{count:,} excluded, {reason}: {examples}".removesuffix(": "))
    who += target_costs(cohort)
    for name, features in cohort.features.items():
        kept = f"{len(features.space):,} {features.space.unit}s kept"
        who.append(f"{name}: {kept}, {features.n_dropped:,} dropped")
    _section("Cohort", who)
    estimate = plan.estimate
    needs = cost(estimate)
    if spec.slurm:
        needs += " for each job"
    repeats = max(plan.study.repeats_by_size().values())
    heading = f"{experiment.kind}: {', '.join(experiment.fitted_models)}".removesuffix(": ")
    heading += f"; {repeats:,} repeats" if repeats > 1 else ""
    notes = plan.notes()
    design = [*plan.study.describe(), *(f"{note['check']}: {note['words']}" for note in notes)]
    imports = [f"Imported: {path}" for path in spec.imports()]
    needs, tests = f"Estimated time and memory: {needs}", cost_of_tests(plan)
    _section("Study", [heading, *imports, *design, needs, *filter(None, [tests])])


def cancel(path: Path) -> None:
    folder = RunFolder(path)
    folder.provenance()  # refuses what is not a run
    if control.true_status(folder).state not in control.LIVE:
        print(f"{printable(path)} is not running.")
        return
    with writing(path, "Only its owner can cancel a run."):
        control.cancel(folder)
    print(f"Told {printable(path)} to stop. Finished work is kept, and --batch resumes it.")


def _target_words(target: Target, column: Column) -> str:
    if target.classes:
        negative, positive = target.classes
        return f"binary, {negative} = 0 and {positive} = 1 (positive); {column.n_missing:,} missing"
    if column.may_hold_classes:
        return f"{column.describe()}. If its {len(column.distinct)} values are groups, set classes"
    return column.describe()


def convert(path: Path, workers: int | None) -> None:
    from relab_engine.data.inputs import load_inputs

    spec = load_spec(path)
    with stderr_progress(0.2) as progress:
        load_inputs(spec, workers or usable_cores(), progress)


def report(path: Path, output: Path | None, workers: int | None) -> None:
    from relab_engine.outputs.exports import export_all
    from relab_engine.outputs.run import Run

    run = Run(path)
    with noticing_deletion(run.folder), stderr_progress() as progress:
        written, warning = export_all(run, output, workers or usable_cores(), progress)
    print("\n".join(f"Wrote {printable(path)}" for path in written))
    if warning:
        print(printable(warning))


def simulate(folder: Path, n_subjects: int, n_nodes: int, seed: int, n_sites: int) -> None:
    from relab_engine.data.synthetic_files import write_synthetic_cohort

    spec = write_synthetic_cohort(folder, n_subjects, n_nodes, seed, n_sites)
    print(f"Wrote a synthetic cohort. Run it with: relab --batch {printable(spec)}")


def _propose(folder: Path) -> None:
    from relab_engine.data.discovery import propose

    print("# Name the targets, settle each ?, and save this in the data's folder as spec.toml.")
    print(printable(propose(folder).as_toml()))


def _load(path: Path, local: bool) -> Spec:
    spec = load_spec(path / "spec.toml" if path.is_dir() else path)
    return spec.model_copy(update={"slurm": None}) if local else spec


def _section(title: str, lines: Iterable[str], first: bool = False) -> None:
    print(title if first else f"\n{title}")
    for line in map(printable, lines):
        print(_wrapped(f"  {line}", 6 if line.startswith(" ") else 4))


def _width() -> float:
    """Without a limit in a log, where a whole line is easier to search."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf


def _wrapped(line: str, indent: int = 0) -> str:
    if math.isinf(width := _width()):
        return line
    return "\n".join(hanging(line, int(min(width, _LONGEST_LINE)), indent))
