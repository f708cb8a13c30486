"""The check that a user's kernel is symmetric and positive semi-definite on the training rows."""

import numpy as np
from scipy.linalg import LinAlgError, cholesky

from pbsvm._typing import Array, Matrix
from pbsvm.kernels.kernel import Kernel
from pbsvm.kernels.matrices import batches
from pbsvm.runtime.threads import check_cancelled

# Rounding may account for these shares of the diagonal, from float64 arithmetic up to float32.
_ROUNDINGS = (1e-11, 1e-8, 1e-6, 2e-5)
# Larger matrices are factorised in interleaved blocks of at most this size.
_LARGEST_FACTORISED = 5000


def not_psd() -> ValueError:
    return ValueError(
        "The kernel is not positive semi-definite on the training rows (it is indefinite), so it "
        "has no feature map and no certificate. Use a valid kernel, such as rbf, linear or poly."
    )


def psd_rounding(kernel: Kernel, X: Matrix) -> float:
    """The relative rounding error that the kernel's values need to pass; raise if they cannot."""
    tiles, diagonal, size = kernel.tiles(X), kernel.diagonal(X), X.shape[0]
    roots = np.sqrt(np.abs(diagonal))
    asymmetry = 0.0
    for down in batches(size, 512):
        for across in batches(size, 512, down.start):
            check_cancelled()
            tile, mirror = tiles(down, across), tiles(across, down).T
            scale = np.maximum(np.outer(roots[down], roots[across]), np.abs(tile)) + 1e-290
            asymmetry = max(asymmetry, float(np.max(np.abs(tile - mirror) / scale)))
    if asymmetry > _ROUNDINGS[-1]:
        raise ValueError(
            "The kernel is not symmetric: k(a, b) differs from k(b, a) on the training rows, so it "
            "has no feature map and no certificate. Use a symmetric, positive semi-definite kernel."
        )
    n_blocks = -(-size // _LARGEST_FACTORISED)
    blocks = (np.arange(first, size, n_blocks) for first in range(n_blocks))
    return max(asymmetry, *(_least_rounding(tiles(rows, rows), diagonal[rows]) for rows in blocks))


def _least_rounding(K: Array, diagonal: Array) -> float:
    is_zero = diagonal == 0
    if (diagonal < 0).any() or K[is_zero].any():
        raise not_psd()
    roots = np.sqrt(np.where(is_zero, 1.0, diagonal))
    K /= roots
    K /= roots[:, None]
    for rounding in _ROUNDINGS:
        check_cancelled()
        np.fill_diagonal(K, 1 + rounding)
        try:
            cholesky(K)
        except (LinAlgError, ValueError):
            continue
        return rounding
    raise not_psd()
