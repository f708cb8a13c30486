"""λ̂, the largest eigenvalue of the rows' second moment, which sets the expectation prior's radius.

`bounds/pac_bayes/expectation.py` has the theorem.
"""

from contextlib import suppress

import numpy as np
from scipy.linalg import LinAlgError, cholesky
from scipy.sparse.linalg import ArpackError, eigsh

from pbsvm._typing import Array
from pbsvm.bounds.pac_bayes.theorem import MOST_EIGENVALUE_DRAWS
from pbsvm.data.sample import Sample
from pbsvm.data.seeds import mixed_seed, thinned
from pbsvm.svm_bounds.feature_space import FeatureSpace, centred

# Up to this size, all the eigenvalues take less time than an iteration for the largest.
_MOST_DECOMPOSED = 150
_TOLERANCE = 1e-6


def top_eigenvalue(space: FeatureSpace, seed: int) -> float:
    """That of the mean of YYᵀ over some counted rows, rounded up. Y is yψ(x), of length 1."""
    sample = space.sample
    rows = _drawn_rows(sample, seed)
    signs = centred(sample.signs[rows])
    factors = signs / np.linalg.norm(signs, axis=1, keepdims=True) * space.inverse_norms[rows, None]
    products = factors @ factors.T
    products *= space.gram.block(rows) + space.kernel.offset
    return min(_largest_eigenvalue(products) / len(rows) + 2 * space.rounding, 1.0)


def _drawn_rows(sample: Sample, seed: int) -> Array:
    """One row from each of the counted samples, or from as many of them as the theorem takes."""
    if not sample.is_grouped and np.count_nonzero(~sample.reserved) <= MOST_EIGENVALUE_DRAWS:
        return np.flatnonzero(~sample.reserved)
    seed = mixed_seed(seed, thinned(sample))
    is_drawn = sample.pick(MOST_EIGENVALUE_DRAWS, seed, "eigenvalue")
    if sample.is_grouped:
        is_drawn &= sample.one_row_of_each_group(seed)
    return np.flatnonzero(is_drawn)


def _largest_eigenvalue(matrix: Array) -> float:
    """An upper bound on it, for a symmetric matrix."""
    if len(matrix) > _MOST_DECOMPOSED:
        with suppress(ArpackError, LinAlgError):
            start = np.random.default_rng(0).normal(size=len(matrix))
            (estimate,), _ = eigsh(matrix, 1, which="LA", v0=start, tol=_TOLERANCE, maxiter=10)
            # The iteration can only fall short. This factor exists only if `bound` does not.
            bound = float(estimate) * (1 + 10 * _TOLERANCE)
            shifted = -matrix
            shifted[np.diag_indices(len(matrix))] += bound
            cholesky(shifted.T, overwrite_a=True, check_finite=False)
            return bound
    return float(np.linalg.eigvalsh(matrix)[-1])
