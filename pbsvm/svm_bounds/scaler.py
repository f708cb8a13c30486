"""When a bound must account for a scaler, and the fits for which it cannot."""

from dataclasses import replace

from scipy import sparse

from pbsvm import guards
from pbsvm.bounds.pac_bayes.priors import LEARNED
from pbsvm.data.scaling import mark_of_scaling
from pbsvm.reports import statements
from pbsvm.svm.fit import FitState
from pbsvm.svm.svc import SvcFit
from pbsvm.svm_bounds.method import Request
from pbsvm.svm_bounds.scaled_space import MOST_DENSE_ENTRIES


def with_scaler(request: Request, fit: FitState, scaled: bool | None) -> Request:
    """The request for this fit, where `scaled` is what the user has stated, if anything."""
    if fit.scaler and scaled is False:
        raise ValueError(
            f"scaled=False states that no scaler saw these rows, but the pipeline's {fit.scaler} "
            "was fitted on them. Leave scaled out, or wrap a scaler from other rows in "
            "FrozenEstimator."
        )
    if fit.scaler:
        _refuse_unpayable(request, fit, f"The pipeline's {fit.scaler} was fitted on these rows")
        return replace(request, pays_for_scaler=True)
    if scaled:
        _refuse_unpayable(request, fit, "The columns were scaled on these rows")
        return replace(request, pays_for_scaler=True)
    # A search has looked at its raw rows, and a kernel matrix has no columns to scale.
    if scaled is False or fit.search or fit.settings.feature_map.is_precomputed:
        return request
    if (mark := mark_of_scaling(fit.sample.X)) is None:
        return request
    cause = f"The columns seem to have been scaled on these rows ({mark})"
    _refuse_unpayable(request, fit, cause, f"\n{statements.NOT_SCALED}")
    notes = (*request.notes, statements.on_scaling_by_hand(mark))
    return replace(request, pays_for_scaler=True, is_scaler_guessed=True, notes=notes)


def _refuse_unpayable(request: Request, fit: FitState, cause: str, otherwise: str = "") -> None:
    if (obstacle := _obstacle(request, fit)) is None:
        return
    model = "pipeline" if fit.scaler else "make_pipeline(StandardScaler(), model)"
    ways = guards.ways_to_certify(model, has_search=not isinstance(fit, SvcFit))
    raise ValueError(f"{cause}, and {obstacle} cannot account for a scaler. {ways}{otherwise}")


def _obstacle(request: Request, fit: FitState) -> str | None:
    kernel = fit.settings.feature_map
    X = fit.sample.X
    if fit.search:
        return "the bound of a search's winner"
    if fit.is_pairwise:
        return f"the bound of a one-against-one vote among {len(fit.sample.classes)} classes"
    if not request.used_priors:
        return "the compression bound"
    if fit.settings.has_given_prior:
        return "the bound with a given prior"
    if LEARNED in request.priors:
        return "the bound with a learned prior"
    if kernel.function not in ("rbf", "linear"):
        return "a bound with another kernel than RBF or linear"
    if kernel.is_linear and sparse.issparse(X) and X.shape[0] * X.shape[1] > MOST_DENSE_ENTRIES:
        return f"a linear bound on sparse rows of over {MOST_DENSE_ENTRIES:,} cells in all"
    return None
