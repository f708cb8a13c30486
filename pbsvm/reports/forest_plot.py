"""The report's picture: each guarantee as a band, with the observed rate and its interval."""

from html import escape

from pbsvm.bounds.record import Record
from pbsvm.reports import figures

# It shows at most this many bounds, each this many pixels high.
_MOST_PLOTTED = 30
_LINE_HEIGHT = 30


def forest_plot(cert: Record) -> tuple[str, str]:
    """The SVG and its caption. Positions are percentages, so that its text keeps its size."""
    lines = figures.in_reading_order(cert)
    shown = lines[:_MOST_PLOTTED]
    intervals = [figures.interval(cert, line.observed, line.n_samples) for line in shown]
    values = [max(line.bound, line.observed or 0) for line in shown]
    values += [ends[1] for ends in intervals if ends]
    top = next(end for end in (0.02, 0.1, 0.2, 0.4, 1) if end >= max(values) or end == 1)

    def x(value: float) -> str:
        return f"{4 + 92 * value / top:.2f}%"

    def bar(start: float, end: float, y: int, style: str) -> str:
        return f'<line x1="{x(start)}" x2="{x(end)}" y1="{y}" y2="{y}" {style}/>'

    marks = []
    for index, (line, ends) in enumerate(zip(shown, intervals, strict=True)):
        y = _LINE_HEIGHT * index + 21
        name = line.name if len(line.name) <= 36 else f"{line.name[:14]}...{line.name[-19:]}"
        marks.append(f'<text x="4%" y="{y - 8}">{escape(name)} {line.guarantee}</text>')
        marks.append(bar(0, top, y, 'stroke="#8884"'))
        end = top if line.is_lower else 0
        marks.append(bar(line.bound, end, y, 'stroke="#f0a35e" stroke-width="9"'))
        if ends:
            marks.append(bar(*ends, y, 'stroke="currentColor"'))
        if line.observed is not None:
            marks.append(f'<circle cx="{x(line.observed)}" cy="{y}" r="3"/>')
    height = _LINE_HEIGHT * len(shown) + 16
    for tick in (top * quarter / 4 for quarter in range(5)):
        marks.append(f'<text x="{x(tick)}" y="{height - 3}" text-anchor="middle">{tick:g}</text>')
    caption = "Band: guarantee. Dot: observed."
    if cert.method != "holdout":
        caption = f"Band: guarantee. Dot: {figures.observed_on(cert)}."
    if any(intervals):
        caption += " Line: 95% interval."
    if len(shown) < len(lines):
        caption += f" Only the first {len(shown)} of the {len(lines)} bounds are plotted."
    svg = (
        f'<svg role="img" aria-label="Forest plot" width="100%" height="{height}" font-size="11" '
        f'fill="currentColor">{"".join(marks)}</svg>'
    )
    return svg, caption
