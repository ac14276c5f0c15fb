import shutil

import pytest

from relab_engine import load_spec
from relab_tui.app.draft import Draft
from relab_tui.app.presets import apply_preset, presets
from relab_tui.demo import demo_spec, sample_folder
from tests.cohorts import SCORE
from tests.tui.driver import driving

pytestmark = pytest.mark.usefixtures("in_own_folder")


async def choose(user, name):
    await user.press("p")
    await user.type(name, "enter")


async def test_every_preset_is_ready_on_the_demo():
    async with driving(demo_spec(), workers=1) as user:
        await user.press("2")
        for name in presets():
            await user.press("p")
            user.app.screen.line.value = name
            await user.press("enter")
            assert "Ready: about" in user.text, f"{name}\n{user.text}"


def test_on_the_demo_a_preset_is_its_example_whatever_came_before():
    for first in presets().values():
        for second in presets().values():
            draft = Draft.of_file(first)
            before = draft.table()
            apply_preset(draft, second, None)
            assert draft.spec() == load_spec(second).model_copy(update={"output": None})
            draft.undo()
            assert draft.table() == before


def test_the_demo_is_known_in_a_copy_and_from_a_spec_saved_elsewhere(tmp_path):
    copy = shutil.copytree(sample_folder(), tmp_path / "copy")
    draft = Draft.of_file(copy / "demo.toml")
    draft.save(tmp_path / "mine.toml")
    apply_preset(draft, sample_folder() / "gell_retest.toml", None)
    assert draft.get(("experiment", "retest_table")) == "copy/retest.csv"


async def test_a_preset_keeps_the_columns_that_suit_it(files):
    spec = files.spec(
        kind="learning_curve",
        targets=[SCORE, "Gender"],
        confounds=["FD"],
        baseline_reliability={SCORE: 0.75, "gender": 1.0},
        top={"planner": {"reliability": {"Gender": 0.9}}},
    )
    async with driving(spec, workers=1) as user:
        await user.press("2")
        draft = user.app.workspace.draft
        await choose(user, "noisier")
        await user.see("Ready: about", "Left out Gender")
        experiment = draft.spec().experiment
        assert (experiment.targets, experiment.confounds) == ([SCORE], ["FD"])
        assert experiment.baseline_reliability == {SCORE: 0.75}
        assert experiment.reliabilities == [0.7, 0.6, 0.5]

        await choose(user, "retest")
        await user.see("Not ready", "Set retest_table")
        await user.set("retest_table", "retest.csv")
        assert "retest_table" not in user.app.workspace.problems


async def test_a_preset_says_what_it_needs(files):
    async with driving(files.spec(targets=["Gender"]), workers=1) as user:
        await user.press("2")
        await choose(user, "noisier")
        await user.see("Not ready", "continuous targets only")
        assert user.app.workspace.draft.get(("experiment", "targets")) == ["Gender"]
        await choose(user, "parcellations")
        await user.see("compares sets of connectomes")
