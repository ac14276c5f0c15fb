import subprocess
import sys

import pandas as pd
import pytest

from relab_tui.cli import main
from relab_tui.text import aligned
from tests.cohorts import RELAB, open_to_others
from tests.layouts import LAYOUTS


@pytest.fixture(autouse=True)
def signals_untouched(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)


def test_simulate_check_batch_report(tmp_path, capsys):
    folder = tmp_path / "new"
    assert (
        main(["--simulate", str(folder), "--subjects", "90", "--nodes", "10", "--seed", "4"]) == 0
    )
    assert main(["--simulate", str(folder)]) == 2
    spec = folder / "spec.toml"
    spec.write_text(
        spec.read_text()
        .replace("repeats = 40", "repeats = 2")
        .replace(', "Gender"]\nconf', "]\nconf")
    )
    capsys.readouterr()
    assert main(["--check", str(spec)]) == 0
    checked = capsys.readouterr().out
    assert all(
        text in checked
        for text in (
            "90 usable subjects",
            "binary, F = 0 and M = 1",
            "43 per half",
            "Estimated time",
        )
    )
    assert not (folder / "runs").exists()

    assert main(["--batch", str(spec), "--workers", "1"]) == 0
    out, err = capsys.readouterr()
    mean = (
        pd.read_csv(folder / "runs/study/summary.csv")
        .query("model == 'ridge' and metric == 'icc'")["mean"]
        .iloc[0]
    )
    assert f"{mean:.2f}±" in out
    assert "A family in both" in out and "Fitting" in err and "Fitting" not in out
    (folder / "runs/study").rename(tmp_path / "moved")
    (folder / "fc.npy").unlink()
    (tmp_path / "moved/report.html").unlink()
    assert main(["--report", str(tmp_path / "moved")]) == 0
    assert (tmp_path / "moved/report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--batch", "none.toml"], "no such file"),
        (["--check", "fc.npy"], "not a text file"),
        (["--check", "nodes.csv"], "not valid TOML"),
        (["--report", "."], "not a relab run"),
        (["."], "needs a terminal"),
    ],
)
def test_bad_input_exits_with_2(files, capsys, monkeypatch, arguments, message):
    monkeypatch.chdir(files.folder)
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_check_on_a_folder_proposes_a_spec(files, capsys):
    (files / "spec.toml").touch()  # as a shell does that sends the output there
    assert main(["--check", str(files.folder)]) == 0
    proposal = capsys.readouterr().out
    (files / "spec.toml").write_text(proposal.replace("targets = []", 'targets = ["FD"]'))
    assert "# ? edge_order" in proposal
    assert "edge_order =" not in proposal
    assert main(["--check", str(files.folder)]) == 0
    assert "140 usable subjects" in capsys.readouterr().out


def test_the_cache_is_private(files, tmp_path, monkeypatch):
    monkeypatch.setenv("RELAB_CACHE", str(tmp_path / "cache"))
    subprocess.run(
        [*RELAB, "--check", files.spec(connectome=LAYOUTS["netmats"](files))],
        check=True,
        umask=0o022,
    )
    assert list((tmp_path / "cache").rglob("*.f32"))
    assert not open_to_others(tmp_path / "cache")


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("relab_tui.cli", "numpy pydantic textual rich"),
        ("relab_tui.app.shell", "numpy pandas numba scipy"),
        ("relab_engine.pipeline", "textual sklearn scipy.stats matplotlib"),
    ],
)
def test_heavy_imports_wait(module, heavy):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True
    )
    assert not set(heavy.split()) & set(loaded.split())


def test_an_unusable_cache_names_its_setting(files, capsys, monkeypatch):
    monkeypatch.setenv("RELAB_CACHE", str(files / "fc.npy"))
    assert main(["--check", str(files.spec(connectome=LAYOUTS["netmats"](files)))]) == 2
    assert "Set RELAB_CACHE" in capsys.readouterr().err


def test_output_fits_the_terminal(tmp_path, capsys, monkeypatch):
    assert main(["--simulate", str(tmp_path / "a"), "--subjects", "90", "--nodes", "10"]) == 0
    spec = tmp_path / "a/spec.toml"
    spec.write_text(spec.read_text().replace("repeats = 40", "repeats = 2\npermutations = 0"))
    monkeypatch.setenv("COLUMNS", "50")
    printed = []
    for is_terminal in (False, True):
        capsys.readouterr()
        monkeypatch.setattr(sys.stdout, "isatty", lambda answer=is_terminal: answer)
        assert main(["--batch", str(spec), "--workers", "1"]) == 0
        printed.append(capsys.readouterr().out.rpartition("Results are in")[0])
    logged, shown = printed
    assert max(map(len, shown.splitlines())) <= 50 < max(map(len, logged.splitlines()))
    assert {word for word in logged.split() if "±" in word} <= set(shown.split())


def test_a_wide_table_goes_on_below_beside_its_names():
    table = pd.DataFrame(
        {
            "target": ["IQ", "IQ"],
            "model": ["pls", "ridge"],
            "r": ["0.1*", "0.2"],
            "ICC": ["", "0.4"],
        }
    )
    assert (
        aligned(table, 24)
        == "target  model  r     ICC\nIQ      pls    0.1*\nIQ      ridge  0.2   0.4"
    )
    assert aligned(table, 23).split("\n\n") == [
        "target  model  r\nIQ      pls    0.1*\nIQ      ridge  0.2",
        "target  model  ICC\nIQ      pls\nIQ      ridge  0.4",
    ]
