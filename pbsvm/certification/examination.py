"""The one path from fitted SVMs to their figures, which `bound` and the search both take."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds import compression
from pbsvm.bounds.pac_bayes.optimise import Landscape
from pbsvm.bounds.pac_bayes.theorem import Theorem
from pbsvm.bounds.prices import shares_of_delta
from pbsvm.certification.closeness import Closeness, one_against_the_rest
from pbsvm.certification.issue import Finding, scopes
from pbsvm.certification.measurement import Space, predicted_labels
from pbsvm.certification.request import Request
from pbsvm.certification.sources import REFERENCE, SOURCES
from pbsvm.fitting.state import Trained
from pbsvm.kernels.vectors import decision_values
from pbsvm.reports import statements
from pbsvm.runtime.threads import managed_threads


class PacBayesExamination:
    """Of classifiers on one sample that differ in C and eta alone, and so share kernel work."""

    @managed_threads()
    def __init__(self, space: Space, fits: Sequence[Trained], request: Request, seed: int) -> None:
        self.request = request
        sources = [SOURCES[prior.needs] for prior, _ in request.offers]
        self.counted = np.logical_and.reduce([source.counted(fits[0]) for source in sources])
        for source in sources:
            fits = source.fit(fits, seed)
        #: The classifiers again, now holding their priors.
        self.fits = fits
        priors = [{source.name: source.priors(fit) for source in sources} for fit in fits]
        self.measured = space.measure(self.counted, [fit.model.vectors for fit in fits], priors)

    def landscapes(self, index: int) -> list[Landscape]:
        """The bound as a function of its terms: overall, and then for each class."""
        request, fit, (evidence, _) = self.request, self.fits[index], self.measured[index]
        every, offers = scopes(fit.sample, self.counted, request.per_class), []
        shares = shares_of_delta(len(every) - 1, len(request.offers), len(request.methods))
        for prior, menu in request.offers:
            charges = SOURCES[prior.needs].charges(fit, request.n_candidates) | shares
            sizes = every[0].size, evidence.n_outputs, evidence.n_outputs > 1
            offers.append((Theorem(prior, request.form, request.delta, charges, *sizes), menu))
        return [Landscape(offers, evidence, scope) for scope in every]

    def finding(self, index: int) -> Finding:
        overall, *classes = self.landscapes(index)
        error, gibbs = overall.tightest(is_gibbs=[False, True])
        by_class = [landscape.tightest(is_gibbs=[False])[0] for landscape in classes]
        own = self.fits[index].predicted
        predicted = self.measured[index][1] if own is None else own
        return Finding([error, *by_class], self.counted, predicted, gibbs)


@managed_threads()
def examine(
    fits: Sequence[Trained], request: Request, seed: int, is_ranking: bool = False
) -> list[tuple[Trained, Finding]]:
    """Each classifier, holding any priors fitted for it, and its figures by the methods asked for.

    A search's ranking skips the references that have no hope of giving the tighter bound.
    """
    space = Space(fits[0].settings.feature_map, fits[0].sample)
    found: list[Finding | None] = [None] * len(fits)
    if request.wants_pac_bayes:
        examination = PacBayesExamination(space, fits, request, seed)
        fits, found = examination.fits, list(map(examination.finding, range(len(fits))))
    closeness, results = Closeness(space, fits[0]), []
    for fit, rival in zip(fits, found, strict=True):
        is_hopeless = (
            is_ranking and rival and guess_compression(fit, request) >= rival.figures[0].bound
        )
        if rival and (is_hopeless or not request.wants_compression):
            results.append((fit, rival))
        else:
            results.append((fit, _compress(closeness, fit, request, rival)))
    return results


def guess_compression(fit: Trained, request: Request) -> float:
    """For ranking only: the reference has about as many support vectors as the fit, or more."""
    (scope,) = scopes(fit.sample, REFERENCE.counted(fit), False)
    dual = fit.model.dual if fit.learned else one_against_the_rest(fit).dual
    support = scope.count(np.count_nonzero(dual, axis=1) > 0)
    price = sum(REFERENCE.charges(fit, None).values()) - math.log(request.delta)
    return compression.epsilon(support, scope.size, price)


def _compress(
    closeness: Closeness, fit: Trained, request: Request, rival: Finding | None
) -> Finding:
    counted, reference = REFERENCE.counted(fit), closeness.measure(fit)
    every = scopes(fit.sample, counted, request.per_class)
    charges = REFERENCE.charges(fit, request.n_candidates)
    charges |= shares_of_delta(len(every) - 1, n_methods=len(request.methods))
    figures = [compression.tightest(reference, s, request.delta, charges) for s in every]
    notes = statements.notes_on_distance(reference.distance, fit.is_hard_margin)
    if rival is None:
        return Finding([*figures], counted, _predicted(fit), notes=notes)
    pairs = zip(rival.figures, figures, strict=True)
    best = [min(pair, key=lambda terms: terms.bound) for pair in pairs]
    if best[0] is figures[0]:
        return replace(rival, figures=best, counted=counted, notes=notes)
    # A search has weighed the compression bound already, so there is nothing to change.
    return replace(rival, figures=best, notes=() if fit.selection else notes)


def _predicted(fit: Trained) -> Array:
    if fit.predicted is not None:
        return fit.predicted
    X = fit.sample.X
    return predicted_labels(decision_values(fit.settings.feature_map, X, fit.model.vectors, X))
