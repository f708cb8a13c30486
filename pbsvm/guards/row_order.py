"""Rows that are sorted, so that a split with a fixed seed is not a random one."""

import math

import numpy as np

from pbsvm.data.sample import Sample


def notes_on_order(sample: Sample) -> tuple[str, ...]:
    """A note if the labels come in far longer runs than those of shuffled rows."""
    labels = sample.labels[sample.first_rows]
    expected = len(labels) - np.sum(np.bincount(labels) ** 2.0) / len(labels)
    changes = np.count_nonzero(np.diff(labels))
    # The variance of the number of changes is at most half of its mean.
    if changes > expected / 2 or expected - changes < 4 * math.sqrt(expected / 2):
        return ()
    return (
        f"The labels come in {changes + 1} runs, where shuffled rows would have about "
        f"{expected + 1:.0f}, so the rows seem to be sorted. A fixed seed then picks fixed "
        "positions, and the confidence may not hold. Shuffle the rows, or draw random_state at "
        "random, and do so only once.",
    )
