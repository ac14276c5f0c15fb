"""A first hour, in a real terminal and by keyboard alone: from ABIDE's files to a figure."""

from pathlib import Path

import pandas as pd
import pytest

import relab_engine
from relab_engine.runs.folder import RunFolder
from tests.cohorts import RELAB, wait_for
from tests.tui.terminal import closed, closed_on, on

pytestmark = pytest.mark.usefixtures("in_own_folder")


def test_from_abides_files_to_a_labelled_figure(reference_data, terminal):
    terminal.start([*RELAB, reference_data / "abide", "--workers", "1"])
    confirm_the_reading(terminal)
    exclude_high_motion(terminal)
    compare_autism_with_controls_across_sites(terminal)
    terminal.check("l", "Launch into the folder")
    terminal.do("Enter", then="running")
    terminal.check("q", lambda frame: not terminal.tmux("list-panes"))

    terminal.start([*RELAB, reference_data / "abide", "--workers", "1"])
    terminal.wait("unsaved edits")
    terminal.do("3", then="half_split")
    terminal.check("Enter", "[4 Results]")  # at once, while the run is still starting
    terminal.wait(lambda frame: "(positive class 1)" in frame and "PARTIAL" not in frame, 180)
    wait_for(lambda: RunFolder(Path("runs/half_split")).status().state == "finished")
    terminal.do("3", then="finished  ■")
    terminal.do("Enter", then="[Summary]")
    for name, label in (("DX_GROUP", "Diagnosis"), ("DX_GROUP=1", "autism")):
        terminal.check("a", "What to label")
        terminal.do(name, "Enter", then=f"Print {name} as")
        terminal.do(label, "Enter", then=closed_on(label))
    terminal.check("Enter", lambda frame: "AUC 0.7" in " ".join(frame.dialog))
    terminal.check("Escape", closed)
    terminal.do(*["Tab"] * 4, then=lambda frame: "half 1" in frame and "positive: autism" in frame)
    terminal.do("Tab", "Tab", then="ROC for class autism: Diagnosis")
    for choice, name in (("SVG", "figure.svg"), ("methods", "methods.txt")):
        terminal.check("e", "Export (")
        terminal.do(choice, "Enter", then="Export to")
        terminal.do("Enter", then=f"Wrote half_split-{name}")

    assert "True positive rate" in Path("half_split-figure.svg").read_text()
    methods = Path("half_split-methods.txt").read_text()
    for fact in ("positive class was autism", "func_mean_fd <= 0.2", "No site was on both sides"):
        assert fact in methods
    table = pd.read_csv(reference_data / "abide/Phenotypic_V1_0b_preprocessed1.csv")
    predicted = relab_engine.Run("runs/half_split").table("predictions").astype({"subject": int})
    both = predicted.merge(table, on="subject")
    assert len(both) > 700 and both["func_mean_fd"].max() <= 0.2
    assert (both["observed"] == (both["DX_GROUP"] == 1)).all()


def confirm_the_reading(terminal):
    terminal.wait(lambda frame: "For maps, set edge_order" in frame and on("edge_order")(frame))
    terminal.check("Enter", on("row"))
    terminal.check("Enter", closed_on("871 subjects, 111 nodes"))


def exclude_high_motion(terminal):
    terminal.check("Tab", "1,112 of 1,112 subjects")
    terminal.check("/", "Filter")
    terminal.do("func_mean_fd <= 0.2", "Enter", then="937 of 1,112")
    terminal.check("i", "now includes only")


def compare_autism_with_controls_across_sites(terminal):
    terminal.check("2", on("targets"))
    terminal.check("p", "Presets keep")
    terminal.do("sites", "Enter", then=closed_on("site"))
    terminal.do("Enter", "DX_GROUP", "Enter", then="Ready")
    terminal.do("Down", "Enter", then=on("DX_GROUP: 1 (positive) against 2"))
    terminal.do("Enter", then=closed_on("[2, 1]"))
    for key, value in (("repeats", "1"), ("permutations", "19")):  # only to be quick
        terminal.do("/", key, "Enter", then=lambda frame, key=key: closed(frame) and on(key)(frame))
        terminal.do(
            "i", "C-u", value, "Enter", then=lambda frame, v=value: frame.cursor.split()[1:] == [v]
        )
    terminal.wait(lambda frame: "Ready" in frame and "kept whole in splits" in frame)
