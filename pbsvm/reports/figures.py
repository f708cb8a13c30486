"""Each figure of a certificate beside what was observed: as data, and as cells of text."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

from pbsvm.bounds.record import Counts, Record
from pbsvm.bounds.scope import EVERYTHING, ScopeName
from pbsvm.reports.tables import short

_PLACES = Decimal("0.0001")
#: The figures that people read as one minus themselves.
_RATES = {
    f"1 - {name}": name for name in ("sensitivity", "specificity", "precision", "accepted share")
}


def up(bound: float) -> str:
    return str(Decimal(repr(bound)).quantize(_PLACES, ROUND_CEILING))


def down(bound: float) -> str:
    return str(Decimal(repr(bound)).quantize(_PLACES, ROUND_FLOOR))


def rows(cert: Record) -> list[dict[str, Any]]:
    """See `Certificate.figures`."""
    names = dict(zip(cert.sides(), _RATES, strict=False)) if len(cert.class_bounds) == 2 else {}
    table = []
    for index, (scope, terms) in enumerate(cert.terms_by_scope.items()):
        column, value = scope.subgroup or (None, None)
        row = {"figure": names.get(scope.label, "error"), "column": column, "value": value}
        row |= {"label": scope.label, "n_samples": terms.n_samples}
        row |= dict.fromkeys(("n_rows", "n_errors", "observed"))
        if counts := cert.counts[index] if cert.counts else _from_earlier_release(cert, scope):
            row |= {"n_rows": counts.n_rows, "n_errors": counts.n_errors}
            row["observed"] = counts.total / terms.n_samples if terms.n_samples else None
        table.append(row | {"bound": terms.bound})
    return table + _acceptance_rows(cert)


def _acceptance_rows(cert: Record) -> list[dict[str, Any]]:
    if (test := cert.acceptance_terms) is None:
        return []

    def row(figure: str, n_errors: int, size: int, bound: float) -> dict[str, Any]:
        scope = {"figure": figure, "column": None, "value": None, "label": None}
        counts = {"n_samples": size, "n_rows": size, "n_errors": n_errors}
        return scope | counts | {"observed": n_errors / size, "bound": bound}

    table = []
    if cert.precision_bound is not None:
        table.append(row("1 - precision", test.n_losses, test.n_accepted, 1 - cert.precision_bound))
    if cert.accepted_error_bound is not None:
        table.append(
            row("accepted error", test.n_losses, test.n_accepted, cert.accepted_error_bound)
        )
    if cert.accepted_share_bound is not None:
        n_left = cert.n_samples - test.n_accepted
        table.append(
            row("1 - accepted share", n_left, cert.n_samples, 1 - cert.accepted_share_bound)
        )
    return table


def _from_earlier_release(cert: Record, scope: ScopeName) -> Counts | None:
    """Such a certificate has no `counts`, but its other fields give some of them."""
    terms: Any = cert.terms_by_scope[scope]
    if scope == EVERYTHING and (terms.is_held_out or not cert.is_grouped):
        return Counts(
            cert.n_rows, cert.n_errors, terms.errors if cert.is_grouped else cert.n_errors
        )
    if terms.is_held_out and not (cert.is_grouped or cert.error_terms.sets_threshold):
        return Counts(terms.n_samples, round(terms.errors), terms.errors)
    return None


def subgroup_of(row: dict[str, Any]) -> str:
    """The start of a row's name, which is empty for a figure about all the rows."""
    if row["column"] is None:
        return ""
    if row["value"] is None:
        return f"{short(row['column'])} missing, "
    return f"{short(row['column'])} = {short(row['value'])}, "


def cells(cert: Record) -> tuple[list[list[str]], list[str]]:
    """A table for people, and its header. Rates such as sensitivity are shown as themselves."""
    order = dict.fromkeys(scope.subgroup for scope in cert.terms_by_scope)
    positions = {subgroup: index for index, subgroup in enumerate(order)}

    def place(row: dict[str, Any]) -> tuple[int, bool, bool]:
        subgroup = None if row["column"] is None else (row["column"], row["value"])
        return positions[subgroup], row["label"] is not None, row["figure"] == "1 - specificity"

    table = [_line(row) for row in sorted(rows(cert), key=place)]
    table[0][0] = "error_bound: error of predict()"
    if (gibbs := cert.gibbs_terms).is_randomised:
        counted = "-" if cert.is_grouped else f"of {gibbs.n_samples}"
        numbers = [counted, f"{gibbs.empirical_risk:.4f}", f"at most {up(gibbs.bound)}"]
        table.insert(1, ["gibbs_bound: randomised, not predict()", str(gibbs.n_samples), *numbers])
    seen = "on held-out rows" if cert.error_terms.is_held_out else "on training rows"
    table.append(["", "groups", seen, "observed", "true rate"])
    *body, header = (line if cert.is_grouped else [line[0], *line[2:]] for line in table)
    return body, header


def _line(row: dict[str, Any]) -> list[str]:
    name = row["figure"]
    count = row["n_errors"]
    observed = row["observed"]
    bound = f"at most {up(row['bound'])}"
    label = short(repr(row["label"]))
    if name in _RATES:
        name = _RATES[name]
        if row["label"] is not None and not subgroup_of(row):
            name += f": recall of class {label}"
        count = None if count is None else row["n_rows"] - count
        observed = None if observed is None else 1 - observed
        bound = f"at least {at_least(row['bound'])}"
    elif row["label"] is not None:
        name += f" within class {label}"
    counted = "-" if count is None else f"{count} of {row['n_rows']}"
    rate = "-" if observed is None else f"{observed:.4f}"
    return [subgroup_of(row) + name, str(row["n_samples"]), counted, rate, bound]


def at_least(error_bound: float) -> str:
    """One minus the bound. The last digits of 1 - 0.1 must not turn 0.9 into 0.8999."""
    return str(1 - Decimal(up(round(error_bound, 15))))


def confusion(cert: Record) -> tuple[list[list[str]], list[str]]:
    labels = list(map(short, cert.classes))
    table = [[f"true {c}", *map(str, row)] for c, row in zip(labels, cert.confusion, strict=True)]
    return table, ["predicted", *labels]
