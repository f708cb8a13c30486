"""Step 3: ask the model about the test rows, set any threshold, and work out the bounds."""

from dataclasses import dataclass, replace

from pbsvm import guards
from pbsvm._typing import Array, Estimator, Table
from pbsvm.bounds.disagreement import disagreement_bounds
from pbsvm.bounds.holdout import Answers, Holdout
from pbsvm.bounds.method import BoundResult
from pbsvm.bounds.rules.acceptance import accepted
from pbsvm.held_out.split import Split
from pbsvm.held_out.training import Trained, with_columns
from pbsvm.reports import statements
from pbsvm.reports.statements import Remarks, warned
from pbsvm.wrapping.scores import SATURATED, Scorer, Source
from pbsvm.wrapping.threshold import steady_scores, thresholded


@dataclass(frozen=True)
class Evidence:
    #: The model that the bounds are about, with any threshold between its classes.
    trained: Trained
    result: BoundResult
    remarks: Remarks
    threshold: float | None = None


def evidence_for(
    trained: Trained, split: Split, rule: Holdout, delta: float, per_class: bool
) -> Evidence:
    rows = split.rows
    predicted, remarks = _observe(trained, split)
    answers = Answers(predicted)
    threshold = None
    if rule.cuts_classes:
        trained, threshold = _cut(trained, split, rule, delta)
        answers = Answers(_observe(trained, split)[0])
        is_flagged = answers.predicted[rows.is_test] == rows.classes.index(rows.pos_label)
        if rule.allows_lower_threshold and is_flagged.all():
            remarks += warned(statements.CONSTANT_THRESHOLD)
    elif rule.abstains:
        answers, threshold = _abstain(trained, split, predicted, rule, delta)
    return Evidence(trained, rule.figures(rows, answers, delta, per_class), remarks, threshold)


def evidence_for_refit(
    reference: Trained,
    refitted: Trained,
    split: Split,
    pool: guards.Pool,
    delta: float,
    per_class: bool,
) -> Evidence:
    """The reference's errors, and how often the refit changes its answer on unlabelled rows."""
    classes = split.sample.classes
    predicted, on_reference = _observe(reference, split)
    X_pool = with_columns(pool.X, reference.columns)
    by_reference = guards.predicted_indices(reference.model, X_pool, classes)
    unlabeled, on_refit = guards.observe_unlabeled(pool, by_reference, refitted.model, classes)
    result = disagreement_bounds(split.rows, predicted, unlabeled, delta, per_class)
    return Evidence(refitted, result, on_reference + on_refit)


def scorer_of(model: Estimator, classes: Array, threshold: float | None = None) -> Scorer:
    """The one whose `confidence` this threshold is on."""
    return replace(Scorer.of(model).for_threshold(threshold), assumed_classes=classes)


def _observe(trained: Trained, split: Split) -> tuple[Array, Remarks]:
    """The class index that the model gives each test row, with 0 for the other rows."""
    classifier, X = trained.asked_about(split.is_held_out)
    predicted, remarks = guards.observe(classifier, X, split.sample.classes)
    return split.rows.spread(predicted[split.rows.is_test[split.is_held_out]]), remarks


def _scored_rows(trained: Trained, split: Split, rule: Holdout) -> Table:
    """The test rows, for a model that must have scores."""
    if not any(hasattr(trained.model, name) for name in ("decision_function", "predict_proba")):
        raise ValueError(
            f"{rule.argument} needs an estimator with decision_function or predict_proba."
        )
    return with_columns(split.X_test, trained.columns)


def _cut(
    trained: Trained, split: Split, rule: Holdout, delta: float
) -> tuple[Trained, float | None]:
    """The model at the threshold between its classes that the rule chooses."""
    X_test = _scored_rows(trained, split, rule)
    classes = split.sample.classes
    scorer_of(trained.model, classes).on_decision_values().check(X_test)
    model, threshold = thresholded(trained.model, classes, X_test, split.rows, rule, delta)
    return replace(trained, model=model), threshold


def _abstain(
    trained: Trained, split: Split, predicted: Array, rule: Holdout, delta: float
) -> tuple[Answers, float | None]:
    """The threshold on the confidence that the rule chooses, and the answers at it."""
    X_test = _scored_rows(trained, split, rule)
    rows = split.rows

    def answers_by(scorer: Scorer) -> Answers:
        scores, rounding = steady_scores(scorer.confidence, X_test)
        may_saturate = scorer.source not in (Source.DECISION_VALUES, Source.VOTES)
        return Answers(predicted, rows.spread(scores), rounding, may_saturate=may_saturate)

    scorer = scorer_of(trained.model, split.sample.classes)
    answers = answers_by(scorer)
    scorer.check(X_test)
    threshold = rule.choose_threshold(rows, answers, delta)
    is_among_saturated = threshold is None or threshold > SATURATED
    if scorer.can_rank_saturated and is_among_saturated and answers.scores.max() > SATURATED:
        # The two scores are equal below saturation, so this is one choice and costs no delta.
        finer = answers_by(replace(scorer, ranks_saturated=True))
        threshold = rule.choose_threshold(rows, finer, delta)
        if scorer.for_threshold(threshold).ranks_saturated:
            answers = finer
    return answers._replace(is_accepted=accepted(answers.scores, threshold)), threshold
