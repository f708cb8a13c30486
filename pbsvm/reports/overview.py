"""Several certificates side by side: the cells of their table, and the remarks under it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pbsvm.bounds.record import Record
from pbsvm.reports import printout, statements


def table(rows: Sequence[Any], certs: Mapping[str, Record]) -> tuple[list[list[str]], list[str]]:
    """The cells for each `ComparisonRow`, and the header."""
    first, has_test = certs[rows[0].method], rows[0].test_error is not None
    header = ["method", "trained on", "groups counted" if first.is_grouped else "counted"]
    header += ["error bound", *(f"class {label!r}" for label in first.class_bounds)]
    cells = [
        [
            row.method,
            str(row.n_train),
            str(row.n_counted),
            printout.up(row.error_bound),
            *(printout.up(certs[row.method].class_bounds.get(c, 1.0)) for c in first.class_bounds),
            "-" if row.gibbs_bound is None else printout.up(row.gibbs_bound),
            f"{row.fit_time:.2f} s",
            *([f"{row.test_error:.4f}"] if has_test else []),
        ]
        for row in rows
    ]
    return cells, header + ["Gibbs bound", "fit time"] + ["test error"] * has_test


def remarks(certs: Mapping[str, Record], delta: float, best: str | None) -> list[str]:
    """`best` is given only if the rows share delta."""
    confidence, first = printout.confidence(delta), next(iter(certs.values()))
    if best is None:
        validity = (
            f"Each row holds alone with {confidence} confidence. To pick the best row and quote "
            "it, compare with share_delta=True."
        )
    else:
        validity = (
            f"The rows share delta and hold together with {confidence} confidence, so picking the "
            f"best is valid: {best}."
        )
    meaning = (
        "The error bound is on predict(); the Gibbs bound is on a randomised classifier. "
        f"Always guessing the commonest class errs on {first.baseline_error:.4f} of the rows."
    )
    meaning += " A class's column bounds the error within it." * bool(first.class_bounds)
    meaning += f" {statements.GROUP_FIGURES}" * first.is_grouped
    about = defaultdict(list)
    for method, cert in certs.items():
        for note in cert.notes:
            about[note].append(method)
    notes = [
        f"{'Every method' if len(methods) == len(certs) else '; '.join(methods)}: {note}"
        for note, methods in about.items()
    ]
    return [validity, meaning, *notes]
