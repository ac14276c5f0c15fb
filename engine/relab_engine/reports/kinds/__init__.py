"""How each kind of study is told: its headline table, verdict, charts and methods."""

from pkgutil import resolve_name

from relab_engine.reports.kinds.reporter import Reporter
from relab_engine.reports.results import Results


def reporter_of(run: Results) -> Reporter:
    """The kind some_kind is told by some_kind.SomeKindReporter."""
    experiment = run.spec.experiment
    reporter: Reporter = resolve_name(
        f"{__name__}.{experiment.kind}:{type(experiment).__name__}Reporter"
    )(run)
    return reporter
