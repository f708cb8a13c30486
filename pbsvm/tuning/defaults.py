"""What a search tries and asks for by default. None of it may depend on a counted row."""

from dataclasses import dataclass
from typing import Any

from pbsvm._typing import Estimator, Label
from pbsvm.bounds.compression import Compression
from pbsvm.bounds.pac_bayes.priors import GIVEN, LEARNED
from pbsvm.bounds.prices import CODES, DEFAULT_INTERCEPT_SCALING
from pbsvm.svm.settings import has_unknown_scale, is_unbounded, prior_kind
from pbsvm.svm_bounds.priors import applicable_prior, priors_for
from pbsvm.svm_bounds.request import PAC_BAYES, svm_methods
from pbsvm.tuning.evaluation import OBJECTIVES
from pbsvm.tuning.grid import ParamGrid, last_step

_Grid = dict[str, list[Any]]
#: Those of PriorSVC's parameters.
DEFAULTS = {name: code.default for name, code in CODES.items()}
DEFAULTS |= {"eta": "auto", "intercept_scaling": "auto"}

# gamma is in multiples of its "scale". The larger intercept is for classes that differ in size or
# spread. PAC-Bayes is tightest with more regularisation than cross-validation would choose.
_SHARED = {"gamma": [0.25, 1.0, 4.0], "intercept_scaling": [DEFAULT_INTERCEPT_SCALING, 1.0]}
_REGULARISED = _SHARED | {"eta": [10.0], "C": [0.001, 0.01, 0.03, 0.1, 0.3, 1.0]}
_PLAIN = {
    "gamma": [0.25, 0.5, 1.0, 4.0],
    "intercept_scaling": [1.0],
    "eta": [0.0],
    "C": [1.0, 10.0, 100.0],
}
# A wider kernel takes a larger C to fit as closely.
_WIDE = _PLAIN | {"gamma": [0.0625, 0.125], "C": [10.0, 100.0, 1000.0]}
# The anchored prior is at its best on nearly linear kernels.
_NEARLY_LINEAR = _WIDE | {"gamma": [1 / 1024, 1 / 256, 1 / 64]}
LEARNED_FITS = {"eta": [10.0, 1e4], "C": [0.01, 1.0]}
_LEARNED = _SHARED | LEARNED_FITS | {"prior_C": [1.0, 10.0], "prior_size": [0.25, 0.5]}
_GIVEN = _SHARED | {"eta": [0.5, 1.0, 2.0], "C": [0.01, 0.1, 1.0, 10.0]}
#: The estimator's priors that have a grid of their own, and a bound of the same name.
_GRIDS = {LEARNED.name: _LEARNED, GIVEN.name: _GIVEN}

# The learned grid reaches the limit where the classifier is its prior. The bound is nearly always
# tightest there, at the largest scale and shift, so those get most of the weight.
_N_SMALLER = len(LEARNED.default_scales) - 1
LEARNED_BOUND_OPTIONS: dict[str, Any] = {
    "form": "sharp",
    "weights": (*[0.1 / _N_SMALLER] * _N_SMALLER, 0.9),
}


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """The parameters of `BoundSearch` that a plan goes by."""

    estimator: Estimator
    param_grid: ParamGrid | None
    n_jobs: int | None
    verbose: int
    objective: str
    delta: float = 0.05
    prior: str | None = None
    form: str | None = None
    per_class: bool = False
    reserved_size: float | None = None
    method: str | None = None
    pos_label: Label = None
    #: The title of the progress bar.
    name: str
    #: Whether candidates may be dropped after a trial on some of the rows.
    prunes: bool


def default_grid(search: SearchOptions, base_gamma: float | None, n_classes: int) -> list[_Grid]:
    """A setting that the user has moved from its default is left as it is."""
    prefix, svc = last_step(search.estimator)
    grids: list[_Grid]
    if _searches_learned_prior(search, svc, n_classes):
        grids = [_LEARNED | {"prior": [LEARNED.name]}]
    else:
        grids = _grids_for(search, svc, base_gamma is not None, n_classes)
    if OBJECTIVES[search.objective].is_balanced:
        grids = [grid | {"class_weight": [None, "balanced"]} for grid in grids]
    if is_unbounded(svc.kernel):
        grids = [
            grid | {"intercept_scaling": [*grid["intercept_scaling"], "auto"]} for grid in grids
        ]
    if has_unknown_scale(svc.prior):
        grids = [grid | {"eta": [*grid["eta"], "auto"]} for grid in grids]
    kept = {name for name in grids[0] if getattr(svc, name) != DEFAULTS[name]}
    if base_gamma is None:
        kept.add("gamma")
    if not svc.fit_intercept:
        kept.add("intercept_scaling")

    def values(name: str, listed: list[Any]) -> list[Any]:
        return [value * base_gamma for value in listed] if name == "gamma" else listed

    searched = [name for name in grids[0] if name not in kept]
    tried = [{prefix + name: values(name, grid[name]) for name in searched} for grid in grids]
    return [grid for index, grid in enumerate(tried) if grid not in tried[:index]]


def _searches_learned_prior(search: SearchOptions, svc: Estimator, n_classes: int) -> bool:
    """It gives by far the tightest bound, so it is searched unless something else was asked for."""
    is_left_open = search.prior is None and search.method is None
    # A plain SVM has no prior, and a vote in pairs has no PAC-Bayes bound.
    is_ruled_out = svc.eta == 0 or (svc.multi_class == "ovo" and n_classes > 2)
    is_default_prior = prior_kind(svc.prior) == DEFAULTS["prior"]
    is_scored = OBJECTIVES[search.objective].is_scored
    return is_left_open and is_default_prior and not (is_ruled_out or is_scored)


def _grids_for(
    search: SearchOptions, svc: Estimator, tries_gamma: bool, n_classes: int
) -> list[_Grid]:
    """The parts of the default grid that suit the search's methods and priors."""
    kind = prior_kind(svc.prior)
    methods = svm_methods(method_for(search, {kind}, svc.multi_class == "ovo" and n_classes > 2))
    has_priors = any(method.is_randomised for method in methods)
    priors = priors_for(_prior_for(search, kind)) if has_priors else ()
    if kind in _GRIDS:
        return [_GRIDS[kind]]
    grids: list[_Grid] = []
    if not all(method.suits_large_C for method in methods):
        grids += [_REGULARISED]
    suits_large_C = [m.suits_large_C for m in methods] + [p.suits_large_C for p in priors]
    if any(suits_large_C) or OBJECTIVES[search.objective].is_scored:
        grids += [_PLAIN, _WIDE] if tries_gamma else [_PLAIN]
    if any(prior.has_anchors for prior in priors) and tries_gamma:
        grids += [_NEARLY_LINEAR]
    return grids


def method_for(search: SearchOptions, estimator_priors: set[str], all_vote: bool) -> str:
    """Every method is tried, unless the user has asked for something that only PAC-Bayes has."""
    if search.method is not None:
        return search.method
    is_asked = search.prior is not None or search.form is not None
    if is_asked or search.objective == "gibbs_bound":
        return PAC_BAYES.name
    if all_vote:  # One against one has no other bound.
        return Compression.name
    return PAC_BAYES.name if LEARNED.name in estimator_priors else "auto"


def _prior_for(search: SearchOptions, estimator_prior: str) -> str:
    usual = estimator_prior if estimator_prior in _GRIDS else "auto"
    prior = usual if search.prior is None else search.prior
    return applicable_prior(prior, estimator_prior == GIVEN.name)


def bound_options(
    search: SearchOptions, estimator_prior: str, method: str, seed: int
) -> dict[str, Any]:
    """The arguments of `PriorSVC.bound` for a search's candidates with this prior."""
    prior = _prior_for(search, estimator_prior)
    options = {"prior": prior, "method": method, "random_state": seed}
    options |= {"delta": search.delta, "per_class": search.per_class}
    if search.form is not None:
        return options | {"form": search.form}
    return options | chosen_options(search, prior)


def chosen_options(search: SearchOptions, prior: str) -> dict[str, Any]:
    """The options that the search picks for its own grid, and that its winner keeps."""
    is_default_learned = prior == LEARNED.name and search.param_grid is None
    return LEARNED_BOUND_OPTIONS if is_default_learned and search.form is None else {}
