"""A model's earlier guarantee, beside what new rows show of the same rates."""

from pbsvm._typing import Label
from pbsvm.bounds.holdout import tail_bound
from pbsvm.bounds.record import EarlierGuarantee, Record
from pbsvm.reports import figures
from pbsvm.reports.lookup import rule_of

_OTHER_SIDE = {"1 - sensitivity": "1 - specificity", "1 - specificity": "1 - sensitivity"}


def guarantees_of(cert: Record, pos_label: Label) -> tuple[EarlierGuarantee, ...]:
    """The bounds that a certificate leads with, named for a study with this positive class."""
    if cert.found_no_threshold:
        return ()
    overall = _overall_rows(cert)
    names = [name if name in overall else f"1 - {name}" for name in rule_of(cert).headline]
    if cert.rule is None and len(cert.class_bounds) == 2:
        names += _OTHER_SIDE
    renamed = _OTHER_SIDE if cert.class_bounds and pos_label in cert.sides()[1:] else {}
    return tuple(
        EarlierGuarantee(renamed.get(name, name), overall[name]["bound"]) for name in names
    )


def _overall_rows(cert: Record) -> dict[str, dict]:
    """By name, the first bound that is about no subgroup."""
    return {row["figure"]: row for row in reversed(figures.rows(cert)) if row["column"] is None}


def contradicted(cert: Record) -> tuple[str, ...]:
    """See `Certificate.contradicted`."""
    return tuple(_name(one) for one in cert.earlier_guarantees if _is_contradicted(cert, one))


def sentences(cert: Record) -> list[str]:
    return [_sentence(cert, guarantee) for guarantee in cert.earlier_guarantees]


def _name(guarantee: EarlierGuarantee) -> str:
    return guarantee.figure.removeprefix("1 - ")


def _is_contradicted(cert: Record, guarantee: EarlierGuarantee) -> bool:
    """The tests share δ, so a wrong contradiction is as rare as δ."""
    total, size = _observed(cert, guarantee.figure)
    delta = cert.delta / len(cert.earlier_guarantees)
    least_error = 1 - tail_bound(size - total, size, delta, cert.averages_groups)
    return least_error > guarantee.bound


def _sentence(cert: Record, guarantee: EarlierGuarantee) -> str:
    is_lower = _name(guarantee) != guarantee.figure
    promise = f"at most {figures.up(guarantee.bound)}"
    if is_lower:
        promise = f"at least {figures.at_least(guarantee.bound)}"
    promise = f"The earlier guarantee on the {_name(guarantee)} was {promise}."
    total, size = _observed(cert, guarantee.figure)
    if not size:
        needs_classes = guarantee.figure in _OTHER_SIDE and not cert.class_bounds
        if needs_classes and cert.averages_groups:
            return f"{promise} To check it on groups, pass per_class=True."
        return f"{promise} These rows cannot show that rate."
    rate = 1 - total / size if is_lower else total / size
    if not _is_contradicted(cert, guarantee):
        return f"{promise} These rows give {rate:.4f}, which is consistent with it."
    return (
        f"{promise} These rows contradict it: they give {rate:.4f}, which chance does not explain. "
        "The population has probably changed, so do not rely on that guarantee."
    )


def _observed(cert: Record, figure: str) -> tuple[float, int]:
    """The total loss, and the samples that it is out of. There are none if it is not known."""
    if row := _overall_rows(cert).get(figure):
        size = row["n_samples"]
        return min(round((row["observed"] or 0) * size, 9), size), size
    if cert.averages_groups or len(cert.confusion) != 2:
        return 0, 0
    positive, negative = map(cert.classes.index, cert.sides())
    index = positive if figure == "1 - sensitivity" else negative
    return cert.confusion[index][1 - index], sum(cert.confusion[index])
