"""The methods of `compare`, side by side."""

from typing import Self

import numpy as np

from pbsvm.plotting.base import BLUE, ORANGE, Axes, Display, literal
from pbsvm.reports import printout
from pbsvm.reports.comparison import Comparison


class ComparisonDisplay(Display):
    """Each method's error bound as a bar, with its Gibbs bound and its test error.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.

    Attributes
    ----------
    ax_, figure_, bars_ : matplotlib objects

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from pbsvm import PriorSVC, compare
    >>> from pbsvm.plotting import ComparisonDisplay
    >>> table = compare(*make_moons(100, noise=0.1, random_state=0), estimator=PriorSVC(gamma=2))
    >>> display = ComparisonDisplay.from_comparison(table)
    """

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison

    @classmethod
    def from_comparison(cls, comparison: Comparison, *, ax: Axes = None) -> Self:
        """Plot the result of `compare`.

        Parameters
        ----------
        comparison : Comparison
            The result.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        self
            The display, which has `ax_` and `figure_`.
        """
        return cls(comparison).plot(ax)

    def _draw(self, ax: Axes) -> None:
        rows = self.comparison
        places = np.arange(len(rows))
        bounds = [row.error_bound for row in rows]
        self.bars_ = ax.barh(places, bounds, 0.6, color=ORANGE, label="bound on predict()")
        ax.bar_label(self.bars_, [printout.up(bound) for bound in bounds], padding=6)
        marks = {"Gibbs bound": ("gibbs_bound", "|", BLUE), "test error": ("test_error", "o", "k")}
        for label, (name, marker, colour) in marks.items():
            values = np.array([getattr(row, name) for row in rows], float)
            if not np.isnan(values).all():
                size = 14 if marker == "|" else 6
                ax.plot(values, places, marker, color=colour, ms=size, mew=2, label=label)
        ax.set_yticks(places, [literal(row.method) for row in rows])
        ax.set(xlim=(0, 1.2 * max(bounds)), ylim=(len(rows) - 0.5, -0.5), xlabel="Error")
        holds = "All rows hold together" if rows.share_delta else "Each row holds alone"
        title = f"{holds} with {printout.confidence(rows.delta)} confidence"
        ax.set_title(title, fontsize="medium")
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(loc="best", frameon=False)
