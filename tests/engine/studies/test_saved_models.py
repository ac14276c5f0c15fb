"""final_model, apply and load_model."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

import relab_engine
from relab_engine import InputError, load_model
from relab_engine.data.dataset import Dataset
from relab_engine.fitting import Rows
from relab_engine.kinds.final_model import study as final_model
from relab_engine.models import MODELS
from relab_engine.reports.methods import methods
from relab_engine.saved.overlap import overlap, sketch, sketch_length
from relab_engine.studies.null_distributions import outcomes, stored_blocks
from relab_engine.studies.permutations import Permutations
from tests import references
from tests.cohorts import SCORE, Files, open_to_others, values

FIRST, SECOND = ({"include": [f"part = {part}"]} for part in (0, 1))


def divided(folder, **more):
    files = Files(folder / "data", 200, **more)
    return files.with_columns(part=pd.factorize(files.table["Family_ID"])[0] % 2)


def fitted(files, cohort=FIRST, **study):
    run = files.run(cohort=cohort, **{"kind": "final_model", "folds": 2, "repeats": 1} | study)
    return sorted(run.folder.path.glob("models/*.npz"))


def applied(files, path, cohort=SECOND, **study):
    return files.run(
        cohort=cohort, **{"kind": "apply", "model": str(path), "targets": None} | study
    )


def rows_of(files, run):
    return [files.ids.index(subject) for subject in run.table("predictions")["subject"]]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    files = divided(tmp_path_factory.mktemp("saved"))
    return files, *fitted(files, confounds=["FD"])


@pytest.mark.parametrize(
    "study",
    [
        {"models": [name for name, model in MODELS.items() if model.gives == "predictions"]},
        {"targets": ["Gender"], "models": ["ridge", "kernel_ridge", "pls"], "confounds": ["Age"]},
        {"standardize": "both", "models": ["kernel_ridge_dual", "lasso"], "confounds": ["FD"]},
        {"harmonize": "combat", "confounds": ["FD", "Gender"]},
        {"cohort": FIRST | {"site": False}, "confounds_from": "edges", "confounds": ["FD"]},
        {"cohort": FIRST | {"site": False}, "protocol": "published", "models": ["kernel_ridge"]},
    ],
    ids=lambda study: "-".join(study),
)
def test_the_file_predicts_anyone_as_the_fit_does(tmp_path, monkeypatch, study):
    files, evaluations = divided(tmp_path, n_sites=3), {}
    files.with_columns(site=files.table["site"].mask(np.arange(200) < 3, "tiny"))
    monkeypatch.setattr(
        final_model,
        "_check_same_predictions",
        lambda m, _, e: evaluations.update({m.about.model: e}),
    )
    for path in fitted(files, **study):
        model = load_model(path)
        evaluation, confounds = evaluations[model.about.model], []
        for own in evaluation.training.confounds.of_training:
            column = files.table[own.name]
            codes = (
                column.map({own.levels[int(c)]: c for c in own.values if c >= 0})
                if own.levels
                else column
            )
            confounds.append(
                type(own)(own.name, codes.fillna(-1).to_numpy(float), own.categorical, own.is_site)
            )
        (scores,) = evaluation.fit.predict(Rows.of(files.edges, tuple(confounds)))
        scores = expit(scores) if model.about.gives_log_odds else scores
        scores += model.about.target_mean * (not confounds)
        found = model.predict(files.edges, files.table)
        assert found == pytest.approx(scores, abs=1e-3 * np.ptp(scores) + 1e-6), path


def test_apply_agrees_with_scikit_learn_and_with_load_model(plain):
    files, path = plain
    run = applied(files, path, permutations=99)
    rows, train = rows_of(files, run), np.flatnonzero(files.table["part"] == 0)
    about, y, fd = load_model(path).about, files.table[SCORE].to_numpy(), files.table[["FD"]]
    residual = y - LinearRegression().fit(fd.iloc[train], y[train]).predict(fd)
    alpha = np.array([float(about.tuned.removeprefix("alpha = "))])
    (weights,), (intercept,) = references.ridge_path(
        files.edges[train].astype(float), residual[train], alpha
    )
    expected, table = files.edges[rows] @ weights + intercept, run.table("predictions")
    assert table["predicted"].to_numpy() == pytest.approx(expected, abs=1e-3)
    assert table["observed"].to_numpy() == pytest.approx(residual[rows])
    for features in (files.edges[rows], files.matrices()[rows]):
        assert load_model(path).predict(features) == pytest.approx(table["predicted"], abs=1e-10)

    (row,) = run.table("summary").query("metric == 'r'").itertuples()
    assert row.mean == pytest.approx(np.corrcoef(expected, residual[rows])[0, 1], abs=1e-4)
    cross_validated = values(relab_engine.Run(path.parent.parent), metric="r").mean()
    z = np.arctanh(cross_validated) * np.sqrt(len(rows) - 3)
    assert row.power == pytest.approx(1 - stats.norm.cdf(1.645 - z), abs=1e-4)
    usual = stats.pearsonr(expected, residual[rows]).confidence_interval()
    assert (row.low, row.high) == pytest.approx(usual, abs=0.08)
    cohort = files.plan(cohort=SECOND, confounds=["FD"]).study.cohort
    permuted = Permutations(cohort.targets[0], cohort.kinship, 1).values(range(100))
    r = np.corrcoef(expected, permuted - (y - residual)[rows])[0, 1:]
    assert row.p == np.mean(r >= r[0])
    assert row.null_high == pytest.approx(np.percentile(r[1:], 95), abs=1e-4)
    assert "Rosenblatt" in methods(run.reporter)[0]


@pytest.mark.parametrize("cohort", [FIRST, {}], ids=["the same", "among others"])
def test_subjects_that_it_was_fitted_on_are_predicted_but_not_scored(plain, cohort):
    files, path = plain
    run, model = applied(files, path, cohort), load_model(path)
    verdict = run.reporter.verdict({})[0]
    count = int(re.search(r"not tested, as the model was fitted on about (\d+) of", verdict)[1])
    assert count == pytest.approx(model.about.n_subjects, abs=0 if cohort else 3 * np.sqrt(200))
    assert f"About {count} of those were also in this cohort" in methods(run.reporter)[0]
    assert [path.name for path in run.folder.path.glob("*.csv")] == ["audit.csv"]
    table = run.table("predictions")
    assert table["observed"].notna().all()
    assert table["predicted"].to_numpy() == pytest.approx(
        model.predict(files.edges[rows_of(files, run)])
    )


def test_the_others_are_scored_if_its_own_subjects_lack_the_target(plain):
    files, path = plain
    later = files.table[SCORE].where(files.table["part"] == 1)
    files.table.assign(later=later).to_csv(files / "later.csv", index=False)
    run = applied(files, path, {"tables": ["later.csv"]}, rename={SCORE: "later"}, permutations=0)
    apart = applied(files, path, permutations=0)
    assert values(run, metric="r") == pytest.approx(values(apart, metric="r"))


@pytest.mark.parametrize("values", ["normal", "sparse counts", "two regions"])
def test_the_count_of_shared_scans_is_unbiased_and_zero_without_any(values):
    rng, counts = np.random.default_rng(0), []
    for _ in range(12):
        x = rng.normal(size=(600, 5)) @ rng.normal(size=(5, 80)) + rng.normal(size=(600, 80))
        if values != "normal":
            x = np.floor(np.exp(x / 2 - 1)) if values == "sparse counts" else x[:, :2].round()
        moments, length = (x[:300].mean(axis=0), x[:300].std(axis=0)), sketch_length(300)
        trained, apart, mixed = (
            sketch(scans, *moments, length) for scans in (x[:300], x[300:], x[150:450].round(5))
        )
        assert overlap(trained, apart, 300, 300) == 0
        counts.append(overlap(trained, mixed, 300, 300))
    if values == "normal":
        assert np.mean(counts) == pytest.approx(150, abs=12)


def test_without_the_target_there_are_predictions_alone(plain, tmp_path):
    files, path = plain
    pd.DataFrame({"Subject": files.ids}).to_csv(files / "bare.csv", index=False)
    spec = files.spec({"tables": ["bare.csv"]}, kind="apply", model=str(path), targets=None)
    run = relab_engine.run(relab_engine.load_spec(spec), tmp_path / "run", 1)
    table = pd.read_csv(run.folder.private / "predictions.csv")
    assert len(table) == 200 and table["observed"].isna().all()
    assert table["predicted"].to_numpy() == pytest.approx(
        load_model(path).predict(files.edges[rows_of(files, run)])
    )
    assert not (run.folder.path / "summary.csv").exists()
    assert f"this cohort lacks {SCORE}" in (run.folder.path / "report.html").read_text()

    renamed = files.table.rename(columns={SCORE: "words", "FD": "motion"})
    others = renamed.index[renamed["part"] == 1]
    renamed.loc[others[:10], "words"] = np.nan
    renamed.to_csv(files / "renamed.csv", index=False)
    cohort = SECOND | {"tables": ["renamed.csv"]}
    with pytest.raises(InputError, match="lacks FD"):
        applied(files, path, cohort, rename={SCORE: "words"})
    run = applied(files, path, cohort, rename={SCORE: "words", "FD": "motion"})
    assert set(values(run, column="sample_size")) == {len(others) - 10}
    assert len(run.table("predictions")) == len(others)


def test_nodes_are_matched_by_name_and_missing_edges_take_the_training_mean(plain):
    files, path = plain
    order, model = np.random.default_rng(0).permutation(14), load_model(path)
    stack = files.matrices()[:, order][:, :, order]
    stack[::2, 0, 1] = stack[::2, 1, 0] = stack[1, 2:5] = stack[1, :, 2:5] = np.nan
    np.save(files / "moved.npy", stack)
    files.cohort.nodes.iloc[order].to_csv(files / "moved.csv", index=False)
    connectome = {"path": "moved.npy", "nodes": "moved.csv", "edge_order": None}
    run = applied(files, path, {}, connectome=connectome)
    filled, place = (
        files.edges.copy(),
        model.feature_names.index(" -- ".join(files.cohort.nodes["name"][sorted(order[:2])])),
    )
    filled[::2, place] = files.edges[files.table["part"] == 0, place].mean()
    rows = rows_of(files, run)
    assert set(range(200)) - set(rows) == {1}
    assert run.table("predictions")["predicted"].to_numpy() == pytest.approx(
        model.predict(filled[rows]), abs=1e-4
    )


def test_another_atlas_order_or_scale_is_refused_by_cause(plain):
    files, path = plain
    files.cohort.nodes.assign(name=list("abcdefghijklmn")).to_csv(
        files / "letters.csv", index=False
    )
    order = np.random.default_rng(0).permutation(14)
    for name, edges in {
        "fewer": files.edges[:, :78],
        "hundredfold": 100 * files.edges,
        "shuffled": files.matrices()[:, order][:, :, order][:, *np.triu_indices(14, 1)],
        "r": np.tanh(2 * files.edges),
        "z": 2 * files.edges,
    }.items():
        np.save(files / f"{name}.npy", edges)
    for connectome, cause in (
        ({"nodes": "letters.csv"}, "another atlas: it lacks 14 of the 14 nodes"),
        ({"path": "fewer.npy", "nodes": None}, "another atlas: it has 13 nodes"),
        ({"path": "shuffled.npy", "nodes": None}, "nodes are in another order"),
        ({"edge_order": "column"}, "in the other edge order"),
        ({"path": "hundredfold.npy"}, "another scale .* times as much"),
    ):
        with pytest.raises(InputError, match=cause):
            applied(files, path, connectome=connectome)
    (of_z,) = fitted(files, connectome={"path": "z.npy"})
    with pytest.raises(InputError, match="these look like correlations"):
        applied(files, of_z, connectome={"path": "r.npy"})
    with pytest.raises(InputError, match="another scale"):
        load_model(path).predict(100 * files.edges)
    with pytest.raises(InputError, match="takes 91 edges"):
        load_model(path).predict(files.edges[:, :78])


def test_unseen_sites_are_scored_within_themselves(tmp_path):
    files = divided(tmp_path, n_sites=4)
    new = files.table["site"].isin(files.table["site"].unique()[:2])
    (path,) = fitted(files.with_columns(part=new * 1), targets=["Gender"], confounds=["FD"])
    with pytest.raises(InputError, match="needs these columns: FD, site"):
        load_model(path).predict(files.edges)
    run = applied(files, path)
    rows, table = rows_of(files, run), run.table("predictions")
    people = files.table.iloc[rows]
    assert load_model(path).predict(files.edges[rows], people) == pytest.approx(table["predicted"])
    by_site = [own for _, own in table.groupby(people["site"].to_numpy())]
    pairs = [own["observed"].sum() * (1 - own["observed"]).sum() for own in by_site]
    aucs = [roc_auc_score(own["observed"], own["predicted"]) for own in by_site]
    assert values(run, metric="auc") == pytest.approx([np.average(aucs, weights=pairs)])
    assert len(by_site) == 2 and "each scored within" in run.reporter.verdict({})[0]


@pytest.mark.parametrize("harmonize", ["none", "combat"])
def test_the_file_gives_away_no_one(tmp_path, harmonize):
    """Not by its rows, nor by any sum of them: one subject is a site, and one has a rare flag."""
    files = Files(tmp_path / "data", 60, 30, n_sites=2)
    alone = np.arange(60) == 7
    files.with_columns(site=files.table["site"].mask(alone, "lone"), flag=(np.arange(60) == 9) * 1)
    (path,) = fitted(
        files, {}, confounds=["flag", "FD"], models=["kernel_ridge"], harmonize=harmonize
    )
    with np.load(path, allow_pickle=False) as stored:
        rows = np.vstack([v for v in stored.values() if v.shape[-1:] == (435,)] + [np.ones(435)])
    assert len(rows) < 40 and "lone" not in load_model(path).about.model_dump_json()
    for person in files.edges[[7, 9]]:
        own = person - np.delete(files.edges, [7, 9], axis=0).mean(axis=0)
        assert np.linalg.norm(
            own - rows.T @ np.linalg.lstsq(rows.T, own)[0]
        ) > 0.5 * np.linalg.norm(own)


def test_the_model_of_a_dominated_target_is_private(files):
    files.with_columns(slip=np.where(np.arange(140) == 3, 1e5, files.table[SCORE]))
    run = files.run(kind="final_model", targets=["slip"], allow_extreme=True, folds=2, repeats=1)
    assert len(list(run.folder.private.glob("models/*.npz"))) == 1
    assert not any(b"about.npy" in path.read_bytes() for path in open_to_others(run.folder.path))


def test_a_linear_estimator_is_stored_and_any_other_is_refused_before_the_work(files):
    def run(table):
        return fitted(files, {}, top={"estimators": {"mine": table}}, models=["mine"])

    steps = [["scale", {"class": "sklearn.preprocessing.StandardScaler"}]]
    steps += [["last", {"class": "sklearn.linear_model.Ridge"}]]
    (path,) = run({"class": "sklearn.pipeline.Pipeline", "params": {"steps": steps}})
    x, y = stats.zscore(files.edges.astype(float)), files.table[SCORE].to_numpy()
    (weights,), (intercept,) = references.ridge_path(x, y, np.ones(1))
    assert load_model(path).predict(files.edges) == pytest.approx(x @ weights + intercept, abs=0.01)
    with pytest.raises(InputError, match="weighted sum of the features"):
        run({"class": "sklearn.neighbors.KNeighborsRegressor"})
    assert not (files / "run2").exists()


def test_a_damaged_or_newer_file_gets_a_message(plain, tmp_path):
    content, path = plain[1].read_bytes(), tmp_path / "model.npz"
    with np.load(io.BytesIO(content)) as stored:
        arrays = dict(stored)
    about = json.loads(arrays["about"].tobytes())

    def with_about(**changes):
        return {"about": np.frombuffer(json.dumps(about | changes).encode(), np.uint8)}

    for changes, cause in (
        ({"relab_model_format": np.array(2)}, "newer relab"),
        ({"weights": arrays["weights"][1:]}, "damaged: weights"),
        ({"means": np.nan * arrays["means"]}, "damaged: means"),
        ({"kept": arrays["kept"] + 5}, "damaged: its features"),
        ({"weights": np.array([print], object)}, "cannot be read as a model file"),
        (with_about(steps=["exec"]), "damaged: its description"),
        (with_about(steps=["scale", "scale"]), "damaged: it lacks"),
    ):
        np.savez(path, **arrays | changes)
        with pytest.raises(InputError, match=cause):
            load_model(path)
    np.savez(path, x=np.ones(3))
    with pytest.raises(InputError, match="no model file"):
        load_model(path)
    flipped = bytearray(content)
    flipped[zipfile.ZipFile(plain[1]).getinfo("weights.npy").header_offset + 200] ^= 1
    for broken in (content[: len(content) // 2], b"", flipped):
        path.write_bytes(broken)
        with pytest.raises(InputError, match="cannot be read as a model file"):
            load_model(path)


def test_a_file_of_format_1_keeps_its_predictions():
    root = Path(__file__).parents[3]
    model = load_model(root / "tests/fixtures/model-format-1.npz")
    found = model.predict(np.load(root / "sample_data/fc56.npy")[:3])
    assert found == pytest.approx([-9.8846, 12.9293, -10.2959], abs=1e-3)


def test_the_test_of_a_saved_model_holds_its_level(tmp_path):
    files, rng = divided(tmp_path, n_sites=3), np.random.default_rng(0)
    (path,), p = fitted(files, confounds=["FD"]), []
    family, site = (pd.factorize(files.table[name])[0] for name in ("Family_ID", "site"))
    study = files.plan(
        cohort=SECOND, kind="apply", model=str(path), targets=None, permutations=19
    ).study
    dataset = Dataset(study.cohort, "fc", Rows.of(files.edges[study.cohort.features["fc"].rows]))
    (test,), (_, unit), rows = study.tests(), study.units(), study.cohort.features["fc"].rows
    for study.seed in range(400):
        noise = (
            np.exp((rng.normal(size=200) + rng.normal(size=200)[family]) / 2)
            + rng.normal(size=3)[site]
        )
        study.cohort.targets[0].values[:] = (noise + 9 * files.table["FD"])[rows]
        (blocks,) = stored_blocks(study.run_permuted(unit, dataset)).values()
        p.append(outcomes(test, blocks)["r"].p)
    assert 0.02 < np.mean(np.array(p) <= 0.05) < 0.078
