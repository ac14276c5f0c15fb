"""The app's start-up, its answers to keys, idling, and the data screens on huge inputs."""

import shutil
import subprocess
import time

import numpy as np
import pandas as pd

from benchmarks.common import RELAB, SCRATCH, cohort, spec
from benchmarks.terminal import Terminal


def main():
    shutil.rmtree(SCRATCH / "app", ignore_errors=True)
    start = time.perf_counter()
    subprocess.run([*RELAB, "--help"], check=True, capture_output=True)
    print(f"--help: {time.perf_counter() - start:.2f} s")

    app = Terminal("--demo")
    print(f"First frame: {app.until('Experiment') - app.started:.2f} s")
    moving = [
        ("2", "[experiment]"),
        *[("j", "›"), ("k", "›")] * 4,
        ("1", "[Files]"),
        ("3", "progress"),
        ("2", "[experiment]"),
    ]
    app.until("left", 90)
    app.keys("Keys during a run", moving * 3)
    app.press("3", "progress")
    app.until("finished", 120)
    app.press("\r", "Raw ICC")
    app.keys("New chart", [("\t", "┤"), *[(key, "┤") for key in "mtmv"], *[("\t", "┤")] * 5])
    app.keys("Keys at rest", moving * 3)
    app.press("3", "progress")
    app.rest(9)
    before = sum(app.process.cpu_times()[:2])
    app.rest(10)
    print(f"Idle: {10 * (sum(app.process.cpu_times()[:2]) - before):.1f}% CPU")
    app.process.kill()

    folder = cohort(40_000, 5)
    table = pd.read_csv(folder / "unrestricted.csv")
    if table.shape[1] < 600:
        numbers = np.random.default_rng(0).integers(0, 100_000, (len(table), 600 - table.shape[1]))
        table.join(pd.DataFrame(numbers).add_prefix("x")).to_csv(
            folder / "unrestricted.csv", index=False
        )
    app = Terminal(spec(folder, sample_sizes=[400]))
    print(f"40,000 x 600 read: {app.until('40,000 subjects') - app.started:.1f} s from the start")
    print(f"  browsable {app.press(chr(9), '40,000 of 40,000'):.0f} ms after the key")
    app.keys(
        "  moving in it",
        [("j", "›"), ("\x1b[6~", "›"), ("G", "›"), ("g", "›"), *[("\x1b[C", "›")] * 15],
    )
    print(f"  sorting {app.press('s', '▲'):.0f} ms")
    browse(app)

    app = Terminal(spec(cohort(4950, 400), sample_sizes=[4000]))
    print(f"4,950 x 79,800 read: {app.until('4,950 subjects') - app.started:.1f} s from the start")
    app.press("\t", "4,950 of 4,950")
    browse(app)


def browse(app):
    """From the subjects on."""
    for name, key, text in (
        ("families", "\t", "family of"),
        ("phenotypes", "\t", "┤"),
        ("next phenotype", "j", "missing"),
        ("mean connectome", "\t", "mean of"),
        ("one connectome", "\x1b[C", "subject "),
        ("sites", "\t", "Sites:"),
        ("excluded", "\t", "excluded from"),
        ("experiment", "2", "Ready"),
    ):
        print(f"  {name}: {app.press(key, text):.0f} ms")
    app.press("/repeats\ri", "Enter accept")
    print(f"  an edit checked: {app.press('101' + chr(13), 'Ready'):.0f} ms")
    app.process.kill()


if __name__ == "__main__":
    main()
