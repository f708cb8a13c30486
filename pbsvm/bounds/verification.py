"""Redo a certificate's arithmetic from its primitive terms, and compare every derived number."""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from scipy.special import ndtr

from pbsvm.bounds.case import shares_of_delta
from pbsvm.bounds.forms import FORMS
from pbsvm.bounds.holdout import holdout_terms
from pbsvm.bounds.priors import priors_for
from pbsvm.bounds.terms import Terms, Theorem

if TYPE_CHECKING:
    from pbsvm.bounds.certificate import Certificate

_TUNING = ("settings", "gamma")


def verify(cert: "Certificate") -> None:
    _require(0 < cert.delta < 1, "delta is outside (0, 1)")
    _require(0 <= cert.n_errors <= cert.n_samples > 0, "n_errors or n_samples is impossible")
    _require(cert.n_classes >= 1 and 0 <= cert.baseline_error < 1, "the baseline is impossible")
    _require(list(cert.class_bounds) == list(cert.class_terms), "the classes differ")
    _require(cert.assumptions and all(map(str.strip, cert.assumptions)), "it lists no assumptions")
    figures = [
        ("error_bound", cert.error_bound, cert.error_terms, False),
        ("gibbs_bound", cert.gibbs_bound, cert.gibbs_terms, True),
    ]
    for name, _, terms, _ in figures:
        _compare(f"{name}'s n_samples", terms.n_samples, cert.n_samples)
        # A row that `predict` gets wrong has a loss of at least Φ(θ).
        least = cert.n_errors / cert.n_samples * ndtr(terms.theta)
        _require(terms.empirical_risk >= least - 1e-9, f"{name}'s risk is too low for n_errors")
    if cert.class_terms:
        _compare("the number of classes", len(cert.class_terms), cert.n_classes)
        total = sum(terms.n_samples for terms in cert.class_terms.values())
        _compare("the classes' n_samples", total, cert.n_samples)
    for label, terms in cert.class_terms.items():
        figures.append((f"the bound of class {label!r}", cert.class_bounds[label], terms, False))
    for name, stated, terms, is_gibbs in figures:
        _require(0 <= terms.empirical_risk <= 1, f"{name} has a risk outside [0, 1]")
        redone = (
            _redo_holdout(cert, terms) if cert.prior == "holdout" else _redo(cert, terms, is_gibbs)
        )
        _compare(name, stated, redone.bound)
        _compare(f"{name}'s terms", asdict(terms), asdict(redone))
    classes = cert.class_terms.values()
    if classes:
        _compare(
            "baseline_error", cert.baseline_error, 1 - max(t.n_samples for t in classes) / total
        )
    if cert.prior == "holdout":
        errors = sum(round(terms.empirical_risk * terms.n_samples) for terms in classes)
        _require(not classes or errors == cert.n_errors, "the classes' errors differ from n_errors")
        return
    most = sum(terms.empirical_risk * terms.n_samples / ndtr(terms.theta) for terms in classes)
    _require(not classes or most >= cert.n_errors - 1e-6, "the classes' risks are too low")
    _check_tuning([terms for _, _, terms, _ in figures])
    _check_folds(cert)


def _check_tuning(figures: list[Terms]) -> None:
    first: dict[Any, float] = {}
    for terms in figures:
        _require("settings" in terms.prices, "the price of the settings is missing")
        _require(("gamma" in terms.prices) == ("gamma" in figures[0].prices), "a price is missing")
        for name in terms.prices.keys() & _TUNING if terms.parts else ():
            each = terms.prices[name] / len(terms.parts)
            key = (name, terms.prior) if name == "settings" else name
            _compare(f"the price of {name}", each, first.setdefault(key, each))


def _check_folds(cert: "Certificate") -> None:
    folds = [size for size in (cert.n_samples // 2, (cert.n_samples + 1) // 2) if size]
    for terms in (cert.error_terms, cert.gibbs_terms, *cert.class_terms.values()):
        sizes = [part.n_samples for part in terms.parts]
        if terms.prior != "crossfit":
            _require(len(sizes) <= 1, f"the {terms.prior} prior has no folds")
        elif terms.n_samples == cert.n_samples:
            _require(sizes == folds, f"the folds should have {folds} rows")
        else:
            _require(len(sizes) <= 2 and max(sizes, default=0) <= folds[-1], "a fold is too large")


def _redo_holdout(cert: "Certificate", terms: Terms) -> Terms:
    _require(cert.form == "exact", f"the form {cert.form!r} is unknown")
    errors = round(terms.empirical_risk * terms.n_samples)
    if terms.n_samples == cert.n_samples:
        _compare("n_errors", cert.n_errors, errors)
    return holdout_terms(errors, terms.n_samples, cert.delta, len(cert.class_terms))


def _redo(cert: "Certificate", terms: Terms, is_gibbs: bool) -> Terms:
    _require(cert.form in FORMS, f"the form {cert.form!r} is unknown")
    form, priors = FORMS[cert.form], {prior.name: prior for prior in priors_for(cert.prior)}
    _require(terms.prior in priors, f"the prior {terms.prior!r} was not asked for")
    _require(terms.theta in ((0.0,) if is_gibbs else form.shifts), "theta was not on offer")
    _require(0 < terms.mu < 1e100, "mu is out of range")
    for part in terms.parts:
        is_possible = part.n_samples > 0 and 0 < part.weight <= 1 and 1 <= part.tau < 1e100
        _require(is_possible and 0 <= part.scale < 1e100, "a prior's terms are out of range")
        _require(abs(part.alignment) < 1e100 and 0 <= part.squared_norm < 1e100, "a norm is wrong")
        # Rounding allowances only ever lower an alignment.
        most = math.sqrt(part.squared_norm) * (1 + 1e-6) + 1e-9
        _require(-2 * most - 1e-2 <= part.alignment <= most, "an alignment exceeds its norm")
        if not any(priors[terms.prior].default_scales):
            _require(
                part.scale == part.alignment == part.squared_norm == 0, "the prior is not zero"
            )
    n_parts = max(len(terms.parts), 1)
    charges = {name: terms.prices[name] / n_parts for name in _TUNING if name in terms.prices}
    _require(min(charges.values(), default=0) >= 0, "a price is negative")
    charges |= shares_of_delta(len(priors), len(cert.class_terms))
    n_outputs = cert.n_classes if cert.n_classes > 2 else 1
    theorem = Theorem(priors[terms.prior], form, cert.delta, charges, cert.n_samples, n_outputs)
    return theorem.terms(terms.mu, terms.theta, terms.empirical_risk, terms.parts, is_gibbs)


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(f"The certificate does not add up: {problem}.")


def _compare(name: str, stated: Any, redone: Any) -> None:
    if isinstance(redone, dict):
        _require(stated.keys() == redone.keys(), f"{name} should list {sorted(redone)}")
        for key in redone:
            _compare(f"{name}: {key}", stated[key], redone[key])
    elif isinstance(redone, tuple):
        _require(len(stated) == len(redone), f"{name} should have {len(redone)} entries")
        for pair in zip(stated, redone, strict=True):
            _compare(name, *pair)
    else:
        is_close = isinstance(redone, float) and math.isclose(
            stated, redone, rel_tol=1e-9, abs_tol=1e-12
        )
        _require(is_close or stated == redone, f"{name} is {stated!r}, but works out at {redone!r}")
