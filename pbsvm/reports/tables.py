"""Tables of text cells for a terminal and for a notebook. The first column names each row."""

import re
import textwrap
import zlib
from collections.abc import Sequence
from html import escape
from typing import Any

WIDTH = 96
_LONGEST_VALUE = 60
Row = Sequence[str]


def printable(text: str) -> str:
    """The text with its control characters written out, so that it stays on its own line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def without_addresses(text: str) -> str:
    """An object's place in memory says nothing of it, and differs from run to run."""
    return re.sub(" at 0x[0-9a-fA-F]+", "", text)


def paragraph(text: str, bullet: str = "") -> str:
    """Wrapped to the width of a terminal."""
    wrapper = textwrap.TextWrapper(WIDTH, bullet, " " * len(bullet), break_on_hyphens=False)
    return wrapper.fill(printable(text))


def short(value: Any) -> str:
    """A user's label or value, cut to fit a table. A checksum keeps two long ones apart."""
    if isinstance(value, tuple):
        return f"({', '.join('missing' if part is None else short(part) for part in value)})"
    text = printable(str(value))
    if len(text) <= _LONGEST_VALUE:
        return text
    return f"{text[: _LONGEST_VALUE - 15]}... [{zlib.crc32(text.encode()):08x}]"


def text(rows: Sequence[Row], header: Row | None = None) -> str:
    rows = [header, *rows] if header else rows
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )


def _html_row(cells: Row, tag: str, is_text: bool) -> str:
    def cell(index: int, text: str) -> str:
        # Only a long word may be broken, or one wide cell would squeeze the others to shreds.
        is_long = max(map(len, text.split()), default=0) > 30
        style = "padding:.25em .7em;border-bottom:1px solid #8884;vertical-align:top"
        style += ";text-align:left" if is_text or not index else ";text-align:right"
        if is_long:
            style += ";overflow-wrap:anywhere;min-width:9em"
        elif tag == "td" and index and not is_text and len(text) < 20:
            # Numbers stay on one line. Headings may wrap, so that the last column fits the page.
            style += ";white-space:nowrap"
        return f'<{tag} style="{style}">{escape(printable(text))}</{tag}>'

    return f"<tr>{''.join(cell(index, text) for index, text in enumerate(cells))}</tr>"


def html(rows: Sequence[Row], header: Row | None = None, is_text: bool = False) -> str:
    """Numbers are aligned on the right, and text on the left."""
    head = f"<thead>{_html_row(header, 'th', is_text)}</thead>" if header else ""
    body = "".join(_html_row(row, "td", is_text) for row in rows)
    style = "border-collapse:collapse;font-variant-numeric:tabular-nums;margin:.5em 0"
    table = f'<table style="{style}">{head}<tbody>{body}</tbody></table>'
    return f'<div style="overflow-x:auto">{table}</div>'


def panel(pieces: Sequence[str]) -> str:
    """A frame round finished HTML. The classes keep MathJax from reading `$x$` as a formula."""
    style = "font-family:sans-serif;max-width:54em;border:1px solid #8886;padding:.2em 1em .8em"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(pieces)}</div>'
