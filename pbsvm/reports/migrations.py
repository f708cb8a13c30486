"""Older certificates, brought up to date as documents. Files and pickles both come this way."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from pbsvm.bounds.rules.acceptance import ACCEPTANCE_BOUNDS
from pbsvm.bounds.terms import agree
from pbsvm.reports.earlier import RecallInThirds

Document = dict[str, Any]
# JSON keys must be text and labels need not be, so these are lists of {"label": …, key: …}.
BY_LABEL = {"class_bounds": "bound", "class_terms": "terms"}


def listed_by_label(document: Document) -> Document:
    return document | {
        name: [{"label": label, key: value} for label, value in document[name].items()]
        for name, key in BY_LABEL.items()
    }


def from_first_pickles(state: Document) -> Document:
    """Version 1 pickled a certificate's attributes, which were also the keys of its file."""

    def stored(terms: Any) -> Document:
        return vars(terms) | {"parts": [vars(part) for part in terms.parts]}

    state = state | {name: stored(state[name]) for name in ("error_terms", "gibbs_terms")}
    state["class_terms"] = {label: stored(terms) for label, terms in state["class_terms"].items()}
    return listed_by_label(state) | {"format_version": 1}


def _name_the_methods(document: Document) -> Document:
    """Version 1 knew only PAC-Bayes, and wrote a hold-out bound as a prior with mu = 0."""
    method = "holdout" if document["prior"] == "holdout" else "pac-bayes"
    unused = {"prior": "holdout", "mu": 0.0, "theta": 0.0, "kl": 0.0, "divisor": 1.0, "parts": []}
    classes = (entry["terms"] for entry in document["class_terms"])
    for terms in (document["error_terms"], document["gibbs_terms"], *classes):
        terms["kind"] = method
        if method == "holdout":
            agree("a hold-out's terms", {name: terms.pop(name) for name in unused}, unused)
            terms["errors"] = round(terms["empirical_risk"] * terms["n_samples"])
        else:
            terms["is_centred"] = False
    rows = {"unit": "row", "n_rows": document["n_samples"], "pos_label": None}
    return document | rows | {"method": method, "methods": [method]}


def _add_priors_and_counts(document: Document) -> Document:
    """In version 2, "auto" meant two priors. It had no subgroups, and kept fewer counts."""
    priors = ["expectation", "crossfit"] if document["prior"] == "auto" else [document["prior"]]
    unknown: Document = {"subgroup_terms": [], "classes": [], "counts": [], "confusion": []}
    return (
        document
        | unknown
        | {"predictions_hash": "", "priors": priors if "pac-bayes" in document["methods"] else []}
    )


def _name_the_requirement(document: Document) -> Document:
    """Version 3 had one rule for a threshold, whose level was only among the settings.

    It kept nothing on the training rows, the predictors or the scores.
    """
    names = ["requirement", "required_level", "threshold", "acceptance_terms", *ACCEPTANCE_BOUNDS]
    names += ["threshold_label", "threshold_probability", "auc", "auc_standard_error"]
    names += ["n_train_rows", "n_train_groups", "n_features"]
    document = document | dict.fromkeys(names) | {"feature_names": []}
    if document["error_terms"]["kind"] not in ("recall", "recall with groups"):
        return document
    # A subclass may have had no such setting, but the positive class's figure implies a level.
    first, second = document["class_terms"]
    positive = first if first["label"] == document["pos_label"] else second
    terms = positive["terms"]
    level = document["settings"].get("min_recall", terms.get("min_recall", 1 - terms["bound"]))
    return document | {
        "requirement": "min_recall",
        "required_level": float(Fraction(level)),
        "threshold": document["settings"].get("threshold"),
        "threshold_label": positive["label"],
    }


#: How each assumption began in versions 1 to 4, and the key that it now has.
_KEYS_BY_OPENING = {
    "The rows are independent draws": "independent rows",
    "The groups are independent draws": "independent groups",
    "The estimator and the other arguments were chosen": "split once",
    "The unlabelled rows are further": "fresh unlabelled rows",
    "The features ": "fixed features",
    "X is the very kernel matrix": "same kernel matrix",
    "The supplied kernel": "valid kernel",
    "The given prior, and any steps": "independent prior",
    "The given prior is a fixed function": "unchanged prior",
    "The classes are those": "known classes",
    "The list of classes": "known classes",
    "Delta, the bound's options": "options chosen once",
    "The search was run once": "search run once",
    "The test rows played no part": "test rows given",
    "The held-out rows were picked": "test rows picked",
    "The required level": "level chosen once",
    "The classes are as common": "natural prevalence",
    "The threshold was chosen": "fixed threshold",
    "The subgroups' columns": "known subgroups",
    "A seed picks": "random order",
    "Each row was predicted": "one model",
    "The settings ": "fixed candidates",
    "The fit parameters": "independent fit parameters",
}


def _add_keys_and_rules(document: Document) -> Document:
    """Up to version 4, an assumption was known by its words, and a rule by its argument.

    No figure paid for a scaler or compared two models.
    """

    def key_of(text: str) -> str:
        keys = (key for opening, key in _KEYS_BY_OPENING.items() if text.startswith(opening))
        return next(keys, "")

    classes = (entry["terms"] for entry in document["class_terms"])
    for terms in (document["error_terms"], document["gibbs_terms"], *classes):
        if terms["kind"] in ("pac-bayes", "anchored"):
            terms.setdefault("n_drawn", 0)
            terms.update(scaler=None, intercept_scaling=None)
    if document["acceptance_terms"] is not None:
        document["acceptance_terms"]["confidence_auc"] = None
    requirement = document["requirement"]
    return document | {
        "assumption_keys": [key_of(text) for text in document["assumptions"]],
        "rule": RecallInThirds.key if requirement == "min_recall" else requirement,
        "gain_bound": None,
        "gain_terms": None,
        "earlier_guarantees": [],
    }


def _add_eigenvalues_and_roc(document: Document) -> Document:
    """Up to version 5, the expectation prior's radius ignored the rows, and no curve was kept."""
    classes = (entry["terms"] for entry in document["class_terms"])
    for terms in (document["error_terms"], document["gibbs_terms"], *classes):
        if terms is not None and terms["kind"] in ("pac-bayes", "anchored"):
            terms.update(top_eigenvalue=None, eigenvalue_samples=0)
    return document | {"roc_counts": []}


#: The step from each version to the next.
UPGRADES: dict[int, Callable[[Document], Document]] = {
    1: _name_the_methods,
    2: _add_priors_and_counts,
    3: _name_the_requirement,
    4: _add_keys_and_rules,
    5: _add_eigenvalues_and_roc,
}
