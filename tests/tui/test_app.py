from pathlib import Path

import pandas as pd
import psutil
import pytest

import relab_engine
from relab_engine.kinds import KINDS
from relab_engine.runs.folder import RunFolder
from relab_engine.spec.keys import as_typed
from relab_tui.app.draft import Draft
from relab_tui.app.fields import fields
from relab_tui.app.presets import presets
from relab_tui.app.shell import RelabApp
from tests.cohorts import EVERY_KIND, HOSTILE, LONG, RELAB, REPORTABLE, SCORE, wait_for
from tests.layouts import LAYOUTS
from tests.tui.driver import driving

pytestmark = pytest.mark.usefixtures("in_own_folder")


async def test_from_a_folder_to_an_exported_result(files, tmp_path):
    files.with_hostile_names()
    async with driving(workers=1) as user:
        await user.press("o", "d", "enter", "enter")
        await user.see("140 subjects, 13 columns", "unknown order")
        await user.go_to("edge_order")
        await user.press("enter", "enter")
        await user.see("14 nodes, 91 edges; vectors in row order")

        await user.press("2", "p")
        await user.type("figure 6", "enter")
        await user.go_to("targets")
        await user.press("enter")
        await user.type("1+1", "space", "enter")
        await user.see("70 per half")  # not the size that suits the demo
        await user.set("sample_sizes", "400")
        await user.see("Not ready", "sample_sizes: 400 is more")
        await user.set("sample_sizes", "100")
        await user.set("repeats", "many")
        await user.see("✗ should be a valid integer")
        await user.set("repeats", "3")
        await user.see("140 usable subjects", "50 per half", "Ready: about")
        await user.press("s", "enter", "l", "enter")
        await user.see("spec  finished", "6/6", seconds=180)

        await user.press("enter")
        await user.see(f"{HOSTILE}: fc, ridge", "Raw ICC")
        await user.press("tab")
        await user.see("observed (upper)", "Accuracy (r)")
        await user.press("m", "v", "e", "enter", "enter")
        await user.see("median", "Accuracy (R²)", "Wrote")
        await user.press("e")
        await user.type("summary", "enter", "enter")

    by_batch = relab_engine.run(relab_engine.load_spec("spec.toml"), "again", 1, html=False)
    assert Path("spec-summary.csv").read_bytes() == Path("again/summary.csv").read_bytes()
    plotted = by_batch.table("results").query("metric == 'r2'")["value"]
    assert pd.read_csv("spec-plot.csv")["Accuracy (R²)"].tolist() == pytest.approx(plotted.tolist())


async def test_browsing_the_data(files):
    table = (
        files.with_hostile_names()
        .with_columns(FD=files.table["FD"].mask(files.table.index == 0))
        .table
    )
    async with driving(
        files.spec(connectome=LAYOUTS["xcp_d"](files) | {"nodes": None}, confounds=["FD"])
    ) as user:
        await user.press("tab", "c")
        await user.type("1+1", "space", "enter", "right", "s", "s", "/")
        await user.type(f"gender = f, {SCORE} > 110", "enter")
        chosen = table.query(f"Gender == 'F' and {SCORE} > 110").sort_values(SCORE)
        top = chosen.iloc[-1]
        await user.see(f"{len(chosen)} of 140 subjects", f"{HOSTILE}▼", f"›{top['Subject']}")
        await user.press("e", "enter")
        assert pd.read_csv("subjects.csv")["Subject"].tolist() == chosen["Subject"].tolist()[::-1]
        assert not Path("subjects.csv").stat().st_mode & 0o077

        await user.press("f")
        await user.see("[Families]", top["Family_ID"], f"─ {top['Subject']}")
        await user.press("enter")
        await user.see("[Subjects]", f"›{top['Subject']}", "140 of 140")
        await user.press("enter")
        await user.see(f"subject {top['Subject']}", "Limbic")
        await user.press("m", "tab", "tab")
        await user.see(f"{files.ids[0]}", "missing FD")
        await user.press(*["shift+tab"] * 3, "j", "j")
        await user.see("FD: numbers from", "1 missing", "count (subjects)")
        await user.press("shift+tab", "shift+tab", "/")
        await user.type("nothing > 1", "enter")
        await user.see("No column 'nothing'")


async def test_keys_that_arrive_together_each_reach_their_screen(files):
    async with driving(files.spec()) as user:
        await user.burst("2", "slash", *"repeats", "enter", "i", *"123", "enter")
        await user.burst("1", "tab", "slash", *"gender=f", "enter")
        await user.see("[Subjects]", "filter: gender=f")
        assert user.app.workspace.draft.get(("experiment", "repeats")) == 123


async def test_bad_files_give_a_message_in_place(files):
    (files / "broken.toml").write_text("[cohort")
    async with driving(files / "broken.toml") as user:
        await user.see("That did not work", "TOML:")
        await user.press("escape", "o")
        await user.type(str(files.spec(connectome={"subjects": "nodes.csv"}, typo=1)), "enter")
        await user.see("✗", "one ID a line")
        await user.set("subjects", "subjects.txt")
        await user.press("2")
        await user.go_to("typo")
        await user.see("unknown key")
        await user.press("d")
        await user.see("Ready")


async def test_unsaved_edits_come_back_and_saving_keeps_comments(files):
    spec = files.spec()
    spec.write_text("# mine\n" + spec.read_text())
    async with driving(spec) as user:
        await user.press("2")
        await user.set("repeats", "77")
        await user.press("q")
    assert "77" not in spec.read_text()
    async with driving(spec) as user:
        await user.see("unsaved edits")
        await user.press("2", "s", "enter")
    assert spec.read_text().startswith("# mine\n")
    assert relab_engine.load_spec(spec).experiment.repeats == 77
    assert not Draft.of_file(spec).is_edited


def test_every_spec_passes_through_the_form_without_loss(files, tmp_path):
    awkward = files.spec(
        cohort={
            "missing": {"a, b": [1, "x"]},
            "where": {"site": ["1", 2, True]},
            "family": False,
            "categorical": ["3", "true", "a,b"],
        },
        connectome={"runs": ["1"], "fisher_z": False, "variable": "7"},
        top={"slurm": {"time": "1:00:00", "memory": 4}, "planner": {"r": 0.5}},
        targets=[HOSTILE, " padded "],
    )
    for path in (awkward, *presets().values()):
        draft = Draft.of_file(path)
        for field in (*fields(draft, True), *fields(draft, False)):
            if field.info and (value := draft.get(field.key)) is not None:
                draft.set(field.key, field.parse(as_typed(value)))
        draft.save(tmp_path / path.name)
        saved, original = (
            relab_engine.load_spec(own).model_dump(exclude={"output"})
            for own in (tmp_path / path.name, path)
        )
        assert saved == original


def test_every_key_has_a_row_with_help(tmp_path):
    for kind, section in KINDS.items():
        rows = fields(Draft({"experiment": {"kind": kind}}, tmp_path), False)
        assert {
            row.key[1]
            for row in rows
            if row.key[:1] == ("experiment",) and row.info and row.info.help
        } == set(section.experiment.model_fields) - set(section.experiment.hidden)


async def test_cancel_resume_clone_and_a_failure(files):
    async with driving(files.spec(**LONG), workers=1) as user:
        await user.press("2", "l", "enter")
        await user.see("running", "left", "observed (upper)", seconds=180)
        await user.press("c", "y")
        await user.see("interrupted")
        await user.press("enter")
        await user.see("PARTIAL", "Raw ICC")
        (files / "fc.npy").unlink()
        await user.press("escape", "r")
        await user.see("This run failed", seconds=90)
        assert "no such file" in " ".join(user.app.runs_page.plot.text.split())
        await user.press("n")
        await user.see("[2 Experiment]", "300")


async def test_every_view_of_every_kind_and_two_runs_side_by_side(files):
    files.with_hostile_names()
    kinds = EVERY_KIND | REPORTABLE | files.two_cohorts()
    runs = [files.run(**settings).folder.path for settings in kinds.values()]
    other = files.run(**EVERY_KIND["half_split"], top={"seed": 2}).folder.path
    async with driving(size=(120, 40)) as user:
        for path in runs:
            user.app.open(path)
            await user.see("[Summary]", path.name, HOSTILE)
            while "[Audit]" not in user.text:
                await user.press("tab")
                (grid, _), (plot, _) = user.app.results_page.grids, user.app.results_page.plots
                assert grid.rows.count if grid.display else {*"┤▀"} & {*user.text}, plot.chart
            await user.press("tab")
        user.app.open(other)
        await user.settle()
        await user.press("3", "space", "G", "enter", "tab", "tab", "tab")
        await user.see(f"{other.name}: ", f"{runs[0].name}: ")
        left, right = (plot.chart for plot in user.app.results_page.plots)
        assert left.limits() == right.limits()
        assert user.text.count("observed (upper)") == 2
        await user.resize(80, 12)
        await user.press("j")
        assert "observed (upper)" not in user.text  # both have scrolled
        await user.resize(120, 40)
        user.app.show_results([runs[1], other])  # the first is of a kind without this view
        await user.see("[Summary]", f"{runs[1].name}: ")
        assert [grid.display for grid in user.app.results_page.grids] == [True, True]


async def test_every_key_is_in_the_help_and_the_palette(files):
    async with driving(files.spec(), size=(80, 40)) as user:
        await user.press("2", "?")
        await user.see("l  Launch the study", "q  Quit")
        await user.press("escape", ":", *"preset")
        await user.see("Start from a preset")
        await user.press("enter")
        await user.see("Figure 2")


async def test_a_key_that_cannot_act_says_why(files):
    run = files.run().folder.path
    async with driving(files / "spec.toml") as user:
        await user.press("enter")
        await user.see("This line takes no value")
        await user.press(*["shift+tab"] * 3, "c")
        await user.see("There is one set of connectomes")
        await user.press("3")
        assert "cancel" not in user.text
        user.app.open(run)
        await user.see("[Summary]")
        await user.press("3", "c")
        await user.see("This run is not running")
        await user.press("t")
        await user.see("There is no other target")
        await user.press("o")
        assert "q quit" not in user.text


async def test_a_crash_report_shows_no_values(capsys):
    class Crashing(RelabApp):
        def action_help(self):
            subject = "".join(["10", "0307"])
            raise RuntimeError(len(subject))

    with pytest.raises(RuntimeError):
        async with Crashing().run_test() as pilot:
            await pilot.press("?")
    report = "".join(capsys.readouterr())
    assert "RuntimeError" in report
    assert "100307" not in report


def test_a_run_survives_a_hang_up_in_a_real_terminal(files, terminal):
    spec = files.spec(models=["lasso"], inner_folds=20, repeats=60)

    def start():  # the hang-up signal is ignored, so that only the closed input can end the app
        terminal.start(["sh", "-c", 'trap "" HUP; exec "$@"', "-", *RELAB, spec, "--workers", "1"])
        terminal.wait("140 subjects")
        return psutil.Process(int(terminal.tmux("display", "-p", "#{pane_pid}")))

    app = start()
    for key, then in (("2", "Ready"), ("l", "Launch into"), ("Enter", "running")):
        terminal.do(key, then=then)
    terminal.tmux("kill-server")
    wait_for(lambda: not app.is_running() or app.status() == psutil.STATUS_ZOMBIE)
    assert RunFolder(files / "runs/spec").status().state != "finished"
    start()
    terminal.tmux("send-keys", "3")
    terminal.wait(lambda frame: "60/60" in frame and "finished  ■" in frame, 180)
    terminal.do("Enter", then="Raw ICC")
