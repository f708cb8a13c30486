"""bound_scorer, with which scikit-learn's searches choose by the bound."""

import inspect
from typing import Any

from sklearn.pipeline import Pipeline

from pbsvm._typing import Column, Estimator, Table
from pbsvm.data.options import check_scaled
from pbsvm.estimator import PriorSVC
from pbsvm.plain_svc import svc_bound
from pbsvm.svm_bounds.request import make_request


def bound_scorer(**options: Any) -> Any:
    """Make a scorer that gives a fit the score ``-bound(**options).error_bound``.

    A search with it picks the tightest bound, which need not be the lowest error. Quote the bound
    of the refitted winner, with the same options: it allows for the search.

    A bound comes from the training rows, and ignores the test rows. So the best ``cv`` is one split
    that trains on every row, as in the example. An ``SVC`` keeps no rows, and needs that ``cv``.

    Parameters
    ----------
    **options
        For `PriorSVC.bound` or `svc_bound`. `groups` is not among them, as a fold has only some of
        the rows. Pass it to the winner's bound, or use `BoundSearch`.

    Returns
    -------
    callable
        For ``scoring``, in a search of a `PriorSVC`, an ``SVC`` or a pipeline that ends in one.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.model_selection import GridSearchCV
    >>> from pbsvm import PriorSVC, bound_scorer
    >>> X, y = make_moons(500, noise=0.2, random_state=0)
    >>> every_row = [(np.arange(500), np.arange(500))]
    >>> grid = {"eta": [0, 10], "C": [0.1, 1]}
    >>> search = GridSearchCV(PriorSVC(), grid, scoring=bound_scorer(), cv=every_row).fit(X, y)
    >>> bool(search.best_estimator_.bound().error_bound == -search.best_score_)
    True
    """
    # A search would turn an error into a score of NaN, so the options are checked now.
    if "groups" in options:
        raise ValueError(
            "bound_scorer takes no groups, as a fold has only some of the rows. Pass them to the "
            "winner's bound(), or to BoundSearch.fit."
        )
    known = list(inspect.signature(PriorSVC.bound).parameters)[1:]
    if unknown := sorted(options.keys() - set(known)):
        raise TypeError(f"bound_scorer takes the options of PriorSVC.bound; got {unknown}.")
    given: dict[str, Any] = {"prior": "expectation", "method": "auto"}
    given |= {name: value for name, value in options.items() if value is not None}
    check_scaled(given.pop("scaled", "auto"))
    make_request(**given)
    return BoundScorer(options)


class BoundScorer:
    """A search holds its scorer, so pickles name this class."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options

    def __call__(
        self, estimator: Estimator, X: Table, y: Column, sample_weight: Column = None
    ) -> float:
        """A search passes on its sample weights, which no bound uses."""
        last = estimator
        while isinstance(last, Pipeline):
            last = last[-1]
        if isinstance(last, PriorSVC):
            return -last.bound(**self.options).error_bound
        if tuple(getattr(last, "shape_fit_", [len(y)]))[0] != len(y):
            raise ValueError(
                "bound_scorer needs an SVC's training rows. Give the search "
                "cv=[(np.arange(len(y)), np.arange(len(y)))]."
            )
        return -svc_bound(estimator, X, y, **self.options).error_bound

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return f"bound_scorer({options})"
