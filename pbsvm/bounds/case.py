"""A request joined to its evidence: how δ is shared, and which figures are worked out."""

import math
from collections.abc import Callable

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.evidence import Evidence
from pbsvm.bounds.optimise import Landscape, Offer
from pbsvm.bounds.priors.base import Prior
from pbsvm.bounds.request import Request
from pbsvm.bounds.terms import Terms, Theorem


def shares_of_delta(n_priors: int, n_class_bounds: int) -> dict[str, float]:
    """The charges that let several priors, and the classes' figures, all hold together."""
    ways = {"prior choice": n_priors, "classes": n_class_bounds + 1}
    return {name: math.log(count) for name, count in ways.items() if count > 1}


class Case:
    """`tuning` gives the charges that the choice of settings brings on a prior."""

    def __init__(
        self, request: Request, evidence: Evidence, tuning: Callable[[Prior], dict[str, float]]
    ) -> None:
        self.evidence = evidence
        n_classes = max(evidence.n_outputs, 2)
        shares = shares_of_delta(len(request.offers), n_classes if request.per_class else 0)
        sizes = len(evidence.gaps), evidence.n_outputs
        self.offers = [
            Offer(Theorem(prior, request.form, request.delta, tuning(prior) | shares, *sizes), menu)
            for prior, menu in request.offers
        ]

    def landscape(self) -> Landscape:
        return Landscape(self.offers, self.evidence, np.ones(len(self.evidence.gaps), bool))

    def overall(self) -> tuple[Terms, Terms]:
        """The terms of the error bound and of the Gibbs bound."""
        error, gibbs = self.landscape().tightest(is_gibbs=[False, True])
        return error, gibbs

    def of_class(self, rows: Array) -> Terms:
        return Landscape(self.offers, self.evidence, rows).tightest(is_gibbs=[False])[0]
