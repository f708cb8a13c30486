"""An estimator's parameters, checked, and frozen as they were when it was fitted."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from pbsvm._typing import Array, Matrix
from pbsvm.bounds.prices import DEFAULT_INTERCEPT_SCALING
from pbsvm.data.frames import is_frame
from pbsvm.data.labels import as_labels, label_indices, to_jsonable
from pbsvm.data.matrices import variance
from pbsvm.data.validation import as_float
from pbsvm.svm.kernels.kernel import Kernel, overflow
from pbsvm.svm.solvers import SOLVERS
from pbsvm.wrapping.scores import Scorer, leads
from pbsvm.wrapping.threshold import ThresholdedClassifier

KERNELS = ("rbf", "linear", "poly", "precomputed")
# A correction moves scores by up to the margin of 1. It overrules a prior whose best class leads
# by much less, and cannot mend one that leads by more. Doubling from here stays under 1.
_LEAST_LEAD = 0.4


@dataclass(frozen=True)
class Settings:
    C: float
    eta: float
    kernel: str | Callable[..., Any]
    gamma: float | str
    degree: int
    coef0: float
    fit_intercept: bool
    intercept_scaling: float
    #: None, "balanced", or a weight for each class in order.
    class_weight: Any
    #: "expectation", "learned", or "given" for a user's own.
    prior: str
    prior_size: float
    prior_C: float
    solver: str
    tol: float
    max_iter: int
    cache_size: float
    #: "ovo" only with three or more classes. With two, the schemes are the same.
    multi_class: str = "ovr"
    #: gamma as a number, once `resolved`.
    gamma_value: float = 0.0
    #: The number that gamma took from the data, if any. It is always accounted for.
    gamma_from_data: float | None = None
    #: The names of the hyperparameters that were "auto". Once `resolved`, each has an `exponent`.
    automatic: tuple[str, ...] = ()
    #: Those of them that counted rows had a say in. Their exponents are accounted for.
    automatic_from_data: tuple[str, ...] = ()
    #: Whether class_weight was "keep", with a given prior. `class_weight` is then None.
    keeps_operating_point: bool = False
    #: If so, the index of the class that the prior has a threshold for, if it has one.
    threshold_class: int | None = None

    @property
    def learns_prior(self) -> bool:
        return self.prior == "learned"

    @property
    def has_given_prior(self) -> bool:
        return self.prior == "given"

    @property
    def is_one_against_one(self) -> bool:
        return self.multi_class == "ovo"

    @property
    def is_balanced(self) -> bool:
        return self.class_weight == "balanced"

    @property
    def takes_gamma_from_rows(self) -> bool:
        return self.uses_gamma and self.gamma == "scale"

    @property
    def uses_gamma(self) -> bool:
        return self.kernel in ("rbf", "poly")

    @property
    def feature_map(self) -> Kernel:
        offset = self.intercept_scaling**2 if self.fit_intercept else 0.0
        return Kernel(self.kernel, self.gamma_value, self.degree, self.coef0, offset)

    def resolved(
        self, X: Matrix, sample_weight: Array | None = None, prior_scores: Array | None = None
    ) -> "Settings":
        """With a number in the place of each hyperparameter that is taken from the rows."""
        found: dict[str, Any] = {"automatic_from_data": self.automatic}
        found |= self._gamma_for(X, sample_weight)
        kernel = Kernel(self.kernel, found["gamma_value"], self.degree, self.coef0)
        length = typical_length(kernel, X, sample_weight) if self.automatic else 1.0
        # A user's kernel is most often like the RBF kernel, unless its values are large.
        keeps_default = kernel.is_user_supplied and length <= 1
        if "intercept_scaling" in self.automatic and not keeps_default:
            found["intercept_scaling"] = length
        if "eta" in self.automatic and prior_scores is not None:
            found["eta"] = margin_scale(prior_scores, sample_weight)
        elif "eta" in self.automatic and not self.has_given_prior:
            # The mean of yφ(x) gives scores of up to the squared length, and the margin is 1.
            found["eta"] = 1 / max(length, 1.0) ** 2
        return replace(self, **found)

    def _gamma_for(self, X: Matrix, sample_weight: Array | None) -> dict[str, float]:
        if not isinstance(self.gamma, str):
            return {"gamma_value": self.gamma}
        if not self.takes_gamma_from_rows:
            return {"gamma_value": 1 / X.shape[1]}
        r = inverse_variance(X, sample_weight)
        return {"gamma_value": r / X.shape[1], "gamma_from_data": r}

    def exponent(self, name: str) -> int:
        """The whole number that an automatic setting took from the rows."""
        value = getattr(self, name)
        if name == "eta" and not self.has_given_prior:
            return round(-math.log2(value) / 2)
        return 0 if value == DEFAULT_INTERCEPT_SCALING else round(math.log2(value))

    def shaping_features(self) -> list[str]:
        """The names of the hyperparameters that the feature map depends on."""
        by_kernel: dict[Any, list[str]] = {"rbf": ["gamma"], "poly": ["gamma", "degree", "coef0"]}
        names = ["kernel", "fit_intercept", *(by_kernel[self.kernel] if self.uses_gamma else [])]
        return [*names, "intercept_scaling"] if self.fit_intercept else names

    def shaping_fits(self) -> list[str]:
        """The names of the other hyperparameters that can change a fit, but for C and eta."""
        names = ["class_weight", "solver", "tol", "max_iter", "cache_size"]
        return [*names, "prior_size", "prior_C"] if self.learns_prior else names

    def chosen(self, names: list[str]) -> dict[str, Any]:
        """The values of those named hyperparameters that a user can have chosen."""
        return {name: "auto" if name in self.automatic else getattr(self, name) for name in names}

    @property
    def plain_svm_offset(self) -> float:
        """The squared constant feature of the plain SVM in the compression bound."""
        return self.feature_map.offset


def inverse_variance(X: Matrix, sample_weight: Array | None = None) -> float:
    """1/variance to two significant digits, as a short number has a small penalty."""
    spread = variance(X, sample_weight)
    if not spread < 1e300:
        raise overflow('The squares that gamma="scale" needs')
    return float(f"{1 / spread:.1e}") if spread > 1e-300 else 1.0


def typical_length(kernel: Kernel, X: Matrix, sample_weight: Array | None) -> float:
    """The power of two nearest to the root of the mean of k(x, x), or 1 if that is 0.

    A constant feature of this size lets the intercept shift the scores as cheaply as a weight can.
    """
    shares = None if sample_weight is None else sample_weight / sample_weight.max()
    mean = np.average(np.abs(kernel.diagonal(X)), weights=shares)
    return 2.0 ** round(math.log2(mean) / 2) if mean else 1.0


def margin_scale(prior_scores: Array, sample_weight: Array | None) -> float:
    """The least of 1, 2, 4, ... that gives the prior's best class a mean lead of `_LEAST_LEAD`."""
    if prior_scores.shape[1] == 1:
        prior_scores = np.hstack([-prior_scores, prior_scores])
    shares = None if sample_weight is None else sample_weight / sample_weight.max()
    lead = np.average(leads(prior_scores).max(axis=1), weights=shares)
    # Scores that differ by no more than their rounding hold nothing to enlarge.
    if lead <= max(1e-12 * np.abs(prior_scores).max(), 1e-30):
        return 1.0
    return 2.0 ** max(math.ceil(math.log2(_LEAST_LEAD / lead)), 0)


def is_unbounded(kernel: Any) -> bool:
    """Whether its values may grow with the rows, so that no one scale suits all data."""
    return not (isinstance(kernel, str) and kernel == "rbf")


def is_classifier(prior: Any) -> bool:
    return not is_frame(prior) and (hasattr(prior, "predict") or hasattr(prior, "fit"))


def has_unknown_scale(prior: Any) -> bool:
    """Whether it is weights or a function. A classifier is always scored on a margin's scale."""
    return prior_kind(prior) == "given" and not is_classifier(prior)


def prior_kind(prior: Any) -> str:
    if not isinstance(prior, str | Real | None):
        return "given"
    if prior not in ("expectation", "learned"):
        raise ValueError(
            "prior must be one of ['expectation', 'learned'] (the others are options of bound()), "
            f"a fitted classifier, a weight vector or a function; got {prior!r}."
        )
    return str(prior)


@dataclass(frozen=True)
class _Parameters:
    """Each method returns the named parameter, or raises an error that says what it may be."""

    values: Mapping[str, Any]

    def number(self, name: str, is_legal: Callable[[float], bool], legal: str) -> float:
        value = self.values[name]
        if not (
            isinstance(value, Real) and abs(as_float(value)) < 1e100 and is_legal(float(value))
        ):
            raise ValueError(f"{name} must be {legal}; got {value!r:.80}.")
        return float(value)

    def positive(self, name: str) -> float:
        return self.number(name, lambda value: value > 0, "a finite, positive number")

    def is_auto(self, name: str) -> bool:
        return isinstance(self.values[name], str) and self.values[name] == "auto"

    def whole(self, name: str, least: int, legal: str) -> int:
        return int(self.number(name, lambda value: value >= least and value.is_integer(), legal))

    def choice(self, name: str, legal: tuple[Any, ...], otherwise: str = "") -> Any:
        value = self.values[name]
        if not isinstance(value, str | int | np.bool_) or value not in legal:
            raise ValueError(f"{name} must be one of {list(legal)}{otherwise}; got {value!r}.")
        return legal[legal.index(value)]


def check_settings(params: Mapping[str, Any], classes: Array) -> Settings:
    read = _Parameters(params)
    kernel = params["kernel"]
    if isinstance(kernel, str) and kernel == "sigmoid":
        raise ValueError(
            "The sigmoid kernel is not positive semi-definite, so it has no certificate. Use one "
            f"of {list(KERNELS)}."
        )
    if isinstance(params["C"], Real) and params["C"] == math.inf:
        raise ValueError("C must be finite. For a hard margin, pass a large C, such as 1e6.")
    for_psd = "at least 0, for a positive semi-definite kernel"
    if isinstance(params["gamma"], str):
        gamma = read.choice("gamma", ("scale", "auto"), ", or a number")
    else:
        gamma = read.number("gamma", lambda g: g >= 0, for_psd)
    has_intercept = read.choice("fit_intercept", (True, False))
    multi_class = read.choice("multi_class", ("ovr", "ovo"))
    shape = read.choice("decision_function_shape", ("ovr", "ovo"))
    if shape == "ovo" and multi_class == "ovr" and len(classes) > 2:
        raise ValueError('decision_function_shape="ovo" needs multi_class="ovo".')
    automatic = []
    if not has_intercept:
        intercept_scaling = 0.0
    elif read.is_auto("intercept_scaling"):
        intercept_scaling = DEFAULT_INTERCEPT_SCALING
        if is_unbounded(kernel):
            automatic.append("intercept_scaling")
    else:
        legal = 'a finite, positive number, or "auto"'
        intercept_scaling = read.number("intercept_scaling", lambda value: value > 0, legal)
    if read.is_auto("eta"):
        eta = 1.0
        is_expectation = prior_kind(params["prior"]) == "expectation"
        if has_unknown_scale(params["prior"]) or (is_expectation and is_unbounded(kernel)):
            automatic.append("eta")
    else:
        legal = 'finite and not negative (0 is the plain SVM), or "auto"'
        eta = read.number("eta", lambda value: value >= 0, legal)
    class_weight = params["class_weight"]
    keeps = _is_keep(class_weight) and prior_kind(params["prior"]) == "given"
    return Settings(
        C=read.positive("C"),
        eta=eta,
        kernel=kernel if callable(kernel) else read.choice("kernel", KERNELS, ", or a function"),
        gamma=gamma,
        degree=read.whole("degree", 0, f"a whole number, {for_psd}"),
        coef0=read.number("coef0", math.isfinite, "a finite number"),
        fit_intercept=has_intercept,
        intercept_scaling=intercept_scaling,
        class_weight=None if _is_keep(class_weight) else _class_weight(class_weight, classes),
        prior=prior_kind(params["prior"]),
        prior_size=read.number("prior_size", lambda size: 0 < size < 1, "a share between 0 and 1"),
        prior_C=read.positive("prior_C"),
        solver=read.choice("solver", SOLVERS),
        tol=read.positive("tol"),
        max_iter=read.whole("max_iter", -1, "a whole number, or -1 for an automatic limit"),
        cache_size=read.positive("cache_size"),
        multi_class=multi_class if len(classes) > 2 else "ovr",
        automatic=tuple(automatic),
        keeps_operating_point=keeps,
        threshold_class=_threshold_class(params["prior"], classes) if keeps else None,
    )


def _is_keep(class_weight: Any) -> bool:
    return isinstance(class_weight, str) and class_weight == "keep"


def _threshold_class(prior: Any, classes: Array) -> int | None:
    """The class that a threshold was set for, in the prior or in one whose point it has kept."""
    while is_classifier(prior):
        classifier = Scorer.of(prior).classifier
        if isinstance(classifier, ThresholdedClassifier):
            index = label_indices(as_labels(classifier.classes_), classes)[classifier.positive]
            return int(index)
        if not _is_keep(getattr(classifier, "class_weight", None)):
            break
        prior = classifier.prior
    return None


def _class_weight(class_weight: Any, classes: Array) -> Any:
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return class_weight
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f'class_weight must be None, "balanced", "keep" or a dict; got {class_weight!r}.'
        )
    labels = classes.tolist()
    # Extra keys are harmless if every class has one: a fold may lack a rare class.
    unknown = [to_jsonable(label) for label in class_weight if label not in labels]
    if unknown and not all(label in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {unknown}, but the classes are {to_jsonable(labels)}."
        )
    weights = [class_weight.get(label, 1.0) for label in labels]
    if not all(isinstance(weight, Real) and 0 <= as_float(weight) < 1e100 for weight in weights):
        raise ValueError(
            f"class_weight's values must be finite and not negative; got {class_weight!r}."
        )
    return tuple(map(float, weights))
