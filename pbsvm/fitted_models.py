"""holdout_bound and disagreement_bound, which certify a model that was fitted elsewhere."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_consistent_length

from pbsvm import guards
from pbsvm._typing import Array, Column, Estimator, Label, Seed, Table
from pbsvm.bounds.disagreement import disagreement_bounds
from pbsvm.bounds.gain import bounds_with_gain
from pbsvm.bounds.holdout import HeldOutRows, Holdout
from pbsvm.bounds.rules.recall import Recall
from pbsvm.data.frames import check_order, column_names
from pbsvm.data.labels import as_labels, class_index, label_indices, to_jsonable
from pbsvm.data.options import check_delta, check_flag
from pbsvm.data.sample import Sample, as_seed
from pbsvm.data.seeds import mixed_seed
from pbsvm.data.subgroups import read_subgroups
from pbsvm.data.validation import check_classifier, select_rows
from pbsvm.held_out.own_threshold import Shipped
from pbsvm.reports import statements
from pbsvm.reports.certificate import Certificate
from pbsvm.reports.follow_up import guarantees_of
from pbsvm.reports.issue import Subject, issue_held_out
from pbsvm.reports.statements import assumed
from pbsvm.wrapping.description import subject_of, with_scores
from pbsvm.wrapping.parts import inherited_pos_label
from pbsvm.wrapping.steps import as_sparse_as, in_fitted_order

_AS_GIVEN = assumed(statements.UNTOUCHED_TEST_ROWS)


def holdout_bound(
    fitted_classifier: Estimator,
    X_test: Table,
    y_test: Column,
    delta: float = 0.05,
    per_class: bool = False,
    *,
    groups: Column = None,
    pos_label: Label = None,
    subgroups: Table = None,
    previous: Estimator = None,
    random_state: Seed = 0,
) -> Certificate:
    """The Clopper–Pearson bound on any fitted classifier's error.

    A model that has ``accepts``, such as a `CertifiedClassifier` with `max_error`, `coverage` or
    `min_precision`, is certified at its own threshold: see `accepted_error_bound` or
    `precision_bound`. One with `min_recall` gets bounds on its sensitivity and specificity. If the
    model has a certificate, `contradicted` names the guarantees that these rows contradict.
    Labels that the model does not know count as errors, and a note names them.

    Parameters
    ----------
    fitted_classifier : object with a ``predict`` method
        The classifier to certify.
    X_test, y_test : array-like
        Rows that played no part in training, preprocessing or choosing the classifier.
    delta : float, default=0.05
        The chance that the certificate is false.
    per_class : bool, default=False
        Also bound the error within each class, sharing delta evenly.
    groups : array-like, default=None
        The independent unit of each test row, none of which may have had rows in training. The
        bound is then about a random row of a new group, by the Hoeffding–Bentkus bound.
    pos_label : label, default=None
        The class that sensitivity is about. None is the classifier's own `pos_label`, or else the
        second class.
    subgroups : array-like or frame, default=None
        A column such as each row's site, or several, with at most 100 values in all. Each value
        gets a bound, and with `per_class` one for each class. All the bounds hold together.
    previous : object with a ``predict`` method, default=None
        A model to compare with, to which these rows are new too. `gain_bound` is then a lower bound
        on its error less the classifier's, on all rows. That takes 0.9 of delta.
    random_state : int, RandomState or None, default=0
        With groups and a threshold or `previous`, picks the row that stands for each group.

    Returns
    -------
    Certificate
        Its `error_bound`, which ``float()`` also gives, is about ``predict`` on every row.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.svm import SVC
    >>> from pbsvm import holdout_bound
    >>> X, y = make_moons(1000, noise=0.2, random_state=0)
    >>> cert = holdout_bound(SVC().fit(X[:700], y[:700]), X[700:], y[700:])
    >>> cert.n_samples, cert.error_bound < 0.08
    (300, True)
    """
    delta = check_delta(delta)
    per_class = check_flag("per_class", per_class)
    model = fitted_classifier
    check_classifier(model, "fitted_classifier", "predict")
    check_order(X_test=X_test, y_test=y_test, groups=groups, subgroups=subgroups)
    if previous is not None:
        check_classifier(previous, "previous", "predict")
    sample = _test_sample(
        [model] if previous is None else [model, previous], X_test, y_test, groups
    )
    shipped = Shipped.of(model)
    rule = shipped.rule
    pos_label = _positive_class(shipped, model, sample, pos_label)
    seed = as_seed(random_state)
    if sample.is_grouped:
        seed = mixed_seed(seed, sample)
    cells = read_subgroups(subgroups, len(sample))
    rows = sample.held_out(pos_label, cells, False, rule, seed, is_compared=previous is not None)
    rule.refuse_unmet(rows, delta)

    predicted, remarks = guards.observe(model, X_test, sample.classes)
    remarks += guards.on_unknown_labels(model, sample.y)
    by_previous = None
    if previous is not None:
        by_previous, on_previous = guards.observe(previous, X_test, sample.classes)
        remarks += on_previous
    answers = shipped.answers(X_test, predicted)
    result = bounds_with_gain(rule, rows, answers, by_previous, delta, per_class)

    subject = _subject(shipped, model, sample, rows, predicted, pos_label)
    return issue_held_out(rule, result, sample, delta, subject, _AS_GIVEN + remarks)


def _positive_class(shipped: Shipped, model: Estimator, sample: Sample, asked: Label) -> Label:
    inherited = inherited_pos_label(sample.classes, model)
    if isinstance(shipped.rule, Recall) and len(sample.classes) > 2:
        # The rows have labels that the model never saw, and none of those can be the positive one.
        known = as_labels(shipped.last.classes_)
        wanted = inherited if asked is None else asked
        return known[1 if wanted is None else class_index(known, wanted)]
    if shipped.rule.cuts_classes and shipped.certificate:
        position = class_index(sample.classes, shipped.certificate.threshold_label)
        inherited = sample.classes[position]
        if asked is not None and class_index(sample.classes, asked) != position:
            raise ValueError(
                f"This model's threshold is for the precision of class {to_jsonable(inherited)!r}, "
                "so pos_label cannot be another. Leave it out."
            )
    return inherited if asked is None else asked


def _subject(
    shipped: Shipped,
    model: Estimator,
    sample: Sample,
    rows: HeldOutRows,
    predicted: Array,
    pos_label: Label,
) -> Subject:
    earlier = shipped.certificate
    threshold = None if earlier is None else earlier.threshold
    chosen = {"threshold": threshold} if shipped.rule.key else {}
    subject = subject_of(model, model, sample, predicted, pos_label, **chosen)
    if shipped.rule.abstains:
        probability = None if earlier is None else earlier.threshold_probability
        subject = replace(subject, threshold_label=None, threshold_probability=probability)
    if earlier:
        subject = replace(subject, earlier_guarantees=guarantees_of(earlier, rows.pos_label))
    X_test = select_rows(sample.X, np.flatnonzero(rows.is_test))
    return with_scores(subject, model, X_test, sample.classes)


def _test_sample(models: list[Estimator], X: Table, y: Column, groups: Column) -> Sample:
    """Rows that a user gives as new to fitted models. The first one's classes are the sample's."""
    y = as_labels(y)
    if not len(y):
        raise ValueError("y_test has no rows. A hold-out bound needs at least one.")
    check_consistent_length(X, y)
    for model in models:
        guards.check_test_rows(model, X, y, "X_test", groups is not None)
    classes, *_ = (guards.classes_of_test(model, X, y) for model in models)
    sample = Sample(X, label_indices(y, classes), classes, np.zeros(len(y), bool)).grouped(groups)
    guards.check_sample(sample)
    return sample


def disagreement_bound(
    classifier: Estimator,
    reference: Estimator,
    X_test: Table,
    y_test: Column,
    X_unlabeled: Table,
    delta: float = 0.05,
    per_class: bool = False,
    *,
    groups: Column = None,
    groups_unlabeled: Column = None,
    pos_label: Label = None,
) -> Certificate:
    """Certify a classifier that has seen the test rows, through a reference that has not.

    The bound is the reference's hold-out bound plus a bound on how often the two disagree.

    Parameters
    ----------
    classifier : object with a ``predict`` method
        The one to certify, such as the reference's hyperparameters refitted on every labelled row.
    reference : object with a ``predict`` method
        A classifier that never saw the test rows.
    X_test, y_test : array-like
        Rows that played no part in training, preprocessing or choosing the reference.
    X_unlabeled : array-like
        Further rows from the same population, which played no part in making either.
    delta : float, default=0.05
        The chance that the certificate is false.
    per_class : bool, default=False
        Also bound the error within each class. All the bounds then hold together.
    groups, groups_unlabeled : array-like, default=None
        The independent unit of each test row and of each unlabelled row. None may be in both.
    pos_label : label, default=None
        The class that sensitivity is about. None is the classifier's own `pos_label`, or else the
        second class.

    Returns
    -------
    Certificate
        Its `error_bound` is the bound to quote.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.svm import SVC
    >>> from pbsvm import disagreement_bound
    >>> X, y = make_moons(1000, noise=0.2, random_state=0)
    >>> X_unlabeled, _ = make_moons(5000, noise=0.2, random_state=1)
    >>> reference = SVC().fit(X[:700], y[:700])
    >>> cert = disagreement_bound(SVC().fit(X, y), reference, X[700:], y[700:], X_unlabeled)
    >>> cert.error_bound < 0.1
    True
    """
    delta = check_delta(delta)
    per_class = check_flag("per_class", per_class)
    check_classifier(classifier, "classifier", "predict")
    check_classifier(reference, "reference", "predict")
    check_order(X_test=X_test, y_test=y_test, groups=groups)
    sample = _test_sample([reference], X_test, y_test, groups)
    X_unlabeled = in_fitted_order(X_unlabeled, column_names(X_test), reference)
    if X_unlabeled is not None:
        X_unlabeled = as_sparse_as(X_unlabeled, sparse.issparse(X_test))
    pool = guards.check_unlabeled(sample, groups, X_unlabeled, groups_unlabeled)
    if pool is None:
        raise ValueError("disagreement_bound needs X_unlabeled. Without it, use holdout_bound.")
    for model in (classifier, reference):
        guards.check_test_rows(model, pool.X, None, "X_unlabeled", groups is not None)
    if pos_label is None:
        pos_label = inherited_pos_label(sample.classes, classifier, reference)
    rows = sample.held_out(pos_label, {}, False, Holdout())

    predicted, on_reference = guards.observe(reference, X_test, sample.classes)
    on_reference += guards.on_unknown_labels(classifier, sample.y)
    by_reference, on_pool = guards.observe(reference, pool.X, sample.classes)
    unlabeled, on_model = guards.observe_unlabeled(pool, by_reference, classifier, sample.classes)
    result = disagreement_bounds(rows, predicted, unlabeled, delta, per_class)
    own_answers = guards.predicted_indices(classifier, X_test, sample.classes)
    subject = subject_of(classifier, classifier, sample, own_answers, pos_label)
    return issue_held_out(
        Holdout(), result, sample, delta, subject, _AS_GIVEN + on_reference + on_pool + on_model
    )
