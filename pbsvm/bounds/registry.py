"""Every method of bounding, as the JSON, `verify` and the reports look it up."""

import math
from fractions import Fraction
from typing import Any

from pbsvm.bounds.compression import Compression
from pbsvm.bounds.disagreement import Disagreement
from pbsvm.bounds.holdout import Holdout
from pbsvm.bounds.method import Method
from pbsvm.bounds.pac_bayes.method import PacBayes
from pbsvm.bounds.recall import RequiredRecall
from pbsvm.bounds.record import Record
from pbsvm.bounds.terms import AnyTerms, require

METHODS: list[Method] = [PacBayes(), Compression(), Holdout(), RequiredRecall(), Disagreement()]


def kinds_of_terms() -> dict[str, type]:
    """Each class of terms, by the name that it is stored under."""
    return {name: kind for method in METHODS for name, kind in method.kinds.items()}


def method_of(record: Record, terms: AnyTerms) -> Method:
    """The method that gave one of the record's figures."""
    if record.error_terms.sets_threshold:
        return RequiredRecall(_min_recall(record))
    return next(method for method in METHODS if method.name == terms.method)


def _min_recall(record: Record) -> float:
    """The setting, which is text for a fraction. A subclass may have none, but its figure has."""
    require(len(record.class_bounds) == 2, "it needs two classes")
    terms = record.class_terms[record.sides()[0]]
    proven = getattr(terms, "min_recall", 1 - terms.bound)
    return as_number(record.settings.get("min_recall", proven))


def as_number(setting: Any) -> float:
    """NaN if the setting is no number."""
    try:
        return float(Fraction(setting))
    except (TypeError, ValueError, ArithmeticError):
        return math.nan
