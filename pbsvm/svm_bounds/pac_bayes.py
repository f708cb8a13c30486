"""The PAC-Bayes bound of a fitted SVM.

Each prior says which rows it counts and what vectors it lies along (`priors.py`). One pass over the
kernel then scores the rows against the classifier and all those vectors (`feature_space.py`). That
leaves a function of μ for each prior and scope, whose least value is the bound.
"""

from collections import defaultdict
from dataclasses import replace

from pbsvm.bounds.method import BoundResult, ScopedBound
from pbsvm.bounds.pac_bayes.method import PacBayes
from pbsvm.bounds.pac_bayes.mu_search import BoundFunction
from pbsvm.bounds.pac_bayes.priors import Prior
from pbsvm.bounds.prices import SVC_INTERCEPT_SCALINGS, shares_of_delta
from pbsvm.bounds.scope import EVERYTHING
from pbsvm.bounds.terms import Terms
from pbsvm.runtime.threads import managed_threads
from pbsvm.svm.fit import FitState
from pbsvm.svm.svc import SvcSettings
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

    def functions(
        self, space: FeatureSpace, fits: Fits, request: Request
    ) -> list[list[BoundFunction]]:
        """For each fit, the bound of each prior and scope as a function of its terms."""
        bases = [
            (prior, index, basis)
            for variant in _variants(space, fits[0], request)
            for prior in request.priors
            for index, basis in _bases(prior, variant, fits, request).items()
        ]
        vectors = [v.predictor for _, _, basis in bases for v in basis.vectors]
        space.evaluate([fit.model.predictor for fit in fits], vectors)
        functions: list[list[BoundFunction]] = [[] for _ in fits]
        for prior, index, basis in bases:
            functions[index] += _functions(prior, basis, request)
        return functions

    def compute(self, space: FeatureSpace, fits: Fits, request: Request) -> list[BoundResult]:
        results = []
        for fit, functions in zip(fits, self.functions(space, fits, request), strict=True):
            by_scope = defaultdict(list)
            gibbs = []
            for function in functions:
                error = function.tightest(is_gibbs=False)
                by_scope[function.scope.name].append(ScopedBound(function.scope, error))
                if function.scope.name == EVERYTHING:
                    gibbs.append(function.tightest(is_gibbs=True))
            figures = [min(found, key=lambda f: f.terms.bound) for found in by_scope.values()]
            predicted = fit.predicted(space.known_scores(fit.model.predictor))
            best_gibbs = min(gibbs, key=lambda terms: terms.bound)
            results.append(BoundResult(figures, predicted, best_gibbs, space.notes))
        return results

    def estimate(
        self, space: FeatureSpace, fits: Fits, request: Request, figure: str, growth: float
    ) -> list[float]:
        # The priors gain from more rows at different rates, so each is extrapolated.
        is_gibbs = figure == "gibbs_bound"
        return [
            min(extrapolate(function.tightest(is_gibbs), growth) for function in functions)
            for functions in self.functions(space, fits, replace(request, per_class=False))
        ]

    @managed_threads()
    def curve(
        self, space: FeatureSpace, fit: FitState, request: Request, is_gibbs: bool
    ) -> tuple[Terms, list[Terms]]:
        """The best overall terms, and those along μ under the same prior and θ."""
        if obstacle := self.obstacle(fit):
            raise ValueError(f"The curve is that of a PAC-Bayes bound. {obstacle}")
        (functions,) = self.functions(space, [fit], request)
        overall = [function for function in functions if function.scope.name == EVERYTHING]
        found = ((function.tightest(is_gibbs), function) for function in overall)
        best, function = min(found, key=lambda pair: pair[0].bound)
        return best, function.curve(best, is_gibbs)


def _variants(space: FeatureSpace, fit: FitState, request: Request) -> list[FeatureSpace]:
    """The space, or for an SVC a copy of it for each constant feature that is worth trying."""
    is_fixed = request.form.name == "published" or "intercept_scaling" in space.free_settings
    if is_fixed or not isinstance(fit.settings, SvcSettings):
        return [space]
    return [space.with_intercept_scaling(scaling) for scaling in SVC_INTERCEPT_SCALINGS]


def _bases(prior: Prior, space: FeatureSpace, fits: Fits, request: Request) -> dict[int, Basis]:
    """By the position of each fit for which this prior is worth trying."""
    skips = request.skips_unsuited and not prior.suits_large_C
    tried = {i: fit for i, fit in enumerate(fits) if not skips or fit.settings.C <= SMALL_C}
    if not tried:
        return {}
    found = CONSTRUCTIONS[prior].bases(space, list(tried.values()), request)
    return dict(zip(tried, found, strict=True))


def _functions(prior: Prior, basis: Basis, request: Request) -> list[BoundFunction]:
    space = basis.space
    sample = space.sample
    scopes = sample.scopes(basis.counted, request.per_class)
    prices = CONSTRUCTIONS[prior].pricing.prices(
        basis.fit, request.n_candidates, space.free_settings
    )
    prices |= shares_of_delta(len(scopes), len(request.priors), len(request.methods))
    n_outputs = len(basis.fit.model.predictor.intercept)
    theorem = prior.theorem(
        prior.name,
        request.form,
        request.delta,
        prices,
        sample.count(basis.counted),
        n_outputs,
        is_centred=n_outputs > 1,
        n_drawn=space.n_drawn + (basis.anchors.n_drawn if basis.anchors else 0),
        scaler=space.scaler,
        intercept_scaling=space.intercept_scaling,
        top_eigenvalue=basis.top_eigenvalue,
    )
    return CONSTRUCTIONS[prior].functions(basis, request.priors[prior], theorem, scopes)
