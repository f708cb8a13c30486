"""Tables of text cells for a terminal and for a notebook. The first column names each row."""

from collections.abc import Sequence
from html import escape

WIDTH = 96
Row = Sequence[str]


def text(rows: Sequence[Row], header: Row | None = None) -> str:
    rows = [header, *rows] if header else rows
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )


def _html_row(cells: Row, tag: str) -> str:
    style = "padding:.25em .7em;border-bottom:1px solid #8884;overflow-wrap:anywhere;text-align:"
    aligned = (
        f'<{tag} style="{style}{"right" if i else "left"}">{escape(cell)}</{tag}>'
        for i, cell in enumerate(cells)
    )
    return f"<tr>{''.join(aligned)}</tr>"


def html(rows: Sequence[Row], header: Row | None = None) -> str:
    head = f"<thead>{_html_row(header, 'th')}</thead>" if header else ""
    body = "".join(_html_row(row, "td") for row in rows)
    style = "border-collapse:collapse;font-variant-numeric:tabular-nums;margin:.5em 0"
    return f'<table style="{style}">{head}<tbody>{body}</tbody></table>'


def panel(pieces: Sequence[str]) -> str:
    """A frame round finished HTML. The classes keep MathJax from reading `$x$` as a formula."""
    style = "font-family:sans-serif;max-width:54em;border:1px solid #8886;padding:.2em 1em .8em"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(pieces)}</div>'
