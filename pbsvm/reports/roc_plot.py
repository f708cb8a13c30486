"""The ROC curve of the held-out scores: the points that a certificate stores, and their picture."""

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.record import Record

# So many steps along the curve keep the stored one within 0.04 of the whole one.
_N_STEPS = 50
# The side of the plot, and the margin to its left and below it, in pixels.
_SIDE = 150
_MARGIN = 36


def roc_counts(first: Array, second: Array, cut: float) -> tuple[tuple[int, int], ...]:
    """At some thresholds, the rows of each class that reach it. The scores are sorted."""
    thresholds = np.r_[np.inf, np.union1d(first, second)[::-1]]
    counts = np.column_stack([len(s) - s.searchsorted(thresholds) for s in (first, second)])
    along = (counts / counts[-1]).sum(axis=1)
    # Tied scores make one long step, of which both ends are kept.
    ends = along.searchsorted(np.linspace(0, 2, _N_STEPS + 1))
    starts = ends[np.diff(along, prepend=0)[ends] > 2 / _N_STEPS] - 1
    kept = np.unique(np.r_[ends, starts, np.sum(thresholds >= cut) - 1])
    return tuple(map(tuple, counts[kept].tolist()))


def roc_plot(cert: Record) -> str:
    """An SVG with the model's operating point, which is empty if there is no curve."""
    if not cert.roc_counts:
        return ""
    operating = [row[1] for row in cert.confusion]
    rates = np.array([*cert.roc_counts, operating]) / cert.roc_counts[-1]
    if cert.sides()[0] == cert.classes[0]:
        rates = 1 - rates[:, ::-1]
    *curve, (x, y) = np.column_stack([rates[:, 0], 1 - rates[:, 1]]) * _SIDE
    points = " ".join(f"{across:.1f},{down:.1f}" for across, down in curve)
    marks = [
        f'<path d="M0 0H{_SIDE}V{_SIDE}H0ZM0 {_SIDE}L{_SIDE} 0" fill="none" stroke="#8886"/>',
        f'<polyline points="{points}" fill="none" stroke="currentColor" stroke-width="1.5"/>',
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="#e07b1a"/>',
        f'<text x="{_SIDE / 2}" y="{_SIDE + 27}">1 - specificity</text>',
        f'<text transform="rotate(-90)" x="{-_SIDE / 2}" y="-26">sensitivity</text>',
    ]
    for tick in (0, 0.5, 1):
        marks.append(f'<text x="{tick * _SIDE}" y="{_SIDE + 13}">{tick}</text>')
        marks.append(f'<text x="-12" y="{(1 - tick) * _SIDE + 4}">{tick}</text>')
    size = _SIDE + _MARGIN + 8
    return (
        f'<svg role="img" aria-label="ROC curve" width="{size}" height="{size}" '
        f'viewBox="{-_MARGIN} -8 {size} {size}" font-size="11" text-anchor="middle" '
        f'fill="currentColor">{"".join(marks)}</svg>'
    )
