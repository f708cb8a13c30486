"""certify_predictions."""

from dataclasses import replace
from numbers import Real
from typing import cast

import numpy as np

from pbsvm import guards
from pbsvm._typing import Array, Column, Label, Seed, Table
from pbsvm.bounds.gain import bounds_with_gain
from pbsvm.bounds.holdout import Answers, Holdout
from pbsvm.bounds.record import BARE_PREDICTIONS
from pbsvm.bounds.rules.abstention import Abstention
from pbsvm.bounds.rules.acceptance import accepted
from pbsvm.bounds.score_types import LARGEST_SCORE, nearest_threshold, threshold_at_most
from pbsvm.data.fingerprint import fingerprint
from pbsvm.data.frames import check_order
from pbsvm.data.options import check_delta, check_flag, check_rule
from pbsvm.data.predictions import read_predictions, read_previous
from pbsvm.data.sample import Sample, as_seed, refuse_unclear_sides
from pbsvm.data.seeds import mixed_seed
from pbsvm.data.subgroups import read_subgroups
from pbsvm.data.validation import as_float
from pbsvm.reports import statements
from pbsvm.reports.certificate import Certificate
from pbsvm.reports.issue import Subject, issue_held_out
from pbsvm.reports.statements import assumed


def certify_predictions(
    y_true: Column,
    y_pred: Column = None,
    *,
    y_score: Column = None,
    threshold: float | None = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
    max_error: float | None = None,
    delta: float = 0.05,
    per_class: bool = False,
    pos_label: Label = None,
    groups: Column = None,
    subgroups: Table = None,
    random_state: Seed = 0,
    coverage: float | None = None,
    y_previous: Column = None,
) -> Certificate:
    """Certify a column of predictions or scores, from a model that need not be in Python.

    Give `y_pred` alone; or `y_score` with `threshold`, `min_recall` or `min_precision`; or both
    with `threshold`, `max_error` or `coverage`, for a model that abstains. The rows must have
    played no part in making or choosing the model, nor its prompt, and each must have been
    predicted on its own.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_pred : array-like of shape (n_samples,), default=None
        The predicted labels. One that `y_true` lacks counts as an error, and as a further class.
    y_score : array-like of shape (n_samples,), default=None
        A score that is higher for `pos_label`; or beside `y_pred`, the confidence in that.
    threshold : float, default=None
        A row is positive, or beside `y_pred` is accepted, if its score is at least this. It must
        have been fixed in advance. For float32 or float16 scores it is rounded to their type, as it
        is in ``y_score >= threshold``.
    min_recall, min_precision, max_error : float, default=None
        As in `CertifiedClassifier`. The certificate's `threshold` is the one to apply to new rows.
    delta : float, default=0.05
        The chance that the certificate is false.
    per_class : bool, default=False
        Also bound the error within each class. All the bounds then hold together.
    pos_label : label, default=None
        The positive class. None is the second of the sorted classes. `min_recall`, `min_precision`
        and a `threshold` without `y_pred` need it, unless the labels are 0 and 1, -1 and 1, or
        booleans.
    groups, subgroups : array-like, default=None
        As in `holdout_bound`.
    random_state : int, RandomState or None, default=0
        Picks the row that stands for each group, where a bound counts only one.
    coverage : float, default=None
        As in `CertifiedClassifier`.
    y_previous : array-like of shape (n_samples,), default=None
        Another model's predictions, for a `gain_bound` as in `holdout_bound`. It cannot be given
        with a threshold that these rows choose.

    Returns
    -------
    Certificate
        Its `matches` takes `y_score`, or else `y_pred`, in the place of X.

    Examples
    --------
    >>> from pbsvm import certify_predictions
    >>> y_true = ["spam", "ham"] * 100
    >>> y_pred = ["ham"] * 8 + y_true[8:]
    >>> round(certify_predictions(y_true, y_pred).error_bound, 3)
    0.045
    """
    delta = check_delta(delta)
    per_class = check_flag("per_class", per_class)
    levels = {"min_recall": min_recall, "min_precision": min_precision}
    levels |= {"max_error": max_error, "coverage": coverage}
    rule = _rule_for(levels, y_pred, y_score, threshold, y_previous)
    columns = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "y_previous": y_previous}
    check_order(**columns, groups=groups, subgroups=subgroups)
    sample, answers = read_predictions(y_true, y_pred, y_score)
    previous = None if y_previous is None else read_previous(y_previous, sample)
    sample = sample.grouped(groups)
    guards.refuse_unlabeled_marks(sample)
    if threshold is not None and y_pred is None and pos_label is None:
        refuse_unclear_sides("threshold", sample.class_names)
    cells = read_subgroups(subgroups, len(sample))
    seed = as_seed(random_state)
    if sample.is_grouped:
        seed = mixed_seed(seed, _as_numbers(sample, answers, previous))
    rows = sample.held_out(pos_label, cells, False, rule, seed, is_compared=previous is not None)
    rule.refuse_unmet(rows, delta)

    remarks = assumed(statements.UNTOUCHED_TEST_ROWS)
    if threshold is not None:
        threshold = nearest_threshold(float(threshold), answers.scores)
        remarks += assumed(statements.FIXED_THRESHOLD)
    else:
        threshold = rule.choose_threshold(rows, answers, delta)
    if rule.allows_lower_threshold and np.asarray(y_score).dtype == object:
        # A Decimal may be just below the float that stood for it, and must still be caught.
        threshold = threshold_at_most(np.nextafter(cast(float, threshold), -np.inf), answers.scores)
    answers = answers._replace(is_accepted=accepted(answers.scores, threshold))
    positive = rows.classes.index(rows.pos_label)
    if y_pred is None:
        answers = answers._replace(predicted=np.where(answers.is_accepted, positive, 1 - positive))
    result = bounds_with_gain(rule, rows, answers, previous, delta, per_class)

    settings = levels | {"threshold": threshold, "delta": delta, "per_class": per_class}
    hashed = fingerprint(sample.X, sample.y)
    subject = Subject(BARE_PREDICTIONS, settings, hashed, answers.predicted, pos_label, threshold)
    if y_pred is None:
        test_scores = answers.scores[rows.is_test].astype(float)
        for_second = test_scores if positive else -test_scores
        subject = replace(subject, threshold_label=rows.pos_label, scores=for_second)
    return issue_held_out(rule, result, sample, delta, subject, remarks)


def _rule_for(
    levels: dict[str, float | None],
    y_pred: Column,
    y_score: Column,
    threshold: float | None,
    y_previous: Column,
) -> Holdout:
    """The rule that this combination of arguments asks for."""
    rule = check_rule(**levels)
    if rule.argument and threshold is not None:
        raise ValueError(f"Give threshold or {rule.argument}, which sets one, but not both.")
    if rule.argument and y_previous is not None:
        raise ValueError(
            f"y_previous cannot be used with {rule.argument}, which chooses a threshold on these "
            "rows. Compare the two models on other rows, and pass that threshold."
        )
    is_finite = isinstance(threshold, Real) and abs(as_float(threshold)) <= LARGEST_SCORE
    if threshold is not None and not is_finite:
        raise ValueError(f"threshold must be a finite number; got {threshold!r:.60}.")
    needs_scores = threshold is not None or rule.argument is not None
    has_right_labels = threshold is not None or (y_pred is None) == rule.cuts_classes
    if (y_score is not None) != needs_scores or not has_right_labels:
        raise ValueError(
            "Give y_pred alone; or y_score with threshold, min_recall or min_precision; or y_pred "
            "with its confidence as y_score, and threshold, max_error or coverage."
        )
    return Abstention() if threshold is not None and y_pred is not None else rule


def _as_numbers(sample: Sample, answers: Answers, previous: Array | None) -> Sample:
    """The sample for a seed to hash, in which the classes' names have no say."""
    columns = [answers.scores] if len(answers.scores) else []
    for predicted in (answers.predicted, previous):
        if predicted is not None and len(predicted):
            columns.append(predicted == sample.labels)
    return replace(sample, X=np.column_stack(columns).astype(float))
