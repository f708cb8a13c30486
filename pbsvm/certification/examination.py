"""The one path from fitted SVMs to their figures, which `bound` and the search both take."""

from collections.abc import Sequence

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.pac_bayes.optimise import Landscape
from pbsvm.bounds.pac_bayes.theorem import Theorem
from pbsvm.bounds.prices import shares_of_delta
from pbsvm.certification.issue import Finding, scopes
from pbsvm.certification.measurement import Space
from pbsvm.certification.request import Request
from pbsvm.certification.sources import SOURCES
from pbsvm.fitting.state import Trained
from pbsvm.runtime.threads import managed_threads


class Examination:
    """Of classifiers on one sample that differ in C and eta alone, and so share kernel work."""

    @managed_threads()
    def __init__(self, fits: Sequence[Trained], request: Request, seed: int) -> None:
        self.request, self.sample = request, fits[0].sample
        space = Space(fits[0].settings.feature_map, self.sample)
        sources = [SOURCES[prior.needs] for prior, _ in request.offers]
        self.counted = np.logical_and.reduce([source.counted(fits[0]) for source in sources])
        for source in sources:
            fits = source.fit(fits, seed)
        #: The classifiers again, now holding their priors.
        self.fits = fits
        priors = [{source.name: source.priors(fit) for source in sources} for fit in fits]
        self._measured = space.measure(self.counted, [fit.model.vectors for fit in fits], priors)

    def predicted(self, index: int) -> Array:
        own = self.fits[index].predicted
        return self._measured[index][1] if own is None else own

    def landscapes(self, index: int) -> list[Landscape]:
        """The PAC-Bayes bound as a function of its terms: overall, and then for each class."""
        request, (evidence, _) = self.request, self._measured[index]
        every = scopes(self.sample, self.counted, request.per_class)
        shares, offers = shares_of_delta(len(every) - 1, len(request.offers)), []
        for prior, menu in request.offers:
            charges = SOURCES[prior.needs].charges(self.fits[index], request.n_candidates) | shares
            sizes = every[0].size, evidence.n_outputs
            offers.append((Theorem(prior, request.form, request.delta, charges, *sizes), menu))
        return [Landscape(offers, evidence, scope) for scope in every]

    def finding(self, index: int) -> Finding:
        overall, *classes = self.landscapes(index)
        error, gibbs = overall.tightest(is_gibbs=[False, True])
        by_class = [landscape.tightest(is_gibbs=[False])[0] for landscape in classes]
        return Finding([error, *by_class], self.counted, self.predicted(index), gibbs)
