"""The threshold that a fitted model brings with it, which new rows check and do not choose."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from pbsvm import guards
from pbsvm._typing import Array, Estimator, Table
from pbsvm.bounds.holdout import Answers, Holdout
from pbsvm.bounds.rules.abstention import Abstention
from pbsvm.bounds.rules.precision import Precision
from pbsvm.bounds.rules.recall import Recall
from pbsvm.data.validation import count_rows
from pbsvm.reports.certificate import Certificate
from pbsvm.wrapping.parts import is_applied
from pbsvm.wrapping.steps import transform


class Shipped(NamedTuple):
    """A model as the steps that it applies, and the last part, which may have a certificate."""

    steps: list[Estimator]
    last: Estimator

    @staticmethod
    def of(model: Estimator) -> "Shipped":
        if isinstance(model, FrozenEstimator):
            return Shipped.of(model.estimator)
        if not isinstance(model, Pipeline):
            return Shipped([], model)
        steps, last = Shipped.of(model.steps[-1][1])
        return Shipped([step for _, step in model.steps[:-1] if is_applied(step)] + steps, last)

    @property
    def certificate(self) -> Certificate | None:
        certificate = getattr(self.last, "certificate_", None)
        return certificate if isinstance(certificate, Certificate) else None

    @property
    def rule(self) -> Holdout:
        """A CertifiedClassifier always has `accepts`, so its certificate says if that is in use."""
        if (certificate := self.certificate) is None:
            is_ours = isinstance(self.last, guards.WithholdsCertificate)
            return Abstention() if hasattr(self.last, "accepts") and not is_ours else Holdout()
        if certificate.requirement == "min_recall":
            return Recall()
        if certificate.acceptance_terms is None:
            return Holdout()
        return Abstention() if certificate.abstains else Precision()

    def answers(self, X: Table, predicted: Array) -> Answers:
        """The predictions, with the rows that are accepted if the model abstains."""
        if not self.rule.abstains:
            return Answers(predicted)
        is_accepted = self._accepts(X)
        as_a_classifier = SimpleNamespace(predict=self._accepts)
        guards.check_batches(as_a_classifier, X, np.array([False, True]), is_accepted.astype(int))
        if self.certificate is None:
            return Answers(predicted, is_accepted=is_accepted)
        scores = self.last.confidence(transform(self.steps, X))
        return Answers(predicted, scores, is_accepted=is_accepted)

    def _accepts(self, X: Table) -> Array:
        answers: Any = np.asarray(self.last.accepts(transform(self.steps, X)))
        if answers.shape != (count_rows(X),) or not np.isin(answers, (0, 1)).all():
            raise ValueError(
                f"{type(self.last).__name__}.accepts must give True or False for each row."
            )
        return answers.astype(bool)
