"""What a search tries when it is given no grid. None of it may depend on a counted row."""

from typing import Any

from pbsvm.bounds.pac_bayes.priors import LEARNED
from pbsvm.bounds.prices import DEFAULT_INTERCEPT_SCALING
from pbsvm.tuning.grid import last_step

# Tight certificates come from more regularisation than cross-validation would choose.
_FITS = {
    "expectation": {"eta": [10.0], "C": [0.001, 0.01, 0.03, 0.1, 0.3, 1.0]},
    "learned": {"prior_C": [1.0, 10.0], "eta": [10.0, 1e4], "C": [0.01, 1.0]},
}
_GAMMA_MULTIPLES = (0.25, 1.0, 4.0)
# The larger is for classes that differ in size or spread, whose boundary needs an intercept.
_INTERCEPT_SCALINGS = [DEFAULT_INTERCEPT_SCALING, 1.0]
_PRIOR_SIZES = [0.25, 0.5]

# The learned grid reaches the limit where the classifier is its prior. The bound is nearly always
# tightest there, at the largest scale and shift, so those get most of the weight.
_N_SMALLER = len(LEARNED.default_scales) - 1
LEARNED_BOUND_OPTIONS: dict[str, Any] = {
    "form": "sharp",
    "weights": (*[0.1 / _N_SMALLER] * _N_SMALLER, 0.9),
}


def default_grid(estimator: Any, base_gamma: float | None) -> dict[str, list[float]]:
    """A gamma, intercept_scaling or prior_size that the user has chosen is left as it is."""
    prefix, svc = last_step(estimator)
    is_learned = svc.prior == "learned"
    grid = dict(_FITS["learned" if is_learned else "expectation"])
    if svc.eta == 0 and not is_learned:  # the plain SVM was asked for
        del grid["eta"]
    if base_gamma is not None:
        grid["gamma"] = [multiple * base_gamma for multiple in _GAMMA_MULTIPLES]
    if svc.fit_intercept and svc.intercept_scaling == DEFAULT_INTERCEPT_SCALING:
        grid["intercept_scaling"] = _INTERCEPT_SCALINGS
    if is_learned and svc.prior_size == max(_PRIOR_SIZES):
        grid["prior_size"] = _PRIOR_SIZES
    return {prefix + name: values for name, values in grid.items()}


def bound_options(search: Any, estimator_prior: str) -> dict[str, Any]:
    """The arguments of `PriorSVC.bound` for a search's candidates with this prior."""
    usual = LEARNED.name if estimator_prior == LEARNED.name else "auto"
    prior = usual if search.prior is None else search.prior
    options = {"delta": search.delta, "prior": prior, "per_class": search.per_class}
    if search.form is not None:
        return options | {"form": search.form}
    is_default_learned = prior == LEARNED.name and search.param_grid is None
    return options | LEARNED_BOUND_OPTIONS if is_default_learned else options
