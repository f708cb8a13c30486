"""The options of an SVM's bound, checked before any work is done."""

from dataclasses import replace
from typing import Any

from pbsvm import guards
from pbsvm.bounds.method import Request
from pbsvm.bounds.pac_bayes.theorem import FORMS
from pbsvm.bounds.registry import svm_methods
from pbsvm.data.labels import checked_pos_label
from pbsvm.data.options import check_choice, check_count, check_delta, check_flag
from pbsvm.data.sample import as_seed
from pbsvm.reports import statements
from pbsvm.svm.fit import FitState
from pbsvm.svm_bounds.prior_grid import prior_grid
from pbsvm.svm_bounds.priors import applicable_prior, priors_for
from pbsvm.wrapping.steps import inherited_pos_label


def make_request(
    prior: str,
    method: Any,
    delta: Any = 0.05,
    form: Any = "tight",
    scales: Any = None,
    weights: Any = None,
    tau: Any = 1.0,
    n_candidates: Any = None,
    per_class: Any = False,
    random_state: Any = 0,
    pos_label: Any = None,
) -> Request:
    methods, (first, *others) = svm_methods(method), priors_for(prior)
    priors = {first: prior_grid(first, scales, weights, tau)} | {p: prior_grid(p) for p in others}
    return Request(
        check_delta(delta), methods, prior, priors, check_choice("form", form, FORMS),
        check_count(n_candidates), check_flag("per_class", per_class), pos_label,
        as_seed(random_state),
    )  # fmt: skip


def request_for(fit: FitState, prior: Any = None, method: Any = None, **options: Any) -> Request:
    """The defaults are the fit's own prior and the first method that applies, or its search's."""
    search = fit.search
    is_plain = options.get("form", "tight") == "tight" and options.get("scales") is None
    is_chosen = method is not None
    has_priors_options = prior is not None or not is_plain
    if method is None and search and prior is None and is_plain:
        method = search.method
    elif method is None:
        method = next((m.name for m in svm_methods("auto") if not m.obstacle(fit)), "auto")
    lacked = search.lacked if search and prior is None else ()
    prior = (search or fit.settings).prior if prior is None else prior
    request = make_request(applicable_prior(prior, fit.settings.has_given_prior), method, **options)
    if fit.refusal:
        raise ValueError(fit.refusal)
    guards.refuse_changed_prior(fit)
    if all(obstacles := [m.obstacle(fit) for m in request.methods]):
        raise ValueError(" ".join(filter(None, obstacles)))
    if has_priors_options and not (is_chosen or request.used_priors):
        request = replace(request, notes=(statements.PRIOR_UNUSED,))
    if search:
        # A search's winner keeps the search's folds, whether or not the search drew them.
        pos_label = search.pos_label if request.pos_label is None else request.pos_label
        priors = {p: grid for p, grid in request.priors.items() if p.name not in lacked}
        request = replace(request, seed=search.seed, pos_label=pos_label, priors=priors)
    if request.pos_label is None:
        request = replace(request, pos_label=inherited_pos_label(fit.sample.classes, fit.given))
    checked_pos_label(fit.sample.classes, request.pos_label)
    return request
