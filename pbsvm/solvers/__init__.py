"""Solvers of the dual problem. Each is imported on first use, as numba and cvxpy load slowly."""

import numpy as np

from pbsvm._typing import Matrix
from pbsvm.kernels.matrices import count_non_zeros
from pbsvm.runtime.loading import load
from pbsvm.solvers.problem import Options, Problem, Solution

SOLVERS = ("auto", "dual", "cvxpy")
CVXPY_MOST_ROWS = 3000
# Newton's method factorises a matrix with a row and a column for each feature.
_NEWTON_MOST_FEATURES = 600
_NEWTON_WORK_PER_ENTRY = 3000


def check_size(solver: str, n_rows: int) -> None:
    if solver == "cvxpy" and n_rows > CVXPY_MOST_ROWS:
        raise ValueError(
            f'solver="cvxpy" holds the whole kernel matrix and takes at most {CVXPY_MOST_ROWS} '
            f'rows; got {n_rows}. Use solver="dual", which solves the same problem.'
        )


def _suits_newton(X: Matrix) -> bool:
    """Whether a dense Hessian is affordable. Dense and sparse copies of X get the same answer."""
    n_rows, n_features = X.shape
    if n_features > _NEWTON_MOST_FEATURES:
        return False
    if n_features**2 <= _NEWTON_WORK_PER_ENTRY or n_rows * n_features**2 <= 2e9:
        return True
    return n_rows * n_features**2 <= _NEWTON_WORK_PER_ENTRY * count_non_zeros(X)


def solve(solver: str, problem: Problem, options: Options) -> Solution:
    gram = problem.gram
    if not problem.costs.any():
        return Solution(problem.start, problem.start_scores, 0, True)
    if solver == "cvxpy":
        module = "cvxpy_qp"
    elif gram.kernel.is_linear:
        module = "newton" if _suits_newton(gram.X) else "coordinate"
    else:
        module = "working_set"
    # The caller checks the result, and names an overflow there.
    with np.errstate(over="ignore", invalid="ignore"):
        return load(f"{__name__}.{module}").solve(problem, options)
