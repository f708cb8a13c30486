"""Several certificates side by side, as a table with remarks under it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

from pbsvm.reports import printout, statements, tables
from pbsvm.reports.certificate import Certificate


@dataclass(frozen=True)
class ComparisonRow:
    """One method's result.

    Attributes
    ----------
    method : str
    n_train, n_counted : int
        The rows that the classifier was trained on, and the rows or groups that its certificate
        counts. A winner that is in effect its learned prior was trained on that prior's rows.
    error_bound : float
    gibbs_bound : float or None
        None for the methods that have no randomised classifier.
    fit_time : float
        Seconds to tune, fit and certify.
    test_error : float or None

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from pbsvm import PriorSVC, compare
    >>> table = compare(*make_moons(100, noise=0.1, random_state=0), estimator=PriorSVC(gamma=2))
    >>> table[0].method, table[0].n_train
    ('SVC, zero prior', 100)
    """

    method: str
    n_train: int
    n_counted: int
    error_bound: float
    gibbs_bound: float | None
    fit_time: float
    test_error: float | None


@dataclass(frozen=True, repr=False)
class Comparison(Sequence[ComparisonRow]):
    """The result of `compare`: a sequence of rows that prints as a table and loads in a DataFrame.

    Attributes
    ----------
    rows : tuple of ComparisonRow
    certificates, estimators : dict
        Each method's certificate and fitted classifier, by the method's name.
    delta : float
    share_delta : bool
        Whether the rows hold together, which makes it valid to pick the best.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from pbsvm import PriorSVC, compare
    >>> table = compare(*make_moons(100, noise=0.1, random_state=0), estimator=PriorSVC(gamma=2))
    >>> table.certificates["CertifiedClassifier"].n_samples
    25
    """

    rows: tuple[ComparisonRow, ...]
    certificates: dict[str, Certificate]
    estimators: dict[str, Any] = field(compare=False)
    delta: float
    share_delta: bool

    def __getitem__(self, index: Any) -> Any:
        return self.rows[index]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def best(self) -> ComparisonRow:
        """The row with the least `error_bound`. Quoting it is valid only with `share_delta`."""
        return min(self.rows, key=lambda row: row.error_bound)

    def _table(self) -> tuple[list[list[str]], list[str]]:
        """The cells, and the header."""
        first = self.certificates[self.rows[0].method]
        table = []
        for row in self.rows:
            bounds = self.certificates[row.method].class_bounds
            cells = {"method": row.method, "trained on": str(row.n_train)}
            cells["groups counted" if first.is_grouped else "counted"] = str(row.n_counted)
            cells["error bound"] = printout.up(row.error_bound)
            cells |= {
                f"class {tables.short(repr(c))}": printout.up(bounds.get(c, 1.0))
                for c in first.class_bounds
            }
            cells["Gibbs bound"] = "-" if row.gibbs_bound is None else printout.up(row.gibbs_bound)
            cells["fit time"] = f"{row.fit_time:.2f} s"
            if row.test_error is not None:
                cells["test error"] = f"{row.test_error:.4f}"
            table.append(list(cells.values()))
        return table, list(cells)

    def _remarks(self) -> list[str]:
        confidence = printout.confidence(self.delta)
        first = self.certificates[self.rows[0].method]
        validity = (
            f"Each row holds alone with {confidence} confidence. To pick the best row and quote "
            "it, compare with share_delta=True."
        )
        if self.share_delta:
            validity = (
                f"The rows share delta and hold together with {confidence} confidence, so picking "
                f"the best is valid: {self.best.method}."
            )
        meaning = (
            "The error bound is on predict(); the Gibbs bound is on a randomised classifier. "
            f"Always guessing the commonest class errs on {first.baseline_error:.4f} of the rows."
        )
        if first.class_bounds:
            meaning += " A class's column bounds the error within it."
        if first.is_grouped:
            meaning += f" {statements.GROUP_FIGURES}"
        about = defaultdict(list)
        for method, cert in self.certificates.items():
            for note in cert.notes:
                about[note].append(method)
        notes = [
            f"{'Every method' if len(methods) == len(self) else '; '.join(methods)}: {note}"
            for note, methods in about.items()
        ]
        return [validity, meaning, *notes]

    def __repr__(self) -> str:
        remarks = map(tables.paragraph, self._remarks())
        return "\n".join([tables.text(*self._table()), "", *remarks])

    def _repr_html_(self) -> str:
        remarks = (f"<p>{escape(remark)}</p>" for remark in self._remarks())
        return tables.panel([tables.html(*self._table()), *remarks])
