"""The bound over a grid of η and C."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.validation import check_is_fitted

from pbsvm._typing import Array, Estimator
from pbsvm.estimator import PriorSVC
from pbsvm.plotting.base import TITLES, Axes, Display, check_figure
from pbsvm.reports import printout
from pbsvm.search import BoundSearch
from pbsvm.svm import state
from pbsvm.tuning.grid import last_step
from pbsvm.wrapping.parts import split_model

#: The η, the C and the bound of one candidate.
_Cell = tuple[float, float, float]


def _search_cells(search: BoundSearch, figure: str, options: dict[str, Any]) -> list[_Cell]:
    if options:
        raise TypeError(f"A BoundSearch has its bounds already; got the options {list(options)}.")
    results = search.results_
    bounds = np.where(results.get("pruned", False), np.nan, results[figure])
    return list(zip(results["eta"], results["C"], bounds, strict=True))


def _refitted_cells(search: GridSearchCV, figure: str, options: dict[str, Any]) -> list[_Cell]:
    """GridSearchCV keeps only its winner, but that holds the rows to fit the others on."""
    best = getattr(search, "best_estimator_", None)
    if not isinstance(split_model(best).classifier, PriorSVC):
        raise ValueError("This plots a GridSearchCV with refit=True on a PriorSVC or its pipeline.")
    prefix, svc = last_step(best)
    candidates = search.cv_results_["params"]
    if not all(name.startswith(prefix) for params in candidates for name in params):
        raise ValueError(
            "This plots a grid of the PriorSVC's own hyperparameters. Use BoundSearch."
        )
    fit = state.load(svc)
    weights = options.pop("sample_weight", None)
    # The refits are in no pipeline, so the winner answers for the steps.
    svc.bound(**options)
    if fit.scaler:
        options["scaled"] = True
    cells = []
    for params in candidates:
        unprefixed = {name.removeprefix(prefix): value for name, value in params.items()}
        other = clone(last_step(search.estimator)[1]).set_params(**unprefixed)
        other.fit(fit.sample.X, fit.sample.y, weights, fit.sample.reserved)
        cells.append((other.eta_, other.C, getattr(other.bound(**options), figure)))
    return cells


@dataclass(kw_only=True, eq=False, repr=False)
class BoundGridDisplay(Display):
    """A heat map of the bound over η and C.

    Parameters
    ----------
    etas, Cs : sequence of float
        The values along the two axes.
    bounds : ndarray of shape (len(etas), len(Cs))
        NaN where a pair was not tried.
    figure : {"error_bound", "gibbs_bound"}, default="error_bound"
        The bound that is shown.

    Attributes
    ----------
    ax_, figure_, im_ : matplotlib objects

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from pbsvm import BoundSearch, PriorSVC
    >>> from pbsvm.plotting import BoundGridDisplay
    >>> search = BoundSearch(PriorSVC(), {"eta": [0, 10], "C": [0.1, 1]})
    >>> display = BoundGridDisplay.from_estimator(search.fit(*make_moons(500, random_state=0)))
    """

    etas: Sequence[float]
    Cs: Sequence[float]
    bounds: Array
    figure: str = "error_bound"

    def __post_init__(self) -> None:
        check_figure(self.figure)

    @classmethod
    def from_estimator(
        cls, estimator: Estimator, *, figure: str = "error_bound", ax: Axes = None, **options: Any
    ) -> Self:
        """Plot a fitted search. Each cell is the tightest over the grid's other hyperparameters.

        Parameters
        ----------
        estimator : BoundSearch, or GridSearchCV on a PriorSVC or its pipeline
            A GridSearchCV's candidates are each fitted again and certified.
        figure : {"error_bound", "gibbs_bound"}, default="error_bound"
            The bound to plot.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **options
            For a GridSearchCV: those of `bound`, and any `sample_weight` that it was asked.

        Returns
        -------
        self
            The display, which has `ax_` and `figure_`.
        """
        if not isinstance(estimator, BoundSearch | GridSearchCV):
            raise ValueError(
                f"This plots a fitted BoundSearch or GridSearchCV; got {type(estimator).__name__}."
            )
        check_is_fitted(estimator)
        check_figure(figure)
        cells_of = _search_cells if isinstance(estimator, BoundSearch) else _refitted_cells
        cell_etas, cell_Cs, values = zip(*cells_of(estimator, figure, options), strict=True)
        etas, rows = np.unique(cell_etas, return_inverse=True)
        Cs, columns = np.unique(cell_Cs, return_inverse=True)
        bounds = np.full((len(etas), len(Cs)), np.nan)
        np.fmin.at(bounds, (rows, columns), values)
        return cls(etas=etas.tolist(), Cs=Cs.tolist(), bounds=bounds, figure=figure).plot(ax)

    def _size(self) -> tuple[float, float]:
        return max(6.4, 2 + 0.7 * len(self.Cs)), 4.8

    def _draw(self, ax: Axes) -> None:
        self.im_ = ax.imshow(self.bounds, origin="lower", aspect="auto", cmap="Blues")
        self.figure_.colorbar(self.im_, ax=ax, label=TITLES[self.figure])
        # A bold label of six characters is about 4.5 times as wide as its font's size.
        cell_width = ax.get_window_extent().width * 72 / self.figure_.dpi / len(self.Cs)
        size = min(9.0, cell_width / 4.5)
        for row, column in np.argwhere(~np.isnan(self.bounds)):
            value = float(self.bounds[row, column])
            colour = "white" if self.im_.norm(value) > 0.55 else "black"
            weight = "bold" if value == np.nanmin(self.bounds) else "normal"
            text = ax.text(column, row, printout.up(value), ha="center", va="center")
            text.set(fontsize=size, color=colour, weight=weight)
        labels = [f"{C:.4g}" for C in self.Cs]
        ax.set_xticks(range(len(self.Cs)), labels, fontsize=min(10.0, 1.2 * size))
        ax.set_yticks(range(len(self.etas)), [f"{eta:.5g}" for eta in self.etas])
        ax.set(xlabel="C", ylabel="η")
