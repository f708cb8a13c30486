"""The one function that issues a certificate."""

from typing import Any

import numpy as np

from pbsvm import statements
from pbsvm.data.labels import checked_pos_label, warn_if_unlabeled
from pbsvm.data.sample import Sample
from pbsvm.methods.base import BoundResult
from pbsvm.reports.certificate import Certificate


def issue(
    result: BoundResult, sample: Sample, delta: float, assumptions: list[str], **details: Any
) -> Certificate:
    """`details` are further fields: at least the notes, estimator, settings and fingerprint."""
    scope, error = result.overall
    gibbs, labels = result.gibbs or error, sample.labels[scope.rows]
    class_terms = {s.name.label: terms for s, terms in result.figures if s.name.label is not None}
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
        n_errors=int(np.sum(result.predicted[scope.rows] != labels)),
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
