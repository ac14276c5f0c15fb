"""The lasso at given penalties, on a working set of features: an active-set Newton method.

    minimise  Σᵢ maskᵢ loss(yᵢ, b + xᵢw) + penalty ‖w‖₁

The loss is half the squared error, or the log loss. With residuals r = mask (y - fitted), call xⱼᵀr
the gradient of feature j. At the optimum it is penalty · sign(wⱼ) where wⱼ ≠ 0, and no larger in
size elsewhere.

The active set is the intercept and the features with wⱼ ≠ 0. Newton steps on it use a Cholesky
factor of Xᵀ diag(curvature) X, updated as features enter and leave. For squared error the factor is
exact, and one step solves an active set; for log loss it is renewed when steps converge slowly.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.fitting.compiled import kernel
from relab_engine.models.solvers.dense import (
    combine_rows,
    dot,
    dots,
    dots_of_two,
    repack,
    solve_lower,
    solve_upper,
)

TOLERANCE = 1e-6  # on optimality, as a share of the penalty
_NEARLY_SOLVED = 1e-3  # no entrant is sought while the active ones are further from optimal
_SLOW = 0.2  # a step that leaves more of the error than this calls for a new factor
_SMALLEST_PIVOT = 1e-11
_CYCLING = 50  # steps at one penalty, after which logistic steps turn cautious
_RESOLUTION = 1e-6  # of the target: smaller residuals count as a perfect fit
_MAX_ENTRANTS = 32  # at a time
_ROWS_IN_CACHE = 32
_NEAR = 0.85  # of the penalty. Features whose gradient was smaller are checked only at the end

type Stretch = tuple[Floats, Floats, Floats32, Ints, bool]


class _ActiveSet(NamedTuple):
    """Arrays with room to grow. The number in use travels beside them."""

    slots: Ints  # places in the working set
    rows: Ints  # rows of the feature matrix
    signs: Floats  # 0 for the intercept
    values: Floats
    descent: Floats  # minus the objective's gradient
    factor: Floats  # upper triangular


@kernel
def solve_stretch(
    features: Floats32,
    working: Ints,
    start: Floats,
    packed_factor: Floats,
    factored_curvature: Floats,
    target: Floats,
    mask: Floats,
    logistic: bool,
    penalties: Floats,
    reserve: int,
    max_steps: int,
) -> tuple[Stretch, Floats]:
    """Solves the penalties in turn, and stops once a feature from place `reserve` on has entered.

    features: (n_features + 1, n_subjects), of which row working[0] is all ones
    working: (n_working,) rows of `features`, the active ones first and then the likeliest to enter
    start: (n_active,) the solution at a nearby penalty
    packed_factor: theirs, row by row, at `factored_curvature`, unless that is all zero

    Returns coefficients (n_solved, n_working); scores and residuals (n_solved, n_subjects); the
    active places, in the order of the factor; and whether the next penalty failed to converge.
    Last comes the new packed factor. `factored_curvature` is kept up to date in place.
    """
    n, count = len(target), len(start)
    capacity = min(len(working), n + _MAX_ENTRANTS + 1)  # with those about to push others out
    factor = np.empty((capacity, capacity))
    signs, values, descent = np.zeros(capacity), np.zeros(capacity), np.zeros(capacity)
    slots, rows = np.arange(capacity), np.zeros(capacity, np.int64)
    active = _ActiveSet(slots, rows, signs, values, descent, factor)
    for m in range(count):
        active.rows[m], active.values[m] = working[m], start[m]
        active.signs[m] = np.sign(start[m]) if m else 0.0

    coefficients = np.zeros((len(penalties), len(working)))
    all_scores = np.empty((len(penalties), n))
    all_residuals = np.empty((len(penalties), n), np.float32)
    scores, residuals, curvature = np.empty(n), np.empty(n), mask.copy()
    sizes, scratch = np.full(len(working), np.inf, np.float32), np.empty((1, capacity))
    _evaluate(features, active, count, target, mask, logistic, scores, residuals, curvature)
    dots(features, active.rows, count, residuals, active.descent)
    if factored_curvature.any():
        repack(factor, count, packed_factor, True)
    else:
        factored_curvature[:] = curvature
        _factorise(features, active, count, factored_curvature)

    done, stuck, smallest_residuals = 0, False, _RESOLUTION * np.abs(target).sum() + 1e-300
    for index in range(len(penalties)):
        penalty, previous_error, damping, fresh = penalties[index], np.inf, 1.0, False
        for iteration in range(max_steps):
            error = 0.0
            for m in range(count):
                active.descent[m] -= penalty * active.signs[m]
                error = max(error, abs(active.descent[m]) / penalty if m else 0.0)
            # The intercept's gradient is in the target's units, not the penalty's.
            error = max(
                error, abs(active.descent[0]) / (np.abs(residuals).sum() + smallest_residuals)
            )
            before = count
            if iteration > 0 and (error < _NEARLY_SOLVED or iteration == 1):
                single_residuals = all_residuals[index]
                for i in range(n):
                    single_residuals[i] = residuals[i]
                both, stop = (single_residuals, residuals), count
                for floor in (_NEAR * penalty, 0.0):
                    stop = _choose(features, working, active, count, sizes, floor, *both, penalty)
                    if stop > count or error >= TOLERANCE:
                        break
                if stop > count:
                    count = _admit(features, active, count, stop, factored_curvature)
                if count == before and error < TOLERANCE:
                    break
            slow = error > _SLOW * previous_error and error > TOLERANCE
            # Steps that overshoot can admit and drop the same features for ever, which hides how
            # slow they are. Ever shorter steps on the true curvature end that.
            cycling = logistic and iteration >= _CYCLING
            if cycling:
                damping = 2 * iteration / _CYCLING
            elif slow:
                damping = 2 * damping if fresh and error > previous_error else max(1.0, damping / 2)
            if fresh := slow or cycling:
                factored_curvature[:] = curvature
                _factorise(features, active, count, factored_curvature)
            entered = count
            # Curvature mostly shrinks as a whole along the path, which needs no new factor.
            count = _step(
                active, count, factored_curvature.sum() / curvature.sum() / damping, scratch
            )
            previous_error = error if before == entered == count else np.inf
            _evaluate(features, active, count, target, mask, logistic, scores, residuals, curvature)
            dots(features, active.rows, count, residuals, active.descent)
        else:
            stuck = True
            break
        done += 1
        for m in range(count):
            coefficients[index, active.slots[m]] = active.values[m]
            active.descent[m] += penalty * active.signs[m]
        for i in range(n):
            all_scores[index, i] = scores[i]
        if active.slots[:count].max() >= reserve:
            break
    places, packed_factor = active.slots[:count], np.empty(count * (count + 1) // 2)
    repack(factor, count, packed_factor, False)
    stretch = coefficients[:done], all_scores[:done], all_residuals[:done], places, stuck
    return stretch, packed_factor


@kernel
def _choose(
    features: Floats32,
    working: Ints,
    active: _ActiveSet,
    count: int,
    sizes: Floats32,
    floor: float,
    single_residuals: Floats32,
    residuals: Floats,
    penalty: float,
) -> int:
    """Lines up the features that break optimality most, after the active set. Returns the end.

    `sizes` holds each feature's |gradient| as last seen. Only those from `floor` up are looked at.
    """
    for m in range(count):
        sizes[active.slots[m]] = -1
    slots = np.nonzero(sizes >= floor)[0]
    for m in range(count):
        sizes[active.slots[m]] = np.inf  # for when it has left
    gradients = np.empty(len(slots), np.float32)
    dots(features, working[slots], len(slots), single_residuals, gradients)
    for k in range(len(slots)):
        sizes[slots[k]] = gradients[k] = abs(gradients[k])
    limit = penalty * (1 + TOLERANCE)
    candidates = np.nonzero(gradients > limit)[0]
    stop = min(count + _MAX_ENTRANTS, len(active.rows))
    for _ in range(len(candidates)):
        if count == stop:
            break
        best = candidates[0]
        for other in candidates:
            if gradients[other] > gradients[best]:
                best = other
        gradients[best], slot = 0, slots[best]
        row, gradient = working[slot], 0.0
        for i in range(len(residuals)):
            gradient += features[row, i] * residuals[i]
        if abs(gradient) > limit:  # or else single precision was mistaken
            active.slots[count], active.rows[count] = slot, row
            active.signs[count], active.values[count] = np.sign(gradient), 0.0
            active.descent[count] = gradient - penalty * np.sign(gradient)
            count += 1
    return count


@kernel
def _admit(features: Floats32, active: _ActiveSet, count: int, stop: int, curvature: Floats) -> int:
    """Extends the factor to the features that are lined up. Returns the new count."""
    weighted, columns = np.empty((stop - count, len(curvature))), np.empty((stop - count, stop))
    for entrant in range(stop - count):
        row = active.rows[count + entrant]
        for i in range(len(curvature)):
            weighted[entrant, i] = features[row, i] * curvature[i]
    for first in range(0, stop, _ROWS_IN_CACHE):
        rows = active.rows[first : min(first + _ROWS_IN_CACHE, stop)]
        for entrant in range(0, len(columns) - 1, 2):
            dots_of_two(features, rows, weighted[entrant:], columns[entrant:], first)
        if len(columns) % 2:
            dots(features, rows, len(rows), weighted[-1], columns[-1, first:])
    before = count
    solve_lower(active.factor, before, columns)
    for column in columns:
        for m in range(before, count):  # the entrants ahead of it
            overlap = dot(column[:m], columns[m - before])
            column[m] = (column[m] - overlap) / active.factor[m, m]
        for m in range(count):
            active.factor[m, count] = column[m]
        square = column[count]
        pivot = square - dot(column[:count], column)
        # A feature that the active ones span gets a tiny pivot. The next step then runs along
        # the direction that changes no score, until it has pushed another feature out.
        active.factor[count, count] = np.sqrt(max(pivot, _SMALLEST_PIVOT * square))
        count += 1
        if pivot < _SMALLEST_PIVOT * square:
            break
    return count


@kernel
def _step(active: _ActiveSet, count: int, gain: float, scratch: Floats) -> int:
    """Minimise the quadratic model, dropping each feature that reaches zero on the way."""
    direction = scratch[0]
    while True:
        for m in range(count):
            direction[m] = gain * active.descent[m]
        solve_lower(active.factor, count, scratch)
        solve_upper(active.factor, count, direction)
        length, leaving = 1.0, 0
        for m in range(1, count):
            if (active.values[m] + length * direction[m]) * active.signs[m] < 0:
                length, leaving = max(-active.values[m] / direction[m], 0.0), m
        for m in range(count):
            active.values[m] += length * direction[m]
            active.descent[m] *= 1 - length
        if not leaving:
            return count
        _drop(active, count, leaving)
        count -= 1


@kernel
def _drop(active: _ActiveSet, count: int, leaving: int) -> None:
    factor, last, one = active.factor, uint64(count - 1), uint64(1)
    for m in range(leaving):
        row = factor[m]
        for j in range(uint64(leaving), last):
            row[j] = row[j + one]
    for m in range(leaving, count - 1):
        active.slots[m], active.rows[m] = active.slots[m + 1], active.rows[m + 1]
        active.signs[m], active.values[m] = active.signs[m + 1], active.values[m + 1]
        active.descent[m] = active.descent[m + 1]
    # Givens rotations restore the triangle. `carried` is the row that each passes to the next.
    carried = factor[leaving].copy()
    for m in range(leaving, count - 1):
        upper, lower = factor[m], factor[m + 1]
        inverse = 1 / np.sqrt(carried[m + 1] ** 2 + lower[m + 1] ** 2)
        cosine, sine = carried[m + 1] * inverse, lower[m + 1] * inverse
        for j in range(uint64(m), last):
            a, b = carried[j + one], lower[j + one]
            upper[j] = cosine * a + sine * b
            carried[j + one] = cosine * b - sine * a


@kernel
def _factorise(features: Floats32, active: _ActiveSet, count: int, curvature: Floats) -> None:
    roots = np.sqrt(curvature)
    rooted = np.empty((count, len(roots)))
    for m in range(count):
        row = active.rows[m]
        for i in range(len(roots)):
            rooted[m, i] = features[row, i] * roots[i]
    hessian = rooted @ rooted.T
    for m in range(count):
        hessian[m, m] *= 1 + _SMALLEST_PIVOT
    lower = np.linalg.cholesky(hessian)
    for m in range(count):
        for j in range(m, count):
            active.factor[m, j] = lower[j, m]


@kernel
def _evaluate(
    features: Floats32,
    active: _ActiveSet,
    count: int,
    target: Floats,
    mask: Floats,
    logistic: bool,
    scores: Floats,
    residuals: Floats,
    curvature: Floats,
) -> None:
    n = len(scores)
    combine_rows(features, active.rows, active.values, count, scores)
    if logistic:
        for i in range(n):
            probability = 1 / (1 + _exp(-scores[i]))
            residuals[i] = mask[i] * (target[i] - probability)
            curvature[i] = mask[i] * max(probability * (1 - probability), 1e-10)
    else:
        for i in range(n):
            residuals[i] = mask[i] * (target[i] - scores[i])


@kernel
def _exp(x: float) -> float:
    """To 1e-11, within ±40. Unlike the library's, it lets the loop around it be vectorised."""
    small, value = min(max(x, -40.0), 40.0) / 128, 1.0
    for k in (10, 9, 8, 7, 6, 5, 4, 3, 2, 1):
        value = 1 + value * small / k
    for _ in range(7):
        value *= value
    return value
