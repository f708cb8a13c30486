"""Plain cross-validation of a PriorSVC, for the routes that hold rows out and so tune for free."""

from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, StratifiedKFold

from pbsvm._typing import Array
from pbsvm.data.sample import Sample
from pbsvm.tuning.grid import last_step


def tuned(
    model: Any,
    grid: dict[str, list[float]],
    sample: Sample,
    rows: Array,
    seed: int | None,
    n_jobs: int | None,
    most_folds: int = 5,
    search: Any = GridSearchCV,
) -> Any:
    """A search over the PriorSVC's settings, or the model itself if the rows are too few for one.

    With no seed, the folds follow the order of the rows.
    """
    sizes = [
        sample.count(rows & (sample.labels == label)) for label in np.unique(sample.labels[rows])
    ]
    # A rarer class may be missing from a fold, as long as two are always there.
    n_folds = min(most_folds, sorted(sizes)[-2])
    if n_folds < 3:
        return model
    kind = StratifiedGroupKFold if sample.is_grouped else StratifiedKFold
    cv = kind(n_folds, shuffle=seed is not None, random_state=seed)
    grid = {last_step(model)[0] + name: values for name, values in grid.items()}
    return search(model, grid, cv=cv, n_jobs=n_jobs, error_score="raise")
