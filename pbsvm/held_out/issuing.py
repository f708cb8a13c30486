"""Step 4: the certificate of a model that a CertifiedClassifier holds."""

from dataclasses import replace

from pbsvm import guards
from pbsvm._typing import Estimator, Label
from pbsvm.bounds.holdout import Holdout
from pbsvm.held_out.evidence import Evidence
from pbsvm.held_out.split import Split
from pbsvm.reports.certificate import Certificate
from pbsvm.reports.issue import issue_held_out
from pbsvm.wrapping.description import abstaining, subject_of, with_scores


def certificate_of(
    wrapper: Estimator,
    evidence: Evidence,
    split: Split,
    rule: Holdout,
    delta: float,
    pos_label: Label,
) -> Certificate:
    sample = split.sample
    trained = evidence.trained
    model = trained.model
    predicted = evidence.result.predicted
    if not split.rows.is_test.all():  # The certificate has a hash of the answers on every row.
        predicted = guards.predicted_indices(*trained.asked_about(), sample.classes)
    chosen = {"threshold": evidence.threshold} if rule.argument else {}
    subject = subject_of(wrapper, model, sample, predicted, pos_label, **chosen)
    subject = replace(subject, is_trained_on=trained.rows)
    if rule.abstains:
        subject = abstaining(subject, model)
    if trained.rows is None or not trained.rows.all():  # A refit has seen the test rows.
        subject = with_scores(subject, *trained.asked_about(split.rows.is_test), sample.classes)
    remarks = split.remarks + trained.remarks + evidence.remarks
    return issue_held_out(rule, evidence.result, sample, delta, subject, remarks)
