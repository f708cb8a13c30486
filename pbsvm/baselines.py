"""Certificates for classifiers that were fitted elsewhere."""

from typing import Any

from pbsvm.certification.held_out import certify_held_out, test_sample
from pbsvm.certification.request import COMPRESSION, PAC_BAYES, check_delta, request_for
from pbsvm.certification.seen_rows import check_unseen
from pbsvm.certification.svm import certify
from pbsvm.data.sample import as_seed
from pbsvm.estimator import PriorSVC
from pbsvm.fitting.state import Trained
from pbsvm.fitting.svc import read_svc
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
        trained, delta, prior, _method_for(trained, method), form=form, scales=scales, weights=weights, tau=tau,
        n_candidates=n_candidates, per_class=per_class,
    )  # fmt: skip
    return certify(trained, request, as_seed(random_state), given)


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
    delta = check_delta(delta)
    sample, predicted = test_sample(fitted_classifier, X_test, y_test)
    notes = check_unseen(fitted_classifier, X_test, "X_test")
    return certify_held_out(fitted_classifier, sample, predicted, delta, bool(per_class), notes)
