"""Terminals too small to be comfortable, down to one cell."""

import shutil
from pathlib import Path

import pytest

from tests.cohorts import EVERY_KIND, Files
from tests.tui.driver import driving

pytestmark = pytest.mark.usefixtures("in_own_folder")

TOO_SMALL = [(1, 1), (2, 24), (5, 3), (39, 24), (80, 1), (80, 9)]
SMALLEST = (40, 10)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return Files(tmp_path_factory.mktemp("sizes") / "data").with_hostile_names()


@pytest.fixture(scope="module")
def run(files):
    return files.run(**EVERY_KIND["half_split"]).folder.path


def shows_the_notice(user):
    return bool(text := "".join(user.text.split())) and (
        "Toosmall.Enlargeto40x10,orpressq.".startswith(text)
    )


async def shrink_and_restore(user, sizes):
    focused, screen, before = user.app.focused, user.app.screen, user.text
    for size in sizes:
        await user.resize(*size)
        assert shows_the_notice(user), f"{size}\n{user.text}"
    await user.resize(*SMALLEST)
    assert "Too small" not in user.text
    await user.resize(80, 24)
    assert (user.app.focused, user.app.screen) == (focused, screen)
    await user.wait_for(lambda: user.text == before, seconds=10)


@pytest.mark.parametrize("size", TOO_SMALL[:3], ids=str)
async def test_starting_in_a_tiny_terminal(run, size):
    async with driving(run, size=size) as user:
        await user.press("1", "o")
        assert shows_the_notice(user)
        await user.resize(80, 24)
        await user.see("[4 Results]", "[Summary]", "Observed and chance", "Raw ICC")
        await user.resize(*size)
        await user.press("q")
        assert user.app.return_code == 0


async def test_every_screen_and_dialog_survives_shrinking(files, run):
    async with driving(files / "spec.toml", workers=1) as user:
        Path("subjects.csv").touch()
        for keys in (
            [],
            ["tab"],
            ["c"],
            ["escape", "e", *"subjects.csv"],
            ["enter"],
            ["escape", "tab"],
            ["tab"],
            ["tab"],
            ["tab"],
            ["2"],
            ["o"],
            ["escape", "?"],
            ["escape", ":"],
        ):
            await user.press(*keys)
            await shrink_and_restore(user, [(1, 1), (3, 24), (80, 2)])


async def test_runs_and_results_survive_shrinking(run):
    async with driving(run) as user:
        for key in ("4", "tab", "3"):
            await user.press(key)
            await shrink_and_restore(user, TOO_SMALL)


async def test_every_view_works_in_a_small_terminal(files, run):
    async with driving(files / "spec.toml", size=SMALLEST, workers=1) as user:
        for shown in ("tables", "Subject", "family of", "Gender", "mean of", "no site", "reason"):
            await user.see(shown, "q quit")
            await user.press("tab")
        await user.press("2")
        await user.see("kind")
        for paths in ([run], [run, shutil.copytree(run, files / "copy")]):
            user.app.show_results(paths)
            await user.see("[Summary]", "target")
            await user.press(*["tab"] * (3 if len(paths) > 1 else 1))  # two runs are first compared
            await user.see("Spread over")
            while "[Audit]" not in user.text:
                await user.press("tab")
                assert not user.app.has_dialog, user.text
            await user.press("tab")
