"""A saved model: plain steps on each subject's features, and then a weighted sum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict
from scipy.special import expit

from relab_engine.arrays import Floats, Ints
from relab_engine.data.alignment import Layout, Profile, check_alike, places_in
from relab_engine.data.connectomes.triangle import node_pairs
from relab_engine.data.ids import plain_name
from relab_engine.data.tables.columns import Column, read_column
from relab_engine.errors import InputError, some
from relab_engine.fitting.rows import reciprocal
from relab_engine.fitting.space import SPACES
from relab_engine.spec.inputs import DEFAULT_MISSING
from relab_engine.stats.confounds import Coding, Confound

MOST_MISSING = 0.1  # of the model's features, in a subject who gets a prediction
_FEWEST_TO_CHECK = 20  # subjects, whose features show an order and a scale
_AT_ONCE = 4_000_000  # values

type Step = Literal["scale", "zscore", "add_confounds", "harmonize"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)


class SavedConfound(_Record):
    name: str
    levels: list[str] | None  # of a category: those that have an effect
    means: list[float]  # of its columns in training: a number's own, or each level's share
    is_site: bool


class About(_Record):
    """All that is not an array. It is stored as JSON."""

    connectome: str
    unit: Literal["edge", "region"]
    nodes: list[str]
    n_stored: int  # features, of which the model keeps some
    preparation: str  # of the stored values, in words
    beyond_one: float
    target: str
    classes: list[str] | None  # negative, then positive
    target_mean: float
    is_residual: bool  # whether it predicts what the confounds leave of the target
    confounds: list[SavedConfound]
    steps: list[Step]
    model: str
    description: str
    tuned: str
    intercept: float
    gives_log_odds: bool
    cut: float  # between the classes, on the scale of the predictions
    n_subjects: int
    cross_validation: str
    accuracy: dict[str, float | None]  # cross-validated
    relab: str
    seed: int


class Predicted(NamedTuple):
    values: Floats
    by_confounds: Floats  # the target, as the confounds predict it; NaN without their columns


@dataclass(frozen=True)
class SavedModel:
    """`arrays` holds kept, weights, means, sds, target_effects and a sketch, and those of steps."""

    about: About
    arrays: Mapping[str, np.ndarray]

    @property
    def weights(self) -> Floats:
        """Of the preprocessed features."""
        return self.arrays["weights"].astype(np.float64)

    @property
    def feature_names(self) -> list[str]:
        return SPACES[self.about.unit](self.arrays["kept"], self.about.nodes).names()

    @property
    def needed_columns(self) -> list[str]:
        """Of the subjects' table, for a prediction."""
        needed = {"add_confounds", "harmonize"} & set(self.about.steps)
        return [confound.name for confound in self.about.confounds if needed]

    def predict(self, features: ArrayLike, table: Any = None) -> Floats:
        """A value for each subject: of the target or its residual, or a class's probability.

        `features` has a row or a matrix for each subject, on the scale of those that the model was
        fitted to. `table` is a DataFrame or a dictionary of columns, in the same order.
        """
        values, places = self._as_rows(features)
        given = {plain_name(str(name)): name for name in (() if table is None else table)}
        if lacking := [name for name in self.needed_columns if plain_name(name) not in given]:
            raise InputError(
                f"This model removes confounds from the features, so table needs these columns: "
                f"{some(lacking, 100)}."
            )
        columns = {
            n: _column(n, table[given[plain_name(n)]], len(values)) for n in self.needed_columns
        }
        if len(values) >= _FEWEST_TO_CHECK:
            self.check_alike(Profile.of(values), places)
        return self.predictions(values, places, self.coded(columns)).values

    def places_in(self, layout: Layout) -> Ints:
        """Where its features are among another cohort's."""
        own = Layout(self.about.unit, self.about.nodes, self.about.n_stored)
        return np.asarray(places_in(layout, own, "the model's")[self.arrays["kept"]])

    def check_alike(self, profile: Profile, places: Ints) -> None:
        about, means, sds = self.about, self.arrays["means"], self.arrays["sds"]
        own = Profile(means, sds, about.beyond_one, about.n_subjects)
        check_alike(profile, places, own, about.unit, "the model's")

    def coded(self, columns: Mapping[str, Column]) -> tuple[Confound, ...]:
        """By the model's names. A category that it has no effect for gets the code -1."""
        coded = []
        for confound in (c for c in self.about.confounds if c.name in columns):
            column = columns[confound.name]
            values = column.values
            if confound.levels is not None:
                values = np.where(np.isnan(values), np.nan, -1)
                for code, level in enumerate(confound.levels):
                    values[column.equals(level)] = code
                if confound.levels and not confound.is_site and not (values >= 0).any():
                    raise InputError(
                        f"Column '{column.name}' holds {some(map(column.label, column.distinct))}, "
                        f"and the model knows {some(confound.levels)}. Code it as the model does."
                    )
            elif column.kind != "number":
                raise InputError(f"Column '{column.name}' holds text, and the model needs numbers.")
            coded.append(
                Confound(confound.name, values, confound.levels is not None, confound.is_site)
            )
        return tuple(coded)

    def predictions(
        self, stored: np.ndarray, places: Ints, confounds: Sequence[Confound]
    ) -> Predicted:
        """A missing feature takes its training mean, unless a subject lacks too many."""
        about, everyone = self.about, np.arange(len(stored))
        coded = np.full((len(stored), len(self.arrays["target_effects"])), np.nan)
        if len(confounds) == len(about.confounds):
            coded = self._coding.columns(tuple(confounds), everyone)
            coded[np.isnan([c.values for c in confounds]).any(axis=0)] = np.nan
        sites = next((c.values for c in confounds if c.is_site), np.full(len(stored), -1))
        scores = np.empty(len(stored))
        for rows in np.array_split(everyone, 1 + len(stored) * len(places) // _AT_ONCE):
            x = stored[rows][:, places].astype(np.float64)
            missing = ~np.isfinite(x)
            x = np.where(missing, self.arrays["means"], x)
            x = self._preprocessed(x, coded[rows], np.nan_to_num(sites[rows], nan=-1).astype(int))
            scores[rows] = np.where(missing.mean(axis=1) > MOST_MISSING, np.nan, x @ self.weights)
        scores += about.intercept
        by_confounds = about.target_mean + coded @ self.arrays["target_effects"]
        return Predicted(expit(scores) if about.gives_log_odds else scores, by_confounds)

    @property
    def _coding(self) -> Coding:
        return Coding(
            {
                c.name: (
                    None if c.levels is None else np.arange(len(c.levels), dtype=float),
                    np.array(c.means),
                )
                for c in self.about.confounds
            }
        )

    def _preprocessed(self, x: Floats, coded: Floats, sites: Ints) -> Floats:
        for place, step in enumerate(self.about.steps):
            shift, gain = (
                self.arrays.get(f"step_{place}_{name}", np.empty(0)) for name in ("shift", "gain")
            )
            match step:
                case "scale":
                    x = (x - shift) * gain
                case "zscore":
                    x = (x - x.mean(axis=1, keepdims=True)) * reciprocal(
                        x.std(axis=1, keepdims=True)
                    )
                case "add_confounds":
                    x = x + coded @ shift
                case "harmonize":  # a site that the model does not know stays as it is
                    known = sites >= 0
                    x[known] = (x[known] - shift[sites[known]]) * gain[sites[known]]
        return x

    def _as_rows(self, features: ArrayLike) -> tuple[np.ndarray, Ints]:
        about, kept = self.about, self.arrays["kept"]
        names = [str(name) for name in getattr(features, "columns", ())]
        try:
            values = np.atleast_2d(np.asarray(features, np.float32))
        except (TypeError, ValueError) as error:
            raise InputError(f"features should hold numbers alone: {error}") from None
        if names and about.unit == "region":
            return values, self.places_in(Layout("region", names, len(names)))
        if set(names) >= set(wanted := self.feature_names if names else [""]):
            place = {name: i for i, name in enumerate(names)}
            return values, np.array([place[name] for name in wanted])
        side = len(about.nodes)
        if about.unit == "edge" and side > 3 and values.shape[-2:] == (side, side):
            values = values.reshape(-1, side, side)[:, *node_pairs(side)]
        if values.ndim == 2 and values.shape[1] in (about.n_stored, len(kept)):
            return values, kept if values.shape[1] == about.n_stored else np.arange(len(kept))
        raise InputError(
            f"features has the shape {values.shape}, and the model takes {about.n_stored:,} "
            f"{about.unit}s for each subject. It may be of another atlas."
        )


def _column(name: str, cells: Any, count: int) -> Column:
    texts = ["" if cell is None else str(cell).removeprefix("<NA>") for cell in cells]
    if len(texts) != count:
        raise InputError(f"Column '{name}' has {len(texts):,} rows, and features has {count:,}.")
    column = read_column(name, pa.array(texts, pa.string()), DEFAULT_MISSING, False, ".")
    if column.problem:
        raise column.problem
    return column
