"""The one path from fitted SVMs to their bounds and certificates, for `bound` and the search."""

from dataclasses import replace
from typing import Any

import numpy as np

from pbsvm import guards
from pbsvm._typing import Column, Table
from pbsvm.bounds.method import BoundResult
from pbsvm.data.fingerprint import fingerprint
from pbsvm.data.frames import check_order, is_frame
from pbsvm.data.overlap import row_hashes
from pbsvm.data.sample import Sample
from pbsvm.data.seeds import mixed_seed
from pbsvm.reports import statements
from pbsvm.reports.certificate import Certificate
from pbsvm.reports.issue import Subject, issue
from pbsvm.reports.statements import Remarks, assumed, noted
from pbsvm.runtime.threads import managed_threads
from pbsvm.svm.fit import FitState
from pbsvm.svm.given import scores as prior_scores
from pbsvm.svm.settings import Settings
from pbsvm.svm_bounds.feature_space import FeatureSpace
from pbsvm.svm_bounds.method import Fits, Request, SvmMethod
from pbsvm.svm_bounds.priors import CONSTRUCTIONS
from pbsvm.svm_bounds.request import PAC_BAYES
from pbsvm.svm_bounds.scaled_space import scaled_space

#: A search does not work out a bound whose estimate is this many times the best so far.
HOPELESS = 1.3


def scored_by_prior(
    prior: Any, X: Table, sample: Sample, settings: Settings
) -> tuple[Sample, str | None]:
    """The sample with any given prior's scores of X, and the reason if it cannot be certified."""
    if not settings.has_given_prior:
        return sample, None
    sample = replace(sample, prior_scores=prior_scores(prior, X, sample.X, sample.classes))
    X = X if is_frame(X) else sample.X
    return sample, guards.refusal_of_prior(prior, X, sample, settings.feature_map.is_precomputed)


def space_of(fit: FitState) -> FeatureSpace:
    return FeatureSpace(fit.settings.feature_map, fit.sample)


def _draws_rows(request: Request) -> bool:
    """Whether the bound itself picks anchors or folds."""
    priors = request.used_priors
    return request.pays_for_scaler or any(p.has_anchors or p.n_parts > 1 for p in priors)


def spaces_for(fit: FitState, request: Request) -> list[tuple[FeatureSpace, Request]]:
    """The feature spaces in which to bound the fit, each with what is asked there.

    A guess that the columns were scaled comes from the counted rows. So then both spaces are used,
    and each bound is the larger of two: whichever of them is valid, the larger is too.
    """
    if _draws_rows(request) and fit.mixes_seed and not fit.search:
        request = replace(request, seed=mixed_seed(request.seed, fit.sample))
    spaces = []
    if request.pays_for_scaler:
        spaces.append((scaled_space(fit, request.seed), replace(request, methods=(PAC_BAYES,))))
    if request.is_scaler_guessed or not request.pays_for_scaler:
        spaces.append((space_of(fit), request))
    return spaces


@managed_threads()
def compute_bounds(space: FeatureSpace, fits: Fits, request: Request) -> list[BoundResult]:
    """For each fit, the tightest bounds by all the methods that were asked for."""
    first, *others = usable_methods(fits[0], request)
    results = first.compute(space, fits, request)
    for method in others:
        if fits[0].search and not request.per_class:
            # Its share of δ is spent either way, so leaving a method out is always valid.
            estimates = method.estimate(space, fits, request, "error_bound", 1.0)
            if min(estimates) > HOPELESS * max(result.overall.terms.bound for result in results):
                continue
        results = list(map(tighter, fits, results, method.compute(space, fits, request)))
    return results


def usable_methods(fit: FitState, request: Request) -> list[SvmMethod]:
    return [method for method in request.methods if not method.obstacle(fit)]


def tighter(fit: FitState, first: BoundResult, second: BoundResult) -> BoundResult:
    pairs = zip(first.figures, second.figures, strict=True)
    best = replace(first, figures=[min(pair, key=lambda f: f.terms.bound) for pair in pairs])
    # A search has weighed the losing method already, so its advice would change nothing.
    if fit.search and best.overall is first.overall:
        return best
    return replace(best, notes=first.notes + second.notes)


@managed_threads()
def _figures(fit: FitState, request: Request) -> tuple[BoundResult, Request]:
    """The fit's bounds, and the request with only those methods that shared δ for them."""
    (space, first_request), *others = spaces_for(fit, request)
    (first,) = compute_bounds(space, [fit], first_request)
    if not others:
        return first, first_request
    space, second_request = others[0]
    (second,) = compute_bounds(space, [fit], second_request)
    assert first.gibbs is not None
    assert second.gibbs is not None
    pairs = zip(first.figures, second.figures, strict=True)
    larger = replace(
        first,
        figures=[max(pair, key=lambda figure: figure.terms.bound) for pair in pairs],
        gibbs=max(first.gibbs, second.gibbs, key=lambda terms: terms.bound),
    )
    is_first = (larger.figures, larger.gibbs) == (first.figures, first.gibbs)
    return larger, first_request if is_first else second_request


def certify(
    fit: FitState,
    request: Request,
    groups: Column = None,
    claimed_X: Table = None,
    on_steps: Remarks | None = None,
) -> Certificate:
    """`claimed_X` is the rows as a user passed them to `svc_bound`, which cannot be sure of them.

    `on_steps` are the caller's remarks on the steps before the SVM.
    """
    priors = request.used_priors
    fits_priors = any(CONSTRUCTIONS[prior].pricing.covers_fits for prior in priors)
    fit = guards.regroup(fit, groups, fits_priors)
    sample = fit.sample
    check_order(X=fit.frame, groups=groups)
    if not fit.search:  # A search has checked its raw rows.
        guards.check_sample(sample, ~sample.reserved)
    result, request = _figures(fit, request)
    if fit.learned:  # Its bound is close to a hold-out's, and as exposed to copies.
        guards.refuse_remembered_rows(sample, row_hashes(sample.X), ~fit.learned.unseen, result)
    remarks = _remarks(fit, request, result)
    if claimed_X is not None and fit.settings.feature_map.is_precomputed:
        remarks += assumed(statements.SAME_MATRIX)
    of_pac_bayes: dict[str, Any] = {}
    if gibbs := result.gibbs:
        of_pac_bayes = {"prior": request.prior, "form": request.form.name}
        of_pac_bayes |= {"gibbs_bound": gibbs.bound, "gibbs_terms": gibbs}
    return issue(
        result,
        sample,
        request.delta,
        _subject(fit, request, result, claimed_X),
        remarks + (on_steps or Remarks()),
        methods=tuple(method.name for method in request.methods),
        priors=tuple(prior.name for prior in priors),
        **of_pac_bayes,
    )


def _subject(fit: FitState, request: Request, result: BoundResult, claimed_X: Table) -> Subject:
    sample = fit.sample
    if fit.search:
        settings = fit.params | fit.search.params
        hashed = fit.search.fingerprint
    else:
        settings = fit.params
        hashed = fingerprint(sample.X if claimed_X is None else claimed_X, sample.y)
    subject = Subject(fit.name, settings, hashed, result.predicted, request.pos_label)
    subject = replace(
        subject, is_trained_on=np.ones(len(sample), bool), is_scaled=request.pays_for_scaler
    )
    if fit.search and settings.get("transformers"):
        columns = fit.search
        return replace(subject, n_features=columns.n_features, feature_names=columns.feature_names)
    if fit.settings.feature_map.is_precomputed:  # Its columns are rows, and not predictors.
        return subject
    names = fit.feature_names
    n_features = sample.X.shape[1] if names is None else len(names)
    return replace(subject, n_features=n_features, feature_names=names)


def _remarks(fit: FitState, request: Request, result: BoundResult) -> Remarks:
    has_reserved = fit.sample.reserved.any()
    has_split = fit.learned or _draws_rows(request) or (fit.search and has_reserved)
    is_assumed = {
        statements.candidates(request.n_candidates): request.n_candidates and not fit.search,
        statements.USER_KERNEL: fit.settings.feature_map.is_user_supplied,
        statements.GIVEN_PRIOR: fit.settings.has_given_prior,
        statements.UNCHANGED_PRIOR: fit.settings.has_given_prior,
        statements.on_classes(fit.sample.has_every_class): True,
        statements.CHOSEN_ONCE: True,
        statements.SEARCH_RUN_ONCE: fit.search,
        statements.RANDOM_RESERVED: has_reserved and not fit.search,
        statements.UNMIXED_SEED: has_split and not fit.mixes_seed,
    }
    remarks = assumed(*(one for one in is_assumed if is_assumed[one]))
    if fit.search:
        remarks += noted(*fit.search.notes)
    if not fit.model.converged:
        remarks += noted(statements.STOPPED_EARLY)
    if result.is_constant:
        remarks += noted(statements.CONSTANT)
    obstacles = filter(None, (method.obstacle(fit) for method in request.methods))
    return remarks + noted(*request.notes, *obstacles)
