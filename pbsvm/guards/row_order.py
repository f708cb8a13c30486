"""Orders that mislead: sorted rows under a fixed seed, and columns whose index is not X's."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.stats import rankdata

from pbsvm.data.frames import index_of, is_reordering
from pbsvm.data.sample import Sample
from pbsvm.guards.notes import warned

# A correlation of this many standard errors has a chance of under one in 100,000.
_STANDARD_ERRORS = 4.5


def notes_on_order(sample: Sample) -> tuple[str, ...]:
    """A note if the order of the draws has to do with their labels or their sizes."""
    sign = _runs_of_labels(sample) or _trend_in_sizes(sample)
    if sign is None:
        return ()
    if sample.is_grouped:
        return (
            f"{sign}, so the groups' names seem to be sorted by their content. A fixed seed then "
            "picks groups by their content, and the confidence may not hold. Rename the groups at "
            "random, or draw random_state at random, and do so only once.",
        )
    return (
        f"{sign}, so the rows seem to be sorted. A fixed seed then picks fixed positions, and the "
        "confidence may not hold. Shuffle the rows, or draw random_state at random, and do so only "
        "once.",
    )


def _runs_of_labels(sample: Sample) -> str | None:
    labels = sample.labels[sample.first_rows]
    expected = len(labels) - np.sum(np.bincount(labels) ** 2.0) / len(labels)
    changes = np.count_nonzero(np.diff(labels))
    # The variance of the number of changes is at most half of its mean.
    if changes > expected / 2 or expected - changes < 4 * math.sqrt(expected / 2):
        return None
    return (
        f"The labels come in {changes + 1} runs, where a random order would have about "
        f"{expected + 1:.0f}"
    )


def _trend_in_sizes(sample: Sample) -> str | None:
    """Numbering the groups of shuffled rows as they appear gives the large ones low numbers."""
    sizes = np.bincount(sample.draws)
    if not np.ptp(sizes):
        return None
    correlation = np.corrcoef(rankdata(sizes), np.arange(len(sizes)))[0, 1]
    if abs(correlation) * math.sqrt(len(sizes) - 1) < _STANDARD_ERRORS:
        return None
    return f"The groups with the first names are the {'smaller' if correlation > 0 else 'larger'}"


def notes_on_index(X: Any, **columns: Any) -> tuple[str, ...]:
    """A note for each argument that has X's pandas index in another order."""
    notes: tuple[str, ...] = ()
    for name, column in columns.items():
        parts = column.values() if isinstance(column, Mapping) else [column]
        if any(is_reordering(index_of(X), index_of(part)) for part in parts):
            notes += warned(
                f"{name} has the same index as the rows, but in another order. It was matched to "
                "them by position, as scikit-learn does. To match by index, pass "
                f"{name}.loc[X.index]."
            )
    return notes
