"""A certificate as HTML: a validation report, and a panel for a notebook."""

from collections.abc import Sequence
from html import escape

from pbsvm.bounds.record import Record
from pbsvm.reports import background, figures, printout, statements, tables
from pbsvm.reports.forest_plot import forest_plot
from pbsvm.reports.nouns import Nouns
from pbsvm.reports.plain_words import in_words, without_code
from pbsvm.reports.roc_plot import roc_plot

_STYLE = """
body{font:15px/1.4 sans-serif;max-width:54em;margin:2em auto;padding:0 1em;color:#111;
background:#fff;overflow-wrap:break-word}
h1{font-size:1.5em} h2{font-size:1.15em;margin:1.2em 0 .3em;break-after:avoid}
p,ul{margin:.4em 0} ul{padding-left:1.3em} tr,li,svg{break-inside:avoid}
@media screen and (max-width:40em){
body{font-size:14px} td,th{padding:.25em .3em!important}
.figures tr{display:flex;flex-wrap:wrap;border-bottom:1px solid #8884;font-size:12px}
.figures tr>*{flex:1 1 0;min-width:0;border:0!important;white-space:normal!important}
.figures tr>:first-child{flex-basis:100%;font-size:14px}}
@page{margin:11mm 13mm}
@media print{body{font-size:8.5pt;line-height:1.2;margin:0;max-width:none}
h1{margin:0 0 .3em} h2{margin:.6em 0 0} table{margin:.2em 0!important}
td,th{padding:.1em .6em!important} tbody:first-child td:first-child{min-width:10em}
div{overflow:visible!important}}
"""


def panel(cert: Record) -> str:
    """For a notebook, with the details folded away."""
    nouns = Nouns()
    pieces = [_lead(_opening(cert), nouns), _guarantees(cert, nouns)]
    pieces.append(_paragraph(printout.derivation(cert)))
    if notes := _notes(printout.notes(cert), nouns):
        pieces.append(f"<p><strong>Take note:</strong></p>{notes}")
    pieces.append(f"<p><strong>The guarantee assumes that:</strong></p>{_assumptions(cert, nouns)}")
    pieces += [
        f"<details><summary>{title}</summary>{body}</details>"
        for title, body in (_details(cert, nouns) | _technical(cert, [])).items()
        if body
    ]
    return tables.panel(pieces)


def document(
    cert: Record,
    predictive: tuple[float, float, float] | None,
    title: str,
    notes: Sequence[str],
    nouns: Nouns,
) -> str:
    """`predictive` is a prevalence, and the bounds on the PPV and the NPV there."""
    opening = [without_code(text) for text in _opening(cert)]
    noticed = [without_code(text) for text in printout.notes(cert)]
    advice = [technical for _, technical in opening + noticed if technical]
    lead = _lead([plain for plain, _ in opening], nouns)
    guarantees = _guarantees(cert, nouns)
    if predictive:
        prevalence, ppv, npv = predictive
        guarantees += _paragraph(
            f"At a prevalence of {100 * prevalence:.6g}%, the positive predictive value (PPV) is "
            f"at least {figures.down(ppv)}, and the negative (NPV) at least {figures.down(npv)}."
        )
    sections = {
        "Author's notes": "".join(_paragraph(line) for note in notes for line in note.splitlines()),
        "Guarantees": guarantees,
        "Take note": _notes([plain for plain, _ in noticed if plain], nouns),
        **_details(cert, nouns),
        "Assumptions": _paragraph(statements.MEANING) + _assumptions(cert, nouns),
        **_technical(cert, list(map(nouns.say, [printout.derivation(cert), *advice]))),
    }
    body = "".join(f"<h2>{name}</h2>{content}" for name, content in sections.items() if content)
    title = escape(tables.printable(title))
    page = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{_STYLE}</style></head><body>"
        f"<h1>{title}</h1>{lead}{body}</body></html>\n"
    )
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _paragraph(text: str) -> str:
    return f"<p>{escape(tables.printable(text))}</p>" if text else ""


def _notes(notes: list[str], nouns: Nouns) -> str:
    entries = "".join(f"<li>{escape(nouns.say(note))}</li>" for note in notes)
    return f"<ul>{entries}</ul>" if entries else ""


def _assumptions(cert: Record, nouns: Nouns) -> str:
    entries = []
    for key, text in zip(cert.assumption_keys, cert.assumptions, strict=True):
        heading = statements.HEADINGS.get(key)
        lead = f"<strong>{heading}.</strong> " if heading else ""
        entries.append(f"<li>{lead}{escape(nouns.say(in_words(text)))}</li>")
    return f"<ul>{''.join(entries)}</ul>"


def _side_by_side(*blocks: str, width: str = "20em") -> str:
    """One under the other where there is no room for each to be this wide."""
    cells = (f'<div style="flex:1 1 {width};min-width:0">{one}</div>' for one in blocks if one)
    return f'<div style="display:flex;flex-wrap:wrap;gap:0 2em">{"".join(cells)}</div>'


def _opening(cert: Record) -> list[str]:
    return [*printout.opening(cert), printout.threshold_rule(cert)]


def _lead(paragraphs: list[str], nouns: Nouns) -> str:
    first, *others = map(nouns.say, paragraphs)
    lead = f'<p style="font-size:1.15em"><strong>{escape(first)}</strong></p>'
    return lead + "".join(map(_paragraph, others))


def _guarantees(cert: Record, nouns: Nouns) -> str:
    caveat = 'Only the column "true rate" is guaranteed.'
    if cert.method == "holdout":
        caveat += " Each 95% interval is two-sided, and describes its own rate alone."
    elif cert.method == "disagreement":
        caveat += " The counts and observed rates are those of the reference classifier."
    else:
        caveat += " Rates on training rows flatter the model, so they have no interval."
    if cert.requirement and cert.threshold is not None:
        caveat += " These rows chose the threshold, so the observed rates may be optimistic."
    rows, header = figures.cells(cert, is_for_page=True)
    table = tables.html(rows, list(map(nouns.say, header)))
    svg, caption = forest_plot(cert)
    plot = svg + _paragraph(nouns.say(caption))
    meaning = in_words(printout.interpretation(cert))
    words = _paragraph(nouns.say(caveat)) + _paragraph(nouns.say(meaning))
    return f'<div class="figures">{table}</div>{_side_by_side(plot, words)}'


def _description(cert: Record, nouns: Nouns) -> str:
    if not cert.confusion:
        return ""
    whose = " for the reference" if cert.method == "disagreement" else ""
    title = _paragraph(nouns.say(f"Confusion matrix of the held-out rows{whose}"))
    matrix = title + tables.html(*figures.confusion(cert))
    if not (rows := figures.descriptive_cells(cert)):
        return matrix
    caveat = (
        f"The positive class is {tables.short(repr(cert.sides()[0]))}. The observed PPV and NPV "
        "depend on this sample's prevalence."
    )
    header = ["", nouns.row[1], "observed", "95% interval"]
    if cert.averages_groups:
        caveat += " These rates pool the rows of all groups, so they have no binomial interval."
        rows = [row[:-1] for row in rows]
        header.pop()
    if cert.abstains:
        caveat += " They are about all the rows, accepted or not."
    elif cert.requirement and not cert.found_no_threshold:
        caveat += " These rows chose the threshold."
    if curve := roc_plot(cert):
        caveat += " The dot on the ROC curve is the model's operating point."
    blocks = _side_by_side(tables.html(rows, header), matrix, curve, width="auto")
    return blocks + _paragraph(nouns.say(caveat))


def _details(cert: Record, nouns: Nouns) -> dict[str, str]:
    return {
        "Description, with no guarantee": _description(cert, nouns),
        "What was validated": _facts(background.study(cert, nouns)),
        "Methods": _paragraph(nouns.say(background.methods(cert))),
    }


def _technical(cert: Record, paragraphs: list[str]) -> dict[str, str]:
    """The one section that has code words."""
    facts = _facts(background.technical(cert))
    return {"Technical details": "".join(map(_paragraph, paragraphs)) + facts}


def _facts(facts: dict[str, str]) -> str:
    return tables.html([[name, text] for name, text in facts.items() if text], is_text=True)
