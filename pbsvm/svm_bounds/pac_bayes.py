"""The PAC-Bayes bound of a fitted SVM."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pbsvm.bounds.method import BoundResult, Figure
from pbsvm.bounds.pac_bayes.method import PacBayes
from pbsvm.bounds.pac_bayes.objective import Objective
from pbsvm.bounds.pac_bayes.theorem import Theorem
from pbsvm.bounds.prices import shares_of_delta
from pbsvm.bounds.scope import EVERYTHING
from pbsvm.bounds.terms import Terms
from pbsvm.runtime.threads import managed_threads
from pbsvm.svm.fit import FitState
from pbsvm.svm_bounds.feature_space import FeatureSpace
from pbsvm.svm_bounds.method import Request, SvmMethod, extrapolate
from pbsvm.svm_bounds.priors import CONSTRUCTIONS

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
        self, space: FeatureSpace, fits: Sequence[FitState], request: Request
    ) -> list[list[Objective]]:
        """For each fit, the bound of each prior and scope as a function of its terms."""
        bases = {}
        for prior in request.priors:
            skips = request.skips_unsuited and not prior.suits_large_C
            tried = [i for i, fit in enumerate(fits) if not skips or fit.settings.C <= SMALL_C]
            found = (
                CONSTRUCTIONS[prior].bases(space, [fits[i] for i in tried], request.seed)
                if tried
                else []
            )
            bases[prior] = dict(zip(tried, found, strict=True))
        fitted = [v for by_fit in bases.values() for b in by_fit.values() for v in b.vectors]
        space.evaluate([v.predictor for v in fitted] + [fit.model.predictor for fit in fits])
        objectives: list[list[Objective]] = [[] for _ in fits]
        n_outputs = len(fits[0].model.predictor.intercept)
        for prior, grid in request.priors.items():
            for index, basis in bases[prior].items():
                scopes = space.sample.scopes(basis.counted, request.per_class)
                prices = CONSTRUCTIONS[prior].pricing.prices(fits[index], request.n_candidates)
                prices |= shares_of_delta(len(scopes), len(request.priors), len(request.methods))
                theorem = Theorem(
                    prior.name, prior.is_estimated, request.form, request.delta, prices,
                    space.sample.count(basis.counted), n_outputs, is_centred=n_outputs > 1,
                )  # fmt: skip
                objectives[index] += CONSTRUCTIONS[prior].objectives(
                    space, fits[index], basis, grid, theorem, scopes
                )
        return objectives

    def compute(
        self, space: FeatureSpace, fits: Sequence[FitState], request: Request
    ) -> list[BoundResult]:
        results = []
        for fit, objectives in zip(fits, self.objectives(space, fits, request), strict=True):
            by_scope, gibbs = defaultdict(list), []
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
        self,
        space: FeatureSpace,
        fits: Sequence[FitState],
        request: Request,
        figure: str,
        growth: float,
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
        overall = [
            o for o in self.objectives(space, [fit], request)[0] if o.scope.name == EVERYTHING
        ]
        found = ((objective.tightest([is_gibbs])[0], objective) for objective in overall)
        best, objective = min(found, key=lambda pair: pair[0].bound)
        return best, objective.curve(best, is_gibbs)
