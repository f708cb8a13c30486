"""Labels of classes and of groups: from any container to plain arrays and JSON values."""

import itertools
import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from numbers import Number
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from pbsvm._typing import Array, Column, Label
from pbsvm.data.missing import column_cells, is_missing, unmasked
from pbsvm.data.spelling import refuse_misspelt, refuse_two_spellings

# Deeper values are named, so that a certificate can always be read back.
_DEEPEST = 20


def as_labels(y: Column) -> Array:
    """One label for each row, with nullable, categorical and object types made plain."""
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    if hasattr(y, "isna") and np.ndim(y) == 1 and not isinstance(y.dtype, np.dtype):
        y = np.asarray(y, dtype=object)  # scikit-learn would turn these types into floats.
    if _has_several_labels(y):
        raise ValueError(
            "y has several labels for each row (multilabel), but y should be a 1d array. Certify "
            "one model for each label, as OneVsRestClassifier(CertifiedClassifier()) does."
        )
    values = column_cells(y)
    if values.ndim != 1 or values.dtype.kind not in "biuU":
        values = column_or_1d(values, warn=True)
    if values.dtype == object:
        kinds = set(map(type, values))
        if all(issubclass(kind, Number | np.bool_) for kind in kinds):
            values = np.array(values.tolist())
        elif not all(issubclass(kind, str) for kind in kinds):
            names = ", ".join(sorted(kind.__name__ for kind in kinds))
            raise ValueError(
                f"y has missing labels (None, NaN or NA) or labels of mixed types: found {names}. "
                "Drop the unlabelled rows, and give all text or all numbers."
            )
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError("Input y contains NaN or infinity. Drop the rows with missing labels.")
    return values


def _has_several_labels(y: Column) -> bool:
    """As columns, or as a collection in each cell."""
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) == 2:
        return bool(shape[1] > 1)
    may_hold_objects = isinstance(y, list | tuple) or str(getattr(y, "dtype", "")) == "object"
    cells = itertools.islice(y, 100) if may_hold_objects else ()
    return any(isinstance(cell, list | tuple | set) and len(cell) > 1 for cell in cells)


def encode_labels(y: Array, known: Array | None = None) -> tuple[Array, Array]:
    """The sorted classes, of which there must be two or more, and each row's index into them.

    The classes that a given prior has `known` are among them, whether y has them or not.
    """
    if not len(y):
        raise ValueError("There are no rows (0 samples). Give rows of at least two classes.")
    classes, labels = np.unique(y, return_inverse=True)
    # On few rows this check costs as much as the fit, and a few plain labels would pass it.
    if y.dtype.kind not in "biuU" or 2 * len(classes) > len(y):
        check_classification_targets(y)
    if known is None:
        refuse_two_spellings(classes, "y")
    else:
        refuse_misspelt(classes, known, "y", "the prior")
        classes = _joined(classes, typed_like(known, y))
        labels = label_indices(y, classes)
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {to_jsonable(classes[0])!r}. A classifier needs rows of at "
            "least two classes."
        )
    return classes, labels


def _joined(classes: Array, known: Array) -> Array:
    unknown = classes[label_indices(classes, known) < 0]
    if not len(unknown):
        return np.unique(known)
    finding = (
        f"y has the classes {to_jsonable(list(unknown))}, which the prior does not know: its "
        f"classes are {to_jsonable(list(known))}."
    )
    if len(classes) - len(unknown) < 2:
        raise ValueError(
            f"{finding} They share fewer than two, so they seem to be encoded differently. Encode "
            "the labels alike, or give rows of two classes that the prior knows."
        )
    warnings.warn(f"{finding} A new class is learned from a score of 0.", UserWarning, stacklevel=2)
    return np.union1d(known, unknown)


def label_indices(y: Array, classes: Array) -> Array:
    """Each label's position among the classes, or -1."""
    if y.dtype.kind == classes.dtype.kind == "M":
        y = y.astype(classes.dtype)  # Dates in different units do not list alike.
    positions = {label: index for index, label in enumerate(classes.tolist())}
    found = np.unique(y)
    indices = np.array([positions.get(label, -1) for label in found.tolist()], np.intp)
    return indices[found.searchsorted(y)]


def typed_like(labels: Array, like: Array) -> Array:
    """The labels in another's number type, if they fit it. scikit-learn makes floats of some."""
    if {labels.dtype.kind, like.dtype.kind} <= set("biuf"):
        with np.errstate(invalid="ignore"):
            cast = labels.astype(like.dtype)
        return cast if np.array_equal(cast, labels) else labels
    return labels


def equal_labels(y: Column) -> Iterator[Array]:
    """y, and then the same labels in each other number type that holds them."""
    yield (y := as_labels(y))
    for kind in (np.int64, np.float64, np.bool_):
        if (other := typed_like(y, np.empty(0, kind))).dtype.kind != y.dtype.kind:
            yield other


def class_index(classes: Array, label: Label) -> int:
    """The position of a `pos_label` among the classes. A date may be in any of its types."""
    if np.ndim(label) == 0 and not is_missing(label):
        wanted = label
        if classes.dtype.kind == "M":
            with suppress(ValueError, TypeError):
                wanted = np.datetime64(label)
        for index, candidate in enumerate(classes):
            if candidate == wanted or to_jsonable(candidate) == to_jsonable(label):
                return index
    raise ValueError(
        f"pos_label must be one of the classes {to_jsonable(list(classes))}; got {label!r}."
    )


def checked_pos_label(classes: Array, pos_label: Label) -> Any:
    """The label as a certificate names it. None stays None, which means the last class."""
    return None if pos_label is None else to_jsonable(classes[class_index(classes, pos_label)])


def to_jsonable(value: Any, depth: int = 0) -> Any:
    """The value as JSON would return it: labels and numbers keep their type, the rest is named."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, bool | int):
        return value
    if isinstance(value, str):
        return str.__str__(value)  # A subclass becomes plain text, which no pickle has to name.
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, Mapping) and depth < _DEEPEST:
        return {str(key): _entry(str(key), item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple) and depth < _DEEPEST:
        return [to_jsonable(item, depth + 1) for item in value]
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return type(value).__name__
    return getattr(value, "__qualname__", None) or " ".join(str(value).split())


def _entry(key: str, item: Any, depth: int) -> Any:
    """A given prior's weights would swamp the other parameters, so long ones are only named."""
    is_model = isinstance(item, str) or hasattr(item, "get_params")
    is_weights = key.split("__")[-1] == "prior" and not is_model
    if is_weights and (isinstance(item, Mapping) or len(str(to_jsonable(item, depth))) > 200):
        return f"{type(item).__name__}(...)"
    return to_jsonable(item, depth)


def group_names(groups: Column, n_rows: int, name: str = "groups") -> list[Any]:
    values = np.asarray(unmasked(groups), dtype=object)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} needs one entry for each of the {n_rows} rows; got shape {values.shape}."
        )
    names = column_or_1d(values).tolist()
    if any(map(is_missing, names)):
        raise ValueError(f"{name} has missing values. Every row must belong to a group.")
    return names


def number_groups(names: list[Any]) -> Array:
    """Number the groups by their sorted names, with numbers before text."""
    kinds = set(map(type, names))
    if not any(all(issubclass(kind, base) for kind in kinds) for base in (str, Number)):
        # One ID may have been read as a number in one file and as text in another.
        names = list(map(_as_number_or_text, names))
    ordered = sorted(set(names), key=lambda name: (isinstance(name, str), name))
    numbers = {name: number for number, name in enumerate(ordered)}
    return np.array([numbers[name] for name in names], np.intp)


def _as_number_or_text(name: Any) -> Decimal | str:
    text = name.decode("latin-1") if isinstance(name, bytes) else str(name)
    try:
        return Decimal(text) if Decimal(text).is_finite() else text
    except InvalidOperation:
        return text
