"""A certificate in plain words, as text and as HTML. Figures are rounded to the safe side."""

import textwrap
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from html import escape
from typing import Any

from pbsvm import statements
from pbsvm.bounds.record import Record
from pbsvm.methods.registry import method_of
from pbsvm.reports import tables

_PLACES = Decimal("0.0001")


def up(bound: float) -> str:
    return str(Decimal(repr(bound)).quantize(_PLACES, ROUND_CEILING))


def _complement(bound: float) -> str:
    return str(1 - Decimal(up(bound)))


def confidence(delta: float) -> str:
    if delta < 1e-6:
        return f"1 - {delta!r}"
    percent = (100 - 100 * Decimal(repr(delta))).quantize(_PLACES, ROUND_FLOOR)
    return f"{percent.normalize():f}%"


def _headline(cert: Record) -> str:
    where = " on a new group" if cert.is_grouped else ""
    return (
        f"With {confidence(cert.delta)} confidence, the true error of predict(){where} is at most "
        f"{up(cert.error_bound)}."
    )


def _basis(cert: Record) -> str:
    sentences = [method_of(cert.error_terms).describe(cert)]
    if cert.is_grouped:
        sentences.append(statements.GROUP_FIGURES)
    if cert.is_grouped and cert.class_bounds:
        sentences.append(statements.GROUP_CLASSES)
    return " ".join(sentences)


def _figures(cert: Record) -> list[list[str]]:
    rows = [["error_bound: error of predict()", f"at most {up(cert.error_bound)}"]]
    if cert.gibbs_terms.is_randomised:
        name = "gibbs_bound: error of the randomised classifier, not of predict()"
        rows.append([name, f"at most {up(cert.gibbs_bound)}"])
    bounds = list(cert.class_bounds.items())
    if len(bounds) == 2:
        for rate, label in zip(("sensitivity", "specificity"), cert.sides(), strict=True):
            bound = cert.class_bounds[label]
            rows.append([f"{rate}: recall of class {label!r}", f"at least {_complement(bound)}"])
    else:
        rows += [[f"error within class {label!r}", f"at most {up(b)}"] for label, b in bounds]
    return rows


def _notes(cert: Record) -> list[str]:
    if cert.beats_baseline:
        return list(cert.notes)
    useless = (
        "The error bound is no better than always guessing the commonest class, which errs on "
        f"{cert.baseline_error:.4f} of these rows."
    )
    return [useless, *cert.notes]


def _lists(cert: Record) -> list[tuple[str, Sequence[str]]]:
    lists = [("Take note:", _notes(cert)), ("The guarantee assumes that:", cert.assumptions)]
    return [(title, items) for title, items in lists if items]


def _cell(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_cell, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _terms_table(cert: Record) -> str:
    figures = {"error_bound": cert.error_terms}
    if cert.gibbs_terms.is_randomised:
        figures["gibbs_bound"] = cert.gibbs_terms
    columns = [
        terms.shown() | {f"price: {name}": price for name, price in terms.prices.items()}
        for terms in figures.values()
    ]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(_cell(column.get(name, "")) for column in columns)] for name in names]
    return tables.html([*rows, ["bound", *(up(t.bound) for t in figures.values())]], ["", *figures])


def text(cert: Record) -> str:
    lines = [_headline(cert), textwrap.indent(tables.text(_figures(cert)), "  ")]
    lines.append(textwrap.fill(_basis(cert), tables.WIDTH))
    for title, items in _lists(cert):
        lines.append(title)
        for item in items:
            lines.append(
                textwrap.fill(item, tables.WIDTH, initial_indent="  - ", subsequent_indent="    ")
            )
    return "\n".join(lines)


def html(cert: Record) -> str:
    pieces = [
        f'<p style="font-size:1.15em"><strong>{escape(_headline(cert))}</strong></p>',
        tables.html(_figures(cert)),
        f"<p>{escape(_basis(cert))}</p>",
    ]
    for title, items in _lists(cert):
        entries = "".join(f"<li>{escape(item)}</li>" for item in items)
        pieces.append(f"<p><strong>{title}</strong></p><ul>{entries}</ul>")
    provenance = [[name, str(value)] for name, value in cert.settings.items()]
    provenance += [["data fingerprint", cert.fingerprint], ["pbsvm", cert.library_version]]
    sections = {
        "Terms of the bound": _terms_table(cert),
        "Settings and data": tables.html(provenance),
    }
    for title, table in sections.items():
        pieces.append(f"<details><summary>{title}</summary>{table}</details>")
    return tables.panel(pieces)
