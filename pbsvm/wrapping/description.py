"""What a hold-out certificate says of the model and the rows that it is about."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from pbsvm._typing import Array, Estimator, Label, Table
from pbsvm.bounds.score_types import as_scores, lowest_threshold
from pbsvm.data.fingerprint import fingerprint
from pbsvm.data.frames import column_names
from pbsvm.data.labels import class_index
from pbsvm.data.sample import Sample
from pbsvm.data.validation import count_rows, select_rows
from pbsvm.reports.issue import Subject
from pbsvm.wrapping.parts import parts_of, split_model
from pbsvm.wrapping.redaction import shown, shown_choices, shown_params
from pbsvm.wrapping.scores import Scorer, Source
from pbsvm.wrapping.steps import FittedStep, transform
from pbsvm.wrapping.threshold import ThresholdedClassifier


def subject_of(
    model: Estimator,
    fitted: Estimator,
    sample: Sample,
    predicted: Array,
    pos_label: Label,
    **chosen: Any,
) -> Subject:
    """`model` gives its name and parameters, and `fitted` is what predicts for it.

    `chosen` has the threshold, if the held-out rows have set one.
    """
    settings = shown_params(model)
    described = _described(fitted) | chosen
    settings = settings | described
    if fitted is not model and settings.get("estimator") is None:
        settings["estimator"] = ", ".join(settings["fitted_model"])
    hashed = fingerprint(sample.X, sample.y)
    name = type(model).__name__
    subject = Subject(name, settings, hashed, predicted, pos_label, described.get("threshold"))
    if isinstance(last := split_model(fitted).classifier, ThresholdedClassifier):
        label = sample.class_names[class_index(sample.classes, last.pos_label_)]
        subject = replace(subject, threshold_label=label)
    # The columns of a precomputed matrix are training rows, and a list of texts has none.
    inner = split_model(fitted, past_rescoring=True).classifier
    is_pairwise = "precomputed" in [str(getattr(inner, key, "")) for key in ("kernel", "metric")]
    if is_pairwise or (n_features := _count_columns(sample.X)) is None:
        return subject
    return replace(subject, n_features=n_features, feature_names=column_names(sample.X))


def with_scores(subject: Subject, fitted: Estimator, X_test: Table, classes: Array) -> Subject:
    """Add the test rows' scores, and any threshold as a probability, if the model gives them."""
    if len(classes) != 2:
        return subject
    # These only describe, so no fault in a model's scores may cost it its certificate.
    with suppress(Exception):
        steps, last = split_model(fitted)
        features = transform(steps, X_test)
        if not isinstance(last, ThresholdedClassifier):
            last = ThresholdedClassifier(last, math.nan, 1, np.asarray(last.classes_))
        own_scores = as_scores(last.positive_scores(features))
        scores = own_scores.astype(float).reshape(count_rows(X_test))
        sign = 1 if class_index(classes, last.pos_label_) else -1
        subject = replace(subject, scores=sign * scores)
        if (threshold := subject.threshold) is not None and subject.threshold_label is not None:
            probability = threshold
            if not last.is_on_probability:
                probability = (
                    expit(threshold) if _are_log_odds(scores, last, features) else math.nan
                )
            if 0 < probability < 1:
                subject = replace(subject, threshold_probability=float(probability))
            elif probability <= 0 and threshold == lowest_threshold(own_scores):
                subject = replace(subject, threshold_probability=0.0)
    return subject


def abstaining(subject: Subject, fitted: Estimator) -> Subject:
    """The threshold is on the confidence, which may be one of two probabilities less the other."""
    scorer = Scorer.of(fitted)
    is_lead = scorer.source is Source.PROBABILITIES and not scorer.asks_predict
    probability = None
    if is_lead and subject.threshold is not None and len(scorer.classifier.classes_) == 2:
        # A threshold above 1 is among saturated rows, which no probability tells apart.
        probability = max((1 + subject.threshold) / 2, 0.0) if subject.threshold <= 1 else None
    return replace(subject, threshold_label=None, threshold_probability=probability)


def _count_columns(X: Table) -> int | None:
    shape: tuple[int, ...] = getattr(X, "shape", ())
    # The rows of a list may be anything.
    with suppress(ValueError, TypeError, LookupError, OverflowError):
        shape = shape or np.asarray(X[:2], float).shape
    return int(shape[1]) if len(shape) == 2 else None


def _are_log_odds(scores: Array, model: ThresholdedClassifier, X: Table) -> bool:
    """Whether the model's probabilities bear that out, over the whole range of the scores."""
    spaced = np.argsort(scores)[np.linspace(0, len(scores) - 1, 50).astype(np.intp)]
    probabilities = np.asarray(model.predict_proba(select_rows(X, spaced)))[:, model.positive]
    return np.allclose(probabilities, expit(scores[spaced]), rtol=1e-4, atol=1e-7)


def _described(fitted: Estimator) -> dict[str, Any]:
    """The model's steps, what any search in it chose, and any threshold."""
    steps, last = split_model(fitted)
    found: dict[str, Any] = {}
    if isinstance(last, ThresholdedClassifier):
        found["threshold"] = last.threshold_
        last = last.estimator_
    steps = [step.estimator if isinstance(step, FittedStep) else step for step in steps]
    found["fitted_model"] = list(map(shown, (*steps, last)))
    for part, _ in parts_of(fitted):
        if "best_params_" in getattr(part, "__dict__", {}):
            found.setdefault("chosen_params", shown_choices(part, part.best_params_))
    return found
