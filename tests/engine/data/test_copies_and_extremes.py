"""Cohorts in which one person would count twice, or for everything."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import relab_engine
from relab_engine import InputError
from relab_engine.data.copies import copies, refuse_copies
from relab_engine.data.inputs import load_inputs
from relab_engine.outputs.exports import export_all
from relab_engine.outputs.figure import Figure
from tests.cohorts import SCORE, open_to_others, values

COPIES = {
    "exact": lambda x: x,
    "two_decimals": lambda x: x.round(2),
    "half_precision": lambda x: x.astype(np.float16),
}


def strangers(files, count):
    return files.table.drop_duplicates("Family_ID").index[:count].to_numpy()


@pytest.mark.parametrize("copy", COPIES)
def test_copies_are_listed_and_a_shared_family_settles_it(files, copy):
    first, second = strangers(files, 6).reshape(2, 3)
    files.edges[second] = COPIES[copy](files.edges[first])
    np.save(files / "fc.npy", files.edges)
    with pytest.raises(InputError, match="same scan") as refusal:
        files.plan()
    listed = re.findall(r"(\d+) = (\d+)", str(refusal.value))
    pairs = [{files.ids[a], files.ids[b]} for a, b in zip(first, second, strict=True)]
    assert sorted(map(sorted, listed)) == sorted(map(sorted, pairs))

    household = files.table["Family_ID"].to_numpy(copy=True)
    household[second] = household[first]
    plan = files.with_columns(household=household).plan(cohort={"family": "household"})
    assert len(plan.study.cohort.subjects) == 140


def test_a_check_that_found_no_copy_holds_only_for_its_subjects_and_families(files):
    files.edges[1] = files.edges[0]
    np.save(files / "fc.npy", files.edges)
    source = load_inputs(relab_engine.load_spec(files.spec())).connectomes["fc"]
    rows, kept = np.arange(len(files.ids)), np.arange(source.n_edges)
    refuse_copies(source, rows[1:], kept, files.ids[1:], rows[1:])
    refuse_copies(source, rows, kept, files.ids, rows // 2)
    for _ in range(2):
        with pytest.raises(InputError, match="same scan"):
            refuse_copies(source, rows, kept, files.ids, rows)


def test_one_scan_under_many_ids_is_found(files):
    files.edges[strangers(files, 20)] = files.edges[0]
    np.save(files / "fc.npy", files.edges)
    with pytest.raises(InputError, match="same scan"):
        files.plan()


def test_twins_and_failed_scans_are_no_copies(files):
    rng, spread = np.random.default_rng(0), files.edges.std(axis=0)
    files.edges[1:40:2] = files.edges[:40:2] + 0.25 * spread * rng.normal(size=(20, 91))
    files.edges[-3:] *= 0.01
    np.save(files / "fc.npy", files.edges)
    assert len(files.plan(cohort={"family": False}).study.cohort.subjects) == 140


class InMemory:
    def __init__(self, edges):
        self.edges, self.rows_read = edges, 0
        self.projections = edges @ np.random.default_rng(0).normal(size=(edges.shape[1], 16))

    def read(self, rows):
        self.rows_read += len(rows)
        return self.edges[rows]

    def pairs(self):
        rows, kept = map(np.arange, self.edges.shape)
        return {tuple(sorted(pair)) for pair in copies(self, rows, kept, rows)}


@given(st.integers(0, 10**6), st.integers(8, 300), st.sampled_from([3, 10, 91]), st.booleans())
def test_exactly_the_planted_copies_are_found(seed, n, p, counts):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.choice([0, 5]) * rng.normal(size=(n, 1))
    x = np.exp(rng.normal(8, 2, p) + x / 2) if counts else x
    assert InMemory(x).pairs() == set()
    assert InMemory(np.r_[x, x[:2] * (1 + 1e-7)]).pairs() == {(0, n), (1, n + 1)}


def test_a_large_cohort_is_not_read_again():
    x = np.random.default_rng(0).standard_normal((40_000, 45), np.float32)
    x[-1] = x[7].round(1)
    cohort = InMemory(x)
    assert cohort.pairs() == {(7, 39_999)}
    assert cohort.rows_read < 100


def with_slips(files, *slips):
    score = files.table[SCORE].to_numpy(copy=True)
    score[17 : 17 + len(slips)] = slips
    return files.with_columns(slipped=score)


@pytest.mark.parametrize("slips", [[10_250], [-900], [10_250, 9_800]], ids=str)
def test_a_dominated_target_is_refused_and_each_key_settles_it(files, slips):
    with pytest.raises(InputError, match=f"{slips[0]} .subject {files.ids[17]}") as refusal:
        with_slips(files, *slips).plan(targets=["slipped"])
    hint = re.search(r'missing = { "slipped" = \[(.*)\] }', str(refusal.value))
    assert "allow_extreme = true" in str(refusal.value) and "trim_outliers" in str(refusal.value)
    codes = {"missing": {"slipped": [int(code) for code in hint[1].split(",")]}}
    for settings in ({"cohort": codes}, {"trim_outliers": True}):
        cohort = files.plan(targets=["slipped"], **settings).study.cohort
        assert (len(cohort.subjects), cohort.targets[0].dominated) == (140 - len(slips), False)


def test_the_line_is_at_three_quarters_before_or_after_the_confounds(files):
    others = np.delete(files.table[SCORE].to_numpy(), 17)

    def holding(share):
        squares = np.sum((others - others.mean()) ** 2)
        return others.mean() + np.sqrt(share * squares / (139 / 140 * (139 / 140 - share)))

    assert (
        not with_slips(files, holding(0.74))
        .plan(targets=["slipped"])
        .study.cohort.targets[0]
        .dominated
    )
    with pytest.raises(InputError, match="three quarters"):
        with_slips(files, holding(0.76)).plan(targets=["slipped"])
    hidden = 1000 * files.table["FD"] + files.table[SCORE] / 100 + 20 * (np.arange(140) == 17)
    with pytest.raises(InputError, match=files.ids[17]):
        files.with_columns(hidden=hidden).plan(targets=["hidden"], confounds=["FD"])


def test_the_maps_of_an_allowed_extreme_stay_private(files, monkeypatch):
    monkeypatch.setattr(Figure, "write", lambda own, path: [path.write_text(own.caption)][:0])
    settings = {"targets": ["slipped", SCORE], "allow_extreme": True, "sample_sizes": [140]}
    spec = relab_engine.load_spec(with_slips(files, 10_250).spec(**settings))
    run = relab_engine.run(spec, files / "run", 1, html=False)
    export_all(run)
    person = files.edges[17] - files.edges.mean(axis=0)
    mean_map = values(run, "edges", "mean", target="slipped", weights="raw")
    assert np.corrcoef(mean_map, person)[0, 1] > 0.5  # what is at stake

    def targets_mapped_in(paths):
        found = set()
        for path in paths:
            if path.name in ("regions.csv", "edges.csv"):
                found |= set(pd.read_csv(path)["target"])
            elif path.suffix == ".zip":
                sums = run.tasks.read(path).sums
                found |= {
                    key[3]
                    for key in sums
                    if key[0].startswith(("map_", "regions", "representative"))
                }
            elif path.is_file():
                found |= set(
                    re.findall(r"(?:Brain maps|Ranked nodes): (slipped|Pic\w+)", path.read_text())
                )
        return found

    assert targets_mapped_in(open_to_others(run.folder.path)) == {SCORE}
    for pattern in (
        "regions.csv",
        "exports/edges.csv",
        "exports/maps/figures/*/ranked*",
        "tasks/*",
    ):
        assert "slipped" in targets_mapped_in(run.folder.private.glob(pattern)), pattern

    edges = run.table("edges")
    shutil.rmtree(run.folder.private)
    shared = relab_engine.Run(run.folder.path)
    assert shared.table("summary").equals(run.table("summary"))
    assert set(shared.table("edges")["target"]) == {SCORE}
    assert relab_engine.run(spec, files / "run", 1, html=False).table("edges").equals(edges)
