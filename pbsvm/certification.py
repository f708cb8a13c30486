"""From a trained classifier to its certificate: fit the priors, measure, price, and report."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pbsvm import statements
from pbsvm._typing import Array
from pbsvm.bounds.case import Case
from pbsvm.bounds.certificate import Certificate
from pbsvm.bounds.prices import INVERSE_VARIANCE, settings_price
from pbsvm.bounds.priors.base import Prior
from pbsvm.bounds.request import Request
from pbsvm.fingerprint import fingerprint
from pbsvm.kernels.vectors import Vectors
from pbsvm.labels import plain
from pbsvm.measurement import Measured, Space
from pbsvm.sample import Sample, draw_folds
from pbsvm.settings import Settings
from pbsvm.threads import managed_threads
from pbsvm.training import Apart, fit_without


@dataclass(frozen=True)
class Selection:
    """What a search leaves with its chosen classifier, so that no later bound forgets it."""

    prior: str
    #: For each value of `Prior.needs`, the number of distinct priors that the search paid for.
    counts: dict[str, int]
    #: Of the rows as the search was given them, before any transformer.
    fingerprint: str
    notes: tuple[str, ...]
    #: What the certificate shows of the search, beside the classifier's own parameters.
    params: dict[str, Any]


@dataclass(frozen=True)
class Trained:
    """A classifier, and all that its certificate depends on."""

    sample: Sample
    settings: Settings
    vectors: Vectors
    name: str
    #: The parameters to show in the certificate.
    params: dict[str, Any]
    converged: bool = True
    learned: Apart | None = None
    #: Cross-fitted priors that a search has trained already.
    folds: tuple[Apart, ...] = ()
    selection: Selection | None = None
    #: Settings that this kind of classifier does not let users choose.
    unpriced: tuple[str, ...] = ()
    #: The class that `predict` gives each row, where it does not follow our own rule.
    predicted: Array | None = None
    assumptions: tuple[str, ...] = ()
    #: The rows as the user gave them, if they differ by rounding from those of the sample.
    given: Any = None


def needs_of(request: Request) -> str:
    """The fitted priors that a request takes. The last offer is the most demanding."""
    return request.offers[-1][0].needs


def counted_rows(request: Request, sample: Sample, learned: Apart | None) -> Array:
    if needs_of(request) != "prior rows":
        return ~sample.reserved
    if learned is None:
        raise ValueError(
            f'prior="{request.prior}" needs rows that were set aside in fit. Fit '
            'PriorSVC(prior="learned"), or ask for prior="crossfit".'
        )
    return learned.unseen


def charges(settings: Settings, price: float) -> dict[str, float]:
    """The price of choosing the settings, and of the data's say in gamma, which no list covers."""
    if settings.gamma_from_data is None:
        return {"settings": price}
    return {"settings": price, "gamma": INVERSE_VARIANCE.price(settings.gamma_from_data)}


def _tuning(trained: Trained, n_candidates: int | None, prior: Prior) -> dict[str, float]:
    if trained.selection is not None:
        price = math.log(max(trained.selection.counts[prior.needs], n_candidates or 1))
    elif n_candidates is not None:
        price = math.log(n_candidates)
    else:
        paid = trained.settings.paid_for(prior.needs)
        price = settings_price({k: value for k, value in paid.items() if k not in trained.unpriced})
    return charges(trained.settings, price)


def _fitted_priors(trained: Trained, request: Request, seed: int) -> tuple[Apart, ...]:
    needs, settings = needs_of(request), trained.settings
    if needs == "folds":
        point = [(settings.C, settings.eta)]
        seed = trained.selection.params["search_seed"] if trained.selection else seed
        return trained.folds or tuple(
            fit_without(fold, trained.sample, settings, point, trained.learned)[0]
            for fold in draw_folds(trained.sample.reserved, seed)
        )
    return (trained.learned,) if needs == "prior rows" and trained.learned else ()


@managed_threads()
def examine(trained: Trained, request: Request, seed: int) -> tuple[Case, Measured]:
    counted = counted_rows(request, trained.sample, trained.learned)
    space = Space(trained.settings.feature_map, trained.sample)
    priors = _fitted_priors(trained, request, seed)
    (measured,) = space.measure(counted, [(trained.vectors, priors)])
    tuning = partial(_tuning, trained, request.n_candidates)
    return Case(request, measured.evidence, tuning), measured


def certify(trained: Trained, request: Request, seed: int) -> Certificate:
    sample, selection = trained.sample, trained.selection
    case, measured = examine(trained, request, seed)
    counted = counted_rows(request, sample, trained.learned)
    labels = sample.labels[counted]
    predicted = measured.predicted if trained.predicted is None else trained.predicted[counted]
    error_terms, gibbs_terms = case.overall()
    class_terms = {
        plain(label): case.of_class(labels == index)
        for index, label in enumerate(sample.classes if request.per_class else ())
    }
    notes = selection.notes if selection else statements.notes_on_rows(sample.X)
    notes += (statements.STOPPED_EARLY,) * (not trained.converged)
    notes += (statements.CONSTANT,) * (not np.ptp(predicted))
    return Certificate(
        error_bound=error_terms.bound,
        gibbs_bound=gibbs_terms.bound,
        class_bounds={label: terms.bound for label, terms in class_terms.items()},
        delta=request.delta,
        n_samples=len(labels),
        prior=request.prior,
        form=request.form.name,
        error_terms=error_terms,
        gibbs_terms=gibbs_terms,
        class_terms=class_terms,
        n_errors=int(np.sum(predicted != labels)),
        baseline_error=baseline_error(labels),
        n_classes=len(sample.classes),
        assumptions=_assumptions(trained, request),
        notes=notes,
        estimator=trained.name,
        settings=plain(trained.params | (selection.params if selection else {})),
        fingerprint=(
            selection.fingerprint
            if selection
            else fingerprint(
                sample.X if trained.given is None else trained.given, sample.classes[sample.labels]
            )
        ),
    )


def baseline_error(labels: Array) -> float:
    return float((len(labels) - np.bincount(labels).max()) / len(labels))


def _assumptions(trained: Trained, request: Request) -> tuple[str, ...]:
    is_searched = trained.selection is not None
    assumptions = [statements.INDEPENDENT_ROWS, statements.FIXED_FEATURES, *trained.assumptions]
    if request.n_candidates is not None and not is_searched:
        assumptions.append(statements.candidates(request.n_candidates))
    if trained.settings.feature_map.is_user_supplied:
        assumptions.append(statements.USER_KERNEL)
    assumptions += [statements.KNOWN_CLASSES, statements.CHOSEN_ONCE]
    return (*assumptions, *[statements.SEARCH_RUN_ONCE] * is_searched)
