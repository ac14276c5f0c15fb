"""The innermost steps of 16-bit matrix products, for use within kernels.

    multiply_tile(vectors, features, sums, ahead, pace)
    sums[v, e] = the sum over p and s of vectors[v, 2p + s] * the short s of features[p, e]

For each p, it prefetches what lies `ahead + p * pace` entries after the start of `features`.
`multiply_half_tile` does so for half as many vectors.

    add_rows(panel, chosen, weights, sums)
    sums[v] += weights[v, :count] @ panel[chosen[v, :count]],   where count is chosen[v, -1]

The counts are even. It prefetches the panel that follows.

Numba does not find the instruction that multiplies and adds pairs of shorts, so these spell out the
vector operations. They are generic ones: LLVM picks the instructions for the processor at hand.
"""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from relab_engine.fitting.compiled import arrays_among, prefetch
from relab_engine.fitting.layout import LINE

Shorts = NDArray[np.int16]

ONE = 32767  # a unit vector's length, so that no product of two overflows 32 bits
VECTORS, FEATURES = 6, 32  # in a tile
PANEL_ROWS, PANEL_WIDTH = 192, 64  # shorts, which fit the first-level cache

_INT32, _INDEX = ir.IntType(32), cgutils.intp_t


@intrinsic  # type: ignore[untyped-decorator]
def multiply_tile(_: Any, vectors: Any, features: Any, sums: Any, ahead: Any, pace: Any) -> Any:
    signature = types.void(vectors, features, sums, types.intp, types.intp)
    return signature, partial(_multiply_tile, VECTORS)


@intrinsic  # type: ignore[untyped-decorator]
def multiply_half_tile(
    _: Any, vectors: Any, features: Any, sums: Any, ahead: Any, pace: Any
) -> Any:
    signature = types.void(vectors, features, sums, types.intp, types.intp)
    return signature, partial(_multiply_tile, VECTORS // 2)


@intrinsic  # type: ignore[untyped-decorator]
def add_rows(_: Any, panel: Any, chosen: Any, weights: Any, sums: Any) -> Any:
    return types.void(panel, chosen, weights, sums), _add_rows


class _Code:
    """Operations on registers whose lanes each hold a 32-bit sum or a pair of shorts."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self._builder = builder
        self.lanes = 16 if "+avx512bw" in context.codegen().magic_tuple()[2] else 8
        self.register = ir.VectorType(_INT32, self.lanes)
        self.arrays = arrays_among(context, builder, signature, arguments)

    def pointer(self, array: Any, lane: Any, kind: Any) -> Any:
        lanes = self._builder.bitcast(array.data, _INT32.as_pointer())
        return self._builder.bitcast(self._builder.gep(lanes, [lane]), kind.as_pointer())

    def load(self, array: Any, lane: Any) -> Any:
        return self._builder.load(self.pointer(array, lane, self.register), align=4)

    def store(self, values: Any, array: Any, lane: Any) -> None:
        self._builder.store(values, self.pointer(array, lane, self.register), align=4)

    def lane(self, array: Any, lane: Any) -> Any:
        return self._builder.load(self.pointer(array, lane, _INT32))

    def spread(self, array: Any, lane: Any) -> Any:
        """One pair in every lane."""
        first = self._builder.insert_element(self.register(None), self.lane(array, lane), _INT32(0))
        return self.pick(first, first, [0] * self.lanes)

    def pick(self, first: Any, second: Any, places: Any) -> Any:
        mask = ir.VectorType(_INT32, len(places))([int(place) for place in places])
        return self._builder.shuffle_vector(first, second, mask)

    def shorts(self, pairs: Any) -> Any:
        return self._builder.bitcast(pairs, ir.VectorType(ir.IntType(16), 2 * self.lanes))

    def products(self, first: Any, second: Any) -> Any:
        """In each lane, the dot product of the two pairs."""
        wide = ir.VectorType(_INT32, 2 * self.lanes)
        terms = self._builder.mul(
            *(self._builder.sext(self.shorts(v), wide) for v in (first, second))
        )
        return self._builder.add(
            *(self.pick(terms, terms, range(s, wide.count, 2)) for s in (0, 1))
        )


def _multiply_tile(
    n_vectors: int, context: Any, builder: Any, signature: Any, arguments: Any
) -> None:
    code, (ahead, pace) = _Code(context, builder, signature, arguments), arguments[3:]
    vectors, features, sums = code.arrays
    n_pairs = builder.extract_value(features.shape, 0)
    for left in range(0, FEATURES, 2 * code.lanes):
        columns = (left, left + code.lanes)
        totals = {
            (v, e): cgutils.alloca_once_value(builder, code.register(None))
            for v in range(n_vectors)
            for e in columns
        }
        with cgutils.for_range(builder, n_pairs) as loop:
            row = builder.mul(loop.index, _INDEX(FEATURES))
            soon = builder.add(builder.add(ahead, builder.mul(loop.index, pace)), _INDEX(left))
            prefetch(builder, code.pointer(features, soon, _INT32))
            loaded = {e: code.load(features, builder.add(row, _INDEX(e))) for e in columns}
            for v in range(n_vectors):
                pair = code.spread(
                    vectors, builder.add(builder.mul(n_pairs, _INDEX(v)), loop.index)
                )
                for e in columns:
                    total = builder.add(builder.load(totals[v, e]), code.products(pair, loaded[e]))
                    builder.store(total, totals[v, e])
        for (v, e), total in totals.items():
            code.store(builder.load(total), sums, _INDEX(v * FEATURES + e))


def _add_rows(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    code = _Code(context, builder, signature, arguments)
    (panel, chosen, weights, sums), lanes, row_lanes = code.arrays, code.lanes, PANEL_WIDTH // 2
    n_vectors, length = cgutils.unpack_tuple(builder, chosen.shape)
    # Two rows are zipped within each 128 bits, which is quickest. Their sums are then put in order.
    zipped = np.arange(2 * lanes).reshape(-1, 2, 4).transpose(1, 0, 2).reshape(2, lanes)
    in_order = np.argsort(zipped.ravel()).reshape(2, lanes)
    ahead = cgutils.alloca_once_value(builder, _INDEX(PANEL_ROWS * row_lanes))

    def choice(place: Any) -> Any:
        return builder.zext(code.lane(chosen, place), _INDEX)

    with cgutils.for_range(builder, n_vectors) as vector:
        first = builder.mul(vector.index, length)
        end = builder.add(first, choice(builder.sub(builder.add(first, length), _INDEX(1))))
        totals = {
            left: [cgutils.alloca_once_value(builder, code.register(None)) for _ in zipped]
            for left in range(0, row_lanes, lanes)
        }
        with cgutils.for_range_slice(builder, first, end, _INDEX(2)) as (place, _):
            prefetch(builder, code.pointer(panel, builder.load(ahead), _INT32))
            builder.store(builder.add(builder.load(ahead), _INDEX(LINE)), ahead)
            pair = code.spread(weights, builder.lshr(place, _INDEX(1)))
            rows = [choice(builder.add(place, _INDEX(s))) for s in (0, 1)]
            starts = [builder.mul(row, _INDEX(row_lanes)) for row in rows]
            for left, halves in totals.items():
                two = [code.shorts(code.load(panel, builder.add(s, _INDEX(left)))) for s in starts]
                for half, total in zip(zipped, halves, strict=True):
                    both = code.pick(two[0], two[1], np.c_[half, half + 2 * lanes].ravel())
                    builder.store(
                        builder.add(builder.load(total), code.products(pair, both)), total
                    )
        own = builder.mul(vector.index, _INDEX(PANEL_WIDTH))
        for (left, halves), side in product(totals.items(), (0, 1)):
            place = builder.add(own, _INDEX(2 * left + side * lanes))
            ordered = code.pick(builder.load(halves[0]), builder.load(halves[1]), in_order[side])
            code.store(builder.add(code.load(sums, place), ordered), sums, place)
