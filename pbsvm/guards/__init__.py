"""Checks for the ways in which a certificate goes false, with a file for each kind of leak.

A guard refuses what is plainly void, and returns notes on what only may be. The routes call the
guards by the names here alone.
"""

from pbsvm.guards.batches import check_batches, check_steps
from pbsvm.guards.fit_params import check_fit_params
from pbsvm.guards.fitted_state import refuse_fitted, refuse_fitted_steps
from pbsvm.guards.given_prior import check_given, refusal_of_prior, refuse_changed_prior
from pbsvm.guards.notes import warned
from pbsvm.guards.overrides import check_svm, check_wrapper
from pbsvm.guards.repeats import notes_on_repeats
from pbsvm.guards.resamplers import refuse_resamplers
from pbsvm.guards.row_order import notes_on_index, notes_on_order
from pbsvm.guards.seen_rows import check_unseen, notes_on_missing_groups
from pbsvm.guards.split_groups import regroup
from pbsvm.guards.unlabeled import check_unlabeled
