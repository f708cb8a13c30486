"""Groups that are named only after some rows were drawn without regard to them."""

from dataclasses import replace
from typing import Any

import numpy as np

from pbsvm.svm.fit import FitState


def regroup(fit: FitState, groups: Any, uses_fitted_priors: bool) -> FitState:
    """The fit with its rows in these groups, unless a draw that matters can have split one."""
    before, sample = fit.sample, fit.sample.grouped(groups)
    if groups is None:
        return fit
    pairs = np.unique(sample.draws * len(sample) + before.draws)
    is_same_partition = len(pairs) == sample.count() == before.count()
    if is_same_partition and (fit.search or fit.learned):
        # The draws keep the numbers by which they were split.
        return replace(fit, sample=replace(before, groups=before.draws))
    if before.is_grouped or (fit.search and before.reserved.any()):
        raise ValueError(
            "The search drew its rows without these groups. Pass them to BoundSearch.fit instead."
        )
    if uses_fitted_priors and fit.learned and (fit.learned.unseen == before.reserved).any():
        raise ValueError(
            "The learned prior's rows were drawn one by one, so they can split a group. Use "
            "BoundSearch.fit(X, y, groups=groups), which draws whole groups."
        )
    return replace(fit, sample=sample, folds=())
