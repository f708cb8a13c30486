"""Certificates for classifiers that were fitted elsewhere."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.utils.validation import check_consistent_length

from pbsvm import guards
from pbsvm._typing import Array
from pbsvm.certification import held_out
from pbsvm.certification.request import COMPRESSION, PAC_BAYES, check_delta, check_flag, request_for
from pbsvm.certification.svm import certify, in_groups
from pbsvm.data.labels import as_labels, class_index
from pbsvm.data.sample import Sample, as_seed
from pbsvm.data.validation import check_classifier, naming_date_columns
from pbsvm.estimator import PriorSVC
from pbsvm.fitting.state import Trained
from pbsvm.fitting.steps import pos_label_of
from pbsvm.fitting.svc import ask, clear_winners, read_svc
from pbsvm.reports.certificate import Certificate


def svc_bound(
    fitted_svc: Any,
    X: Any,
    y: Any,
    delta: float = 0.05,
    prior: str | None = None,
    form: str = "tight",
    scales: Any = None,
    weights: Any = None,
    tau: Any = 1.0,
    n_candidates: int | None = None,
    per_class: bool = False,
    random_state: Any = 0,
    reserved: Any = None,
    *,
    method: str | None = None,
    groups: Any = None,
    pos_label: Any = None,
) -> Certificate:
    """Certify a fitted `sklearn.svm.SVC` from the rows X, y that it was trained on.

    The options are those of `PriorSVC.bound`, with "expectation" as the default prior, and
    `reserved` is that of `PriorSVC.fit`. SVC does not round ``gamma="scale"``, which makes it cost
    some 45 nats; a short number such as 0.03 costs 7.

    `method=None` is "pac-bayes" for two classes. With more, SVC's vote has only the compression
    bound, which "auto" then means too. With ``C=inf`` it has only PAC-Bayes.
    """
    trained, given = read_svc(fitted_svc, X, y, reserved, PriorSVC().get_params())
    request = request_for(
        trained, delta, prior, _method_for(trained, method), form=form, scales=scales,
        weights=weights, tau=tau, n_candidates=n_candidates, per_class=per_class,
        pos_label=pos_label,
    )  # fmt: skip
    if guards.is_overridden(fitted_svc, "sklearn"):
        predict = partial(ask, fitted_svc, "predict")
        guards.check_predict(
            fitted_svc,
            predict,
            partial(clear_winners, trained),
            given,
            not callable(fitted_svc.kernel),
        )
    return certify(in_groups(trained, groups, request), request, as_seed(random_state), given)


def _method_for(trained: Trained, method: Any) -> Any:
    if len(trained.pairs) > 1:
        if method == PAC_BAYES:
            raise ValueError(
                f"This SVC has {len(trained.sample.classes)} classes, and its one-against-one vote "
                'has no PAC-Bayes bound. Use method="compression", or PriorSVC(eta=0).'
            )
        method = COMPRESSION if method in (None, "auto") else method
    if trained.is_hard_margin and method == COMPRESSION:
        raise ValueError(
            "The compression bound needs a finite C. With C=inf, only two classes can be "
            'certified, by method="pac-bayes".'
        )
    return method


def holdout_bound(
    fitted_classifier: Any,
    X_test: Any,
    y_test: Any,
    delta: float = 0.05,
    per_class: bool = False,
    *,
    groups: Any = None,
    pos_label: Any = None,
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
    groups : array-like, default=None
        The independent unit of each test row, none of which may have had rows in training. The
        figure is then about a random row of a new group, by the Hoeffding–Bentkus bound.
    pos_label : label, default=None
        The class that sensitivity is about. None is the classifier's own `pos_label`, or else the
        second class.

    Returns
    -------
    Certificate
        Its `error_bound`, which ``float()`` also gives, is the figure.
    """
    delta = check_delta(delta)
    check_classifier(fitted_classifier, "fitted_classifier", "predict")
    sample, predicted, notes = _tested(fitted_classifier, X_test, y_test, groups)
    finding = held_out.by_errors(sample, predicted, delta, bool(per_class))
    if pos_label is None:
        pos_label = _inherited_pos_label(sample, fitted_classifier)
    return held_out.certify_held_out(
        fitted_classifier, sample, finding, delta, notes, pos_label=pos_label
    )


def _inherited_pos_label(sample: Sample, *models: Any) -> Any:
    for label in map(pos_label_of, models):
        # Another library's parameter of this name need not hold a class.
        with suppress(ValueError):
            return sample.classes[class_index(sample.classes, label)]
    return None


def _tested(model: Any, X: Any, y: Any, groups: Any) -> tuple[Sample, Array, tuple[str, ...]]:
    """The test rows, the index of the model's prediction for each, and the guards' notes."""
    y = as_labels(y)
    if not len(y):
        raise ValueError("y_test has no rows. A hold-out bound needs at least one.")
    check_consistent_length(X, y)
    notes = guards.check_unseen(model, X, "X_test", y)
    with naming_date_columns(X):
        sample, predicted = held_out.held_out_sample(model, X, y)
    notes += guards.check_batches(model, X, sample.classes, predicted)
    if groups is None:
        notes += guards.notes_on_missing_groups(model)
    return sample.grouped(groups), predicted, notes


def disagreement_bound(
    classifier: Any,
    reference: Any,
    X_test: Any,
    y_test: Any,
    X_unlabeled: Any,
    delta: float = 0.05,
    per_class: bool = False,
    *,
    groups: Any = None,
    groups_unlabeled: Any = None,
    pos_label: Any = None,
) -> Certificate:
    """Certify a classifier that has seen the test rows, through a reference that has not.

    The bound is the reference's hold-out bound plus a bound on how often the two disagree.

    Parameters
    ----------
    classifier : object with a ``predict`` method
        The one to certify, such as the reference's settings refitted on every labelled row.
    reference : object with a ``predict`` method
    X_test, y_test : array-like
        Rows that played no part in training, preprocessing or choosing the reference.
    X_unlabeled : array-like
        Further rows from the same population, which played no part in making either.
    delta : float, default=0.05
    per_class : bool, default=False
    groups, groups_unlabeled : array-like, default=None
        The independent unit of each test row and of each unlabelled row. None may be in both.
    pos_label : label, default=None
        The class that sensitivity is about. None is the classifier's own `pos_label`, or else the
        second class.

    Returns
    -------
    Certificate
    """
    delta, per_class = check_delta(delta), check_flag("per_class", per_class)
    if X_unlabeled is None:
        raise ValueError("disagreement_bound needs X_unlabeled. Without it, use holdout_bound.")
    check_classifier(classifier, "classifier", "predict")
    check_classifier(reference, "reference", "predict")
    sample, predicted, notes = _tested(reference, X_test, y_test, groups)
    unlabeled = guards.check_unlabeled(sample, groups, X_unlabeled, groups_unlabeled)
    assert unlabeled is not None
    for model in (classifier, reference):
        notes += guards.check_unseen(model, X_unlabeled, "X_unlabeled")
    said = held_out.predicted_indices(reference, X_unlabeled, sample.classes)
    others = held_out.predicted_indices(classifier, X_unlabeled, sample.classes)
    notes += guards.check_batches(classifier, X_unlabeled, sample.classes, others)
    if groups is None:
        notes += guards.notes_on_missing_groups(classifier)
    unlabeled = replace(unlabeled, labels=said)
    finding = held_out.by_disagreement(sample, predicted, unlabeled, others, delta, per_class)
    if pos_label is None:
        pos_label = _inherited_pos_label(sample, classifier, reference)
    return held_out.certify_held_out(classifier, sample, finding, delta, notes, pos_label=pos_label)
