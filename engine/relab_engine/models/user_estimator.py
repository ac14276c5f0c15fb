"""A user's scikit-learn estimator as a model: cloned, seeded, and tuned in the inner folds."""

import hashlib
import inspect
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Self

import numpy as np

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.errors import InputError
from relab_engine.fitting.costs import Cost, Costs, Workload
from relab_engine.fitting.model import Fit, Model, Predictor
from relab_engine.fitting.rows import Rows
from relab_engine.fitting.training import Targets, TrainingSet
from relab_engine.fitting.tuning import Tuning, first_minimum
from relab_engine.models.importing import built, estimator_class
from relab_engine.models.sklearn_calls import (
    cut_of,
    fitted_clone,
    has_decision_function,
    is_linear,
    loss_of,
    scores_of,
    seeds_of,
    slopes_of,
    weights_of,
)


@dataclass(frozen=True)
class UserEstimator(Model):
    """The keys of its table. Building one imports nothing."""

    name: str
    path: str
    params: dict[str, Any]
    grid: dict[str, list[Any]]
    folder: str | None = None
    seconds_per_value: float = 1e-7  # of X, for one fit. A guess until it is timed

    @property
    def tunes(self) -> str:
        return " and ".join(self._tuned)

    @property
    def _tuned(self) -> dict[str, list[Any]]:
        return {name: values for name, values in self.grid.items() if len(values) > 1}

    def configured(self, settings: Mapping[str, Any]) -> Self:
        return self

    def fit(self, training: TrainingSet, targets: Targets) -> Predictor:
        with self._explaining():
            candidates, x = self._candidates(training), training.design.values()
            chosen = np.zeros(len(targets), np.int64)
            words = list(map(self._in_words, self._settings()))
            if targets.tuned and all(words.count(own) == 1 for own in targets.tuned.settings):
                chosen[:] = [words.index(own) for own in targets.tuned.settings]
            elif len(candidates) > 1:
                chosen = first_minimum(_held_out_losses(candidates, training, x, targets))
            return self._fit_chosen(candidates, chosen, training, x, targets)

    def refit(self, fit: Fit, training: TrainingSet, targets: Targets) -> Fit | None:
        """Many estimators take a seed and make no use of it. One fit with another seed tells."""
        assert isinstance(fit, _EstimatorPredictor)
        with self._explaining():
            candidates, chosen = self._candidates(training), fit.chosen[: len(targets)]
            if not any(map(seeds_of, candidates)):
                return None
            again = self._fit_chosen(
                candidates, chosen, training, training.design.values(), targets
            )
        pairs = (again.train_scores, fit.train_scores), (again.weights, fit.weights)
        if all(np.array_equal(a, b[: len(targets)], equal_nan=True) for a, b in pairs):  # type: ignore[index, arg-type]
            return None
        return self.fit(training, targets) if len(candidates) > 1 else again

    def cuts(self, fit: Predictor, training: TrainingSet, targets: Targets) -> Floats:
        assert isinstance(fit, _EstimatorPredictor)
        x, pairs = training.design.values(), zip(fit.estimators, targets.means[:, 0], strict=True)
        with self._explaining():
            return np.add(fit.intercepts, [[cut_of(each, x, share)] for each, share in pairs])

    def gives_log_odds(self, fit: Predictor) -> bool:
        assert isinstance(fit, _EstimatorPredictor)
        return all(map(has_decision_function, fit.estimators))

    def check_linear(self, binary: bool, n_subjects: int, n_features: int) -> None:
        """On noise, so that it is known before any work. The final fit is checked again."""
        rng = np.random.default_rng(0)
        x = rng.uniform(0.1, 1, (min(n_subjects, 200), min(n_features, 500)))
        y = x[:, :3].sum(axis=1)
        y = (y > np.median(y)).astype(np.int64) if binary else 100 * y
        with self._explaining(), warnings.catch_warnings(action="ignore"):
            for candidate in self._unseeded()[:20]:
                with suppress(ValueError):  # its params may need the real features
                    if not is_linear(fitted_clone(candidate, x.copy(), y), x):
                        raise InputError(
                            f"{self.path} does not predict by a weighted sum of the features, and "
                            "a model file holds weights and no code. Use a linear estimator, or "
                            'kind = "replication" to test this one in a second cohort.'
                        )

    def check(self, binary: bool) -> None:
        from sklearn.base import is_classifier

        with self._explaining():
            for candidate in self._unseeded():
                if is_classifier(candidate) and not binary:
                    raise InputError(
                        f"{self.path} is a classifier, so all targets must be binary. Use a "
                        "regressor, which takes binary targets too, as 0 and 1."
                    )
                if not hasattr(candidate, "predict"):
                    raise InputError(f"{self.path} cannot predict with these params.")

    def digest(self) -> str:
        digest = hashlib.sha256()
        with self._explaining():
            parts = (
                part for each in self._unseeded() for part in (each, *each.get_params().values())
            )
            classes = dict.fromkeys(type(part) for part in parts if hasattr(part, "get_params"))
        for found in classes:
            with suppress(OSError, TypeError):  # a class need not have a file
                digest.update(Path(inspect.getfile(found)).read_bytes())
        return digest.hexdigest()

    def timed(self, sample: Callable[[], tuple[TrainingSet, Targets]]) -> Self:
        training, targets = sample()
        x, (y,) = training.design.values(), _as_measured(targets)
        with self._explaining(), warnings.catch_warnings(action="ignore"):
            candidates = self._candidates(training)
            start = time.perf_counter()
            try:
                candidates[len(candidates) // 2].fit(x, y)
            except Exception as error:
                # scikit-learn's error for a value that is never valid is of both types.
                invalid = isinstance(error, ValueError) and isinstance(error, TypeError)
                if invalid or x.shape[1] == len(training.space):
                    raise
                return self  # its params may need more features than the sample has
        return replace(self, seconds_per_value=(time.perf_counter() - start) / x.size)

    def words(self) -> str:
        settings = ", ".join(f"{name} = {value}" for name, value in self.params.items())
        grids = "; ".join(f"{name} from {values}" for name, values in self.grid.items())
        details = "; ".join(filter(None, (settings, grids)))
        return f"the estimator {self.path}" + (f" ({details})" if details else "")

    def costs(self, work: Workload) -> Costs:
        size, values = prod(map(len, self.grid.values())), work.n_train * work.n_features
        n_fits = work.n_targets * (1 + size * work.n_folds if size > 1 else 1)
        return {
            (self.path, self.name): Cost(
                n_fits * (1e-3 + self.seconds_per_value * values), 40 * values + 1e8
            )
        }

    def _settings(self) -> list[dict[str, Any]]:
        return [
            dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())
        ]

    def _unseeded(self) -> list[Any]:
        """An estimator for each point of the grid."""
        found = estimator_class(self.path, self.folder, needs=["predict"])
        return [
            found(**built(self.params, self.folder)).set_params(**built(setting, self.folder))
            for setting in self._settings()
        ]

    def _candidates(self, training: TrainingSet) -> list[Any]:
        """Even a seed in params is varied: halves that shared their draws would agree by that."""
        candidates = self._unseeded()
        for candidate in candidates:
            for name, given in seeds_of(candidate).items():
                given = given if isinstance(given, int) else None
                seed = int(training.rng("estimator", name, given).integers(2**31))
                candidate.set_params(**{name: seed})
        return candidates

    def _fit_chosen(
        self,
        candidates: list[Any],
        chosen: Ints,
        training: TrainingSet,
        x: Floats,
        targets: Targets,
    ) -> _EstimatorPredictor:
        ys = _as_measured(targets)
        fitted = [fitted_clone(candidates[i], x.copy(), y) for i, y in zip(chosen, ys, strict=True)]
        shifts = targets.means - ys.mean(axis=1, keepdims=True)
        weights = np.array([weights_of(each, x.shape[1]) for each in fitted], np.float32)
        scores = shifts + np.array([scores_of(each, x) for each in fitted])
        tuning = self._tuning([self._settings()[i] for i in chosen]) if self.tunes else None
        return _EstimatorPredictor(
            weights, training.design, shifts, scores, tuning, estimators=fitted, chosen=chosen
        )

    def _tuning(self, settings: list[dict[str, Any]]) -> Tuning:
        tuned = self._tuned
        numeric = [n for n, values in tuned.items() if all(type(v) in (int, float) for v in values)]
        at_edge = [any(s[n] in (min(tuned[n]), max(tuned[n])) for n in numeric) for s in settings]
        values = [s[numeric[0]] if len(numeric) == len(tuned) == 1 else np.nan for s in settings]
        words = list(map(self._in_words, settings))
        return Tuning(self.tunes, np.array(values, float), np.array(at_edge), words)

    def _in_words(self, setting: dict[str, Any]) -> str:
        return ", ".join(f"{k} = {value}" for k, value in setting.items() if k in self._tuned)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except InputError as error:
            raise InputError(
                f"estimators.{self.name}: {error}", ("estimators", self.name, "class")
            ) from None
        except (Exception, SystemExit) as error:
            raise InputError(
                f"estimators.{self.name}: {self.path} failed with {type(error).__name__}: {error}",
                ("estimators", self.name, "params"),
            ) from error


@dataclass(frozen=True, eq=False, kw_only=True)
class _EstimatorPredictor(Predictor):
    """Its weights are only a map, and NaN where the estimator has none."""

    estimators: list[Any]
    chosen: Ints  # each one's place in the grid

    def coefficients(self) -> Floats32:
        x = self.design.values()
        return np.array([slopes_of(each, x) for each in self.estimators], np.float32)

    def predict(self, rows: Rows) -> Floats:
        x = self.design.values(rows)
        return np.add(self.intercepts, [scores_of(each, x) for each in self.estimators])


def _as_measured(targets: Targets) -> Floats:
    """Residuals get their mean back, as some estimators need a positive target."""
    if targets.binary:
        return targets.values.astype(np.int64)
    return np.asarray(targets.centred + targets.measured.mean(axis=1, keepdims=True))


def _held_out_losses(
    candidates: list[Any], training: TrainingSet, x: Floats, targets: Targets
) -> Floats:
    """(n_targets, n_candidates)"""
    ys, inner = _as_measured(targets), training.inner
    by_set, losses = list(map(training.target_by_set, ys)), np.zeros((len(ys), len(candidates)))
    for fold, mask in enumerate(inner.masks[:-1].astype(bool)):
        features = inner.residuals(x.T, fold).T
        for (row, y), (place, candidate) in product(enumerate(by_set), enumerate(candidates)):
            fitted = fitted_clone(candidate, features[mask], y[fold, mask])
            losses[row, place] += loss_of(fitted, features[~mask], y[fold, ~mask])
    losses[np.isnan(losses)] = np.finfo(float).max / 2
    return losses
