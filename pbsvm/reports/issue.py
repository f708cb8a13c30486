"""The one function that issues a certificate."""

from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.method import BoundResult
from pbsvm.bounds.record import Counts, SubgroupTerms
from pbsvm.bounds.scope import Scope
from pbsvm.data.fingerprint import hash_of_classes
from pbsvm.data.labels import checked_pos_label, to_jsonable, warn_if_unlabeled
from pbsvm.data.sample import Sample
from pbsvm.reports import statements
from pbsvm.reports.certificate import Certificate

# With more classes than this, a certificate has no confusion matrix.
_MOST_CONFUSED = 30


def issue(
    result: BoundResult, sample: Sample, delta: float, assumptions: list[str], **details: Any
) -> Certificate:
    """`details` are further fields: at least the notes, estimator, settings and fingerprint.

    If the result's predictions are a reference's, `details["predicted"]` has the classifier's.
    """
    scope, error = result.overall
    gibbs, labels = result.gibbs or error, sample.labels[scope.rows]
    names = {s.name: terms for s, terms in result.figures}
    class_terms = {n.label: names[n] for n in names if n.label is not None and not n.subgroup}
    cells = [SubgroupTerms(*n.subgroup, n.label, names[n]) for n in names if n.subgroup]
    is_wrong = result.predicted != sample.labels
    commonest = np.bincount(labels, scope.weights).max()
    independent = (
        statements.INDEPENDENT_GROUPS if sample.is_grouped else statements.INDEPENDENT_ROWS
    )
    assumptions = [independent, statements.FIXED_FEATURES, *assumptions, *result.assumptions]
    warn_if_unlabeled(sample.classes)
    certificate = Certificate(
        error_bound=error.bound,
        gibbs_bound=gibbs.bound,
        class_bounds={label: terms.bound for label, terms in class_terms.items()},
        delta=delta,
        n_samples=scope.size,
        error_terms=error,
        gibbs_terms=gibbs,
        class_terms=class_terms,
        subgroup_terms=tuple(cells),
        classes=tuple(map(to_jsonable, sample.classes)),
        counts=tuple(_counts(figure.scope, is_wrong) for figure in result.figures),
        confusion=_confusion(sample, result) if error.is_held_out else (),
        predictions_hash=hash_of_classes(details.pop("predicted", result.predicted)),
        n_errors=int(is_wrong[scope.rows].sum()),
        baseline_error=max(float((scope.size - commonest) / scope.size), 0.0),
        n_classes=len(sample.classes),
        assumptions=tuple(dict.fromkeys(assumptions)),
        unit="group" if sample.is_grouped else "row",
        n_rows=len(labels),
        prior=details.pop("prior", error.prior),
        form=details.pop("form", "exact"),
        methods=details.pop("methods", (error.method,)),
        notes=details.pop("notes") + result.notes,
        pos_label=checked_pos_label(sample.classes, details.pop("pos_label", None)),
        **details,
    )
    # A figure that contradicts its own counts shows a fault in the model or in this library.
    certificate.verify()
    return certificate


def _counts(scope: Scope, is_wrong: Array) -> Counts:
    return Counts(int(scope.rows.sum()), int(is_wrong[scope.rows].sum()), scope.total(is_wrong))


def _confusion(sample: Sample, result: BoundResult) -> tuple[tuple[int, ...], ...]:
    rows, n_classes = result.overall.scope.rows, len(sample.classes)
    if n_classes > _MOST_CONFUSED or (result.predicted[rows] < 0).any():
        return ()
    cells = np.bincount(
        sample.labels[rows] * n_classes + result.predicted[rows], minlength=n_classes**2
    )
    return tuple(map(tuple, cells.reshape(n_classes, n_classes).tolist()))
