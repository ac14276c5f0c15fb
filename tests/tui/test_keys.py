"""In a real terminal, every key that a footer or hint shows does what it says."""

import re
from pathlib import Path

import pytest

from relab_tui.app.pages.results import ResultsPage
from tests.cohorts import LONG, RELAB, SCORE
from tests.tui.terminal import closed, closed_on, on

pytestmark = pytest.mark.usefixtures("in_own_folder")


def without(text):
    return lambda frame: text not in frame


def top_line_is(line):
    """Of a dialog's text, short of its scroll bar."""
    return lambda frame: bool(frame.dialog) and frame.dialog[1][:30].strip() == line[:30].strip()


def row(pattern):
    return lambda frame: closed(frame) and re.search(pattern, frame.text)


def test_every_key_in_sight_has_its_own_effect(files, terminal):
    vectors = {"path": "fc.npy", "subjects": "subjects.txt", "edge_order": "row"}
    vectors["nodes"] = "nodes.csv"
    two_sets = {"connectomes": {"fc": vectors, "other": vectors}}
    # So many models make a plot that is too tall for the screen.
    halves = files.run(
        targets=[SCORE, "PMAT24_A_CR"],
        models=["ridge", "kernel_ridge", "kernel_ridge_dual", "lasso", "cpm_positive",
                "cpm_negative", "svr", "svr_squared"],
        sample_sizes=[60, 80],
        top=two_sets,
    )  # fmt: skip
    noise = files.run(
        kind="target_noise",
        reliabilities=[0.7, 0.5],
        baseline_reliability={SCORE: 0.9},
        copies=2,
        folds=2,
    )
    Path("runs").mkdir()
    halves.folder.path.rename("runs/halves")
    noise.folder.path.rename("runs/noise")
    files.run(kind="association", permutations=19).folder.path.rename("edges")
    files.run(kind="cross_validation", folds=[2, 3], repeats=1).folder.path.rename("folds")
    files.with_columns(site=files.table["Family_ID"].str[-1] < "5")
    spec = files.spec(top=two_sets, **LONG)
    terminal.start([*RELAB, spec, "--workers", "1"])
    terminal.wait("140 subjects")

    for part in (data_files, data_views, experiment, runs, results):
        part(terminal, files)
    title_bar(terminal)

    assert terminal.shown - terminal.checked == set()
    # The check above is only as good as the screens that were read.
    assert terminal.checked <= terminal.shown
    assert terminal.visited - {""} <= {where for where, _ in terminal.shown}
    selectors = {b.key for b in ResultsPage.BINDINGS if b.show and len(b.key) == 1}
    assert selectors <= {key for where, key in terminal.shown if where == "Results"}


def open_and_cancel(terminal):
    terminal.check("o", "Open a data folder")
    terminal.check("Escape", closed)


def form(terminal, name, value):
    """The keys of both forms, on a key whose value is typed."""
    terminal.check("/", "Go to")
    terminal.do(name, then=on(name))
    before = terminal.check("Enter", lambda frame: closed(frame) and on(name)(frame)).cursor
    terminal.check("Enter", "Enter accept")
    terminal.check("Escape", closed)
    terminal.check("i", "Enter accept")
    terminal.do(value, then=lambda frame: value in frame.dialog)
    terminal.check("Enter", row(rf"›\s+{name}\s+{value}"))
    terminal.check("d", lambda frame: on(name)(frame) and value not in frame.cursor)
    terminal.check("u", row(rf"›\s+{name}\s+{value}"))
    terminal.do("u", then=lambda frame: frame.cursor == before)
    open_and_cancel(terminal)


def data_files(terminal, files):
    form(terminal, "edge_missing_limit", "0.25")
    terminal.check("v", "How the files were read")
    terminal.check("Escape", closed)
    terminal.check("a", "A name for the connectomes")
    terminal.do("third", "Enter", then="[connectomes.third]")
    terminal.do("u", then="140 subjects, 13 columns")
    terminal.check("c", "A name for the new score")
    terminal.do("Enter", then="[composites.g]")
    terminal.do("u", then="140 subjects, 13 columns")
    terminal.check("f", "A name for the regional measures")
    terminal.do("Enter", then="[features.thickness]")
    terminal.do("u", then="140 subjects, 13 columns")
    files.with_columns(Added=1)
    terminal.check("r", "140 subjects, 14 columns")

    terminal.check("o", "(this folder)")
    terminal.check("Down", on("../"))
    terminal.check("Up", on("(this folder)"))
    terminal.check("Type", on("data/"), typed="da")
    terminal.check("Enter", lambda frame: "fc.npy" in frame.dialog)
    terminal.check("C-u", lambda frame: frame.dialog[1:2] == [""])
    terminal.check("Escape", closed)


def filter_and_export(terminal, text, effect, name):
    terminal.check("/", "Filter")
    terminal.do(text, "Enter", then=lambda frame: closed(frame) and effect(frame))
    export(terminal, name)


def export(terminal, name):
    terminal.check("e", "Export to")
    terminal.do("Enter", then=f"Wrote {name}.csv")
    assert Path(f"{name}.csv").is_file()
    open_and_cancel(terminal)


def data_views(terminal, files):
    first, second, *_, last = sorted(files.ids)
    terminal.check("Tab", "140 of 140 subjects")
    terminal.check("s", "Subject▲")
    terminal.check("c", "[ ] Gender")
    terminal.check("Space", "[x] Gender")
    terminal.check("Down", on("[ ] Age"))
    terminal.check("Space", "[x] Age")
    terminal.check("Up", on("[x] Gender"))
    terminal.check("Space", "[ ] Gender")
    terminal.check("Enter", closed_on("subjects, 2 columns"))
    terminal.check("c", "[x] Age")
    terminal.check("Escape", closed)
    terminal.do("/", "FD >= 0", "Enter", then="filter: FD")
    terminal.check("i", "includes only: FD >= 0")
    filter_and_export(terminal, last, on(last), "subjects")
    terminal.check("Enter", f"fc: subject {last}")
    terminal.check("Right", f"fc: subject {first}")
    terminal.check("Right", f"fc: subject {second}")
    terminal.check("Left", f"fc: subject {first}")
    terminal.check("m", "fc: mean of 140")
    terminal.check("c", "other: mean of 140")
    export(terminal, "connectome")
    terminal.do("Escape", then=lambda frame: "[Subjects]" in frame and on(last)(frame))
    terminal.check("f", lambda frame: "[Families]" in frame and last in frame.cursor)
    terminal.check("Enter", lambda frame: "[Subjects]" in frame and "140 of 140" in frame)
    terminal.check("Tab", "[Families]")
    filter_and_export(terminal, first, lambda frame: frame.text.count("family of") == 1, "families")

    terminal.check("Tab", "[Phenotypes]")
    filter_and_export(terminal, "FD", lambda frame: "FD: numbers" in frame, "phenotypes")
    terminal.check("Tab", "[Connectome]")
    terminal.check("Tab", "Sites: 2; from the column site")
    terminal.check("Enter", "Size of each site")
    export(terminal, "sites")
    terminal.check("Tab", "0 excluded")
    terminal.check("/", "Filter")
    terminal.check("Escape", closed)
    export(terminal, "excluded")

    terminal.do("e", "C-u", "subjects.csv", "Enter", then="Replace")
    before = Path("subjects.csv").read_text()
    terminal.check("n", closed)
    assert Path("subjects.csv").read_text() == before
    terminal.do("e", "C-u", "subjects.csv", "Enter", then="Replace")
    terminal.check("y", "Wrote subjects.csv")
    assert Path("subjects.csv").read_text().startswith("subject,reason")
    terminal.check("Tab", "[Files]")


def experiment(terminal, files):
    terminal.check("2", "[2 Experiment]")
    terminal.check("m", "l1_ratio")
    form(terminal, "nbs_threshold", "3.25")
    terminal.check("p", on("How well is each"))
    terminal.check("Down", on("Do accuracy and weights carry"))
    terminal.check("Up", on("How well is each"))
    terminal.check("Escape", closed)
    terminal.check("p", on("How well is each"))
    terminal.check("Enter", row(r"sample_sizes\s*\n"))
    terminal.do("u", then="Ready")
    terminal.check("a", "A name for the estimator")
    terminal.do("C-u", "mine", "Enter", then=lambda frame: closed(frame) and on("class")(frame))
    terminal.do("i", "sklearn.svm.SVR", "Enter", then="Not checked yet")
    terminal.check("c", "Import these?")
    terminal.check("n", closed_on("Not checked yet"))
    terminal.do("c", then="Import these?")
    terminal.check("y", closed_on("Ready"))
    terminal.do(*"uuu", then=lambda frame: "Ready" in frame and "mine" not in frame)
    terminal.check("s", "Save the spec as")
    terminal.do("C-u", "saved.toml", "Enter", then="Saved.")
    assert "repeats = 300" in Path("saved.toml").read_text()
    terminal.wait("Ready")
    terminal.check("l", "Launch into the folder")
    terminal.do("Enter", then=row(r"›\[ \] saved\s+running"))


def runs(terminal, files):
    def cancel():
        terminal.check("c", "Cancel saved?")
        terminal.do("y", then=row(r"saved\s+interrupted"))

    cancel()
    terminal.check("r", row(r"saved\s+running"))
    cancel()
    terminal.do("G", then=lambda frame: on("[ ] halves")(frame) and "↓ more" in frame)
    terminal.check("Space", on("[x] halves"))
    terminal.check("Space", on("[ ] halves"))
    terminal.check("m", "Accuracy (R²)")
    terminal.check("t", "PMAT24_A_CR")
    terminal.check("J", without("observed (upper)"))
    open_and_cancel(terminal)
    terminal.check("n", row(r"sample_sizes\s+60, 80"))
    terminal.check("3", "[3 Runs]")


def results(terminal, files):
    terminal.check("Enter", lambda frame: "[Summary]" in frame and "ridge" in frame)
    verdict = terminal.check("Enter", lambda frame: "↑↓ scroll" in frame and "per half" in frame)
    _, first, second, *_ = verdict.dialog
    terminal.check("Down", top_line_is(second))
    terminal.check("Up", top_line_is(first))
    terminal.check("Escape", closed)

    terminal.check("z", "model: ridge")
    terminal.check("Escape", closed)
    terminal.check("a", "What to label")
    terminal.check("Escape", closed)
    terminal.check("Tab", "observed (upper)")
    terminal.check("t", ": PMAT24_A_CR, n = 60")
    terminal.check("m", "Accuracy (R²)")
    terminal.check("s", "PMAT24_A_CR, n = 80")
    terminal.check("c", "per half), other")
    terminal.check("v", "┃ median")
    for key in ("j", "Down"):
        terminal.check(key, without("observed (upper)"))
        terminal.do("k", then="observed (upper)")
    terminal.check("e", on("the data of this plot"))
    terminal.do("Enter", "Enter", then="Wrote halves-plot.csv")
    for view in ("Accuracy and reliability", "Sample sizes", "Planner", "Connectomes",
                 "Model agreement", "Edges, nodes, networks"):  # fmt: skip
        terminal.check("Tab", f"[{view}]")
    terminal.check("l", ": kernel_ridge, raw")
    terminal.check("w", ": kernel_ridge, Haufe")
    terminal.do(*["Tab"] * 8, then="[Worst predicted]")
    terminal.check("S", "subject▼")
    subject = terminal.frame().cursor.split()[0]
    for key, view in {"r": "[Subjects]", "f": "[Families]", "x": "[Connectome]"}.items():
        terminal.check(key, lambda frame, view=view: view in frame and subject in frame)
        terminal.do("4", then="[Worst predicted]")
    terminal.check("o", "(this folder)")
    terminal.do("folds", "Up", then=on("(as typed)"))
    terminal.do("Enter", then="folds │")
    terminal.do("BTab", then="[Residuals]")
    terminal.check("n", "per half), 3-fold")
    terminal.do("Tab", "Tab", "Tab", then="[Summary]")
    terminal.check("o", "(this folder)")
    terminal.do("edges", "Up", then=on("(as typed)"))
    terminal.do("Enter", then="Edges: ")
    terminal.do("BTab", then="[Audit]")
    terminal.do("BTab", then="[Findings]")
    terminal.check("L", "fc, node")
    terminal.do("Tab", then="[Audit]")
    terminal.do("Tab", then="[Summary]")

    terminal.check("o", "(this folder)")
    terminal.do("runs/noise", then=on("noise/"))
    terminal.do("Up", then=on("(as typed)"))
    terminal.do("Enter", then=lambda frame: "[Summary]" in frame and "noise" in frame)
    terminal.check("Tab", ", corrected")
    terminal.check("u", ", uncorrected")
    terminal.check("h", lambda frame: "Wrote" in frame and "report.html" in frame)
    assert Path("runs/noise/report.html").is_file()


def title_bar(terminal):
    terminal.check("1", "[1 Data]")
    terminal.check("4", "[4 Results]")
    terminal.check("?", "Go to Data")
    terminal.check("Escape", closed)
    terminal.check("q", lambda frame: not terminal.tmux("list-panes"))


def test_a_real_terminal_can_shrink_to_one_cell(files, terminal):
    def resize(width, height, then):
        terminal.tmux("resize-window", f"-x{width}", f"-y{height}")
        terminal.wait(then)

    stale_size = ["env", "COLUMNS=80", "LINES=24"]
    terminal.start([*stale_size, *RELAB, files.run().folder.path], 3, 24)
    terminal.wait("Too\nsma")
    resize(80, 24, "Raw ICC")
    terminal.do("Tab", "o", then="Open a data folder")
    resize(1, 1, lambda frame: frame.text.strip() == "T")
    resize(80, 2, "Too small. Enlarge to 40x10, or press q.")
    resize(80, 24, "Open a data folder")
    terminal.do("Escape", then=closed_on("observed (upper)"))
