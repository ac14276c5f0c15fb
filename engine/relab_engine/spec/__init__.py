"""The typed spec: the one source of TOML keys, defaults, forms and reference docs."""

from relab_engine.spec.experiments import KINDS, Experiment
from relab_engine.spec.inputs import CohortSpec, ConnectomeSpec
from relab_engine.spec.slurm import SlurmSpec
from relab_engine.spec.toml import Spec, SpecError, load_spec, parse_spec

__all__ = [
    "KINDS",
    "CohortSpec",
    "ConnectomeSpec",
    "Experiment",
    "SlurmSpec",
    "Spec",
    "SpecError",
    "load_spec",
    "parse_spec",
]
