"""The printed names that [report] gives."""

import re
from collections.abc import Mapping, Sequence

from relab_engine.data.ids import plain_name
from relab_engine.errors import InputError
from relab_engine.spec import Spec


class Labels:
    def __init__(self, spec: Spec) -> None:
        self._given = {_key(name): label for name, label in spec.report.labels.items()}
        sources = [*spec.connectomes, *spec.features]
        for names in (spec.experiment.targets, spec.experiment.fitted_models, sources):
            named: dict[str, str] = {}
            for name in names:
                if (first := named.setdefault(self(name), name)) != name:
                    raise InputError(
                        f"{first} and {name} would both be printed as '{self(name)}'. Give each a "
                        "label of its own.",
                        ("report", "labels"),
                    )

    def __call__(self, name: object) -> str:
        return self._given.get(_key(name), str(name))

    def of_class(self, column: str, value: object) -> str:
        return self._given.get(_key(f"{column}={value}")) or self(value)


def nameable(spec: Spec, classes: Mapping[str, Sequence[str]], confounds: list[str]) -> list[str]:
    """What a study prints that a label can stand for. `classes` are those of binary targets."""
    experiment, names = spec.experiment, []
    for target in experiment.targets:
        names += [target, *(f"{target}={value}" for value in classes.get(target, ()))]
    names += [*confounds, *experiment.subgroup_columns, *experiment.fitted_models]
    return list(dict.fromkeys([*names, *spec.connectomes, *spec.features]))


def with_label(labels: Mapping[str, str], name: str, label: str) -> dict[str, str]:
    """An empty label takes the name's away, however it is spelled there."""
    others = {key: text for key, text in labels.items() if _key(key) != _key(name)}
    return others | ({name: label} if label else {})


def _key(name: object) -> str:
    return plain_name(re.sub(r"\s*=\s*", "=", str(name)))
