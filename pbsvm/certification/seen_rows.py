"""Whether rows that are said to be new are those that a model was fitted on."""

import warnings
from typing import Any

import numpy as np

from pbsvm.data.overlap import Overlap, comparable
from pbsvm.fitting import state, steps


def features_row_by_row(model: Any, X: Any) -> tuple[Any, Any]:
    """X as the last step sees it, and that step. Steps that look at the batch are refused."""
    transformers, classifier = steps.unwrap(model)
    features = steps.transform(transformers, X) if transformers else X
    is_unsteady = bool(transformers) and steps.depends_on_batch(transformers, X, features)
    # Fresh noise on each row leaves the rows independent.
    if is_unsteady and not steps.is_random(transformers, X):
        raise ValueError(
            "These transformers cannot be certified: a row's output depends on the other rows in "
            "its batch. Learn such statistics in fit, as StandardScaler does."
        )
    return features, classifier


def check_unseen(model: Any, X: Any, name: str) -> tuple[str, ...]:
    """Refuse the model's own training rows, and return a note if many of X seem to be among them.

    Only an SVM shows its rows.
    """
    features, classifier = features_row_by_row(model, X)
    if isinstance(classifier, state.KeepsFit):
        known = state.kernel_and_rows(classifier)[1]
        positions, n_trained = np.arange(known.shape[0]), known.shape[0]
    elif hasattr(classifier, "shape_fit_") and hasattr(classifier, "support_vectors_"):
        known, positions = classifier.support_vectors_, classifier.support_
        n_trained = classifier.shape_fit_[0]
    else:
        return ()
    rows = comparable(features)
    if not known.shape[0]:  # precomputed: only the training rows' own matrix is symmetric
        is_square = rows.shape == (n_trained, n_trained) and rows.max() > rows.min()
        if is_square and n_trained > 3 and abs(rows - rows.T).max() <= 1e-6 * abs(rows).max():
            raise _training_rows(name)
        return ()
    if rows.shape[1] != known.shape[1]:
        return ()
    overlap = Overlap(rows, comparable(known), n_trained)
    is_surprising = overlap.is_surprising
    if overlap.is_at(positions) or (is_surprising and overlap.is_whole):
        raise _training_rows(name)
    if not is_surprising:
        return ()
    note = (
        f"{overlap.count} of the {rows.shape[0]} rows of {name} are among the model's training "
        "rows, far more than chance explains. The certificate is void if it was fitted on them."
    )
    warnings.warn(note, UserWarning, stacklevel=3)
    return (note,)


def _training_rows(name: str) -> ValueError:
    return ValueError(
        f"{name} holds the training rows that the model was fitted on, so the bound would be "
        "false. Pass rows that it never saw. To certify an SVM from its training rows, use "
        "PriorSVC.bound, svc_bound or BoundSearch."
    )
