"""Compiles the kernels once, so that the processes that run the tests need not each do it."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from relab_engine.models import MODELS
from relab_engine.studies.warm_up import compile_kernels
from tests.cohorts import SCORE, Files

if __name__ == "__main__":
    compile_kernels(MODELS.values())
    with TemporaryDirectory() as folder:  # a whole run also needs those of its tables
        os.environ["RELAB_CACHE"] = os.environ["XDG_STATE_HOME"] = folder
        Files(Path(folder) / "data").run(targets=[SCORE, "Gender"])
