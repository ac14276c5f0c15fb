"""The bundled synthetic cohort and its example specs."""

from importlib.resources import files
from pathlib import Path

DEMO_OUTPUT = Path("runs/demo")


def sample_folder() -> Path:
    return Path(str(files("relab_sample_data")))


def demo_spec() -> Path:
    return sample_folder() / "demo.toml"
