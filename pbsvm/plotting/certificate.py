"""A certificate's bounds beside the observed rates."""

import textwrap
from typing import Self

import numpy as np

from pbsvm.plotting.base import BLUE, ORANGE, Axes, Display, literal
from pbsvm.reports import figures, printout
from pbsvm.reports.certificate import Certificate

# A taller forest plot could not be drawn or read.
_MOST_FIGURES = 400


class CertificateDisplay(Display):
    """A forest plot: each observed rate, with a line to the bound on the true one.

    Errors have upper bounds, and rates such as sensitivity have lower ones. The lines are those of
    `Certificate.figures`, up to the first 400.

    Parameters
    ----------
    certificate : Certificate
        The one to show.

    Attributes
    ----------
    ax_, figure_, observed_, bounds_ : matplotlib objects

    Examples
    --------
    >>> from pbsvm import certify_predictions
    >>> from pbsvm.plotting import CertificateDisplay
    >>> y_true = [0, 1] * 100
    >>> cert = certify_predictions(y_true, [1] * 8 + y_true[8:], per_class=True)
    >>> display = CertificateDisplay.from_certificate(cert)
    """

    def __init__(self, certificate: Certificate) -> None:
        self.certificate = certificate

    @classmethod
    def from_certificate(cls, certificate: Certificate, *, ax: Axes = None) -> Self:
        """Plot a certificate's bounds.

        Parameters
        ----------
        certificate : Certificate
            The one to show.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        self
            The display, which has `ax_` and `figure_`.
        """
        return cls(certificate).plot(ax)

    def _names(self) -> list[str]:
        cert = self.certificate
        lines = figures.lines(cert)[:_MOST_FIGURES]
        names = (f"{line.name} ({line.n_samples} {cert.unit}s)" for line in lines)
        return [textwrap.fill(name, 48, max_lines=3) for name in names]

    def _size(self) -> tuple[float, float]:
        names = self._names()
        n_lines = max(name.count("\n") for name in names) + 1
        return 8, 1.6 + len(names) * (0.14 + 0.17 * n_lines)

    def _draw(self, ax: Axes) -> None:
        cert = self.certificate
        every_line = figures.lines(cert)
        lines = every_line[:_MOST_FIGURES]
        places = np.arange(len(lines))
        observed = np.array([line.observed for line in lines], float)
        bounds = np.array([line.bound for line in lines])
        ax.hlines(places, observed, bounds, color=ORANGE, linewidth=2)
        rate = "mean over groups" if cert.averages_groups else "observed"
        label = f"{rate}, {figures.observed_on(cert)}"
        (self.observed_,) = ax.plot(observed, places, "o", color=BLUE, clip_on=False, label=label)
        (self.bounds_,) = ax.plot(bounds, places, "|", color="black", ms=10, mew=2, label="bound")
        top = np.nanmax([observed, bounds]) or 1.0
        for place, line, end in zip(places, lines, np.fmax(observed, bounds), strict=True):
            text = ax.annotate(line.guarantee, (end, place), (7, 0), textcoords="offset points")
            text.set(va="center", fontsize="small")
        ax.set_yticks(places, list(map(literal, self._names())), fontsize="small")
        ax.set(xlim=(0, 1.3 * top), ylim=(len(lines) - 0.5, -0.5))
        ax.set_xticks([tick for tick in ax.get_xticks() if tick <= min(1.3 * top, 1.001)])
        ax.set_xlabel("Rate" if any(line.is_lower for line in lines) else "Error rate")
        title = f"All bounds hold with {printout.confidence(cert.delta)} confidence"
        if len(lines) < len(every_line):
            title += f"; the first {len(lines)} of {len(every_line)} are shown"
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, title=title)
        ax.spines[["top", "right"]].set_visible(False)
