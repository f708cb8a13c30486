"""The one function that issues a certificate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.bounds.scope import Scope
from pbsvm.bounds.terms import Terms
from pbsvm.data.labels import checked_pos_label, plain, warn_if_unlabeled
from pbsvm.data.sample import Sample
from pbsvm.reports import statements
from pbsvm.reports.certificate import Certificate


@dataclass(frozen=True)
class Finding:
    """What a method of bounding makes of a classifier."""

    #: For each of `scopes`.
    figures: list[Terms]
    #: For each row, whether it is counted in `error_bound`, and the class that it is given.
    counted: Array
    predicted: Array
    gibbs: Terms | None = None
    notes: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()


def scopes(sample: Sample, counted: Array, per_class: bool) -> list[Scope]:
    """All the counted rows, and then those of each class if its figure is wanted."""
    classes = [sample.labels == index for index in range(len(sample.classes) * per_class)]
    return [Scope(sample.draws, counted & rows) for rows in (counted, *classes)]


def issue(
    finding: Finding, sample: Sample, delta: float, assumptions: list[str], **details: Any
) -> Certificate:
    """`details` are further fields: at least the notes, estimator, settings and fingerprint."""
    (error, *by_class), scope = finding.figures, Scope(sample.draws, finding.counted)
    gibbs, labels = finding.gibbs or error, sample.labels[scope.rows]
    class_terms = dict(zip(map(plain, sample.classes), by_class, strict=False))
    commonest = np.bincount(labels, scope.weights).max()
    independent = (
        statements.INDEPENDENT_GROUPS if sample.is_grouped else statements.INDEPENDENT_ROWS
    )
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
        n_errors=int(np.sum(finding.predicted[scope.rows] != labels)),
        baseline_error=max(float((scope.size - commonest) / scope.size), 0.0),
        n_classes=len(sample.classes),
        assumptions=(independent, statements.FIXED_FEATURES, *assumptions, *finding.assumptions),
        unit="group" if sample.is_grouped else "row",
        n_rows=len(labels),
        prior=details.pop("prior", error.prior),
        form=details.pop("form", "exact"),
        methods=details.pop("methods", (error.method,)),
        notes=details.pop("notes") + finding.notes,
        pos_label=checked_pos_label(sample.classes, details.pop("pos_label", None)),
        **details,
    )
    # A figure that contradicts its own counts shows a fault in the model or in this library.
    certificate.verify()
    return certificate
