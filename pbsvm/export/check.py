"""Comparing a part of a graph with the estimator that it stands for, on given and probe rows."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils import get_tags

from pbsvm._typing import Array
from pbsvm.data.matrices import dense
from pbsvm.export.graph import Graph, Tensor, refusal

_N_PROBES = 64
# Scores that differ by less than this count as one.
_SAME_SCORE = 1e-9
_MOST_UNANSWERED = 0.01
_NO_MEMORY = re.compile("bad.alloc|Failed to allocate")
#: The relative error allowed in a number. Some of ONNX's operators work in float32.
TOLERANCE = 1e-5
#: The rows of each output, by its name.
Results = dict[str, Array]


class Output(NamedTuple):
    """A tensor, and the estimator's own method for its values."""

    tensor: str
    expected: Callable[[Any], Any]
    #: A decision must match exactly.
    is_decision: bool = False


def check_part(
    graph: Graph, part: Any, inputs: list[Tensor], outputs: dict[str, Output]
) -> Results:
    """Check one step or classifier on its own inputs, and on probes that it takes."""
    given = [tensor.rows for tensor in inputs]
    groups = [("the given rows", given), *_probes(part, given, min(_N_PROBES, graph.most_rows))]
    trials = [(description, rows, _as_taken(part, rows)) for description, rows in groups]
    return check(graph, part, inputs, outputs, trials)


def check(
    graph: Graph,
    part: Any,
    inputs: list[Tensor],
    outputs: dict[str, Output],
    trials: list[tuple[str, list[Array], Any]],
    tolerance: float = TOLERANCE,
) -> Results:
    """Refuse the part unless the outputs agree, and return the graph's for the first trial.

    A trial has a description, and the same rows for the graph and for the estimator. The first has
    the user's rows. A row that the graph leaves unanswered need not agree.
    """
    given: Results = {}
    try:
        tensors = [output.tensor for output in outputs.values()]
        run = graph.runner(inputs, tensors + graph.unanswered_from(inputs))
        for description, rows, X in trials:
            try:
                expected = {name: dense(output.expected(X)) for name, output in outputs.items()}
            except ValueError:
                if given:
                    continue  # The estimator has no answer for these probes.
                raise
            results = run(rows)
            actual = dict(zip(outputs, results[: len(outputs)], strict=True))
            expected = {name: expected[name].reshape(actual[name].shape) for name in outputs}
            is_unanswered = np.any(results[len(outputs) :], axis=0)
            _compare(outputs, expected, actual, is_unanswered, tolerance, description)
            if not given:
                _refuse_shared_ties(outputs, expected, actual)
                _refuse_unanswered(np.atleast_1d(is_unanswered))
                given = actual
    except Exception as error:  # onnxruntime's errors have no common base.
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            raise MemoryError(
                f"to_onnx ran out of memory while it checked {type(part).__name__}. Give it fewer "
                "rows of X, or more memory."
            ) from error
        raise refusal(part, f"its graph fails the check. {error!s:.500}") from error
    return given


def _compare(
    outputs: dict[str, Output],
    expected: Results,
    actual: Results,
    is_unanswered: Array,
    tolerance: float,
    rows: str,
) -> None:
    for name, output in outputs.items():
        if output.is_decision:
            is_right = actual[name] == expected[name]
        elif actual[name].dtype == object:
            is_right = actual[name] == expected[name].astype(str)
        else:
            values = np.asarray(expected[name], float)
            # A value near zero may be a difference of terms as large as the others in its column.
            size = 1 + np.median(np.abs(np.nan_to_num(values[:_N_PROBES], posinf=0, neginf=0)), 0)
            is_right = np.isclose(actual[name], values, tolerance, tolerance * size, equal_nan=True)
        is_right[is_unanswered] = True
        if not is_right.all():
            raise ValueError(
                f"On {rows}, it has {actual[name][~is_right][0]} for "
                f"{expected[name][~is_right][0]} in its {name}."
            )


def _refuse_shared_ties(outputs: dict[str, Output], expected: Results, actual: Results) -> None:
    """One row at a tie is chance. Several with one score are a share of all the rows to come."""
    for name, output in outputs.items():
        if not output.is_decision:
            continue
        scores = expected["scores"][actual[name] != expected[name]]
        for tied in scores:
            if (count := np.isclose(scores, tied, 0, _SAME_SCORE).all(axis=1).sum()) > 1:
                raise ValueError(
                    f"{count} of the {len(actual[name])} rows tried share a score that is within "
                    f"rounding of a tie, so it cannot give their {name} as the model does. Ship "
                    "the model as a pickle, or fit it with slightly different hyperparameters."
                )


def most_unanswered(n_rows: int) -> float:
    """The number of the given rows that a graph may leave unanswered."""
    return max(1, _MOST_UNANSWERED * n_rows)


def _refuse_unanswered(is_unanswered: Array) -> None:
    if is_unanswered.sum() > most_unanswered(len(is_unanswered)):
        raise ValueError(
            f"{is_unanswered.sum()} of the {len(is_unanswered)} rows tried would get NaN scores, "
            "as they are within rounding of a tie or of a threshold. Ship the model as a pickle, "
            "or fit it on scaled columns or with slightly different hyperparameters."
        )


def _as_taken(part: Any, tables: list[Array]) -> Array:
    """The inputs side by side, in a copy that the part may overwrite."""
    rows = np.hstack(tables)
    if isinstance(part, CountVectorizer):
        return rows.ravel()
    return rows.astype(object) if hasattr(part, "categories_") else rows


def _probes(part: Any, given: list[Array], n_probes: int) -> Iterator[tuple[str, list[Array]]]:
    """Rows unlike the given ones, in groups that the part may take or reject."""
    rng = np.random.default_rng(0)
    picked = [rows[rng.integers(len(rows), size=n_probes)] for rows in given]

    def changed(change: Callable[[Array], Array]) -> list[Array]:
        return [rows if rows.dtype == object else change(rows) for rows in picked]

    def noise(rows: Array, low: int) -> Array:
        # Whole numbers stay whole, as they may be codes of categories.
        return rng.integers(low, 4, rows.shape)

    if isinstance(part, CountVectorizer):
        for description, texts in _texts(part).items():
            yield description, [np.array(texts, object).reshape(-1, *given[0].shape[1:])]
        return
    yield "a row of zeros", changed(np.zeros_like)
    yield "rows scaled up", changed(lambda rows: rows * 1000)
    yield "rows with columns rescaled", changed(lambda rows: rows * noise(rows, 0))
    yield "shifted rows", changed(lambda rows: rows + noise(rows, -3))
    if hasattr(part, "missing_values") and isinstance(part.missing_values, int | float):
        missing = part.missing_values
        yield "missing values", changed(lambda rows: np.where(noise(rows, 0), rows, missing))
    if get_tags(part).input_tags.allow_nan:
        yield "rows with NaN", changed(lambda rows: np.where(noise(rows, 0), rows, np.nan))
    if hasattr(part, "categories_"):
        height = max(map(len, part.categories_))
        table = np.column_stack([np.resize(c.astype(object), height) for c in part.categories_])
        tables = np.hsplit(table, np.cumsum([rows.shape[1] for rows in given])[:-1])
        yield "its categories", [t.astype(r.dtype) for t, r in zip(tables, given, strict=True)]
        yield "new categories", [np.full_like(r, "?") if r.dtype == object else r for r in picked]


def _texts(vectoriser: CountVectorizer) -> dict[str, list[str]]:
    terms = sorted(vectoriser.vocabulary_)
    texts = [" ".join(terms[start::_N_PROBES]) for start in range(_N_PROBES)]
    stop_words = " ".join(["a", *sorted(vectoriser.get_stop_words() or [])[-3:]])
    return {
        "an empty text": [""],
        "the vocabulary's words": texts,
        "repeated words": [f"{text},  {text}.\n{text}" for text in texts],
        "words in capitals": [text.upper() for text in texts],
        "words next to an accent": [text.replace(" ", "é ") for text in texts],
        "words among stop words": [text.replace(" ", f" {stop_words} ") for text in texts],
    }
