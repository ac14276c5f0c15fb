"""The examples in the docs and in sample_data/ run, and the generated page is up to date."""

import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli

import relab_engine
from relab_engine.data.inputs import load_inputs
from relab_engine.pipeline import plan
from tests import layouts
from tests.cohorts import Files, values

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"


def blocks(page, language="toml"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shortened(table, folder, **experiment):
    table["experiment"] = table["experiment"] | {"repeats": 1} | experiment
    return relab_engine.parse_spec(table).anchored(folder)


def sample(name):
    return tomli.loads((SAMPLES / f"{name}.toml").read_text())


def test_the_spec_reference_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts/spec_reference.py"))
    assert script["PAGE"].read_text() == script["reference"]()


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text()):
            text = (page.parent / target).read_text(errors="replace") if "//" not in target else ""
            headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            assert not anchor or anchor in [
                heading.lower().replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("example", blocks("docs/studies.md"), ids=lambda text: str(len(text)))
def test_study_examples(example, tmp_path):
    table = sample("demo") | tomli.loads(example)
    if not {"model", "other"} & table["experiment"].keys():
        table["connectomes"] = {"fc14": sample("figure7_dimensionality")["connectomes"]["fc14"]}
    is_association = table["experiment"].get("kind") == "association"
    quick = {"permutations": 99} if is_association else {"permutations": 0, "inner_folds": 3}
    if table["experiment"].get("folds") == [10, "loo"]:
        quick["sample_sizes"] = [200]
    spec = shortened(table, SAMPLES, **quick)
    run = relab_engine.run(spec, tmp_path / "run", 1, html=False)
    if is_association:
        assert values(run, "associations", "p_fwe").min() <= 0.05
    else:
        assert np.nanmax(values(run, metric="r", condition="observed")) > 0.1
    assert run.reporter.verdict({})


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_sample_specs_are_valid(path):
    assert len(plan(shortened(sample(path.stem), SAMPLES), 1).study.cohort.subjects) > 350


def test_data_examples(tmp_path):
    files = Files(tmp_path / "data", 25, 9)
    files.edges *= 0.2
    np.save(files / "fc.npy", files.edges)
    files.cohort.unrestricted.drop(columns="FD").to_csv(files / "unrestricted.csv", index=False)
    run_folder = "{subject}/MNINonLinear/Results/rfMRI_REST1_LR"
    layouts.each(files, f"{run_folder}/Movement_Regressors.txt", np.savetxt, np.ones((25, 5, 12)))
    nda = {
        "src_subject_id": files.ids,
        "rel_family_id": 1,
        "eventname": "baseline_year_1_arm_1",
        "income": 777,
    }
    pd.DataFrame(nda).to_csv(files / "abcd.txt", sep="\t", index=False)
    writers = {
        "matlab": "matlab_5",
        "netmats": "netmats",
        "wide": "wide_csv",
        "xcp_d": "xcp_d",
        "pconn": "pconn",
        "biobank": "biobank_vectors",
        "text_series": "text_series_by_node",
        "ptseries": "ptseries_in_two_runs",
        "dtseries": "dtseries_with_two_atlases",
    }
    examples = [tomli.loads(block) for block in blocks("docs/data.md") if "[features" not in block]
    base = examples[0] | next(table for table in examples if "connectomes" in table)
    for table in (base | example | {"experiment": {"targets": ["x"]}} for example in examples):
        ((name, keys),) = table["connectomes"].items()
        keys["nodes"] = "nodes.csv"
        written = layouts.LAYOUTS[writers[name]](files)["path"] if name in writers else keys["path"]
        for subject in files.ids if "*" not in written else ():
            source, target = (
                files / path.format(subject=subject).replace("*", "1_LR")
                for path in (written, keys["path"])
            )
            if source.exists() and source != target:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(source, target)
        spec = relab_engine.parse_spec(table).anchored(files.folder)
        inputs = load_inputs(spec)
        edges = inputs.connectomes[name].read(inputs.rows[name])
        assert edges == pytest.approx(files.edges[np.argsort(files.ids)], abs=1e-6), name


def test_the_python_example(files, monkeypatch, capsys):
    monkeypatch.chdir(files.spec().parent)
    exec(blocks("docs/results.md", "python")[0], names := {})
    assert names["summary"].equals(names["again"].table("summary"))
    assert capsys.readouterr().out.startswith("False ['summary'")


def test_the_readme_and_slurm_examples():
    table = tomli.loads(blocks("README.md")[0] + blocks("docs/running.md")[0])
    assert plan(shortened(table, SAMPLES), 1).estimate.workers == 1


def test_the_sample_data_show_the_papers_findings(tmp_path, unwritten):
    def means(name, **experiment):
        run = relab_engine.run(
            shortened(sample(name), SAMPLES, **experiment), tmp_path / name, 1, html=False
        )
        return lambda metric, **where: values(run, "summary", "mean", metric=metric, **where)

    score, quick = (
        {"target": "PMAT24_A_CR"},
        {"repeats": 5, "chance": False, "permutations": 0, "inner_folds": 5},
    )
    mean = means("demo", sample_sizes=[400], **quick)
    assert 0.2 < mean("r", model="ridge", **score) < 0.4
    assert 0.6 < mean("r", model="ridge", target="Gender") < 0.8
    assert mean("icc", model="ridge", **score) < 0.4 < mean("icc", model="ridge", target="Gender")
    ridge, lasso, kernel, *cpm, _ = mean("icc", **score)
    assert max(lasso, *cpm) < min(ridge, kernel)
    assert (mean("icc_haufe", **score) > [ridge, lasso, kernel]).all()

    assert (np.diff(means("planner", **quick)("icc")) > 0).all()
    mean = means("figure7_dimensionality", targets=["Gender"], **quick)
    assert (np.diff(mean("r")) > 0).all() and (np.diff(mean("icc")) < 0).all()
    mean = means("figure4_within_sample", folds=10, permutations=0)
    assert (mean("icc_within") > 0.5 + mean("icc", scheme="10_fold")).all()


def test_the_saved_model_example(monkeypatch):
    monkeypatch.chdir(SAMPLES)
    exec(blocks("docs/results.md", "python")[2], names := {"X": np.load("fc56.npy"), "table": None})
    assert np.isfinite(names["predicted"]).sum() == 958


def test_the_estimator_example(files):
    names = {
        "X": files.edges,
        "y": files.table["Gender"] == "M",
        "families": files.table["Family_ID"],
    }
    exec(blocks("docs/results.md", "python")[1], names)
    assert np.isfinite(names["scores"]).sum() == 5


def test_the_worked_example(reference_data):
    """Of the time series only a few are at hand, so the connectomes of all stand in for them."""
    table, folder = tomli.loads(blocks("docs/abide.md")[0]), reference_data / "abide"
    assert len(load_inputs(shortened(table, folder)).connectomes["ho"].everyone) == 11
    stack = {"path": "connectomes.npy", "subjects": "subject_ids.txt", "edge_order": "row"}
    planned = plan(shortened(table | {"connectomes": {"ho": stack}}, folder), 1)
    assert f"n = {len(planned.study.cohort.subjects)} " in (ROOT / "docs/abide.md").read_text()
