"""What the default search loses by dropping candidates, beside a search that tries them all."""

from unittest import mock

import datasets
import numpy as np
import reporting
from joblib import Parallel, delayed

from pbsvm import BoundSearch

#: By the search's method: sizes at which it drops candidates, and the tasks that have them.
N_ROWS = {None: 12_000, "auto": 4500}
TASKS = {None: ("magic", "letter", "chequerboard"), "auto": (*datasets.TASKS[2:], "chequerboard")}


def chequerboard(n_rows: int, seed: int) -> datasets.Data:
    """Four squares a side, with one label in twenty flipped."""
    random = np.random.default_rng(seed)
    X = 4 * random.random((n_rows, 2))
    return X, (X.astype(int).sum(axis=1) + (random.random(n_rows) < 0.05)) % 2


@reporting.quietly
def measure(task: str, method: str | None) -> list[tuple[float, float]]:
    """The bound and the test error, with trials and then without."""
    is_drawn = task == "chequerboard"
    n_rows = N_ROWS[method]
    drawn = chequerboard(n_rows, 0), chequerboard(5000, 1)
    train, test = drawn if is_drawn else datasets.split(task, 0, n_rows)

    def search() -> tuple[float, float]:
        model = BoundSearch(method=method).fit(*train)
        return model.certificate_.error_bound, 1 - model.score(*test)

    pruned = search()
    with mock.patch("pbsvm.tuning.pruning.trials", return_value=[]):
        return [pruned, search()]


if __name__ == "__main__":
    for method, tasks in TASKS.items():
        runs = Parallel(-1)(delayed(measure)(task, method) for task in tasks)
        pruned, whole = zip(*runs, strict=True)
        reporting.header(f"Error bound (test error), method={method!r}", ["", *tasks])
        reporting.row("default", *map(reporting.bound_and_error, pruned))
        reporting.row("every candidate", *map(reporting.bound_and_error, whole))
        reporting.row("loss", *(f"{first[0] / second[0] - 1:.1%}" for first, second in runs))
