"""Runs that earlier releases wrote, from scripts/make_run_fixture.py."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import relab_engine
from relab_engine.outputs.exports import export_all
from relab_engine.runs.folder import FORMAT
from relab_tui.app.pages.results_contents import read_contents
from relab_tui.app.readings import Readings

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def stored(request, tmp_path):
    """Of format 1, unless a test asks for another."""
    shutil.unpack_archive(FIXTURES / f"run-format-{getattr(request, 'param', 1)}.zip", tmp_path)
    return tmp_path


def assert_same_tables(written, folder):
    for path in folder.glob("*.csv"):
        before, now = pd.read_csv(path), pd.read_csv(written / path.name)
        if path.stem == "audit":  # its wording is free to change
            before, now = (
                each["value"].dropna().sort_values(ignore_index=True).to_frame()
                for each in (before, now)
            )
        pd.testing.assert_frame_equal(now[before.columns], before, rtol=1e-8, obj=str(path))


@pytest.mark.parametrize("stored", range(1, FORMAT + 1), indirect=True)
def test_they_open_whole_without_their_data(stored, monkeypatch):
    monkeypatch.setattr("relab_engine.outputs.exports._write_figure", lambda job: set())
    monkeypatch.setattr("relab_engine.outputs.html._MOST_FIGURES", 0)  # each view is built below
    shutil.rmtree(stored / "data")
    methods, readings = set(), Readings()
    for folder in (stored / "runs").iterdir():
        run = relab_engine.Run(folder)
        assert run.partial == (folder.name == "unfinished")
        assert relab_engine.load_spec(folder / "spec.toml") == run.spec.anchored(folder)
        report, exports, *_ = export_all(run).paths
        assert_same_tables(exports, folder)
        assert "<li>" in report.read_text()
        methods |= set(run.table("summary")["p_method"] if "summary" in run.table_names else ())
        for view in ("Summary", "Audit", *(view.name for view in run.reporter.views())):
            contents = read_contents(readings, [folder], view, {}, "")
            assert (
                contents.tables[0].count if contents.tables else not contents.charts[0].is_empty
            ), (folder, view)
    former = set() if run.has_planned_tests else {"multi_split", "t_test"}
    assert methods >= {"cohort_permutation", *former}


@pytest.mark.parametrize(
    ("stored", "name"),
    [(1, "unfinished"), (1, "target_noise"), (1, "folds_of_cohort"), (2, "unfinished")],
    indirect=["stored"],
)
def test_they_are_resumed_and_extended_from_the_spec_that_made_them(stored, name):
    folder = stored / "runs" / name
    old = relab_engine.Run(folder)
    spec = old.spec.with_paths(lambda path: str(stored / "data" / Path(path).name))
    table = spec.model_dump(exclude_none=True)
    for key in ("standardize", "confounds_from"):  # the user never wrote them
        del table["experiment"][key]
    table["experiment"]["repeats"] += 1
    extended, fresh = (
        relab_engine.run(relab_engine.parse_spec(table), output, 1, html=False)
        for output in (folder, stored / "new")
    )
    assert extended.provenance["relab_format"] == FORMAT
    for table_name in {"results", "summary", "edges"} & set(fresh.table_names):
        pd.testing.assert_frame_equal(
            extended.table(table_name), fresh.table(table_name), atol=1e-4
        )


def test_folds_that_were_scored_otherwise_are_known_to_be_done(stored):
    folder = stored / "runs/folds_in_halves"
    spec = relab_engine.Run(folder).spec.with_paths(
        lambda path: str(stored / "data" / Path(path).name)
    )
    before = (folder / "results.csv").read_bytes()
    assert not relab_engine.run(spec, folder, 1, html=False).partial
    assert (folder / "results.csv").read_bytes() == before


@pytest.mark.parametrize("name", ["half_split", "sizes", "published"])
def test_a_finished_run_keeps_its_p_values_when_it_is_run_again(stored, name):
    folder = stored / "runs" / name
    before = pd.read_csv(folder / "summary.csv")
    spec = relab_engine.Run(folder).spec.with_paths(lambda p: str(stored / "data" / Path(p).name))
    for _ in range(2):
        assert not relab_engine.run(spec, folder, 1, html=False).partial
    after = pd.read_csv(folder / "summary.csv")[before.columns]
    pd.testing.assert_frame_equal(after, before, rtol=1e-8)
