"""A certificate in plain words, as text and as HTML. Figures are rounded to the safe side."""

import textwrap
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from html import escape
from typing import TYPE_CHECKING

from pbsvm import tables

if TYPE_CHECKING:
    from pbsvm.bounds.certificate import Certificate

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


def _headline(cert: "Certificate") -> str:
    return (
        f"With {confidence(cert.delta)} confidence, the true error of predict() is at most "
        f"{up(cert.error_bound)}."
    )


def _basis(cert: "Certificate") -> str:
    rows = f"predict() errs on {cert.n_errors} of the {cert.n_samples}"
    if cert.prior == "holdout":
        return f"Hold-out (Clopper-Pearson) bound for {cert.estimator}; {rows} test rows."
    prior = f"{cert.error_terms.prior} prior" + (' (by "auto")' if cert.prior == "auto" else "")
    return f"PAC-Bayes bound for {cert.estimator}, {prior}, {cert.form} form; {rows} counted rows."


def _figures(cert: "Certificate") -> list[list[str]]:
    rows = [["error_bound: error of predict()", f"at most {up(cert.error_bound)}"]]
    if cert.prior != "holdout":
        name = "gibbs_bound: error of the randomised classifier, not of predict()"
        rows.append([name, f"at most {up(cert.gibbs_bound)}"])
    bounds = list(cert.class_bounds.items())
    if len(bounds) == 2:
        for rate, (label, bound) in zip(("sensitivity", "specificity"), bounds[::-1], strict=True):
            rows.append([f"{rate}: recall of class {label!r}", f"at least {_complement(bound)}"])
    else:
        rows += [[f"error within class {label!r}", f"at most {up(b)}"] for label, b in bounds]
    return rows


def _notes(cert: "Certificate") -> list[str]:
    if cert.beats_baseline:
        return list(cert.notes)
    useless = (
        "The error bound is no better than always guessing the commonest class, which errs on "
        f"{cert.baseline_error:.4f} of these rows."
    )
    return [useless, *cert.notes]


def _lists(cert: "Certificate") -> list[tuple[str, Sequence[str]]]:
    lists = [("Take note:", _notes(cert)), ("The guarantee assumes that:", cert.assumptions)]
    return [(title, items) for title, items in lists if items]


def _term_rows(cert: "Certificate") -> list[list[str]]:
    both = (cert.error_terms, cert.gibbs_terms)
    rows = [
        ["prior", *(terms.prior for terms in both)],
        ["prior scale", *(", ".join(f"{p.scale:.4g}" for p in terms.parts) for terms in both)],
    ]
    for name in ("mu", "theta", "empirical_risk", "kl"):
        rows.append([name, *(f"{getattr(terms, name):.6g}" for terms in both)])
    for name in cert.error_terms.prices | cert.gibbs_terms.prices:
        rows.append([f"price: {name}", *(f"{terms.prices.get(name, 0):.6g}" for terms in both)])
    for name in ("complexity", "divisor"):
        rows.append([name, *(f"{getattr(terms, name):.6g}" for terms in both)])
    for name in ("bound", "hoeffding_relaxation", "bernstein_relaxation"):
        rows.append([name, *(up(getattr(terms, name)) for terms in both)])
    return rows


def text(cert: "Certificate") -> str:
    lines = [_headline(cert), textwrap.indent(tables.text(_figures(cert)), "  ")]
    lines.append(textwrap.fill(_basis(cert), tables.WIDTH))
    for title, items in _lists(cert):
        lines.append(title)
        for item in items:
            lines.append(
                textwrap.fill(item, tables.WIDTH, initial_indent="  - ", subsequent_indent="    ")
            )
    return "\n".join(lines)


def html(cert: "Certificate") -> str:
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
    sections = {"Settings and data": tables.html(provenance)}
    if cert.prior != "holdout":
        terms = tables.html(_term_rows(cert), ["", "error_bound", "gibbs_bound"])
        sections = {"Terms of the bound": terms} | sections
    for title, table in sections.items():
        pieces.append(f"<details><summary>{title}</summary>{table}</details>")
    return tables.panel(pieces)
