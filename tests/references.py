"""Slow, literal versions of the models, from their definitions, with scikit-learn and SciPy."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge, enet_path, lars_path
from sklearn.svm import SVR, LinearSVR


@dataclass
class Literal:
    weights: np.ndarray
    test_scores: np.ndarray | None = None
    train_scores: np.ndarray | None = None
    chosen: float | None = None


def zscore_rows(x):
    return stats.zscore(x, axis=1)


def removed(values, confounds, train):
    """Less what the confounds fit in the training rows, whose mean stays.

    The members of a category that training lacks are centred among themselves.
    """
    seen = np.ptp(confounds[train], axis=0) > 0
    mean, left = values[train].mean(axis=0), values.copy()
    if seen.any():
        model = LinearRegression().fit(confounds[train][:, seen], values[train])
        left += mean - model.predict(confounds[:, seen])
    for members in (confounds[:, ~seen] != confounds[train][0, ~seen]).T:
        if members.any():
            left[members] += mean - left[members].mean(axis=0)
    return left


def as_given(x, y, train):
    return x, y


def tuned(path, x, y, folds, test, grid, binary, anew=as_given, stops_early=False):
    """`path(x, y, grid)` gives weights (grid x features) and intercepts.

    `anew(x, y, train)` gives the features and target as an inner training set prepares them.
    """
    held_out, observed = np.empty((len(y), len(grid))), np.empty(len(y))
    for out in (folds == fold for fold in np.unique(folds)):
        inner_x, inner_y = anew(x, y, ~out)
        weights, intercepts = path(inner_x[~out], inner_y[~out], grid)
        held_out[out], observed[out] = inner_x[out] @ weights.T + intercepts, inner_y[out]
    errors = held_out - observed[:, None]
    losses = np.logaddexp(0, held_out) - y[:, None] * held_out if binary else errors**2
    losses = losses.sum(axis=0)
    for count in range(1, len(grid) + 1):
        best = int(np.argmin(losses[:count]))
        if stops_early and count - 1 - best >= 20 and losses[count - 1] >= 1.03 * losses[best]:
            break
    weights, intercepts = path(x, y, grid[: best + 1])
    w, b = weights[-1], intercepts[-1]
    return Literal(w, test @ w + b, x @ w + b, grid[best])


def ridge_path(x, y, grid):
    model = Ridge(alpha=grid, solver="svd").fit(x, np.tile(y[:, None], len(grid)))
    return model.coef_.reshape(len(grid), -1), np.atleast_1d(model.intercept_)


def logistic_ridge_path(x, y, grid):
    """By Newton's method. scikit-learn's agrees, but spends its time on checking each call."""
    # A rotation leaves the model as it is, and keeps the Hessian small.
    rotation = np.linalg.svd(x, full_matrices=False)[2]
    design = np.c_[x @ rotation.T, np.ones(len(y))]

    def objective(v, penalties):
        return np.sum(np.logaddexp(0, (1 - 2 * y) * (design @ v))) + penalties @ v**2 / 2

    v, solutions = np.zeros(design.shape[1]), []
    for penalty in grid:
        penalties, decrement = np.r_[np.full(len(rotation), penalty), 0], np.inf
        while decrement > 1e-10:
            p = expit(design @ v)
            gradient = (p - y) @ design + penalties * v
            step = np.linalg.solve(design.T * (p * (1 - p)) @ design + np.diag(penalties), gradient)
            decrement = gradient @ step
            while decrement > 1e-4 and objective(v - step, penalties) > objective(v, penalties):
                step /= 2
            v = v - step
        solutions.append(v)
    solutions = np.array(solutions)
    return solutions[:, :-1] @ rotation, solutions[:, -1]


def lasso_path(x, y, grid):
    scale = 1 / grid[-1]  # lars_path's stopping rule is absolute
    knots, _, path = lars_path(
        x - x.mean(axis=0), scale * (y - y.mean()), method="lasso", alpha_min=0.5, max_iter=5000
    )
    weights = np.array([np.interp(-grid * scale, -knots, row) for row in path]).T / scale
    return weights, y.mean() - weights @ x.mean(axis=0)


def logistic_lasso_path(x, y, grid, l1_ratio=1.0):
    """Each weight is a difference of two non-negative ones, which makes the objective smooth."""
    centred, p = x - x.mean(axis=0), x.shape[1]

    def objective(v, penalty):
        weights, l1, l2 = v[:p] - v[p:-1], penalty * l1_ratio, penalty * (1 - l1_ratio)
        scores = centred @ weights + v[-1]
        errors = (expit(scores) - y) / len(y)
        slope = errors @ centred + l2 * weights
        loss = np.mean(np.logaddexp(0, scores) - y * scores)
        loss += l1 * v[:-1].sum() + l2 * weights @ weights / 2
        return loss, np.r_[l1 + slope, l1 - slope, errors.sum()]

    v, solutions = np.zeros(2 * p + 1), []
    settings = {"method": "L-BFGS-B", "jac": True, "options": {"ftol": 1e-15, "gtol": 1e-9}}
    for penalty in grid:
        v = minimize(
            objective, v, (penalty,), bounds=[(0, None)] * 2 * p + [(None, None)], **settings
        ).x
        solutions.append(v)
    solutions = np.array(solutions)
    weights = solutions[:, :p] - solutions[:, p:-1]
    return weights, solutions[:, -1] - weights @ x.mean(axis=0)


def ridge(x, y, folds, test, binary, grid=None, anew=as_given):
    if grid is None:
        grid = np.mean(np.sum((x - x.mean(axis=0)) ** 2, axis=1)) * np.logspace(4, -4, 100)
    return tuned(
        logistic_ridge_path if binary else ridge_path, x, y, folds, test, grid, binary, anew
    )


def kernel_ridge(x, y, folds, test, binary, grid=None, anew=as_given):
    z = zscore_rows(x)
    similarity = np.corrcoef(np.r_[x, test])[:, : len(x)]
    fit = ridge(similarity[: len(x)], y, folds, similarity[len(x) :], binary, grid, anew)
    fit.weights = fit.weights @ (z - z.mean(axis=0) if grid is None else z)
    return fit


def kernel_ridge_dual(x, y, folds, test, binary, grid=None, anew=as_given):
    return ridge(zscore_rows(x), y, folds, zscore_rows(test), binary, grid, anew)


def lasso(x, y, folds, test, binary, grid=None, anew=as_given):
    largest = np.abs((y - y.mean()) @ x).max() / len(y)
    path = logistic_lasso_path if binary else lasso_path
    if grid is not None:
        return tuned(path, x, y, folds, test, grid / len(y), binary, anew)
    grid = largest * 10 ** (-2 * np.arange(1, 101) / 100)
    return tuned(path, x, y, folds, test, grid, binary, anew, stops_early=True)


def elastic_net(x, y, folds, test, binary, grid=None, anew=as_given, l1_ratio=0.5):
    def path(x, y, grid):
        if binary:
            return logistic_lasso_path(x, y, grid, l1_ratio)
        settings = {"l1_ratio": l1_ratio, "alphas": grid, "tol": 1e-10, "max_iter": 10**5}
        weights = enet_path(x - x.mean(axis=0), y - y.mean(), **settings)[1].T
        return weights, y.mean() - weights @ x.mean(axis=0)

    largest = np.abs((y - y.mean()) @ x).max() / len(y) / l1_ratio
    return tuned(
        path, x, y, folds, test, largest * 10 ** (-2 * np.arange(1, 101) / 100), binary, anew, True
    )


def _components(weights_of, x, y, folds, test, anew):
    def path(x, y, grid):
        rank = np.linalg.matrix_rank(x - x.mean(axis=0), rtol=1e-6)
        weights = np.array([weights_of(x, y, min(count, rank)) for count in grid])
        return weights, y.mean() - weights @ x.mean(axis=0)

    return tuned(path, x, y, folds, test, np.arange(1, 1 + min(50, *x.shape)), False, anew)


def pls(x, y, folds, test, binary, grid=None, anew=as_given):
    def weights_of(x, y, count):
        with warnings.catch_warnings(action="ignore"):  # of a target that is fitted exactly
            return PLSRegression(count, scale=False).fit(x, y).coef_[0]

    return _components(weights_of, x, y, folds, test, anew)


def pcr(x, y, folds, test, binary, grid=None, anew=as_given):
    def weights_of(x, y, count):
        pca = PCA(count, svd_solver="full").fit(x)
        return LinearRegression().fit(pca.transform(x), y).coef_ @ pca.components_

    return _components(weights_of, x, y, folds, test, anew)


def _cpm_lines(x, y, thresholds, sign):
    """With a sign of 0, the positive edges less the negative."""
    r, p = stats.pearsonr(x, y[:, None], axis=0)
    for threshold in thresholds:
        signs = ((sign * r > 0) if sign else np.sign(r)) * (p <= threshold)
        line = np.polyfit(x @ signs, y, 1) if signs.any() else (0, y.mean())
        yield line[0] * signs, line[1]


def cpm_bagged(x, y, test, counts):
    """`counts` says how often each bootstrap sample holds each subject."""
    samples = (np.repeat(np.arange(len(y)), row.astype(int)) for row in counts)
    weights, intercepts = zip(
        *(next(_cpm_lines(x[s], y[s], [0.01], 0)) for s in samples), strict=True
    )
    mean = np.mean(weights, axis=0)
    return Literal(mean, test @ mean + np.mean(intercepts), x @ mean + np.mean(intercepts))


def _cpm(x, y, folds, test, sign, anew):
    lines = partial(_cpm_lines, sign=sign)
    grid = np.logspace(-5, 0, 100)
    grid = grid[[weights.any() for weights, _ in lines(x, y, grid)]]
    held_out, observed = np.empty((len(grid), len(y))), np.empty(len(y))
    for out in (folds == fold for fold in np.unique(folds)):
        inner_x, inner_y = anew(x, y, ~out)
        observed[out] = inner_y[out]
        for row, (w, b) in enumerate(lines(inner_x[~out], inner_y[~out], grid)):
            held_out[row, out] = inner_x[out] @ w + b
    best = grid[np.argmax(np.round([stats.pearsonr(row, observed)[0] for row in held_out], 12))]
    ((weights, intercept),) = lines(x, y, [best])
    return Literal(weights, test @ weights + intercept, None, best)


def cpm(x, y, folds, test, binary, grid=None, anew=as_given):
    return _cpm(x, y, folds, test, 0, anew)


def cpm_positive(x, y, folds, test, binary, grid=None, anew=as_given):
    return _cpm(x, y, folds, test, 1, anew)


def cpm_negative(x, y, folds, test, binary, grid=None, anew=as_given):
    return _cpm(x, y, folds, test, -1, anew)


def _svr(make, x, y, test):
    rms = np.sqrt(np.mean((x - x.mean(axis=0)) ** 2))
    train, test = ((rows - x.mean(axis=0)) / rms for rows in (x, test))
    c = 1 / np.linalg.norm(train, axis=1).mean()
    model = make(c).fit(train, stats.zscore(y))
    scores = [y.mean() + y.std() * model.predict(rows) for rows in (test, train)]
    return Literal(np.ravel(model.coef_) * y.std() / rms, *scores, c)


def svr(x, y, folds, test, binary, grid=None, anew=as_given):
    return _svr(lambda c: SVR(kernel="linear", C=c, epsilon=0.1, tol=1e-7), x, y, test)


def svr_squared(x, y, folds, test, binary, grid=None, anew=as_given):
    loss = {"loss": "squared_epsilon_insensitive", "dual": False, "tol": 1e-10}
    return _svr(lambda c: LinearSVR(C=c, epsilon=0, **loss), x, y, test)


def edge_t(x, y, confounds):
    design = np.c_[np.ones(len(y)), confounds, y]
    coefficients, squares, rank, _ = np.linalg.lstsq(design, x)
    return coefficients[-1] / np.sqrt(
        squares / (len(y) - rank) * np.linalg.inv(design.T @ design)[-1, -1]
    )


def half(
    model,
    x,
    y,
    confounds,
    train,
    test,
    folds,
    standardize="none",
    confounds_from="target",
    grid=None,
):
    """One training half from raw data: its maps, and its accuracy in the test half."""
    x, binary = x.astype(float), set(y) == {0, 1}
    if confounds.shape[1] and not binary and confounds_from != "edges":
        y = y - LinearRegression().fit(confounds[train], y[train]).predict(confounds)
    if confounds.shape[1] and ((binary and grid is None) or confounds_from != "target"):
        x = (
            x
            - LinearRegression().fit(confounds[train], x[train]).predict(confounds)
            + x[train].mean(axis=0)
        )
    if standardize in ("subjects", "both"):
        x = zscore_rows(x)
    if standardize in ("edges", "both"):
        x = (x - x[train].mean(axis=0)) / x[train].std(axis=0)
    if model == "univariate":
        return {"raw": edge_t(x[train], y[train], confounds[train])}, {}

    def anew(features, target, inner):
        if not binary and confounds_from == "both":
            target = removed(target, confounds[train], inner)
        return removed(features, confounds[train], inner), target

    refits = confounds_from == "both" or (grid is None and (binary or confounds_from == "edges"))
    anew = anew if refits else as_given
    fit = globals()[model](x[train], y[train], folds, x[test], binary, grid, anew)
    maps = {"raw": fit.weights}
    if fit.train_scores is not None:
        maps["haufe"] = stats.zscore(x[train]).T @ fit.train_scores / len(train)
    observed, scores = y[test], fit.test_scores
    if binary:
        from sklearn.metrics import balanced_accuracy_score, roc_auc_score

        design = np.c_[np.ones(len(test)), confounds[test]]
        left = [v - design @ np.linalg.lstsq(design, v)[0] for v in (observed, scores)]
        logistic = any(name in model for name in ("ridge", "lasso", "elastic_net"))
        positive = (expit(scores) if logistic else scores) > y[train].mean()
        return maps, {
            "r": stats.pearsonr(*left)[0],
            "auc": roc_auc_score(observed, scores),
            "balanced_accuracy": balanced_accuracy_score(observed, positive),
        }
    baseline = y[train].mean() if grid is None else observed.mean()
    return maps, {
        "r": stats.pearsonr(observed, scores)[0],
        "r2": 1 - np.sum((observed - scores) ** 2) / np.sum((observed - baseline) ** 2),
        "mae": np.abs(observed - scores).mean(),
    }
