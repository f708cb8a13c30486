"""The hold-out bound, for any classifier with a test set."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length

from pbsvm import statements
from pbsvm._typing import Array
from pbsvm.bounds.certificate import Certificate
from pbsvm.bounds.holdout import holdout_terms
from pbsvm.bounds.request import check_delta
from pbsvm.bounds.terms import Terms
from pbsvm.certification import baseline_error
from pbsvm.fingerprint import as_table, fingerprint
from pbsvm.labels import as_labels, label_indices, plain
from pbsvm.seen_rows import check_unseen


def holdout_bound(
    fitted_classifier: Any,
    X_test: Any,
    y_test: Any,
    delta: float = 0.05,
    per_class: bool = False,
) -> Certificate:
    """The Clopper–Pearson bound on any fitted classifier's error.

    Parameters
    ----------
    fitted_classifier : object with a ``predict`` method
    X_test, y_test : array-like
        Rows that played no part in training, preprocessing or choosing the classifier.
    delta : float, default=0.05
    per_class : bool, default=False
        Also bound the error within each class, sharing delta evenly.

    Returns
    -------
    Certificate
        Its `error_bound`, which ``float()`` also gives, is the figure.
    """
    delta, y = check_delta(delta), as_labels(y_test)
    if not len(y):
        raise ValueError("y_test has no rows. A hold-out bound needs at least one.")
    check_consistent_length(X_test, y)
    predicted = as_labels(fitted_classifier.predict(X_test))
    known = np.asarray(getattr(fitted_classifier, "classes_", predicted))
    if len({isinstance(labels[0], str) for labels in (y, predicted)}) > 1:
        raise ValueError(
            f"y_test has labels such as {plain(y[0])!r}, but the classifier predicts labels such "
            f"as {plain(predicted[0])!r}. Encode both alike."
        )
    notes = check_unseen(fitted_classifier, X_test, "X_test")
    classes = np.union1d(known, y)
    labels, is_wrong = label_indices(y, classes), predicted != y

    def terms(rows: Array) -> Terms:
        shares = len(classes) if per_class else 0
        return holdout_terms(int(is_wrong[rows].sum()), int(rows.sum()), delta, shares)

    overall = terms(np.ones(len(y), bool))
    by_class = {plain(c): terms(labels == i) for i, c in enumerate(classes if per_class else ())}
    assumptions = [
        statements.INDEPENDENT_ROWS,
        statements.FIXED_FEATURES,
        statements.UNTOUCHED_TEST_ROWS,
    ]
    return Certificate(
        error_bound=overall.bound,
        gibbs_bound=overall.bound,
        class_bounds={label: entry.bound for label, entry in by_class.items()},
        delta=delta,
        n_samples=len(y),
        prior="holdout",
        form="exact",
        error_terms=overall,
        gibbs_terms=overall,
        class_terms=by_class,
        n_errors=int(is_wrong.sum()),
        baseline_error=baseline_error(labels),
        n_classes=len(classes),
        assumptions=(*assumptions, *[statements.KNOWN_CLASSES] * bool(per_class)),
        notes=notes + statements.notes_on_rows(as_table(X_test)[0]),
        estimator=type(fitted_classifier).__name__,
        settings=plain(fitted_classifier.get_params(deep=False))
        if hasattr(fitted_classifier, "get_params")
        else {},
        fingerprint=fingerprint(X_test, y),
    )
