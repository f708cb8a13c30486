"""The certificate of any classifier, from rows that it never saw: those not marked reserved."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length

from pbsvm import guards, statements
from pbsvm._typing import Array
from pbsvm.certification.issue import issue
from pbsvm.data.fingerprint import fingerprint
from pbsvm.data.labels import as_labels, label_indices, to_jsonable, typed_like
from pbsvm.data.sample import Sample
from pbsvm.fitting.steps import protected
from pbsvm.methods.base import BoundResult
from pbsvm.reports.certificate import Certificate


def predictions(classifier: Any, X: Any, like: Array) -> Array:
    predicted = as_labels(classifier.predict(X))
    check_consistent_length(X, predicted)
    if len({isinstance(labels[0], str) for labels in (like, predicted)}) > 1:
        raise ValueError(
            f"y_test has labels such as {to_jsonable(like[0])!r}, but the classifier predicts "
            f"labels such as {to_jsonable(predicted[0])!r}. Encode both alike."
        )
    return predicted


def held_out_sample(classifier: Any, X: Any, y: Any) -> tuple[Sample, Array]:
    """The test rows, with the classes that they or the classifier know, and its predictions."""
    predicted = predictions(classifier, protected(classifier, X), y)
    classes = np.union1d(typed_like(np.asarray(getattr(classifier, "classes_", predicted)), y), y)
    sample = Sample(X, label_indices(y, classes), classes, np.zeros(len(y), bool))
    return sample, label_indices(predicted, classes)


def predicted_indices(classifier: Any, X: Any, classes: Array) -> Array:
    """The position of each prediction among the classes, or -1."""
    return label_indices(predictions(classifier, protected(classifier, X), classes), classes)


def certify_held_out(
    model: Any,
    sample: Sample,
    result: BoundResult,
    delta: float,
    notes: tuple[str, ...] = (),
    **details: Any,
) -> Certificate:
    # Without a sample's own split, nothing but the user's word keeps the test rows apart.
    assumptions, notes = [statements.UNTOUCHED_TEST_ROWS], notes + guards.notes_on_repeats(sample)
    if sample.reserved.any():
        assumptions = [statements.SPLIT_ONCE, statements.RANDOM_POSITIONS]
        notes += guards.notes_on_order(sample)
    if any(figure.scope.name.label is not None for figure in result.figures):
        assumptions.append(
            statements.on_classes(sample.has_every_class or not sample.reserved.any())
        )
    return issue(
        result,
        sample,
        delta,
        assumptions,
        notes=tuple(dict.fromkeys(notes)),
        estimator=type(model).__name__,
        settings=to_jsonable(model.get_params(deep=False)) if hasattr(model, "get_params") else {},
        fingerprint=fingerprint(sample.X, sample.y),
        **details,
    )
