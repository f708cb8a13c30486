"""What the pipelines, searches and wrappers around a model mean for its certificate."""

from typing import Any

from pbsvm._typing import Column, Estimator
from pbsvm.data.frames import refusal_of_order
from pbsvm.guards.pipeline_steps import Steps, read_steps
from pbsvm.wrapping.containers import keeps_values
from pbsvm.wrapping.enclosing import Enclosure, enclosure_of

_BATCH_REMEDY = (
    "Learn such statistics in fit, as StandardScaler does:\n"
    "    CertifiedClassifier(make_pipeline(StandardScaler(), classifier)).fit(X, y).certificate_"
)


class WithholdsCertificate:
    """Cross-validation reads no certificate. So there, `fit` goes on without an invalid one."""

    def __getattr__(self, name: str) -> Any:
        if name == "certificate_" and (refusal := vars(self).get("_refusal")):
            raise AttributeError(refusal)
        return object.__getattribute__(self, name)


def refusal_of_wrappers(enclosure: Enclosure, name: str) -> str | None:
    """Why no model of this class name can have a certificate in there, or None."""
    if enclosure.is_in_worker:
        cause = (
            f"A wrapper fitted this {name} in a worker thread or process, where the steps before "
            "it cannot be seen, so a certificate could be false. Give the wrapper n_jobs=None, or "
            "certify"
        )
    elif enclosure.unlisted_wrapper:
        cause = (
            f"{enclosure.unlisted_wrapper} may pick the rows, labels or columns that it gives this "
            f"{name}, so a certificate could be false. Certify"
        )
    else:
        return None
    return (
        f"{cause} the whole model, with a plain classifier inside:\n"
        "    CertifiedClassifier(model).fit(X, y).certificate_\n"
        "or, on labelled rows that it never saw,\n"
        "    holdout_bound(model.fit(X, y), X_test, y_test)"
    )


def refusal_of_steps(steps: Steps, has_search: bool) -> str | None:
    """Why a bound on the training rows would be false, or None."""
    if steps.leak is None:
        return None
    remedy = ways_to_certify("pipeline", has_search and not steps.is_resampled)
    return (
        f"In the pipeline before this SVM, {steps.leak}, so a bound on its training rows could be "
        f"false. {_BATCH_REMEDY if steps.depend_on_batch else remedy}"
    )


def ways_to_certify(model: str, has_search: bool) -> str:
    """The lines that do certify a model, which is given as code. BoundSearch needs a PriorSVC."""
    lines = [f"CertifiedClassifier({model}).fit(X, y).certificate_"]
    if has_search:
        lines.append(f"BoundSearch({model}).fit(X, y).certificate_")
    return "Certify the whole pipeline on the raw rows:\n    " + "\nor\n    ".join(lines)


def check_nesting(model: Estimator, y: Column, has_unlabeled: bool = False) -> str | None:
    """For a model that certifies itself, and so can account for no step or search around it.

    Call this from `fit`. Return why the certificate must be withheld, if it must.
    """
    enclosure = enclosure_of(model, y)
    name = type(model).__name__
    refusal = refusal_of_wrappers(enclosure, name) or _refusal(enclosure, name, has_unlabeled)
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
    remedy = f"Put the pipeline inside:\n    {nesting}.fit(X, y)"
    return (
        f"In the pipeline before {name}, {cause}, so the certificate could be false. "
        f"{_BATCH_REMEDY if steps.depend_on_batch else remedy}"
    )


def _skips_unlabeled(enclosure: Enclosure) -> bool:
    """A Pipeline passes a fit parameter on as it is, unless its `transform_input` names it."""
    return any(
        "X_unlabeled" not in (pipeline.transform_input or ())
        and not all(keeps_values(step) for _, step in pipeline.steps[:-1])
        for pipeline in enclosure.pipelines
    )
