"""Checks for the ways in which a certificate goes false, with a file for each kind of leak.

A guard refuses what is plainly void, and returns notes on what only may be. The routes call the
guards by the names here alone.
"""

from pbsvm.guards.batches import check_batches, check_steps
from pbsvm.guards.fit_params import check_fit_params
from pbsvm.guards.fitted_state import find_fitted, refuse_fitted
from pbsvm.guards.overrides import check_predict, is_overridden
from pbsvm.guards.repeats import notes_on_repeats
from pbsvm.guards.row_order import notes_on_order
from pbsvm.guards.seen_rows import check_unseen, notes_on_missing_groups, remember_rows
from pbsvm.guards.unlabeled import check_unlabeled

__all__ = [
    "check_batches",
    "check_fit_params",
    "check_predict",
    "check_steps",
    "check_unlabeled",
    "check_unseen",
    "find_fitted",
    "is_overridden",
    "notes_on_missing_groups",
    "notes_on_order",
    "notes_on_repeats",
    "refuse_fitted",
    "remember_rows",
]
