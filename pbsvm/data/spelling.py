"""Labels that mean one class but are written in two ways.

Each way would count as a class of its own, and hide the mistake behind a valid bound.
"""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np

from pbsvm._typing import Array

_REMEDY = "Encode them alike. If they are different classes, give them clearly different names."
# These are a byte-order mark and a space of no width.
_INVISIBLE = re.compile("[\ufeff\u200b]")
# A space between two digits is kept, as "1 2" is not "12".
_SPACE = re.compile(r"(?<!\d) | (?!\d)")


def _spelling(label: str) -> str:
    """What is left of a label without its letter case, spaces, Unicode form and any final ".0"."""
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", label)).casefold()
    return _SPACE.sub("", " ".join(text.split())).removesuffix(".0")


def refuse_two_spellings(classes: Array, name: str) -> None:
    """For labels with no model. Codes such as "a" and "A", or "AA" and "Aa", may be classes."""
    for first, second in _alike(classes.tolist()):
        is_one_letter = len(set((first + second).casefold())) == 1
        is_code = len(first) == len(second) and (len(first) == 1 or is_one_letter)
        if not is_code:
            finding = f"{name} has the labels {first!r:.60} and {second!r:.60}"
            raise _misspelt(finding, first, second)


def refuse_misspelt(classes: Array, known: Array, name: str, source: str) -> None:
    """Refuse two spellings among the labels and a model's classes, unless it knows both.

    `name` and `source` say where the two arrays came from.
    """
    present = set(classes.tolist())
    theirs = set(known.tolist())
    for first, second in _alike([*present | theirs]):
        if first in theirs and second in theirs:
            continue
        finding = f"{name} has the labels {first!r:.60} and {second!r:.60}"
        if first in theirs or second in theirs:
            ours, other = (second, first) if first in theirs else (first, second)
            finding = f"{name} has the label {ours!r:.60} where {source} has {other!r:.60}"
        raise _misspelt(finding, first, second)


def _alike(labels: list[Any]) -> list[tuple[str, str]]:
    """Each text label that has the spelling of an earlier one, after that one."""
    firsts: dict[str, str] = {}
    pairs = []
    for label in sorted(str(label) for label in labels if isinstance(label, str)):
        first = firsts.setdefault(_spelling(label), label)
        if first != label:
            pairs.append((first, label))
    return pairs


def _misspelt(finding: str, first: str, second: str) -> ValueError:
    difference = "letter case, spaces or digits"
    if not (first + second).isascii():
        difference = f"letter case, spaces or Unicode form ({first!a:.60} and {second!a:.60})"
    return ValueError(f"{finding}: they differ only in {difference}. {_REMEDY}")


def refuse_recoded(
    y: Array, known: Array, predict: Callable[[], Array], name: str, source: str
) -> None:
    """Refuse labels that are a model's classes under other codes, such as 1, 2, 3 for 0, 1, 2.

    `predict` gives the model's answers for the rows of y. It is called only if there is doubt.
    """
    if y.dtype.kind in "mM":
        return  # Dates are no codes, and in different units they do not list alike.
    classes = np.unique(y)
    present = set(classes.tolist())
    theirs = set(known.tolist())
    if present <= theirs or theirs <= present or len(present) < 2:
        return
    if present.isdisjoint(theirs):
        finding = f"{source} has none of {name}'s labels"
    elif _is_shifted(y, known, predict):
        finding = f"{source} seems to have {name}'s labels under shifted codes"
    else:
        return
    raise ValueError(
        f"{finding}: it has {known.tolist()!r:.100}, for {classes.tolist()!r:.100}. {_REMEDY}"
    )


def _is_shifted(y: Array, known: Array, predict: Callable[[], Array]) -> bool:
    labels = _codes(y)
    known_codes = _codes(known)
    if labels is None or known_codes is None:
        return False
    present = set(labels.tolist())
    theirs = set(known_codes.tolist())
    if present ^ theirs == {-1, 0} and present & theirs == {1}:
        return True
    for shift in {min(present) - min(theirs), max(present) - max(theirs)} - {0}:
        moved = {code + shift for code in theirs}
        if not (present <= moved or moved <= present) or (answers := _codes(predict())) is None:
            continue
        # Honest labels may lack the first class and add one after the last. The model then gets
        # the classes that it knows right as they stand.
        errors = (labels - answers)[np.isin(labels, known_codes)]
        if np.sum(errors == shift) > np.sum(errors == 0):
            return True
    return False


def _codes(labels: Array) -> Array | None:
    """The labels as numbers, also if they are written as text; or else None."""
    try:
        return labels.astype(float)
    except (TypeError, ValueError):
        return None
