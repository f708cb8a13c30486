"""Each bound of a certificate beside what was observed: as data, and as cells of text."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import lru_cache
from itertools import compress
from typing import Any

from scipy.special import expit, logit, ndtri

from pbsvm.bounds.holdout import tail_bound
from pbsvm.bounds.record import Record
from pbsvm.bounds.terms import Terms
from pbsvm.reports import earlier
from pbsvm.reports.lookup import rule_of
from pbsvm.reports.tables import short

_PLACES = Decimal("0.0001")
#: The bounds that people read as one minus themselves.
_RATES = {
    f"1 - {name}": name for name in ("sensitivity", "specificity", "precision", "accepted share")
}
FIGURES = ("error", "accepted error", *_RATES)
# What a two-sided 95% interval leaves at each end.
_TAIL = 0.025
Interval = tuple[float, float] | None


def up(bound: float) -> str:
    return str(Decimal(repr(bound)).quantize(_PLACES, ROUND_CEILING))


def down(bound: float) -> str:
    return str(Decimal(repr(bound)).quantize(_PLACES, ROUND_FLOOR))


def leads_with_sensitivity(cert: Record) -> bool:
    return rule_of(cert).headline[0] == "sensitivity"


def _names_of_classes(cert: Record) -> dict[Any, str]:
    """The classes whose errors are one less the sensitivity and the specificity."""
    if len(cert.class_bounds) == 2:
        return dict(zip(cert.sides(), _RATES, strict=False))
    if not leads_with_sensitivity(cert):
        return {}
    # The rows have labels that the model never saw. It predicts only its own two.
    columns = zip(*cert.confusion, strict=True)
    predicted = compress(cert.classes, map(any, columns))
    return dict.fromkeys(predicted, "1 - specificity") | {cert.sides()[0]: "1 - sensitivity"}


def rows(cert: Record) -> list[dict[str, Any]]:
    """See `Certificate.figures`."""
    names = _names_of_classes(cert)
    table = []
    for index, (scope, terms) in enumerate(cert.terms_by_scope.items()):
        column, value = scope.subgroup or (None, None)
        row = {"figure": names.get(scope.label, "error"), "column": column, "value": value}
        row |= {"label": scope.label, "n_samples": terms.n_samples}
        row |= dict.fromkeys(("n_rows", "n_errors", "observed"))
        if (
            counts := cert.counts[index]
            if cert.counts
            else earlier.implied_counts(cert, scope, terms)
        ):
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
        return scope | counts | {"observed": n_errors / size if size else None, "bound": bound}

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


@dataclass(frozen=True)
class Line:
    """A bound as people read it, which every view shows. A sensitivity is shown as itself."""

    figure: str
    #: The start of its name, which is empty for a bound about all the rows.
    subgroup: str
    #: Its class as text, which is empty for a bound about every class.
    label: str
    n_samples: int
    counted: str
    observed: float | None
    #: The bound on the error, which for a lower bound is one minus the rate.
    error_bound: float
    is_lower: bool

    @property
    def name(self) -> str:
        within = f" within class {self.label}" if self.label and not self.is_lower else ""
        return self.subgroup + self.figure + within

    @property
    def bound(self) -> float:
        return 1 - self.error_bound if self.is_lower else self.error_bound

    @property
    def guarantee(self) -> str:
        if self.is_lower:
            return f"at least {at_least(self.error_bound)}"
        return f"at most {up(self.error_bound)}"


def lines(cert: Record) -> list[Line]:
    """One for each of `rows`, in the same order."""
    return [_line(row) for row in rows(cert)]


def _line(row: dict[str, Any]) -> Line:
    is_lower = row["figure"] in _RATES
    count = row["n_errors"]
    observed = row["observed"]
    if is_lower:
        count = None if count is None else row["n_rows"] - count
        observed = None if observed is None else 1 - observed
    subgroup = ""
    if row["column"] is not None:
        value = "missing" if row["value"] is None else f"= {short(row['value'])}"
        subgroup = f"{short(row['column'])} {value}, "
    return Line(
        figure=_RATES.get(row["figure"], row["figure"]),
        subgroup=subgroup,
        label="" if row["label"] is None else short(repr(row["label"])),
        n_samples=row["n_samples"],
        counted="-" if count is None else f"{count} of {row['n_rows']}",
        observed=observed,
        error_bound=row["bound"],
        is_lower=is_lower,
    )


def in_reading_order(cert: Record) -> list[Line]:
    """What was asked for comes first, and each subgroup's bounds stay together."""
    table = lines(cert)
    places = {name: i for i, name in enumerate(dict.fromkeys(line.subgroup for line in table))}
    first = ["error", "sensitivity", "specificity", "accepted share"]
    if not cert.found_no_threshold:
        first = [*rule_of(cert).headline, "sensitivity", "specificity", *first]
    return sorted(table, key=lambda line: (places[line.subgroup], first.index(line.figure)))


def interval(cert: Record, observed: float | None, size: int) -> Interval:
    """A two-sided 95% interval, where the rows were new to the classifier that is certified."""
    if observed is None or cert.method != "holdout":
        return None
    if cert.averages_groups:
        return _exact_interval(min(max(observed * size, 0), size), size, is_mean=True)
    return _exact_interval(round(observed * size), size, is_mean=False)


# Thousands of bounds have small counts, so many of them are alike.
@lru_cache(maxsize=1024)
def _exact_interval(total: float, size: int, is_mean: bool) -> Interval:
    lower = 1 - tail_bound(size - total, size, _TAIL, is_mean)
    return lower, tail_bound(total, size, _TAIL, is_mean)


def _interval_cell(ends: Interval) -> str:
    return "-" if ends is None else f"{down(float(ends[0]))} to {up(float(ends[1]))}"


def observed_on(cert: Record) -> str:
    if cert.method == "disagreement":
        return "reference on held-out rows"
    return "on held-out rows" if cert.error_terms.is_held_out else "on training rows"


def cells(cert: Record, is_for_page: bool = False) -> tuple[list[list[str]], list[str]]:
    """A table for people, and its header. A page has intervals, and no names of attributes."""
    names = {
        "error": f"error_bound: error of {cert.answers_name}",
        "gibbs": "gibbs_bound: randomised classifier",
        "gain": "gain_bound: previous less new error",
    }
    if is_for_page:
        names = {
            "error": "error",
            "gibbs": "error of the randomised (Gibbs) classifier",
            "gain": "gain: previous less new error",
        }
    table = []
    for line in in_reading_order(cert):
        name = line.name
        if name == "error":
            name = names["error"]
        elif line.is_lower and line.label and not line.subgroup:
            name += f": recall of class {line.label}"
        rate = "-" if line.observed is None else f"{line.observed:.4f}"
        ends = interval(cert, line.observed, line.n_samples) if is_for_page else None
        numbers = [str(line.n_samples), line.counted, rate, _interval_cell(ends), line.guarantee]
        table.append([name, *numbers])
    if isinstance(gibbs := cert.gibbs_terms, Terms):
        counted = "-" if cert.is_grouped else f"of {gibbs.n_samples}"
        numbers = [counted, f"{gibbs.empirical_risk:.4f}", "-", f"at most {up(gibbs.bound)}"]
        table.insert(1, [names["gibbs"], str(gibbs.n_samples), *numbers])
    if (gain := cert.gain_terms) and cert.gain_bound is not None:
        counted = f"{gain.n_gained} - {gain.n_lost} of {cert.n_samples}"
        observed = f"{(gain.n_gained - gain.n_lost) / cert.n_samples:.4f}"
        numbers = [str(cert.n_samples), counted, observed, "-", f"at least {down(cert.gain_bound)}"]
        table.insert(0, [names["gain"], *numbers])
    rate = "mean over groups" if cert.averages_groups else "observed"
    header = ["", "groups", observed_on(cert), rate, "95% interval", "true rate"]
    is_shown = [
        True,
        cert.is_grouped,
        True,
        True,
        is_for_page and cert.method == "holdout",
        True,
    ]
    return [list(compress(row, is_shown)) for row in table], list(compress(header, is_shown))


def descriptive_cells(cert: Record) -> list[list[str]]:
    """The rates of two classes that have no bound: each one's name, count, value and interval."""
    if len(cert.confusion) != 2 or cert.method != "holdout":
        return []
    positive, negative = map(cert.classes.index, cert.sides())
    caught = cert.confusion[positive][positive]
    missed = cert.confusion[positive][negative]
    cleared = cert.confusion[negative][negative]
    false_alarms = cert.confusion[negative][positive]
    counts = {"prevalence": (caught + missed, cleared + false_alarms)}
    if not cert.class_bounds:
        counts |= {"sensitivity": (caught, missed), "specificity": (cleared, false_alarms)}
    counts |= {"PPV": (caught, false_alarms), "NPV": (cleared, missed)}
    table = []
    for name, (count, others) in counts.items():
        if size := count + others:
            ends = None if cert.averages_groups else interval(cert, count / size, size)
            table.append([name, f"{count} of {size}", f"{count / size:.4f}", _interval_cell(ends)])
    if cert.auc is not None:
        ends = _auc_interval(cert.auc, cert.auc_standard_error)
        table.append(["AUC", "", f"{cert.auc:.4f}", _interval_cell(ends)])
    return table


def _auc_interval(auc: float, standard_error: float | None) -> Interval:
    """A normal approximation, on the logit scale so that it stays between 0 and 1."""
    if not standard_error or not 0 < auc < 1:
        return None
    reach = -ndtri(_TAIL) * standard_error / (auc * (1 - auc))
    return expit(logit(auc) - reach), expit(logit(auc) + reach)


def at_least(error_bound: float) -> str:
    """One minus the bound. The last digits of 1 - 0.1 must not turn 0.9 into 0.8999."""
    return str(1 - Decimal(up(round(error_bound, 15))))


def confusion(cert: Record) -> tuple[list[list[str]], list[str]]:
    labels = list(map(short, cert.classes))
    table = [[f"true {c}", *map(str, row)] for c, row in zip(labels, cert.confusion, strict=True)]
    return table, ["predicted", *labels]
