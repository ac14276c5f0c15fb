"""A [connectomes] table, opened: its subjects, its nodes and its edges on demand."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from relab_engine.arrays import Floats32, Ints
from relab_engine.data.connectomes.nodes import Nodes
from relab_engine.data.connectomes.stored import Stored
from relab_engine.data.connectomes.triangle import (
    MOSTLY_FILLED,
    node_pairs,
    of_empty_nodes,
    stored_places,
)
from relab_engine.errors import InputError
from relab_engine.spec import ConnectomeSpec

_BATCH = 4_000_000  # values
_N_PROJECTIONS = 16  # sums
_SAMPLE = 20  # subjects


@dataclass(frozen=True, eq=False)
class Connectomes:
    """Edges are in row order if `nodes` is known, and otherwise as stored."""

    spec: ConnectomeSpec
    stored: Stored
    nodes: Nodes | None
    n_edges: int
    places: Callable[[int], Ints | None]  # where a subject's edges are in its stored row, or -1
    listed: Nodes | None = None  # from `nodes`, even if the order of the edges is not known

    heading: ClassVar[str] = "connectomes"  # in a spec
    unit: ClassVar[str] = "edge"
    noun: ClassVar[str] = "connectome"

    @property
    def shows_copies(self) -> bool:
        """Whether two subjects' values can be alike only if they are one scan."""
        return True

    @property
    def everyone(self) -> Ints:
        return np.arange(len(self.stored.subjects))

    @property
    def fisher_z(self) -> bool:
        from_series = self.stored.content == "timeseries"
        return from_series if self.spec.fisher_z is None else self.spec.fisher_z

    def batches(self, subjects: Ints) -> Iterator[tuple[slice, Floats32]]:
        """Edges of these subjects, a few at a time. What is not finite is missing."""
        step = max(1, _BATCH // self.n_edges)
        for start in range(0, len(subjects), step):
            yield slice(start, start + step), self.read(subjects[start : start + step])

    def read(self, subjects: Ints) -> Floats32:
        edges = self._as_stored(subjects)
        with np.errstate(all="ignore"):
            for row in edges if self._is_dense else ():
                row[of_empty_nodes(row, self.nodes is not None)] = np.nan
            if self.spec.undo_fisher_z:
                np.tanh(edges, out=edges)
            if self.fisher_z:
                if (largest := np.abs(edges[np.isfinite(edges)]).max(initial=0)) > 1.0001:
                    raise InputError(
                        f"{self.spec.path}: fisher_z = true needs correlations, but values reach "
                        f"{largest:.3g}. They may be z values already.",
                        ("fisher_z",),
                    )
                np.arctanh(edges, out=edges)
            if self.spec.transform == "log1p":
                if (lowest := edges[np.isfinite(edges)].min(initial=0)) < 0:
                    raise InputError(
                        f'{self.spec.path}: transform = "log1p" is for counts, but values go down '
                        f"to {lowest:.3g}. Remove transform.",
                        ("transform",),
                    )
                np.log1p(edges, out=edges)
        return edges

    def _as_stored(self, subjects: Ints) -> Floats32:
        edges = np.empty((len(subjects), self.n_edges), np.float32)
        for row, subject in zip(edges, subjects.tolist(), strict=True):
            stored, places = self.stored.row(subject), self.places(subject)
            if self.stored.content == "edge_list":
                stored = np.r_[stored, 0]  # for the edges of nodes that it does not name
            with np.errstate(all="ignore"):
                row[:] = stored if places is None else stored[places]
        return edges

    @cached_property
    def _is_dense(self) -> bool:
        """Decided for the cohort, so that a node without edges means the same in everyone."""
        if self.stored.content in ("timeseries", "edge_list"):
            return False
        sample = self._as_stored(self.everyone[:: 1 + len(self.everyone) // _SAMPLE])
        with np.errstate(invalid="ignore"):
            filled = [np.mean((row != 0) | of_empty_nodes(row, bool(self.nodes))) for row in sample]
        return bool(np.median(filled) >= MOSTLY_FILLED)

    def first_edges(self, order: str) -> str:
        """By name, in vectors of that order."""
        names = (self.nodes or self.listed or Nodes.numbered(4)).names
        places = stored_places(min(4, len(names)), order, False)
        pairs = sorted(zip(*node_pairs(len(places)), strict=True), key=lambda pair: places[pair])
        return ", ".join(f"{names[a]} -- {names[b]}" for a, b in pairs[:3])

    @property
    def order_advice(self) -> str:
        row, column = self.first_edges("row"), self.first_edges("column")
        return (
            f'set edge_order = "row" if the first edges are {row}, or "column" if they are {column}'
        )

    @property
    def gaps(self) -> dict[int, Ints]:
        """The missing edges of each subject who has any. A constant connectome is all missing."""
        return self._survey[0]

    @property
    def projections(self) -> Floats32:
        """A few random sums of each subject's edges, which keep the distances between subjects."""
        return self._survey[1]

    @cached_property
    def without_copies(self) -> set[bytes]:
        """Digests of the samples that hold no scan twice. The app checks one at each edit."""
        return set()

    @cached_property
    def _survey(self) -> tuple[dict[int, Ints], Floats32]:
        gaps, projections = {}, np.empty((len(self.everyone), _N_PROJECTIONS), np.float32)
        directions = random_directions(self.n_edges)
        for rows, edges in self.batches(self.everyone):
            low, high = edges.min(axis=1), edges.max(axis=1)
            for row in np.flatnonzero(~(np.isfinite(low) & np.isfinite(high) & (low < high))):
                present = np.isfinite(edges[row])
                varies = present.any() and np.ptp(edges[row][present]) > 0
                gaps[rows.start + int(row)] = np.flatnonzero(~(present & varies))
                edges[row, ~present] = 0
            with np.errstate(all="ignore"):
                projections[rows] = np.nan_to_num(edges @ directions)
        return gaps, projections

    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.stored.subjects, self.nodes)).encode())
        for _, edges in self.batches(self.everyone):
            digest.update(edges.data)
        return digest.hexdigest()

    @property
    def preparation(self) -> list[str]:
        """What was done to the stored values, in words."""
        spec = self.spec
        steps = {
            "the two triangles averaged": spec.symmetrize,
            "runs averaged": spec.average_runs,
            "visits pooled": spec.join_sessions,
            "turned back to r": spec.undo_fisher_z,
            "as Fisher z": self.fisher_z,
            "as log(1 + x)": spec.transform == "log1p",
        }
        return [words for words, done in steps.items() if done]

    def describe(self) -> str:
        spec, (fewest, most) = self.spec, self.stored.frames
        match self.stored.content:
            case "timeseries":
                what = f"{spec.correlation} correlations of {fewest:,} to {most:,} frames"
            case "vector" if spec.edge_order:
                first = self.first_edges(spec.edge_order)
                what = f"vectors in {spec.edge_order} order ({first} and so on)"
            case "vector":
                what = "vectors in unknown order"
            case content:
                what = {"matrix": "matrices", "edge_list": "lists"}.get(content, "named edges")
        nodes = f"{len(self.nodes.names):,} nodes, " if self.nodes else ""
        size = f"{len(self.everyone):,} subjects, {nodes}{self.n_edges:,} edges"
        facts = [size, ", ".join([what, *self.preparation]), *self.stored.notes]
        if self.stored.by_row:
            facts.append("paired with the table by row order")
        if not self.nodes:
            facts.append(f"no result by node until you {self.order_advice}")
        return "; ".join(facts)


def random_directions(n_features: int) -> Floats32:
    return np.random.default_rng(0).standard_normal((n_features, _N_PROJECTIONS), np.float32)
