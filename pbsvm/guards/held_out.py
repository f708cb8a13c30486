"""The certificate of any classifier, from rows that it never saw: those not marked reserved."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length

from pbsvm import guards
from pbsvm._typing import Array
from pbsvm.bounds.method import BoundResult
from pbsvm.data.fingerprint import fingerprint
from pbsvm.data.labels import as_labels, label_indices, to_jsonable, typed_like
from pbsvm.data.sample import Sample
from pbsvm.reports import statements
from pbsvm.reports.certificate import Certificate
from pbsvm.reports.issue import issue
from pbsvm.wrapping.parts import parts_of
from pbsvm.wrapping.steps import FittedStep, protected, split_model
from pbsvm.wrapping.threshold import ThresholdedClassifier


def predictions(classifier: Any, X: Any, like: Array) -> Array:
    answers = classifier.predict(X)
    _refuse_scores(classifier, np.asarray(answers), like)
    predicted = as_labels(answers)
    check_consistent_length(X, predicted)
    if len({isinstance(labels[0], str) for labels in (like, predicted)}) > 1:
        raise ValueError(
            f"y_test has labels such as {to_jsonable(like[0])!r}, but the classifier predicts "
            f"labels such as {to_jsonable(predicted[0])!r}. Encode both alike."
        )
    return predicted


def _refuse_scores(classifier: Any, answers: Array, labels: Array) -> None:
    is_table = answers.ndim > 1 and answers.shape[1] > 1
    has_fractions = False
    if answers.dtype.kind == "f":
        known = [*labels.tolist(), *getattr(classifier, "classes_", ())]
        has_fractions = not set(answers[answers % 1 > 0].tolist()) <= set(known)
    if is_table or has_fractions:
        raise ValueError(
            f"{type(classifier).__name__}.predict gives probabilities or scores, such as "
            f"{answers[0].tolist()!r:.60}, where a classifier gives one label for each row. Wrap "
            "it so that predict gives labels."
        )


def held_out_sample(classifier: Any, X: Any, y: Any) -> tuple[Sample, Array]:
    """The test rows, with the classes that they or the classifier know, and its predictions."""
    predicted = predictions(classifier, protected(classifier, X), y)
    classes = np.union1d(typed_like(np.asarray(getattr(classifier, "classes_", predicted)), y), y)
    sample = Sample(X, label_indices(y, classes), classes, np.zeros(len(y), bool))
    return sample, label_indices(predicted, classes)


def predicted_indices(classifier: Any, X: Any, classes: Array) -> Array:
    """The position of each prediction among the classes, or -1."""
    return label_indices(predictions(classifier, protected(classifier, X), classes), classes)


def described(model: Any) -> dict[str, Any]:
    """The fitted model's steps, what any search in it chose, and any threshold."""
    steps, last = split_model(model)
    found: dict[str, Any] = {}
    if isinstance(last, ThresholdedClassifier):
        found["threshold"], last = last.threshold_, last.estimator_
    parts = [step.estimator if isinstance(step, FittedStep) else step for step in steps]
    found["fitted_model"] = [
        re.sub(r"\s+", " ", re.sub(" at 0x[0-9a-f]+", "", repr(p))) for p in (*parts, last)
    ]
    for part, _ in parts_of(model):
        if "best_params_" in getattr(part, "__dict__", {}):
            found.setdefault("chosen_params", part.best_params_)
    return found


def certify_held_out(
    model: Any,
    sample: Sample,
    result: BoundResult,
    delta: float,
    assumptions: Sequence[str],
    notes: tuple[str, ...],
    **details: Any,
) -> Certificate:
    """`assumptions` say how the held-out rows were kept apart."""
    assumed, names = list(assumptions), [figure.scope.name for figure in result.figures]
    if any(name.label is not None for name in names):
        is_from_prior = statements.GIVEN_PRIOR in (*assumptions, *result.assumptions)
        assumed.append(statements.on_classes(sample.has_every_class or not is_from_prior))
    if any(name.subgroup for name in names):
        assumed.append(statements.KNOWN_SUBGROUPS)
    settings = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    settings = settings | described(
        getattr(model, "estimator_", model) if "prefit" in settings else model
    )
    if "prefit" in settings and settings.get("estimator") is None:
        settings["estimator"] = ", ".join(settings["fitted_model"])
    return issue(
        result,
        sample,
        delta,
        assumed,
        notes=tuple(dict.fromkeys(notes + guards.notes_on_repeats(sample))),
        estimator=type(model).__name__,
        settings=to_jsonable(settings),
        fingerprint=fingerprint(sample.X, sample.y),
        **details,
    )
