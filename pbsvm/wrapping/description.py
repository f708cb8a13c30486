"""What a hold-out certificate says of the model and the rows that it is about."""

import re
from typing import Any

from pbsvm._typing import Array, Estimator, Label
from pbsvm.data.fingerprint import fingerprint
from pbsvm.data.sample import Sample
from pbsvm.reports.issue import Subject
from pbsvm.wrapping.parts import parts_of, split_model
from pbsvm.wrapping.steps import FittedStep
from pbsvm.wrapping.threshold import ThresholdedClassifier


def subject_of(
    model: Estimator,
    fitted: Estimator,
    sample: Sample,
    predicted: Array,
    pos_label: Label,
    **chosen: Any,
) -> Subject:
    """`model` gives its name and parameters, and `fitted` is what predicts for it.

    `chosen` has the threshold, if the held-out rows have set one.
    """
    settings = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    described = _described(fitted) | chosen
    settings = settings | described
    if fitted is not model and settings.get("estimator") is None:
        settings["estimator"] = ", ".join(settings["fitted_model"])
    hashed = fingerprint(sample.X, sample.y)
    return Subject(
        type(model).__name__, settings, hashed, predicted, pos_label, described.get("threshold")
    )


def _described(fitted: Estimator) -> dict[str, Any]:
    """The model's steps, what any search in it chose, and any threshold."""
    steps, last = split_model(fitted)
    found: dict[str, Any] = {}
    if isinstance(last, ThresholdedClassifier):
        found["threshold"] = last.threshold_
        last = last.estimator_
    steps = [step.estimator if isinstance(step, FittedStep) else step for step in steps]
    found["fitted_model"] = [_on_one_line(part) for part in (*steps, last)]
    for part, _ in parts_of(fitted):
        if "best_params_" in getattr(part, "__dict__", {}):
            found.setdefault("chosen_params", part.best_params_)
    return found


def _on_one_line(part: Estimator) -> str:
    return re.sub(r"\s+", " ", re.sub(" at 0x[0-9a-f]+", "", repr(part)))
