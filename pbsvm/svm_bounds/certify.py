"""The one path from fitted SVMs to their figures and certificates, for `bound` and the search."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pbsvm import guards
from pbsvm._typing import Matrix
from pbsvm.bounds.method import BoundResult, Request
from pbsvm.data.fingerprint import fingerprint
from pbsvm.data.labels import to_jsonable
from pbsvm.data.sample import Sample
from pbsvm.reports import statements
from pbsvm.reports.certificate import Certificate
from pbsvm.reports.issue import issue
from pbsvm.runtime.threads import managed_threads
from pbsvm.svm.fit import FitState
from pbsvm.svm.given import scores as prior_scores
from pbsvm.svm.settings import Settings
from pbsvm.svm_bounds.feature_space import FeatureSpace


def scored_by_prior(
    prior: Any, X: Any, sample: Sample, settings: Settings
) -> tuple[Sample, str | None]:
    """The sample with any given prior's scores of X, and the reason if it cannot be certified."""
    if not settings.has_given_prior:
        return sample, None
    sample = replace(sample, prior_scores=prior_scores(prior, X, sample.X, sample.classes))
    X = X if hasattr(X, "columns") else sample.X
    return sample, guards.refusal_of_prior(prior, X, sample, settings.feature_map.is_precomputed)


def space_of(fit: FitState) -> FeatureSpace:
    return FeatureSpace(fit.settings.feature_map, fit.sample)


@managed_threads()
def compute_bounds(
    fits: Sequence[FitState], request: Request, ceiling: float | None = None
) -> list[BoundResult]:
    """The tightest figures, by the methods asked for, of fits that differ in C and eta alone.

    A search gives a `ceiling`. A later method is then skipped where its estimate beats neither that
    nor the earlier methods.
    """
    space = space_of(fits[0])
    first, *others = (method for method in request.methods if not method.obstacle(fits[0]))
    results = first.compute(space, fits, request)
    for method in others:
        hopeful: Sequence[int] = range(len(fits))
        if ceiling is not None:
            estimates = method.estimate(space, fits, request, "error_bound", 1.0)
            hopeful = [
                i for i in hopeful if estimates[i] < min(results[i].overall.terms.bound, ceiling)
            ]
        rivals = method.compute(space, [fits[i] for i in hopeful], request) if hopeful else []
        for index, rival in zip(hopeful, rivals, strict=True):
            results[index] = _tighter(results[index], rival, bool(fits[index].search))
    return results


def _tighter(first: BoundResult, second: BoundResult, is_searched: bool) -> BoundResult:
    pairs = zip(first.figures, second.figures, strict=True)
    best = replace(first, figures=[min(pair, key=lambda f: f.terms.bound) for pair in pairs])
    # A search has weighed the losing method already, so its advice would change nothing.
    if is_searched and best.overall is first.overall:
        return best
    return replace(best, notes=first.notes + second.notes)


def certify(
    fit: FitState, request: Request, groups: Any = None, given: Matrix = None
) -> Certificate:
    """`given` is the rows as a user passed them to `svc_bound`, which cannot be sure of them."""
    priors = request.used_priors
    fits_priors = any(prior.pricing.covers_fits for prior in priors)
    fit = guards.regroup(fit, groups, fits_priors)
    sample, search, kernel = fit.sample, fit.search, fit.settings.feature_map
    (result,) = compute_bounds([fit], request)
    is_split = bool(
        sample.reserved.any() or fit.learned or fits_priors or any(p.has_anchors for p in priors)
    )
    notes = search.notes if search else guards.notes_on_repeats(sample)
    notes += guards.notes_on_index(fit.frame, groups=groups) + request.notes
    if not fit.model.converged:
        notes += (statements.STOPPED_EARLY,)
    if not np.ptp(result.predicted[result.overall.scope.rows]):
        notes += (statements.CONSTANT,)
    if is_split:
        notes += guards.notes_on_order(sample)
    notes += tuple(filter(None, (method.obstacle(fit) for method in request.methods)))
    applies = {
        statements.SAME_MATRIX: given is not None and kernel.is_precomputed,
        statements.candidates(request.n_candidates): request.n_candidates and not search,
        statements.USER_KERNEL: kernel.is_user_supplied,
        statements.GIVEN_PRIOR: fit.settings.has_given_prior,
        statements.UNCHANGED_PRIOR: fit.settings.has_given_prior,
        statements.on_classes(sample.has_every_class): True,
        statements.CHOSEN_ONCE: True,
        statements.SEARCH_RUN_ONCE: search,
        statements.on_seed(sample.is_grouped): is_split,
    }
    X = sample.X if given is None else given
    return issue(
        result,
        sample,
        request.delta,
        [assumption for assumption in applies if applies[assumption]],
        **({"prior": request.prior, "form": request.form.name} if result.gibbs else {}),
        methods=tuple(method.name for method in request.methods),
        priors=tuple(prior.name for prior in priors),
        notes=notes,
        pos_label=request.pos_label,
        estimator=fit.name,
        settings=to_jsonable(fit.params | (search.params if search else {})),
        fingerprint=search.fingerprint if search else fingerprint(X, sample.y),
    )
