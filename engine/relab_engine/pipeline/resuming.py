"""What a spec may do to a run that exists: resume, extend, repair, or take an extension back."""

from collections.abc import Iterator
from typing import Any

from relab_engine import method_changes
from relab_engine.errors import InputError
from relab_engine.fitting import Model
from relab_engine.method_changes import PLANNED_TESTS, Change
from relab_engine.outputs.write import remove_reports, set_exports_aside
from relab_engine.part import Unit
from relab_engine.pipeline import provenance
from relab_engine.runs.costs import loads_of, typical
from relab_engine.runs.folder import RunFolder
from relab_engine.runs.parts import Tasks
from relab_engine.studies.study import AnyStudy, Load


def take_over(folder: RunFolder, study: AnyStudy, new: dict[str, Any]) -> dict[str, Any]:
    """The provenance to go on with. Nothing in the folder changes before every check has passed."""
    if not folder.is_run:
        return new
    old, new = folder.provenance(), provenance.check_same_study(folder, new)
    tasks = Tasks(folder, old)
    files, closed = tasks.scan(verify=True), closed_units(folder, tasks)
    done = {unit for part in files.values() for unit in part.units}
    finished = closed or (done if len(done) == old["units"] else set())
    if not old.get(PLANNED_TESTS):  # then it keeps its p-values, unless there is more to fit
        study.runs_tests = finished != set(study.fit_units())
        new = new | {PLANNED_TESTS: study.runs_tests, "units": len(study.units())}
    wanted = set(study.units())
    if done or closed:
        check_same_methods(folder, study, [], False)
    if not finished <= wanted:
        raise InputError(
            f"{folder.path} holds a run that finished {max(u.repeat for u in finished):,} repeats, "
            f"and experiment.repeats fell to {study.experiment.repeats:,}. Raise it again, or "
            "choose another folder with output or --output.",
            ("experiment", "repeats"),
        )
    kept = {unit for part in files.values() if wanted >= {*part.units} for unit in part.units}
    if kept or closed:
        closes = closed != wanted or _subgroups(old) != _subgroups(new)
        check_same_methods(folder, study, list(wanted - kept), closes)
    else:
        new = new | {"methods": method_changes.VERSION, "has_sites": study.cohort.site is not None}

    if (before := _reported(old)) != (after := _reported(new)):
        remove_reports(folder, study.experiment.kind)
        set_exports_aside(folder, before, after)
    if _subgroups(old) != _subgroups(new):
        folder.closing.unlink(missing_ok=True)
    if not closed and study.experiment.repeats == 1 < old["spec"]["experiment"]["repeats"]:
        wanted = {unit for unit in wanted if not unit.target}  # they may have stopped on two splits
    tasks.keep_only(wanted)
    return new


def closed_units(folder: RunFolder, tasks: Tasks) -> set[Unit]:
    """Those that the run had when it last finished."""
    closing = tasks.read(folder.closing, private=True)
    return set(closing.units if closing else ())


def check_same_methods(folder: RunFolder, study: AnyStudy, units: list[Unit], close: bool) -> None:
    """Refuses to add these units, or the closing fits, if the run's own were computed otherwise."""
    loads = [(unit, load) for unit in set(map(typical, units)) for load in loads_of(study, unit)]
    for unit in study.fit_units() if close else ():
        loads += [(unit, load) for load in study.closing_loads(unit)] if unit.repeat == 1 else []
    version = method_changes.version_of(folder.provenance())
    affecting = [change for unit, load in loads for change in _changes(study, unit, load)]
    # These make it another study, even if no fit is to be added.
    of_design = [method_changes.SITES] * bool(study.cohort.site)
    of_design += [method_changes.DISTINCT_SPLITS] * study.skips_repeated_splits
    changes = sorted({c.words for c in affecting + of_design if c.version > version})
    if loads and version > method_changes.VERSION:
        changes = ["that version is newer than this one"]
    if changes:
        raise InputError(
            f"{folder.path} was computed by another version of relab, and more fits would not "
            f"match its own: {'; '.join(changes)}. Run the study afresh in another folder, with "
            f"output or --output. The stored results still open with: relab {folder.path}",
            ("output",),
        )


def _changes(study: AnyStudy, unit: Unit, load: Load) -> Iterator[Change]:
    yield from study.changes
    published = study.experiment.protocol == "published"
    for model in (own for own in load.models.values() if isinstance(own, Model)):
        yield from (change for change in model.changes if change.if_published or not published)
        if model.tunes and study.preparation(load.first, unit.connectome).refit_in_inner_folds:
            yield method_changes.INNER_REMOVAL


def _reported(provenance: dict[str, Any]) -> tuple[object, ...]:
    """The keys that may change in a run's folder, and change its tables."""
    spec = provenance["spec"]
    return spec["experiment"]["repeats"], spec.get("planner"), *_subgroups(provenance)


def _subgroups(provenance: dict[str, Any]) -> list[str]:
    return list(provenance["spec"]["experiment"].get("subgroups", ()))
