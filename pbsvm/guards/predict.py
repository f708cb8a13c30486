"""Models whose `predict` is not a fixed function of one row, or is not the rule that is certified.

Rounding also depends on a batch, but only on its size and on the row's place in it. So a probe
that keeps those and changes the other rows sees nothing but true dependence.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pbsvm._typing import Array, Estimator, Matrix, Table
from pbsvm.data.labels import label_indices
from pbsvm.data.matrices import dense
from pbsvm.data.overlap import comparable
from pbsvm.data.validation import count_rows, select_rows
from pbsvm.svm.fit import FitState
from pbsvm.svm.svc import ask
from pbsvm.wrapping.containers import is_row_wise_classifier
from pbsvm.wrapping.parts import split_model
from pbsvm.wrapping.steps import transform

_BATCH_SIZE = 64
_N_SINGLES = 8
_MOST_SINGLES = 400
_MOST_CHANGED = 0.01
# A model that adds noise is unlikely to give one answer this many times by chance.
_N_REPEATS = 16
_REMEDY = "Learn such statistics in fit, as StandardScaler does."


def check_steps(steps: Sequence[Estimator], X: Table, transformed: Table) -> None:
    """Refuse a search's transformers unless they are a fixed function of one row."""
    if count_rows(transformed) != count_rows(X):
        raise ValueError(
            f"BoundSearch cannot certify transformers that turn {count_rows(X)} rows into "
            f"{count_rows(transformed)}, as a resampler does. Each row must give exactly one."
        )
    if depend_on_batch(steps, X, transformed):
        raise ValueError(
            "BoundSearch cannot certify these transformers: a row's output depends on the other "
            f"rows in its batch, or on chance. {_REMEDY}"
        )


def check_batches(model: Estimator, X: Table, classes: Array, predicted: Array) -> None:
    """Refuse a model whose rows affect each other, or whose answers change with the batch's size.

    `predicted` is what the model said of all of X at once, as positions among the classes.
    """

    def predict(rows: Array) -> Array:
        return label_indices(np.ravel(model.predict(select_rows(X, rows))), classes)

    # Taking the classes in turn puts the rare ones among the first rows.
    by_class = [np.flatnonzero(predicted == label) for label in np.unique(predicted)]
    turns = np.concatenate([np.arange(len(rows)) for rows in by_class])
    batch = np.concatenate(by_class)[np.argsort(turns, kind="stable")[:_BATCH_SIZE]]
    together = predict(batch)
    steps = split_model(model, past_rescoring=True).steps
    # Fresh noise on each row leaves the rows independent.
    has_bad_steps = (
        bool(steps) and depend_on_batch(steps, X, transform(steps, X)) and not _are_random(steps, X)
    )
    changes = () if is_row_wise_classifier(model) else _changed_batches(batch)
    if has_bad_steps or any(_always_differ(predict, batch, together, *one) for one in changes):
        raise ValueError(
            "This model cannot be certified: its answer for a row depends on the other rows in "
            f"its batch. {_REMEDY}"
        )
    smaller = [(batch, together), *((row, predict(row)) for row in batch[:_N_SINGLES, None])]
    for rows, answers in smaller:
        if np.array_equal(answers, predicted[rows]):
            continue
        is_steady = all(np.array_equal(predict(rows), answers) for _ in range(_N_REPEATS))
        if is_steady and np.array_equal(predict(np.arange(len(predicted))), predicted):
            _refuse_many_changes(predict, predicted)
            return


def _refuse_many_changes(predict: Callable[[Array], Array], predicted: Array) -> None:
    """Rounding can move a rare row that is on the boundary, which no bound would show."""
    rows = np.arange(0, len(predicted), len(predicted) // _MOST_SINGLES + 1)
    n_changed = sum(predict(row)[0] != predicted[row[0]] for row in rows[:, None])
    if n_changed > max(_MOST_CHANGED * len(rows), 1):
        raise ValueError(
            f"This model cannot be certified: it gives {n_changed} of {len(rows)} rows another "
            "class alone than in a batch, perhaps through ties, float32 rounding or a seed. Use "
            "float64 rows and a fixed rule for ties. Or predict the test rows as they will be "
            "predicted in use, and pass the answers to certify_predictions."
        )


def _changed_batches(batch: Array) -> Iterator[tuple[Array, Array]]:
    """Copies of the batch in which most rows are one row, and the positions that are unchanged."""
    positions = np.arange(len(batch))
    for index, filler in enumerate(batch[:_N_SINGLES]):
        is_kept = positions == index
        if index < 3:
            is_kept |= positions % 5 == index + 1
        yield np.where(is_kept, batch, filler), positions[is_kept]


def _always_differ(
    predict: Callable[[Array], Array], batch: Array, answers: Array, changed: Array, kept: Array
) -> bool:
    """Whether a kept row has one answer in the batch and another in the changed one, every time."""
    for _ in range(_N_REPEATS):
        kept = kept[predict(changed)[kept] != answers[kept]]
        if len(kept):
            kept = kept[predict(batch)[kept] == answers[kept]]
        if not len(kept):
            return False
    return True


def depend_on_batch(steps: Sequence[Estimator], X: Table, transformed: Table) -> bool:
    """Whether a row's features change when it goes through the steps among other rows."""
    n_rows = count_rows(X)
    batch = np.arange(n_rows - 1, -1, -max(n_rows // 16, 2))
    if _is_float32(transformed) or _is_float32(X):
        # A step can magnify float32 rounding without limit, so the batch keeps its size.
        together = transform(steps, X, batch)
        digits = 1e-6
        probes = _changed_batches(batch)
    else:
        together = select_rows(transformed, batch)
        digits = 1e-12
        probes = ((rows, np.arange(len(rows))) for rows in (batch, batch[:2]))
    together = comparable(together)
    for rows, kept in probes:
        apart = comparable(transform(steps, X, rows))
        if apart.shape != (len(rows), together.shape[1]):
            return True
        used = np.flatnonzero(abs(together).sum(axis=0) + abs(apart).sum(axis=0))
        before = dense(together[:, used])
        after = dense(apart[:, used])
        # Beside a share of each column's spread, the allowance covers the last digits of its
        # values, and a column that holds nothing but the rounding of other columns.
        spreads = np.ptp(before, axis=0)
        allowance = 1e-4 * spreads + digits * np.abs(before).max(axis=0)
        noise = max(digits, 1e-10) * spreads.max(initial=0.0)
        allowance[spreads < noise] += noise
        if (np.abs(after[kept] - before[kept]) > allowance).any():
            return True
    return False


def _are_random(steps: Sequence[Estimator], X: Table) -> bool:
    rows = np.arange(min(count_rows(X), 16))
    first, second = (comparable(transform(steps, X, rows)) for _ in range(2))
    return first.shape != second.shape or bool(abs(first - second).max() > 0)


def _is_float32(table: Table) -> bool:
    kinds: Any = table.dtypes if hasattr(table, "dtypes") else [getattr(table, "dtype", None)]
    return any(str(kind).lower() == "float32" for kind in np.atleast_1d(kinds))


def check_svm(
    svm: Estimator, package: str, fit: FitState, certified: Callable[[Matrix], Array]
) -> None:
    """`certified` gives class indices, and -1 for the rows that are too close to call."""
    if not _is_overridden(svm, package):
        return
    X = fit.sample.X
    tables = [X]
    if not callable(svm.kernel):
        # A model may remember the rows themselves, so points between and beyond them are tried.
        first, second = np.random.default_rng(0).integers(X.shape[0], size=(2, 200))
        tables += [(X[first] + X[second]) / 2, 2 * X[first] - X[second]]
    for rows in tables:
        labels = certified(rows)
        predicted = np.ravel(ask(svm, "predict", rows))
        _compare(svm, fit.sample.classes[labels[labels >= 0]], predicted[labels >= 0])


def check_wrapper(model: Estimator, certified: Callable[[Table], Array], X: Table) -> None:
    """`certified` gives the labels that the wrapper's certificate is about."""
    if _is_overridden(model, "pbsvm"):
        _compare(model, certified(X), np.ravel(model.predict(X)))


def _is_overridden(model: Estimator, package: str) -> bool:
    """Whether code from outside the package can have a say in the model's predictions."""
    is_patched = any(name in vars(model) for name in ("predict", "decision_function"))
    return is_patched or type(model).__module__.split(".")[0] != package


def _compare(model: Estimator, certified: Array, predicted: Array) -> None:
    if np.any(certified != predicted):
        raise ValueError(
            f"{type(model).__name__}.predict is not the rule that this bound is about: it gives "
            "some rows another class. To certify it, use holdout_bound on new rows, or make it the "
            "estimator of a CertifiedClassifier."
        )
