"""Solvers of the dual problem. Each is imported on first use, as numba and cvxpy load slowly."""

from functools import partial

import numpy as np

from pbsvm.runtime.loading import load
from pbsvm.runtime.threads import map_long_tasks
from pbsvm.svm.solvers.hessian import is_affordable, is_small
from pbsvm.svm.solvers.problem import LEAST_THREADED_ROWS, LinearRows, Options, Problem, Solution

SOLVERS = ("auto", "dual", "cvxpy")
CVXPY_MOST_ROWS = 3000


def check_size(solver: str, n_rows: int) -> None:
    if solver == "cvxpy" and n_rows > CVXPY_MOST_ROWS:
        raise ValueError(
            f'solver="cvxpy" holds the whole kernel matrix and takes at most {CVXPY_MOST_ROWS} '
            f'rows; got {n_rows}. Use solver="dual", which solves the same problem.'
        )


def solve_each(solver: str, problems: list[Problem], options: Options) -> list[Solution]:
    """Solve problems that have the same kernel matrix and costs."""
    gram = problems[0].gram
    if not problems[0].costs.any():
        return [Solution(problem.start, problem.start_scores, 0, True) for problem in problems]
    # The caller checks the result, and names an overflow there.
    with np.errstate(over="ignore", invalid="ignore"):
        if solver == "cvxpy":
            return [load(f"{__name__}.cvxpy_qp").solve(problem, options) for problem in problems]
        if not gram.kernel.is_linear:
            return load(f"{__name__}.working_set").solve_each(problems, options)
        module = "newton" if is_affordable(gram.X) else "coordinate"
        solve = partial(load(f"{__name__}.{module}").solve, options=options, rows=LinearRows(gram))
        # Newton's method on a large table spends the threads on its own products.
        is_serial = module == "coordinate" or is_small(gram.X)
        if is_serial and gram.size >= LEAST_THREADED_ROWS:
            return map_long_tasks(solve, problems)
        return list(map(solve, problems))
