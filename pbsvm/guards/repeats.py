"""A sign of dependent rows: many more near-copies than the columns' own spread would produce."""

import numpy as np
from scipy import sparse

from pbsvm._typing import Array, Matrix
from pbsvm.data.fingerprint import as_table
from pbsvm.data.matrices import column_spreads
from pbsvm.data.overlap import hash_rows
from pbsvm.data.sample import Sample

# Values are rounded to this share of their column's standard deviation before rows are compared.
_CELL = 0.01
_LEAST_SHARE = 0.02
_TIMES_CHANCE = 10
_SUBSAMPLE_ENTRIES = 2**20


def notes_on_repeats(sample: Sample, kind: str = "rows") -> tuple[str, ...]:
    """A note if the rows, which the note calls `kind`, look like copies of each other."""
    X, labels = as_table(sample.X)[0], sample.labels
    if sample.is_grouped:  # The rows within one group may well repeat.
        X, labels, kind = X[sample.first_rows], labels[sample.first_rows], f"groups' first {kind}"
    if not (repeats := _surplus_repeats(X, labels)):
        return ()
    return (
        f"{repeats} of the {len(labels)} {kind} are duplicates or near-duplicates of others. This "
        "is only a hint, as counts and categories can repeat by chance. But the certificate "
        "assumes independent rows: if these are copies, drop them, and if they are repeated "
        "subjects, give each subject one group.",
    )


def _surplus_repeats(X: Matrix, labels: Array) -> int:
    """The rows that repeat an earlier one, or 0 if chance could account for them."""
    n_rows = X.shape[0]
    step = max(min(X.size // _SUBSAMPLE_ENTRIES, n_rows // 200), 1)
    subsample, labels = X[::step], labels[::step]
    with np.errstate(all="ignore"):
        widths = _CELL * column_spreads(subsample)
        widths = np.where((widths > 0) & (widths < np.inf), widths, _CELL)
        hashes = hash_rows(X, lambda values, columns: np.rint(values / widths[columns]))
        counts = np.unique(hashes, return_counts=True)[1]
        repeats = n_rows - len(counts)
        if repeats < max(3, _LEAST_SHARE * n_rows):
            return 0
        # Columns that are independent within each class are not so overall. By Cauchy and Schwarz,
        # this covers pairs from one class and from two.
        table, chance = sparse.csr_array(subsample), 0.0
        for rows in (np.flatnonzero(labels == label) for label in np.unique(labels)):
            within_class = _collision_chance(table[rows], widths) if len(rows) > 1 else 0.0
            chance += len(rows) / len(labels) * np.sqrt(within_class)
    observed = counts @ (counts - 1.0) / (n_rows * (n_rows - 1.0))
    return repeats if observed > _TIMES_CHANCE * chance**2 or len(counts) == 1 else 0


def _collision_chance(X: Matrix, widths: Array) -> float:
    """The chance that two rows agree in every column, were the columns independent."""
    n_rows, n_columns = X.shape
    cells = np.rint(X.data / widths[X.indices])
    columns, cells = X.indices[cells != 0], cells[cells != 0]
    values, ranks = np.unique(cells, return_inverse=True)
    keys, counts = np.unique(columns.astype(np.int64) * len(values) + ranks, return_counts=True)
    zeros = n_rows - np.bincount(columns, minlength=n_columns)
    pairs = np.bincount(keys // max(len(values), 1), counts * (counts - 1.0), n_columns)
    return float(np.prod((pairs + zeros * (zeros - 1.0)) / (n_rows * (n_rows - 1.0))))
