"""A certificate in plain words, as text and as HTML. Figures are rounded to the safe side."""

import textwrap
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Decimal
from html import escape
from typing import Any

from pbsvm.bounds.record import Record
from pbsvm.bounds.registry import method_of
from pbsvm.reports import figures, statements, tables
from pbsvm.reports.figures import down, up

_PLACES = Decimal("0.0001")
# A bound this far above the training error is called loose.
_LOOSE = 0.2
_PAGE_STYLE = (
    "body{font:15px/1.4 sans-serif;max-width:52em;margin:2em auto;padding:0 1em;color:#111;"
    "background:#fff;overflow-wrap:break-word}h1{font-size:1.5em}"
    "h2{font-size:1.15em;margin:1.4em 0 .3em;break-after:avoid}tr,li{break-inside:avoid}"
    "@media print{body{font-size:10pt;margin:0;max-width:none}}"
)


def confidence(delta: float) -> str:
    if delta < 1e-6:
        return f"1 - {delta!r}"
    percent = (100 - 100 * Decimal(repr(delta))).quantize(_PLACES, ROUND_FLOOR)
    return f"{percent.normalize():f}%"


def _headline(cert: Record) -> str:
    where = " on a new group" if cert.is_grouped else ""
    claim = f"the true error of predict(){where} is at most {up(cert.error_bound)}"
    if cert.precision_bound is not None:
        claim = f"the precision of predict(){where} is at least {down(cert.precision_bound)}"
    elif cert.accepted_error_bound is not None and cert.accepted_share_bound is not None:
        claim = (
            f"the error among the accepted rows{where} is at most {up(cert.accepted_error_bound)}, "
            f"and a share of at least {down(cert.accepted_share_bound)} is accepted"
        )
    return f"With {confidence(cert.delta)} confidence, {claim}."


def _basis(cert: Record) -> str:
    sentences = [method_of(cert, cert.error_terms).describe(cert)]
    if cert.is_grouped:
        sentences.append(
            statements.GROUP_FIGURES if cert.averages_groups else statements.ONE_ROW_OF_EACH
        )
    if cert.averages_groups and cert.class_bounds:
        sentences.append(statements.GROUP_CLASSES)
    if (n_figures := len(figures.rows(cert))) > 1:
        sentences.append(f"All {n_figures} bounds on predict() hold together.")
    return " ".join(sentences)


def _notes(cert: Record) -> list[str]:
    notes = list(cert.notes)
    gap = cert.error_bound - cert.n_errors / cert.n_rows
    if not cert.error_terms.is_held_out and (gap > _LOOSE or not cert.beats_baseline):
        notes.insert(0, statements.LOOSE)
    if not cert.beats_baseline:
        useless = (
            "The error bound is no better than always guessing the commonest class, which errs on "
            f"{cert.baseline_error:.4f} of these rows."
        )
        notes.insert(0, useless)
    return notes


def _lists(cert: Record) -> list[tuple[str, Sequence[str]]]:
    lists = [("Take note:", _notes(cert)), ("The guarantee assumes that:", cert.assumptions)]
    return [(title, items) for title, items in lists if items]


def _cell(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_cell, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _terms_table(cert: Record) -> str:
    shown = {"error_bound": cert.error_terms}
    if cert.gibbs_terms.is_randomised:
        shown["gibbs_bound"] = cert.gibbs_terms
    columns = [
        terms.shown() | {f"price: {name}": price for name, price in terms.prices.items()}
        for terms in shown.values()
    ]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(_cell(column.get(name, "")) for column in columns)] for name in names]
    return tables.html([*rows, ["bound", *(up(t.bound) for t in shown.values())]], ["", *shown])


def text(cert: Record) -> str:
    lines = [_headline(cert), textwrap.indent(tables.text(*figures.cells(cert)), "  ")]
    if cert.confusion:
        lines += [
            f"{_confusion_title(cert)}:",
            textwrap.indent(tables.text(*figures.confusion(cert)), "  "),
        ]
    lines.append(tables.paragraph(_basis(cert)))
    for title, items in _lists(cert):
        lines += [title, *(tables.paragraph(item, "  - ") for item in items)]
    return "\n".join(lines)


def _confusion_title(cert: Record) -> str:
    whose = " for the reference" if hasattr(cert.error_terms, "disagreements") else ""
    return f"Confusion matrix of the held-out rows{whose}"


def _results_html(cert: Record) -> str:
    pieces = [tables.html(*figures.cells(cert)), f"<p>{escape(_basis(cert))}</p>"]
    if cert.confusion:
        pieces += [
            f"<p><strong>{_confusion_title(cert)}</strong></p>",
            tables.html(*figures.confusion(cert)),
        ]
    return "".join(pieces)


def _list_html(items: Sequence[str]) -> str:
    headings = {
        item: f"<strong>{name}.</strong> "
        for name, group in statements.HEADINGS.items()
        for item in group
    }
    entries = "".join(f"<li>{headings.get(item, '')}{escape(item)}</li>" for item in items)
    return f"<ul>{entries}</ul>"


def _setting(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={item}" for name, item in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _model_table(cert: Record) -> str:
    first = [
        name for name in ("fitted_model", "chosen_params", "threshold") if name in cert.settings
    ]
    rows = [["certified as", cert.estimator]]
    rows += [
        [name, _setting(cert.settings[name])] for name in dict.fromkeys([*first, *cert.settings])
    ]
    return tables.html([*rows, ["hash of predictions", cert.predictions_hash or "-"]], is_text=True)


def _data_table(cert: Record) -> str:
    kind = "held-out" if cert.error_terms.is_held_out else "training"
    rows = [[f"{kind} rows counted", str(cert.n_rows)]]
    if cert.is_grouped:
        rows.append(["independent groups in them", str(cert.n_samples)])
    rows.append(["classes", ", ".join(map(tables.short, cert.classes)) or str(cert.n_classes)])
    rows.append(["error of guessing the commonest", f"{cert.baseline_error:.4f}"])
    rows += [["data fingerprint", cert.fingerprint], ["pbsvm", cert.library_version]]
    return tables.html(rows, is_text=True)


def html(cert: Record) -> str:
    """A panel for a notebook."""
    pieces = [
        f'<p style="font-size:1.15em"><strong>{escape(_headline(cert))}</strong></p>',
        _results_html(cert),
    ]
    pieces += [
        f"<p><strong>{title}</strong></p>{_list_html(items)}" for title, items in _lists(cert)
    ]
    folded = {
        "Terms of the bound": _terms_table(cert),
        "Settings and data": _model_table(cert) + _data_table(cert),
    }
    pieces += [
        f"<details><summary>{title}</summary>{body}</details>" for title, body in folded.items()
    ]
    return tables.panel(pieces)


def page(cert: Record, predictive: tuple[float, float, float] | None) -> str:
    """A whole document. `predictive` is a prevalence, and the bounds on the PPV and NPV there."""
    sections = {"Results": _results_html(cert)}
    if predictive:
        prevalence, ppv, npv = predictive
        rows = [["Positive predictive value (PPV)", f"at least {down(ppv)}"]]
        rows.append(["Negative predictive value (NPV)", f"at least {down(npv)}"])
        sections[f"At a prevalence of {100 * prevalence:.6g}%"] = tables.html(rows)
    if notes := _notes(cert):
        sections["Take note"] = _list_html(notes)
    sections |= {"Data": _data_table(cert), "Model": _model_table(cert)}
    sections["Assumptions"] = f"<p>{escape(statements.MEANING)}</p>{_list_html(cert.assumptions)}"
    sections["Terms of the bound"] = _terms_table(cert)
    body = "".join(f"<h2>{title}</h2>{content}" for title, content in sections.items())
    return (
        (
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>Validation report</title><style>{_PAGE_STYLE}</style></head><body>"
            f"<h1>Validation report</h1><p><strong>{escape(_headline(cert))}</strong></p>{body}"
            "</body></html>\n"
        )
        .encode("ascii", "xmlcharrefreplace")
        .decode()
    )
