"""A pipeline or a search around a model that certifies itself, which cannot pay for either."""

from typing import Any

from pbsvm._typing import Column, Estimator
from pbsvm.data.frames import refusal_of_order
from pbsvm.guards.pipeline_steps import keeps_values, read_steps
from pbsvm.wrapping.enclosing import Enclosure, enclosure_of


class WithholdsCertificate:
    """Cross-validation reads no certificate. So there, `fit` goes on without one that is void."""

    def __getattr__(self, name: str) -> Any:
        if name == "certificate_" and (refusal := vars(self).get("_refusal")):
            raise AttributeError(refusal)
        return object.__getattribute__(self, name)


def check_nesting(model: Estimator, y: Column, has_unlabeled: bool = False) -> str | None:
    """Call this from `fit`. Return why the certificate must be withheld, if it must."""
    enclosure = enclosure_of(model)
    refusal = _refusal(enclosure, type(model).__name__, has_unlabeled)
    refusal = refusal or refusal_of_order(X=enclosure.raw_rows, y=y)
    if refusal and not enclosure.is_only_scored:
        raise ValueError(refusal)
    return refusal


def _refusal(enclosure: Enclosure, name: str, has_unlabeled: bool) -> str | None:
    is_search = name == "BoundSearch"
    if enclosure.searches:
        search = type(enclosure.searches[-1]).__name__
        nesting = f"CertifiedClassifier({search}(estimator, grid))"
        return (
            f"{search} picks its winner on the rows that {name} counts, so the certificate could "
            "be false. Put the search inside:\n    "
            f"{'BoundSearch(estimator, grid)' if is_search else nesting}.fit(X, y)"
        )
    steps = read_steps(enclosure.steps, enclosure.raw_rows)
    cause = steps.leak or (steps.scaler and f"{steps.scaler} learned from these rows")
    if not cause and has_unlabeled and _skips_unlabeled(enclosure):
        cause = "X_unlabeled does not go through the steps that X goes through"
    if not cause:
        return None
    inner = ", ".join(f"{type(step).__name__}(...)" for step in enclosure.steps)
    nesting = f"CertifiedClassifier(make_pipeline({inner}, classifier))"
    if is_search and not steps.is_resampled:
        nesting = f"BoundSearch(make_pipeline({inner}, PriorSVC(...)))"
    return (
        f"In the pipeline before {name}, {cause}, so the certificate could be false. Put the "
        f"pipeline inside:\n    {nesting}.fit(X, y)"
    )


def _skips_unlabeled(enclosure: Enclosure) -> bool:
    """A Pipeline passes a fit parameter on as it is, unless its `transform_input` names it."""
    return any(
        "X_unlabeled" not in (pipeline.transform_input or ())
        and not all(keeps_values(step) for _, step in pipeline.steps[:-1])
        for pipeline in enclosure.pipelines
    )
