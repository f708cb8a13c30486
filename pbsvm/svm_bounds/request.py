"""The options of an SVM's bound, checked before any work is done."""

from dataclasses import replace
from operator import length_hint
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pbsvm import guards
from pbsvm._typing import Array, Label, Seed
from pbsvm.bounds.pac_bayes.priors import EXPECTATION, PRIORS, ZERO, Prior
from pbsvm.bounds.pac_bayes.theorem import FORMS, PriorGrid
from pbsvm.data.labels import checked_pos_label
from pbsvm.data.options import check_choice, check_count, check_delta, check_flag, check_scaled
from pbsvm.data.sample import as_seed
from pbsvm.reports import statements
from pbsvm.svm.fit import FitState
from pbsvm.svm.svc import SvcFit
from pbsvm.svm_bounds.compression import SvmCompression
from pbsvm.svm_bounds.method import Request, SvmMethod
from pbsvm.svm_bounds.pac_bayes import SvmPacBayes
from pbsvm.svm_bounds.priors import applicable_prior, priors_for
from pbsvm.svm_bounds.scaler import with_scaler
from pbsvm.wrapping.parts import inherited_pos_label
from pbsvm.wrapping.searches import UNKNOWN

PAC_BAYES = SvmPacBayes()
SVM_METHODS: list[SvmMethod] = [PAC_BAYES, SvmCompression()]


def svm_methods(name: str) -> tuple[SvmMethod, ...]:
    """The methods that `bound(method=name)` asks for."""
    choices = {method.name: (method,) for method in SVM_METHODS}
    auto = tuple(method for method in SVM_METHODS if method.in_auto)
    return check_choice("method", name, choices | {"auto": auto})


def make_request(
    prior: str,
    method: str,
    delta: float = 0.05,
    form: str = "tight",
    scales: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    tau: ArrayLike = 1.0,
    n_candidates: int | None = None,
    per_class: bool = False,
    random_state: Seed = 0,
    pos_label: Label = None,
    priors: tuple[Prior, ...] = (),
) -> Request:
    """Check the options of `PriorSVC.bound`. `priors` are by default those that `prior` names."""
    methods = svm_methods(method)
    first, *others = priors or priors_for(prior)
    grids = {first: prior_grid(first, scales, weights, tau)} | {p: prior_grid(p) for p in others}
    return Request(
        delta=check_delta(delta),
        methods=methods,
        prior=prior,
        priors=grids,
        form=check_choice("form", form, FORMS),
        n_candidates=check_count(n_candidates),
        per_class=check_flag("per_class", per_class),
        pos_label=pos_label,
        seed=as_seed(random_state),
    )


def request_for(
    fit: FitState,
    prior: str | None = None,
    method: str | None = None,
    scaled: bool | str = "auto",
    **options: Any,
) -> Request:
    """What is asked of this fit: choose the method, choose the prior, refuse, and build."""
    if options.get("form") is None:
        options.pop("form", None)
    is_default_form = options.get("form", "tight") == "tight" and options.get("scales") is None
    asks_for_pac_bayes = prior is not None or not is_default_form
    is_left_open = all(options.get(name) is None for name in ("form", "scales", "weights"))
    if fit.search and prior is None and is_left_open:
        options |= fit.search.options
    method_name = _method_for(fit, method, asks_for_pac_bayes)
    prior_name, priors = _priors_for(fit, prior, options)
    _refuse_uncertifiable(fit, svm_methods(method_name))

    request = make_request(prior_name, method_name, priors=priors, **options)
    if UNKNOWN in fit.tried and request.n_candidates is None:
        raise ValueError(
            "This SVM won a search whose candidates cannot be listed, and the bound must allow for "
            "them all. Pass their number, as in bound(n_candidates=20)."
        )
    is_prior_unused = asks_for_pac_bayes and method is None and not request.used_priors
    request = replace(
        request,
        pos_label=_pos_label_for(fit, request.pos_label),
        # A search's winner keeps the search's folds, whether or not the search drew them.
        seed=fit.search.split_seed if fit.search else request.seed,
        notes=(statements.PRIOR_UNUSED,) if is_prior_unused else (),
    )
    return with_scaler(request, fit, check_scaled(scaled))


def _method_for(fit: FitState, asked: str | None, asks_for_pac_bayes: bool) -> str:
    """The one that was asked for, or else the search's, or else the first that applies."""
    if asked is not None:
        return asked
    if fit.search and not asks_for_pac_bayes:
        return fit.search.method
    return next((m.name for m in svm_methods("auto") if not m.obstacle(fit)), "auto")


def _priors_for(
    fit: FitState, asked: str | None, options: dict[str, Any]
) -> tuple[str, tuple[Prior, ...]]:
    """A name and its priors: those asked for, or else the search's, or else the fit's own."""
    if asked is None and fit.search:
        return fit.search.prior, tuple(PRIORS[name] for name in fit.search.priors)
    name = fit.settings.prior if asked is None else asked
    # An SVC has no prior, unless it is given options that only the expectation prior takes.
    has_grid = options.get("scales") is not None or options.get("weights") is not None
    is_stretched = np.any(_numbers("tau", options.get("tau", 1)) != 1)
    if asked is None and isinstance(fit, SvcFit) and not (has_grid or is_stretched):
        name = ZERO.name
    name = applicable_prior(name, fit.settings.has_given_prior)
    return name, priors_for(name)


def _refuse_uncertifiable(fit: FitState, methods: tuple[SvmMethod, ...]) -> None:
    if fit.refusal:
        raise ValueError(fit.refusal)
    guards.refuse_changed_prior(fit)
    obstacles = [method.obstacle(fit) for method in methods]
    if all(obstacles):
        raise ValueError(" ".join(filter(None, obstacles)))


def _pos_label_for(fit: FitState, asked: Label) -> Label:
    """The one that was asked for, or else the search's, or else a given prior's."""
    label = asked
    if label is None and fit.search:
        label = fit.search.pos_label
    if label is None:
        label = inherited_pos_label(fit.sample.classes, fit.given)
    checked_pos_label(fit.sample.classes, label)
    return label


# This keeps the squares of scales, and of μ, far from overflow.
_LARGEST_SCALE = 1e12
_LARGEST_GRID = 100_000


def _check_size(name: str, size: int) -> None:
    if size > _LARGEST_GRID:
        raise ValueError(f"{name} may have at most {_LARGEST_GRID:,} entries; got {size:,}.")


def _numbers(name: str, entries: ArrayLike) -> Array:
    _check_size(name, length_hint(entries))
    try:
        values = np.atleast_1d(np.array(entries, dtype=float))
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if not values.size or not np.all(np.abs(values) <= _LARGEST_SCALE):
        raise ValueError(f"{name} must hold finite numbers, none above 1e12; got {entries!r:.200}.")
    return values


def prior_grid(
    prior: Prior,
    scales: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    tau: ArrayLike = 1.0,
) -> PriorGrid:
    if scales is not None and not any(prior.default_scales):
        raise ValueError(f'prior="{prior.name}" has no scales. Use prior="expectation".')
    if prior.has_anchors and not (scales is None and weights is None):
        raise ValueError(f'prior="{prior.name}" has fixed scales and weights. Leave them at None.')
    scales = _numbers("scales", prior.default_scales if scales is None else scales)
    taus = _numbers("tau", tau)
    if scales.ndim > 1 or (scales < 0).any():
        raise ValueError(f"scales must be a list of numbers, each at least 0; got {scales}.")
    if taus.ndim > 1 or (taus < 1).any():
        raise ValueError(f"tau must be at least 1, or the theorem does not hold; got {tau!r}.")
    if (taus != 1).any() and prior is not EXPECTATION:
        raise ValueError(f'tau stretches the expectation prior only, not prior="{prior.name}".')
    shape = (len(scales), len(taus))
    _check_size("The grid of scales and tau", shape[0] * shape[1])
    table = np.ones(shape) if weights is None else _weight_table(weights, shape)
    return PriorGrid(
        np.repeat(scales, len(taus)), np.tile(taus, len(scales)), table.ravel() / table.sum()
    )


def _weight_table(weights: ArrayLike, shape: tuple[int, int]) -> Array:
    table = _numbers("weights", weights)
    if table.shape == shape[:1]:
        table = np.tile(table[:, None] / shape[1], shape[1])
    elif table.shape not in (shape, (shape[0] * shape[1],)):
        raise ValueError(
            f"weights needs one number for each of the {shape[0]} scales, or shape {shape} for "
            f"each pair of a scale and a tau; got shape {table.shape}."
        )
    if (table <= 0).any() or abs(table.sum() - 1) > 1e-6:
        raise ValueError(
            f"weights must be positive and sum to 1; they sum to {table.sum():g} and the least is "
            f"{table.min():g}. Leave weights=None for equal ones."
        )
    return table
