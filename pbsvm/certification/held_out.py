"""The certificate of any classifier, from rows that it never saw."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length

from pbsvm._typing import Array
from pbsvm.bounds.holdout import holdout_terms
from pbsvm.certification.issue import Finding, issue, scopes
from pbsvm.data.fingerprint import fingerprint
from pbsvm.data.labels import as_labels, label_indices, plain
from pbsvm.data.sample import Sample
from pbsvm.reports import statements
from pbsvm.reports.certificate import Certificate


def test_sample(classifier: Any, X: Any, y: Any) -> tuple[Sample, Array]:
    """The test rows, with the classes that they or the classifier know, and its predictions."""
    y = as_labels(y)
    if not len(y):
        raise ValueError("y_test has no rows. A hold-out bound needs at least one.")
    check_consistent_length(X, y)
    predicted = as_labels(classifier.predict(X))
    if len({isinstance(labels[0], str) for labels in (y, predicted)}) > 1:
        raise ValueError(
            f"y_test has labels such as {plain(y[0])!r}, but the classifier predicts labels such "
            f"as {plain(predicted[0])!r}. Encode both alike."
        )
    classes = np.union1d(np.asarray(getattr(classifier, "classes_", predicted)), y)
    sample = Sample(X, label_indices(y, classes), classes, np.zeros(len(y), bool))
    return sample, label_indices(predicted, classes)


def certify_held_out(
    model: Any,
    sample: Sample,
    predicted: Array,
    delta: float,
    per_class: bool,
    notes: tuple[str, ...],
) -> Certificate:
    every, is_wrong = scopes(sample, ~sample.reserved, per_class), predicted != sample.labels
    figures = [holdout_terms(s.count(is_wrong), s.size, delta, len(every) - 1) for s in every]
    return issue(
        Finding([*figures], ~sample.reserved, predicted),
        sample,
        delta,
        [statements.UNTOUCHED_TEST_ROWS, *[statements.KNOWN_CLASSES] * per_class],
        notes=notes + statements.notes_on_rows(sample),
        estimator=type(model).__name__,
        settings=plain(model.get_params(deep=False)) if hasattr(model, "get_params") else {},
        fingerprint=fingerprint(sample.X, sample.y),
    )
