"""An origin and a unit for each column, taken from uncounted rows alone.

A scaler cancels in (x − mean) / √variance, so those coordinates carry no trace of it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.data.sample import Sample
from pbsvm.data.scaling import column_ends, column_moments


@dataclass(frozen=True)
class Units:
    #: For each column, its mean and its variance v over the anchors.
    means: Array
    variances: Array
    #: Marks the rows that are left out of the bound because they set the scale of a column that is
    #: constant on the anchors.
    named: Array


@np.errstate(over="ignore", invalid="ignore")
def units_of(sample: Sample, is_anchor: Array) -> Units:
    """There must be an anchor. A column that is constant on all r of them has no variance there.

    The first other draw in which it differs, by some amount Δ, is then named, and v = Δ² / r. If
    none differs, v = 1.
    """
    anchors = sample.X[np.flatnonzero(is_anchor)]
    means, variances = column_moments(anchors)
    lowest, highest = column_ends(anchors)
    constant = np.flatnonzero(lowest == highest)
    means[constant] = lowest[constant]
    variances[constant] = 1.0

    others = np.flatnonzero(~is_anchor)
    others = others[np.argsort(sample.draws[others], kind="stable")]
    differences = _differences(sample.X[:, constant][others], lowest[constant])
    differs = np.diff(differences.indptr) > 0
    firsts = differences.indptr[:-1][differs]
    variances[constant[differs]] = differences.data[firsts] ** 2 / anchors.shape[0]
    named_draws = sample.draws[others[differences.indices[firsts]]]
    return Units(means, variances, np.isin(sample.draws, named_draws))


def _differences(X: Matrix, values: Array) -> Matrix:
    """X less a value for each column, stored by column with no zeros and with ascending rows."""
    if sparse.issparse(X):
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        differences = sparse.csc_array(X - ones @ sparse.csr_array(values[None]))
    else:
        differences = sparse.csc_array(X - values)
    differences.eliminate_zeros()
    differences.sort_indices()
    return differences
