"""Solvers of the dual problem. Each is imported on first use, as numba and cvxpy load slowly."""

import numpy as np

from pbsvm.runtime.loading import load
from pbsvm.solvers.hessian import is_affordable
from pbsvm.solvers.problem import Options, Problem, Solution

SOLVERS = ("auto", "dual", "cvxpy")
CVXPY_MOST_ROWS = 3000


def check_size(solver: str, n_rows: int) -> None:
    if solver == "cvxpy" and n_rows > CVXPY_MOST_ROWS:
        raise ValueError(
            f'solver="cvxpy" holds the whole kernel matrix and takes at most {CVXPY_MOST_ROWS} '
            f'rows; got {n_rows}. Use solver="dual", which solves the same problem.'
        )


def solve(solver: str, problem: Problem, options: Options) -> Solution:
    gram = problem.gram
    if not problem.costs.any():
        return Solution(problem.start, problem.start_scores, 0, True)
    if solver == "cvxpy":
        module = "cvxpy_qp"
    elif gram.kernel.is_linear:
        module = "newton" if is_affordable(gram.X) else "coordinate"
    else:
        module = "working_set"
    # The caller checks the result, and names an overflow there.
    with np.errstate(over="ignore", invalid="ignore"):
        return load(f"{__name__}.{module}").solve(problem, options)
