"""The methods and rules that a certificate names, in this release or an earlier one."""

from pbsvm.bounds.holdout import Holdout
from pbsvm.bounds.method import Method
from pbsvm.bounds.record import Record
from pbsvm.bounds.registry import METHODS, RULES
from pbsvm.bounds.terms import AnyTerms, require
from pbsvm.reports.earlier import RecallInThirds

_EVERY_RULE: list[type[Holdout]] = [Holdout, *RULES, RecallInThirds]
_RULES = {rule.key: rule for rule in _EVERY_RULE}


def kinds_of_terms() -> dict[str, type]:
    """Each class of terms, by the name that it is stored under."""
    tables = [method.kinds for method in METHODS] + [rule.kinds for rule in _RULES.values()]
    return {name: kind for table in tables for name, kind in table.items()}


def rule_of(record: Record) -> Holdout:
    """It is the plain `Holdout` wherever no threshold is certified."""
    require(record.rule in _RULES, f"the rule {record.rule!r:.40} is unknown")
    return _RULES[record.rule](record.required_level)


def method_of(record: Record, terms: AnyTerms) -> Method:
    """The method that gave one of the record's bounds."""
    if record.rule is not None:
        return rule_of(record)
    return next(method for method in METHODS if method.name == terms.method)
