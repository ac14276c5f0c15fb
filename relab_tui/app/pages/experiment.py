"""Screen 2: the experiment."""

from pathlib import Path
from textwrap import wrap
from typing import ClassVar

from textual.binding import Binding, BindingType

from relab_engine.errors import InputError, printable, some
from relab_engine.parsing import DATA_TABLES
from relab_engine.spec.experiments import Experiment
from relab_tui.app.pages.page import FormPage, short, unused
from relab_tui.app.presets import apply_preset, demo_data_folder, presets
from relab_tui.app.widgets.dialogs import ImportQuestion, Picker, Prompt
from relab_tui.demo import sample_folder
from relab_tui.text import cost, cost_of_tests, target_costs

_OUTLOOK_LINES = 3
_TARGETS = ("experiment", "targets")


class ExperimentPage(FormPage):
    """The study to run. Choose targets and confounds, or start from a preset. Edits are kept if you
    quit. The saved spec gives the same numbers under relab --batch."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("l", "launch", "launch", tooltip="Launch the study"),
        Binding("p", "preset", "preset", tooltip="Start from a preset"),
        Binding("c", "check", "check", tooltip="Import the study's estimators, and check it"),
        Binding("a", "add", "add estimator", tooltip="Add a scikit-learn estimator of your own"),
        Binding("s", "save", "save", tooltip="Save the spec as TOML"),
    ]
    title = "Experiment"

    def enter(self) -> None:
        super().enter()
        if not self.form.grid.row and _TARGETS in self.app.workspace.problems:
            self.form.go_to(_TARGETS)

    def data_changed(self) -> None:
        self.form.refill()
        self.fit()

    def fit(self) -> None:
        workspace, lines = self.app.workspace, list[str]()
        for text in map(printable, self._outlook()):
            if room := _OUTLOOK_LINES - len(lines):
                lines += wrap(text, self.app.room.width - 2, max_lines=room, placeholder="…")
        self.standing.say("\n".join(lines), "bold" if workspace.problems else "")

    def _outlook(self) -> list[str]:
        workspace = self.app.workspace
        if plan := workspace.plan:
            cohort, estimate = plan.study.cohort, plan.estimate
            sample = (
                f"{len(cohort.subjects):,} usable subjects in {len(cohort.kinship.sizes):,} "
                f"families, {len(cohort.exclusions):,} excluded"
            )
            ready = f"Ready: {cost(estimate)}"
            # The design comes last, as it may not fit.
            design = plan.study.describe()[:1]
            if len(costs := target_costs(cohort)) > len(cohort.targets):  # they are large
                design = costs[:1]
            return [ready, cost_of_tests(plan, True), sample, *plan.brief_notes(), *design]
        if any(key[0] in DATA_TABLES for key in workspace.problems):
            return ["The data need attention first: press 1."]
        if workspace.problems:
            names = ", ".join(key[-1] for key in workspace.problems)
            key, first = next(iter(workspace.problems.items()))
            first = f"{key[-1]} {first}" if first.startswith(("is ", "should ")) else first
            return [f"Not ready: see {names}.", first]
        if imports := workspace.waiting_imports:
            return [f"Not checked yet. Press c to check it, which imports {some(imports)}."]
        return ["Reading the files…" if workspace.is_loading else "Checking…"]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "check" or bool(self.app.workspace.waiting_imports)

    def action_check(self) -> None:
        imports = self.app.workspace.waiting_imports
        self.app.push_screen(ImportQuestion(imports), lambda _: self.app.workspace.allow(imports))

    def action_add(self) -> None:
        self.add_table("estimators", "class", Prompt("A name for the estimator", "forest"))

    def table_added(self, name: str) -> None:
        draft, key = self.app.workspace.draft, ("experiment", "models")
        draft.set(key, [*(draft.listed(key) or Experiment.model_fields["models"].default), name])

    def action_preset(self) -> None:
        known, workspace = presets(), self.app.workspace

        def apply(names: list[str] | None) -> None:
            note = apply_preset(workspace.draft, known[(names or [""])[0]], workspace.browser)
            workspace.refresh()
            self.app.tell(note)

        if demo_data_folder(workspace.draft):
            title = "On the demo's data, presets bring their own columns"
        else:
            title = "Presets keep your targets and confounds"
        self.app.push_screen(Picker(title, dict.fromkeys(known, "")), apply)

    def action_save(self) -> None:
        draft = self.app.workspace.draft

        def save(path: Path) -> None:
            try:
                draft.save(path)
            except InputError as error:
                return self.app.fail(error)
            self.app.workspace.refresh()
            self.app.tell(f"Saved. To run it headless: relab --batch {short(path)}")

        own = None if self._is_bundled else draft.file
        self.ask_path("Save the spec as", own or unused(self._home / "spec.toml"), save, own)

    def action_launch(self) -> None:
        workspace = self.app.workspace
        if workspace.problems:
            self.form.go_to(next(iter(workspace.problems)))
            return self.app.tell("Mend the keys marked ✗ first.")
        if workspace.is_loading:
            return self.app.tell("Not launched: the files are still being read.")
        if workspace.waiting_imports:
            return self.action_check()
        if not workspace.plan:
            return self.app.tell("Not launched: the study is still being checked.")
        spec, file = workspace.plan.written, workspace.draft.file
        default = self.app.output or Path(
            spec.output or self._home / "runs" / (file.stem if file else spec.experiment.kind)
        )
        note = (
            "An existing run of the same study is resumed or extended. Quitting never stops a run."
        )
        prompt = Prompt("Launch into the folder", short(unused(default.resolve())), note)
        self.app.push_screen(
            prompt, lambda text: self.app.launch(Path(text or default).expanduser(), spec)
        )

    @property
    def _is_bundled(self) -> bool:
        return self.app.workspace.draft.folder == sample_folder().resolve()

    @property
    def _home(self) -> Path:
        """Beside the spec; but a data folder is often shared, or read-only."""
        draft = self.app.workspace.draft
        return draft.folder if draft.file and not self._is_bundled else Path.cwd()
