"""The draft, and what is known so far of the data and study that it describes."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from relab_engine.errors import InputError
from relab_engine.parsing import SpecError
from relab_engine.spec import Spec
from relab_engine.spec.whole import Key
from relab_tui.app.background import Background, explained
from relab_tui.app.draft import Draft
from relab_tui.app.launcher import Launcher

if TYPE_CHECKING:
    from relab_engine.data.browse import Browser
    from relab_engine.data.inputs import Inputs
    from relab_engine.pipeline import Plan


class Workspace:
    def __init__(
        self,
        background: Background,
        launcher: Launcher,
        workers: int | None,
        changed: Callable[[], None],
        tell: Callable[[str], None],
    ) -> None:
        self._background, self._launcher, self._workers = background, launcher, workers
        self._changed, self._tell = changed, tell
        self.draft = Draft({}, Path.cwd())
        self.browser: Browser | None = None
        self.plan: Plan | None = None
        self.problems: dict[Key, str] = {}
        self._data_problem: dict[Key, str] = {}
        self._loaded_from: Spec | None = None
        self._second: dict[str | None, Inputs | None] = {}  # the last plan's other cohort, by path
        self._allowed: set[str] = set()
        self.waiting_imports: list[str] = []  # that the user must allow before the study is checked

    @property
    def is_loading(self) -> bool:
        return self._background.is_busy("data")

    def use(self, draft: Draft) -> None:
        self.draft, self._allowed = draft, set()
        self.reload()

    def has_data_of(self, draft: Draft) -> bool:
        return self._loaded_from is not None and _files(self._loaded_from) == _files(
            draft.data_spec()
        )

    def allow(self, imports: list[str]) -> None:
        self._allowed.update(imports)
        self.refresh()

    def reload(self) -> None:
        self._loaded_from, self._second = None, {}
        self.refresh()

    def refresh(self) -> None:
        """After an edit. The data are read again only if their part of the spec changed."""
        self.plan, self.problems = None, self.draft.problems()
        self._background.drop("plan")
        try:
            data = self.draft.data_spec()
        except SpecError:
            self._background.drop("data")
            self.browser, self._loaded_from = None, None
        else:
            if data != self._loaded_from:
                self.browser, self._loaded_from, self._data_problem = None, data, {}
                self._background.run(
                    "data", lambda: self._load(data), self._loaded, self._load_failed
                )
            self.problems |= self._data_problem
        imports = [] if self.problems else self.draft.spec().imports()
        self.waiting_imports = [path for path in imports if path not in self._allowed]
        if self.browser and not self.problems and not self.waiting_imports:
            spec, browser = self.draft.spec(), self.browser
            self._background.run(
                "plan", lambda: self._plan(spec, browser), self._planned, self._plan_failed
            )
        self._changed()

    def _load(self, spec: Spec) -> Browser:
        from relab_engine.data.browse import Browser
        from relab_engine.data.connectomes.patterns import is_pattern
        from relab_engine.data.inputs import load_inputs

        paths = [own.path for own in spec.connectomes.values()]
        converted = (is_pattern(path) or not path.endswith(".npy") for path in paths)
        if spec.cohort.motion or any(converted):
            with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".toml") as file:
                file.write(spec.as_toml())
                file.flush()
                with suppress(InputError):  # reading here finds the same fault, with its key
                    self._launcher.help_with(["--convert", file.name], self._tell)
                self._tell("")
        return Browser(load_inputs(spec))

    def _plan(self, spec: Spec, browser: Browser) -> Plan:
        from relab_engine.pipeline import plan

        inputs = replace(browser.inputs, second=self._second.get(spec.experiment.second_cohort))
        return plan(spec, self._workers, inputs=inputs, time_estimators=True)

    def _loaded(self, browser: Browser) -> None:
        self.browser = browser
        self.refresh()

    def _load_failed(self, error: Exception) -> None:
        self._data_problem = {getattr(error, "key", ()) or ("cohort",): explained(error)}
        self.refresh()

    def _planned(self, plan: Plan) -> None:
        self.plan, self._second = plan, {plan.spec.experiment.second_cohort: plan.inputs.second}
        self._changed()

    def _plan_failed(self, error: Exception) -> None:
        self.problems = {getattr(error, "key", ()) or ("experiment",): explained(error)}
        self._changed()


def _files(spec: Spec) -> object:
    return spec.cohort.tables, [table.path for table in spec.connectomes.values()]
