"""The kinds of study. Each plans its units of work, and runs one."""

from pkgutil import resolve_name

from relab_engine.data.inputs import Inputs
from relab_engine.spec import Spec
from relab_engine.studies.study import AnyStudy


def plan_study(spec: Spec, inputs: Inputs) -> AnyStudy:
    """Selects the cohort and checks the design. The kind some_kind is some_kind.SomeKindStudy."""
    kind = spec.experiment.kind
    study: AnyStudy = resolve_name(f"{__name__}.{kind}:{type(spec.experiment).__name__}Study")(
        spec, inputs
    )
    return study
