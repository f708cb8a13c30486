"""The PAC-Bayes bound of a fitted SVM."""

from collections import defaultdict
from dataclasses import replace

from pbsvm.bounds.method import BoundResult, Figure
from pbsvm.bounds.pac_bayes.method import PacBayes, Prior
from pbsvm.bounds.pac_bayes.objective import Objective
from pbsvm.bounds.pac_bayes.theorem import Theorem
from pbsvm.bounds.prices import shares_of_delta
from pbsvm.bounds.scope import EVERYTHING
from pbsvm.bounds.terms import Terms
from pbsvm.runtime.threads import managed_threads
from pbsvm.svm.fit import FitState
from pbsvm.svm_bounds.feature_space import FeatureSpace
from pbsvm.svm_bounds.method import Fits, Request, SvmMethod, extrapolate
from pbsvm.svm_bounds.priors import CONSTRUCTIONS, Basis

#: The priors that do not suit a large C are worth trying up to this one.
SMALL_C = 1.0


class SvmPacBayes(PacBayes, SvmMethod):
    is_randomised = True
    in_auto = True
    suits_large_C = False

    def obstacle(self, fit: FitState) -> str | None:
        if not fit.is_pairwise:
            return None
        return (
            f"This SVM has {len(fit.sample.classes)} classes, and its one-against-one vote has no "
            'PAC-Bayes bound. Use method="compression", or PriorSVC(eta=0, multi_class="ovr").'
        )

    def objectives(
        self, space: FeatureSpace, fits: Fits, request: Request
    ) -> list[list[Objective]]:
        """For each fit, the bound of each prior and scope as a function of its terms."""
        bases = {prior: _bases(prior, space, fits, request) for prior in request.priors}
        fitted = [v for by_fit in bases.values() for b in by_fit.values() for v in b.vectors]
        space.evaluate([v.predictor for v in fitted] + [fit.model.predictor for fit in fits])
        objectives: list[list[Objective]] = [[] for _ in fits]
        for prior, by_fit in bases.items():
            for index, basis in by_fit.items():
                objectives[index] += _objectives(prior, basis, request)
        return objectives

    def compute(self, space: FeatureSpace, fits: Fits, request: Request) -> list[BoundResult]:
        results = []
        for fit, objectives in zip(fits, self.objectives(space, fits, request), strict=True):
            by_scope = defaultdict(list)
            gibbs = []
            for objective in objectives:
                is_overall = objective.scope.name == EVERYTHING
                error, *randomised = objective.tightest([False, True] if is_overall else [False])
                by_scope[objective.scope.name].append(Figure(objective.scope, error))
                gibbs += randomised
            figures = [min(found, key=lambda f: f.terms.bound) for found in by_scope.values()]
            predicted = fit.predicted(space.known_scores(fit.model.predictor))
            results.append(BoundResult(figures, predicted, min(gibbs, key=lambda t: t.bound)))
        return results

    def estimate(
        self, space: FeatureSpace, fits: Fits, request: Request, figure: str, growth: float
    ) -> list[float]:
        # The priors gain from more rows at different rates, so each is extrapolated.
        kinds = [figure == "gibbs_bound"]
        return [
            min(extrapolate(objective.tightest(kinds)[0], growth) for objective in objectives)
            for objectives in self.objectives(space, fits, replace(request, per_class=False))
        ]

    @managed_threads()
    def curve(
        self, space: FeatureSpace, fit: FitState, request: Request, is_gibbs: bool
    ) -> tuple[Terms, list[Terms]]:
        """The best overall terms, and those along μ under the same prior and θ."""
        if obstacle := self.obstacle(fit):
            raise ValueError(f"The curve is that of a PAC-Bayes bound. {obstacle}")
        (objectives,) = self.objectives(space, [fit], request)
        overall = [objective for objective in objectives if objective.scope.name == EVERYTHING]
        found = ((objective.tightest([is_gibbs])[0], objective) for objective in overall)
        best, objective = min(found, key=lambda pair: pair[0].bound)
        return best, objective.curve(best, is_gibbs)


def _bases(prior: Prior, space: FeatureSpace, fits: Fits, request: Request) -> dict[int, Basis]:
    """By the position of each fit for which this prior is worth trying."""
    skips = request.skips_unsuited and not prior.suits_large_C
    tried = {i: fit for i, fit in enumerate(fits) if not skips or fit.settings.C <= SMALL_C}
    if not tried:
        return {}
    found = CONSTRUCTIONS[prior].bases(space, list(tried.values()), request.seed)
    return dict(zip(tried, found, strict=True))


def _objectives(prior: Prior, basis: Basis, request: Request) -> list[Objective]:
    sample = basis.space.sample
    scopes = sample.scopes(basis.counted, request.per_class)
    prices = CONSTRUCTIONS[prior].pricing.prices(basis.fit, request.n_candidates)
    prices |= shares_of_delta(len(scopes), len(request.priors), len(request.methods))
    n_outputs = len(basis.fit.model.predictor.intercept)
    theorem = Theorem(
        prior.name,
        prior.is_estimated,
        request.form,
        request.delta,
        prices,
        sample.count(basis.counted),
        n_outputs,
        is_centred=n_outputs > 1,
    )
    return CONSTRUCTIONS[prior].objectives(basis, request.priors[prior], theorem, scopes)
