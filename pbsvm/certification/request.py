"""The options of a bound, checked before any work is done."""

from dataclasses import dataclass
from numbers import Integral, Real
from operator import length_hint
from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.compression import CompressionTerms
from pbsvm.bounds.pac_bayes.forms import FORMS, Form
from pbsvm.bounds.pac_bayes.priors import Menu, Prior, priors_for
from pbsvm.bounds.terms import Terms
from pbsvm.data.labels import checked_pos_label
from pbsvm.data.validation import as_float
from pbsvm.fitting.state import Trained

# Keeps the squares of scales, and of μ, far from overflow.
_LARGEST_SCALE = 1e12
LARGEST_MENU = 100_000
PAC_BAYES, COMPRESSION = Terms.method, CompressionTerms.method
_METHODS = {PAC_BAYES: (PAC_BAYES,), COMPRESSION: (COMPRESSION,), "auto": (PAC_BAYES, COMPRESSION)}


@dataclass(frozen=True)
class Request:
    delta: float
    prior: str
    form: Form
    offers: tuple[tuple[Prior, Menu], ...]
    n_candidates: int | None
    per_class: bool
    #: Those that share δ.
    methods: tuple[str, ...]
    pos_label: Any

    @property
    def wants_pac_bayes(self) -> bool:
        return PAC_BAYES in self.methods

    @property
    def wants_compression(self) -> bool:
        return COMPRESSION in self.methods


def check_delta(delta: Any) -> float:
    if not isinstance(delta, Real) or not 0 < as_float(delta) < 1:
        raise ValueError(
            f"delta must lie strictly between 0 and 1; got {delta!r}. It is the chance that the "
            "certificate is false, so 0.05 gives 95% confidence."
        )
    return float(delta)


def check_share(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < as_float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1; got {value!r}.")
    return float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_count(n_candidates: Any) -> int | None:
    if n_candidates is None:
        return None
    if isinstance(n_candidates, bool) or not isinstance(n_candidates, Integral) or n_candidates < 1:
        raise ValueError(
            "n_candidates must be None, or the number of settings that were tried (a whole "
            f"number, at least 1); got {n_candidates!r}."
        )
    return int(n_candidates)


def make_request(
    delta: Any,
    prior: str,
    form: Any = "tight",
    scales: Any = None,
    weights: Any = None,
    tau: Any = 1.0,
    n_candidates: Any = None,
    per_class: Any = False,
    method: Any = PAC_BAYES,
    pos_label: Any = None,
) -> Request:
    if not isinstance(method, str) or method not in _METHODS:
        raise ValueError(f"method must be one of {list(_METHODS)}; got {method!r}.")
    priors = priors_for(prior)
    if not isinstance(form, str) or form not in FORMS:
        raise ValueError(f"form must be one of {list(FORMS)}; got {form!r}.")
    first, *others = priors
    menus = [_menu(first, scales, weights, tau), *(_menu(p, None, None, 1.0) for p in others)]
    offers = tuple(zip(priors, menus, strict=True))
    count = check_count(n_candidates)
    return Request(
        check_delta(delta),
        prior,
        FORMS[form],
        offers,
        count,
        check_flag("per_class", per_class),
        _METHODS[method],
        pos_label,
    )


def request_for(
    trained: Trained, delta: Any = 0.05, prior: Any = None, method: Any = None, **options: Any
) -> Request:
    """The defaults are the classifier's own prior and PAC-Bayes, or those of its search."""
    selection = trained.selection
    if method is None:
        is_plain = prior is None and options.get("form", "tight") == "tight"
        is_plain = is_plain and options.get("scales") is None
        method = selection.method if selection and is_plain else PAC_BAYES
    if selection and options.get("pos_label") is None:
        options["pos_label"] = selection.pos_label
    checked_pos_label(trained.sample.classes, options.get("pos_label"))
    own = (selection or trained.settings).prior
    return make_request(delta, own if prior is None else prior, method=method, **options)


def _check_size(name: str, size: int) -> None:
    if size > LARGEST_MENU:
        raise ValueError(f"{name} may have at most {LARGEST_MENU:,} entries; got {size:,}.")


def _numbers(name: str, given: Any) -> Array:
    _check_size(name, length_hint(given))
    try:
        values = np.atleast_1d(np.array(given, dtype=float))
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if not values.size or not np.all(np.abs(values) <= _LARGEST_SCALE):
        raise ValueError(f"{name} must hold finite numbers, none above 1e12; got {given!r:.200}.")
    return values


def _menu(prior: Prior, scales: Any, weights: Any, tau: Any) -> Menu:
    if scales is not None and not any(prior.default_scales):
        raise ValueError(f'prior="{prior.name}" has no scales. Use prior="expectation".')
    scales = _numbers("scales", prior.default_scales if scales is None else scales)
    taus = _numbers("tau", tau)
    if scales.ndim > 1 or (scales < 0).any():
        raise ValueError(f"scales must be a list of numbers, each at least 0; got {scales}.")
    if taus.ndim > 1 or (taus < 1).any():
        raise ValueError(f"tau must be at least 1, or the theorem does not hold; got {tau!r}.")
    if (taus != 1).any() and not prior.is_estimated:
        raise ValueError(f'tau stretches the expectation prior only, not prior="{prior.name}".')
    shape = (len(scales), len(taus))
    _check_size("The menu of scales and tau", shape[0] * shape[1])
    table = np.ones(shape) if weights is None else _weight_table(weights, shape)
    return Menu(
        np.repeat(scales, len(taus)), np.tile(taus, len(scales)), table.ravel() / table.sum()
    )


def _weight_table(weights: Any, shape: tuple[int, int]) -> Array:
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
