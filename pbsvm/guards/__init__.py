"""Checks for the ways in which a certificate goes false.

A guard refuses what is plainly invalid, and returns remarks on what only may be. Other code calls
the guards by the names here alone.
"""

from pbsvm.guards.fitted_state import check_fit_params, refuse_fitted
from pbsvm.guards.given_prior import check_given, refusal_of_prior, refuse_changed_prior
from pbsvm.guards.held_out import (
    check_test_rows,
    classes_of_test,
    observe,
    on_unknown_labels,
    predicted_indices,
)
from pbsvm.guards.nesting import (
    WithholdsCertificate,
    check_nesting,
    refusal_of_steps,
    refusal_of_wrappers,
    ways_to_certify,
)
from pbsvm.guards.pipeline_steps import read_steps
from pbsvm.guards.predict import check_batches, check_steps, check_svm, check_wrapper
from pbsvm.guards.sampling import (
    check_sample,
    refuse_remembered_rows,
    refuse_resamplers,
    refuse_scaled_columns,
    refuse_unlabeled_marks,
    regroup,
)
from pbsvm.guards.unlabeled import Pool, check_unlabeled, observe_unlabeled
