"""The one place that issues a certificate."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pbsvm._typing import Array, Label
from pbsvm.bounds.holdout import Holdout
from pbsvm.bounds.method import BoundResult
from pbsvm.bounds.record import Counts, EarlierGuarantee, SubgroupTerms
from pbsvm.bounds.scope import Scope
from pbsvm.data.fingerprint import hash_of_classes
from pbsvm.data.labels import checked_pos_label, to_jsonable
from pbsvm.data.sample import Sample
from pbsvm.reports import statements, tables
from pbsvm.reports.certificate import Certificate
from pbsvm.reports.roc_plot import roc_counts
from pbsvm.reports.statements import Remarks, assumed, warned

# With more classes than this, a certificate has no confusion matrix.
_MOST_CONFUSED = 30
# A certificate names at most this many of the predictors.
_MOST_NAMED = 50
# A setting whose JSON is longer than this, such as a weight for each predictor, is cut.
_LONGEST_SETTING = 20_000


@dataclass(frozen=True)
class Subject:
    """The model and the rows that a certificate is about."""

    name: str
    settings: dict[str, Any]
    fingerprint: str
    #: The class index that the model gives each row.
    predicted: Array
    pos_label: Label
    threshold: float | None = None
    threshold_label: Label = None
    threshold_probability: float | None = None
    #: The mask of the rows that the model was fitted on, unless it was fitted elsewhere.
    is_trained_on: Array | None = None
    n_features: int | None = None
    feature_names: Sequence[Any] | Array | None = None
    #: For two classes, each counted row's score for the second one.
    scores: Array | None = None
    #: Whether the bounds allow for a scaler that was fitted on the counted rows.
    is_scaled: bool = False
    #: What the model's own certificate has promised.
    earlier_guarantees: tuple[EarlierGuarantee, ...] = ()


def issue(
    result: BoundResult,
    sample: Sample,
    delta: float,
    subject: Subject,
    remarks: Remarks,
    **own_fields: Any,
) -> Certificate:
    """`own_fields` are those that only one kind of method has, such as the Gibbs bound."""
    scope, error = result.overall
    is_wrong = result.predicted != sample.labels
    counts = tuple(_counts(figure.scope, is_wrong) for figure in result.figures)
    commonest = np.bincount(sample.labels[scope.rows], scope.weights).max()
    on_rows = statements.on_independence(sample.is_grouped)
    on_model = statements.on_model(subject.name, subject.is_scaled)
    assumptions = dict.fromkeys((on_rows, on_model, *remarks.assumptions))
    certificate = Certificate(
        error_bound=error.bound,
        delta=delta,
        n_samples=scope.size,
        error_terms=error,
        **_classes_and_subgroups(result),
        classes=sample.class_names,
        counts=counts,
        confusion=_confusion(sample, result) if error.is_held_out else (),
        n_errors=counts[0].n_errors,
        baseline_error=max(float((scope.size - commonest) / scope.size), 0.0),
        n_classes=len(sample.classes),
        unit="group" if sample.is_grouped else "row",
        n_rows=counts[0].n_rows,
        assumptions=tuple(assumption.text for assumption in assumptions),
        assumption_keys=tuple(assumption.key for assumption in assumptions),
        notes=tuple(dict.fromkeys(remarks.notes + result.notes)),
        **_of_subject(subject, sample),
        **_auc(subject.scores, sample.labels, result),
        **result.guarantees,
        **own_fields,
    )
    # A bound that contradicts its own counts shows a fault in the model or in this library.
    certificate.verify()
    return certificate


def issue_held_out(
    rule: Holdout,
    result: BoundResult,
    sample: Sample,
    delta: float,
    subject: Subject,
    remarks: Remarks,
) -> Certificate:
    """The last step of every hold-out method. `remarks` say how the test rows were kept apart."""
    names = [figure.scope.name for figure in result.figures]
    if any(name.label is not None for name in names):
        is_from_prior = statements.GIVEN_PRIOR in remarks.assumptions
        remarks += assumed(statements.on_classes(sample.has_every_class or not is_from_prior))
    if any(name.subgroup for name in names):
        remarks += assumed(statements.KNOWN_SUBGROUPS)
    if "acceptance_terms" in result.guarantees:
        on_threshold = statements.LEVEL_CHOSEN_ONCE if rule.argument else statements.FIXED_THRESHOLD
        remarks += assumed(on_threshold, statements.NATURAL_MIX)
    is_compared = "gain_terms" in result.guarantees
    if is_compared:
        remarks += assumed(statements.UNTOUCHED_BY_PREVIOUS)
    if sample.is_grouped and (is_compared or rule.draws_one_row or rule.draws_for_each_bound):
        remarks += assumed(statements.DRAW_NOT_RETRIED)
    if rule.argument and subject.threshold is None:
        remarks += warned(statements.none_passed(rule.argument, rule.abstains))
    return issue(result, sample, delta, subject, remarks, methods=(result.overall.terms.method,))


def _of_subject(subject: Subject, sample: Sample) -> dict[str, Any]:
    names = () if subject.feature_names is None else subject.feature_names[:_MOST_NAMED]
    found = {
        "estimator": subject.name,
        "settings": {name: _stored(value) for name, value in to_jsonable(subject.settings).items()},
        "fingerprint": subject.fingerprint,
        "predictions_hash": hash_of_classes(subject.predicted),
        "pos_label": checked_pos_label(sample.classes, subject.pos_label),
        "threshold": subject.threshold,
        "threshold_label": subject.threshold_label,
        "threshold_probability": subject.threshold_probability,
        "earlier_guarantees": subject.earlier_guarantees,
        "n_features": subject.n_features,
        "feature_names": tuple(tables.short(name) for name in names),
    }
    if (rows := subject.is_trained_on) is not None:
        found["n_train_rows"] = int(rows.sum())
        found["n_train_groups"] = sample.count(rows) if sample.is_grouped else None
    return found


def _stored(setting: object) -> object:
    text = tables.without_addresses(json.dumps(setting))
    return json.loads(text) if len(text) <= _LONGEST_SETTING else tables.short(text)


def _auc(scores: Array | None, labels: Array, result: BoundResult) -> dict[str, Any]:
    """Nothing, unless the predictions are a cut of the scores, which shows what those are for."""
    if scores is None or not np.isfinite(scores).all():
        return {}
    scope = result.overall.scope
    predicted = result.predicted[scope.rows]
    cut = scores[predicted == 1].min(initial=np.inf)
    is_cut = scores[predicted == 0].max(initial=-np.inf) < cut
    first, second = (np.sort(scores[labels[scope.rows] == index]) for index in (0, 1))
    if not (is_cut and predicted.min() >= 0 and len(first) and len(second)):
        return {}
    placements = _shares_below(first, second), _shares_below(second, first)
    found: dict[str, Any] = {
        "auc": float(placements[0].mean()),
        "roc_counts": roc_counts(first, second, cut),
    }
    if scope.groups is None and min(len(first), len(second)) > 1:
        variance = sum(shares.var(ddof=1) / len(shares) for shares in placements)
        found["auc_standard_error"] = math.sqrt(variance)
    return found


def _shares_below(ranked: Array, scores: Array) -> Array:
    """For each score, the share of the sorted ones that are lower. A tie counts as half."""
    return (ranked.searchsorted(scores) + ranked.searchsorted(scores, "right")) / (2 * len(ranked))


def _classes_and_subgroups(result: BoundResult) -> dict[str, Any]:
    class_terms = {}
    cells = []
    for scope, terms in result.figures:
        if scope.name.subgroup:
            cells.append(SubgroupTerms(*scope.name.subgroup, scope.name.label, terms))
        elif scope.name.label is not None:
            class_terms[scope.name.label] = terms
    return {
        "class_bounds": {label: terms.bound for label, terms in class_terms.items()},
        "class_terms": class_terms,
        "subgroup_terms": tuple(cells),
    }


def _counts(scope: Scope, is_wrong: Array) -> Counts:
    return Counts(len(scope.rows), int(is_wrong[scope.rows].sum()), scope.total(is_wrong))


def _confusion(sample: Sample, result: BoundResult) -> tuple[tuple[int, ...], ...]:
    rows = result.overall.scope.rows
    n_classes = len(sample.classes)
    if n_classes > _MOST_CONFUSED or (result.predicted[rows] < 0).any():
        return ()
    cells = sample.labels[rows] * n_classes + result.predicted[rows]
    table = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
    return tuple(map(tuple, table.tolist()))
