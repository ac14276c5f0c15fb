"""Measurements, each run as `python -m benchmarks.NAME`. No test depends on them."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
