"""The certificate of any classifier, from rows that it never saw: those not marked reserved."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length

from pbsvm import guards
from pbsvm._typing import Array
from pbsvm.bounds.disagreement import disagreement_terms
from pbsvm.bounds.holdout import holdout_terms
from pbsvm.bounds.recall import recall_terms
from pbsvm.bounds.scope import Scope
from pbsvm.bounds.terms import Terms
from pbsvm.certification.issue import Finding, issue, scopes
from pbsvm.data.fingerprint import fingerprint
from pbsvm.data.labels import as_labels, label_indices, plain, typed_like
from pbsvm.data.sample import Sample
from pbsvm.fitting.steps import protected
from pbsvm.reports import statements
from pbsvm.reports.certificate import Certificate


def predictions(classifier: Any, X: Any, like: Array) -> Array:
    predicted = as_labels(classifier.predict(X))
    check_consistent_length(X, predicted)
    if len({isinstance(labels[0], str) for labels in (like, predicted)}) > 1:
        raise ValueError(
            f"y_test has labels such as {plain(like[0])!r}, but the classifier predicts labels "
            f"such as {plain(predicted[0])!r}. Encode both alike."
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


def by_errors(sample: Sample, predicted: Array, delta: float, per_class: bool) -> Finding:
    every, is_wrong = scopes(sample, ~sample.reserved, per_class), predicted != sample.labels
    shares = delta, len(every) - 1, sample.is_grouped
    figures: list[Terms] = [holdout_terms(s.total(is_wrong), s.size, *shares) for s in every]
    return Finding(figures, ~sample.reserved, predicted)


def by_disagreement(
    sample: Sample,
    predicted: Array,
    unlabeled: Sample,
    others: Array,
    delta: float,
    per_class: bool,
) -> Finding:
    """`predicted` and `unlabeled.labels` are the reference's classes, `others` the classifier's."""
    if (unlabeled.labels < 0).any():
        raise ValueError("The reference predicts a class that is not among its classes_.")
    every, is_wrong = scopes(sample, ~sample.reserved, per_class), predicted != sample.labels
    new, differs = Scope(unlabeled.draws, ~unlabeled.reserved), others != unlabeled.labels
    parted, in_class = [new.total(differs)], [(0, 0)]
    for index in range(len(every) - 1):
        parted.append(new.count(differs & (unlabeled.labels == index)))
        in_class.append((sample.count(sample.labels == index), sample.count()))
    shares = delta, len(every) - 1, sample.is_grouped
    figures: list[Terms] = [
        disagreement_terms((scope.total(is_wrong), scope.size), (total, new.size), sizes, *shares)
        for scope, total, sizes in zip(every, parted, in_class, strict=True)
    ]
    notes = guards.notes_on_repeats(unlabeled, "unlabelled rows")
    assumptions = (statements.FRESH_UNLABELED,)
    return Finding(figures, ~sample.reserved, predicted, notes=notes, assumptions=assumptions)


def by_recall(
    sample: Sample, predicted: Array, positive: int, misses: int, delta: float
) -> Finding:
    """For a threshold that was set to let `misses` of the held-out positives fall below it."""
    finding, is_wrong = by_errors(sample, predicted, delta, True), predicted != sample.labels
    overall, *classes = finding.figures
    classes[positive] = holdout_terms(misses, classes[positive].n_samples, delta, 2)
    bounds = classes[positive].bound, classes[1 - positive].bound
    held_out = int(is_wrong[finding.counted].sum()), overall.n_samples
    error = recall_terms(
        bounds, (sample.count(sample.labels == positive), len(sample)), held_out, delta
    )
    notes: tuple[str, ...] = ()
    if (predicted[finding.counted] == positive).all():
        notes = statements.warned(statements.CONSTANT_THRESHOLD)
    return replace(finding, figures=[error, *classes], notes=notes)


def certify_held_out(
    model: Any,
    sample: Sample,
    finding: Finding,
    delta: float,
    notes: tuple[str, ...] = (),
    **details: Any,
) -> Certificate:
    # Without a sample's own split, nothing but the user's word keeps the test rows apart.
    assumptions, notes = [statements.UNTOUCHED_TEST_ROWS], notes + guards.notes_on_repeats(sample)
    if sample.reserved.any():
        assumptions = [statements.SPLIT_ONCE, statements.RANDOM_POSITIONS]
        notes += guards.notes_on_order(sample)
    if len(finding.figures) > 1:
        assumptions.append(statements.KNOWN_CLASSES)
    return issue(
        finding,
        sample,
        delta,
        assumptions,
        notes=tuple(dict.fromkeys(notes)),
        estimator=type(model).__name__,
        settings=plain(model.get_params(deep=False)) if hasattr(model, "get_params") else {},
        fingerprint=fingerprint(sample.X, sample.y),
        **details,
    )
