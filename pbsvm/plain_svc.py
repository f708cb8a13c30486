"""svc_bound, which certifies scikit-learn's own SVC from its training rows."""

from dataclasses import replace
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from pbsvm import guards
from pbsvm._typing import Column, Estimator, Label, Seed, Table
from pbsvm.data.frames import check_order, kept_of
from pbsvm.data.validation import spaced_rows
from pbsvm.estimator import PriorSVC
from pbsvm.reports.certificate import Certificate
from pbsvm.reports.statements import Remarks
from pbsvm.svm.svc import SvcFit, read_svc
from pbsvm.svm_bounds.certify import certify
from pbsvm.svm_bounds.request import request_for
from pbsvm.wrapping.parts import is_skipped
from pbsvm.wrapping.redaction import shown
from pbsvm.wrapping.searches import is_search, tried_by
from pbsvm.wrapping.steps import transform

_N_PROBED = 64


def svc_bound(
    fitted_svc: Estimator,
    X: Table,
    y: Column,
    delta: float = 0.05,
    prior: str | None = None,
    form: str = "tight",
    scales: Any = None,
    weights: Any = None,
    tau: Any = 1.0,
    n_candidates: int | None = None,
    per_class: bool = False,
    random_state: Seed = 0,
    reserved: Column = None,
    *,
    method: str | None = None,
    groups: Column = None,
    pos_label: Label = None,
    scaled: bool | str = "auto",
) -> Certificate:
    """Certify a fitted `sklearn.svm.SVC` from the rows X, y that it was trained on.

    The bound is that of `PriorSVC.bound`, and accounts for a pipeline's scaler in the same way. It
    also picks the best of four values of `intercept_scaling`, except in the published form.

    Without a scaler, give the SVC a gamma with few digits. The bound allows for tuning by the
    length of each hyperparameter, so ``gamma="scale"``, which SVC does not round, has a penalty of
    some 45 nats, and 0.03 a penalty of 7. `docs/glossary.md` defines these terms.

    Parameters
    ----------
    fitted_svc : sklearn.svm.SVC, or a Pipeline or search that ends in one
        The classifier, with its parameters as they were when it was fitted.
    X, y : array-like
        Its training rows and labels. For a pipeline, they are the raw rows.
    delta : float, default=0.05
        The chance that the certificate is false.
    prior : str, default=None
        As in `PriorSVC.bound`. None is "zero", which gives McAllester's bound for a plain SVM; or
        "expectation" if `scales`, `weights` or `tau` are given.
    form, scales, weights, tau, n_candidates, per_class, random_state : optional
        As in `PriorSVC.bound`.
    reserved : array-like of bool, default=None
        As in `PriorSVC.fit`.
    method : {"pac-bayes", "compression", "auto"}, default=None
        None is "pac-bayes" for two classes. With more, SVC's vote has only the compression bound,
        which "auto" then means too. With ``C=inf`` it has only PAC-Bayes.
    groups, pos_label, scaled : optional
        As in `PriorSVC.bound`.

    Returns
    -------
    Certificate
        Its `error_bound` is about ``fitted_svc.predict``.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.svm import SVC
    >>> from pbsvm import svc_bound
    >>> X, y = make_moons(1000, noise=0.1, random_state=0)
    >>> svc_bound(SVC(C=10, gamma=2).fit(X, y), X, y, method="auto").error_bound < 0.1
    True
    """
    check_order(X=X, y=y, reserved=reserved)
    steps, svc, searches = _unwrapped(fitted_svc)
    fit, claimed_X = _read(steps, svc, X, y, reserved)
    on_steps = Remarks()
    if svc is not fitted_svc:
        names = getattr(fitted_svc, "feature_names_in_", None)
        frame = kept_of(X, has_given_prior=False)
        fit = replace(fit, feature_names=names, frame=frame, tried=tried_by(searches))
        probed = spaced_rows(X, _N_PROBED)
        guards.check_wrapper(fitted_svc, lambda rows: svc.predict(transform(steps, rows)), probed)
        on_steps = guards.check_given(fitted_svc, probed)
    if fit.is_pairwise and method == "auto":
        method = None  # No setting of this SVC has a second method, so delta need not be shared.
    request = request_for(
        fit,
        prior,
        method,
        scaled,
        delta=delta,
        form=form,
        scales=scales,
        weights=weights,
        tau=tau,
        n_candidates=n_candidates,
        per_class=per_class,
        random_state=random_state,
        pos_label=pos_label,
    )
    guards.check_svm(svc, "sklearn", fit, fit.clear_winners)
    return certify(fit, request, groups, claimed_X, on_steps)


def _unwrapped(model: Estimator) -> tuple[list[Estimator], Estimator, list[Estimator]]:
    """The model's steps, resamplers included, its classifier, and the searches that chose them."""
    steps: list[Estimator] = []
    searches = []
    while isinstance(model, Pipeline) or is_search(model):
        check_is_fitted(model)
        if isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if not is_skipped(step)]
            model = model.steps[-1][1]
        elif hasattr(model, "best_estimator_"):
            searches.append(model)
            model = model.best_estimator_
        else:
            raise ValueError("This search kept no model to certify. Fit it with refit=True.")
    return steps, model, searches


def _read(
    steps: list[Estimator], svc: Estimator, X: Table, y: Column, reserved: Column
) -> tuple[SvcFit, Table]:
    """The SVC as a fit of ours, and the rows that its certificate is to name."""
    defaults = PriorSVC().get_params()
    if not steps:
        return read_svc(svc, X, y, reserved, defaults)
    found = guards.read_steps(steps, X)
    if refusal := guards.refusal_of_steps(found, has_search=False):
        raise ValueError(refusal)
    fit, _ = read_svc(svc, transform(steps, X), y, reserved, defaults)
    params = fit.params | {"transformers": list(map(shown, steps))}
    return replace(fit, scaler=found.scaler, params=params), X
