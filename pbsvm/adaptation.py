"""adapt."""

from copy import deepcopy
from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from pbsvm._typing import Estimator
from pbsvm.estimator import PriorSVC
from pbsvm.svm import given, state
from pbsvm.svm.settings import is_classifier
from pbsvm.svm.svc import support_predictor
from pbsvm.wrapping.parts import parts_of, pos_label_of
from pbsvm.wrapping.scores import Scorer
from pbsvm.wrapping.steps import FittedStep
from pbsvm.wrapping.threshold import ThresholdedClassifier


def adapt(old: Estimator, **params: Any) -> Pipeline:
    """Make a model that corrects an earlier one with new labels, and needs none of the old rows.

    Parameters
    ----------
    old : fitted classifier, Pipeline, search or CertifiedClassifier
        It must have been made without the new rows. It is copied, and never changed.
    **params
        For `PriorSVC`. If the old classifier is an SVM, its kernel hyperparameters are the
        defaults. `class_weight` is "keep" by default: if a class is rare, or the old model has a
        threshold, the new one is about as sensitive and no less specific. None seeks plain
        accuracy.

    Returns
    -------
    Pipeline
        Unfitted: the old model's fitted steps, which are never refitted, and then a step
        "priorsvc" whose prior is the old model's last step.

    Notes
    -----
    A class that the new labels lack is kept, and a new one is learned, with a warning. The old
    model's guarantee does not carry over: ``CertifiedClassifier(adapt(old), min_recall=...)``
    gives a new one.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.svm import SVC
    >>> from pbsvm import adapt
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = adapt(SVC().fit(X[:200], y[:200])).fit(X[200:230], y[200:230])
    >>> model.score(X[230:], y[230:]) > 0.85
    True
    """
    if not is_classifier(old) or given.classes_of(old) is None:
        raise ValueError(
            f"adapt takes a fitted classifier; got {old!r:.80}. For a weight vector or a function, "
            "use PriorSVC(prior=...)."
        )
    old = deepcopy(old)
    scorer = Scorer.of(old)
    last = scorer.classifier
    steps = [step if isinstance(step, FittedStep) else FittedStep(step) for step in scorer.steps]
    inner = [step.estimator for step in steps]
    _pass_on_records(old, steps[0] if steps else last)
    svm = last.estimator_ if isinstance(last, ThresholdedClassifier) else last
    if (own_copy := state.given_prior(svm)) is not None:
        # Otherwise each link of a chain would hold all the earlier ones twice.
        svm.prior = own_copy
    last._pos_label = pos_label_of(old)
    names = [name for name, _ in make_pipeline(*inner, PriorSVC()).steps]
    svc = PriorSVC(prior=last, class_weight="keep").set_params(**_kernel_settings(svm) | params)
    return Pipeline(list(zip(names, [*steps, svc], strict=True)))


def _pass_on_records(old: Estimator, first: Estimator) -> None:
    """Leave what the old model's wrapper knew of the raw rows with the part that sees those."""
    for part, _ in parts_of(old, enters_pipelines=False):
        known = getattr(part, "__dict__", {})
        if "certificate_" in known:
            if "_seen_rows" in known:
                first._seen_rows = known["_seen_rows"]
            if "feature_names_in_" in known:
                first._fitted_columns = list(known["feature_names_in_"])
            return


def _kernel_settings(svm: Estimator) -> dict[str, Any]:
    if isinstance(svm, LinearSVC):
        return {"kernel": "linear"}
    # The sigmoid kernel has no certificate, so such a model is corrected with the default one.
    if not (hasattr(svm, "dual_coef_") and hasattr(svm, "coef0")) or svm.kernel == "sigmoid":
        return {}
    if svm.kernel == "precomputed":
        raise ValueError("adapt cannot use a precomputed kernel: its columns are the old rows.")
    settings = {name: getattr(svm, name) for name in ("kernel", "gamma", "degree", "coef0")}
    if isinstance(svm, PriorSVC):
        settings |= {"fit_intercept": svm.fit_intercept, "intercept_scaling": svm.intercept_scaling}
        settings |= {"multi_class": svm.multi_class}
    if svm.gamma == "scale" and svm.kernel in ("rbf", "poly"):
        gamma = svm.gamma_ if isinstance(svm, PriorSVC) else support_predictor(svm).kernel.gamma
        settings["gamma"] = float(f"{gamma:.3g}")  # A short number has a low penalty.
    return settings
