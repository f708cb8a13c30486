"""Certificates as documents, for JSON and for pickles.

The keys are the fields of `Record` and of each method's terms. A change to those needs a new
version here, and an upgrade in `migrations`.
"""

import json
import math
import os
from copy import deepcopy
from dataclasses import asdict, fields, is_dataclass
from functools import cache, reduce
from operator import or_
from types import NoneType
from typing import Any, get_args, get_origin, get_type_hints

from pbsvm.bounds.record import Record
from pbsvm.bounds.terms import AnyTerms
from pbsvm.reports import follow_up, migrations, verification
from pbsvm.reports.lookup import kinds_of_terms
from pbsvm.reports.migrations import BY_LABEL, Document

FORMAT = "pbsvm-certificate"
FORMAT_VERSION = 6
_DEEPEST = 40


def to_document(record: Record) -> Document:
    names = {kind: name for name, kind in kinds_of_terms().items()}

    def stored(terms: AnyTerms) -> Document:
        return {"kind": names[type(terms)]} | asdict(terms)

    document: Document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "method": record.method,
        "contradicted": list(follow_up.contradicted(record)),
    }
    for name, value in vars(record).items():
        document[name] = stored(value) if isinstance(value, AnyTerms) else value
    document["class_terms"] = {label: stored(v) for label, v in record.class_terms.items()}
    document["subgroup_terms"] = [
        vars(cell) | {"terms": stored(cell.terms)} for cell in record.subgroup_terms
    ]
    for name in ("counts", "earlier_guarantees"):
        document[name] = [dict(vars(entry)) for entry in document[name]]
    for name in ("acceptance_terms", "gain_terms"):
        document[name] = document[name] and asdict(document[name])
    return migrations.listed_by_label(document)


def dumps(record: Record) -> str:
    return json.dumps(to_document(record), indent=2, allow_nan=False)


def loads(text: str | bytes) -> dict[str, Any]:
    """The fields of the certificate in the text."""
    document = _parse(text)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'This is not a pbsvm certificate: it lacks "format": "{FORMAT}".')
    return _fields(document)


def from_pickle(state: Document) -> dict[str, Any]:
    return _fields(deepcopy(state) if "format" in state else migrations.from_first_pickles(state))


def _fields(document: Document) -> dict[str, Any]:
    document.pop("format", None)
    version = _read(int, document.pop("format_version", None), "format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"The certificate has format version {version}, which is newer than the version "
            f"{FORMAT_VERSION} that this pbsvm reads. Upgrade pbsvm."
        )
    if version < 1:
        raise _damaged(f"there is no format version {version}")
    for step in range(version, FORMAT_VERSION):
        try:
            document = migrations.UPGRADES[step](document)
        except KeyError as error:
            raise _damaged(f"it lacks {error.args[0]}") from None
        except (TypeError, AttributeError, ArithmeticError, ValueError) as error:
            raise _damaged(f"it is not of version {step} ({error!s:.150})") from None
    for name in BY_LABEL.keys() & document.keys():
        document[name] = _by_label(document[name], BY_LABEL[name], name)
    method = document.pop("method", None)
    contradicted = document.pop("contradicted", None)
    record = _read(Record, document, "the file")
    if method != record.method:
        raise _damaged(f"its method should be {record.method!r}")
    if version >= 6:  # Earlier versions have the counts, but did not store the verdict.
        _check_verdict(record, contradicted)
    return vars(record)


def _check_verdict(record: Record, stated: Any) -> None:
    if record.earlier_guarantees:
        verification.verify(record)  # The verdict can be worked out only from sound counts.
    if stated != (verdict := list(follow_up.contradicted(record))):
        raise _damaged(f"contradicted should be {verdict}")


def _damaged(problem: str) -> ValueError:
    return ValueError(f"The certificate is damaged: {problem}.")


def _parse(text: str | bytes) -> Any:
    remedy = "For a file, pass Path(name).read_bytes()."
    if not isinstance(text, str | bytes | bytearray):
        raise TypeError(f"from_json takes JSON text, not {type(text).__name__}. {remedy}")
    if isinstance(text, str) and (text.lower().endswith(".json") or os.path.isfile(text)):
        raise ValueError(f"from_json takes JSON text, not the path {text!r:.100}. {remedy}")
    try:
        unmarked = text.removeprefix("\ufeff") if isinstance(text, str) else text
        return json.loads(unmarked, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise _damaged(f"it is not valid JSON ({error})") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key would show a reader one bound and the check another."""
    unique = dict(pairs)
    if len(unique) < len(pairs):
        raise ValueError("a key is repeated")
    return unique


def _by_label(entries: Any, key: str, name: str) -> dict[Any, Any]:
    try:
        table = {_free_form(entry["label"], name): entry[key] for entry in entries}
    except (TypeError, KeyError):
        table = None
    if table is None or not isinstance(entries, list) or len(table) != len(entries):
        raise _damaged(f'{name} must list each "label" once, with its "{key}"')
    return table


def _free_form(value: Any, name: str, depth: int = 0) -> Any:
    if depth > _DEEPEST:
        raise _damaged(f"{name:.60} is nested too deeply")
    if isinstance(value, float) and not math.isfinite(value):
        raise _damaged(f"{name:.60} holds {value}")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _free_form(item, name, depth + 1)
    return value


def _read(kind: Any, value: Any, name: str) -> Any:
    """The JSON value as an instance of the annotated type."""
    origin = get_origin(kind)
    arguments = get_args(kind)
    if kind is Any:
        return _free_form(value, name)
    if NoneType in arguments:
        return None if value is None else _read(reduce(or_, arguments[:-1]), value, name)
    if kind in (str, bool) and isinstance(value, kind):
        return value
    if kind in (int, float) and isinstance(value, int | float) and not isinstance(value, bool):
        is_in_range = abs(value) < (2**40 if kind is int else 1e300) and not math.isnan(value)
        if is_in_range and kind(value) == value:
            return kind(value)
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(_read(arguments[0], item, name) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: _read(arguments[1], item, f"{name}[{key!r}]") for key, item in value.items()}
    if kind == AnyTerms and isinstance(value, dict):
        value = dict(value)
        tag = value.pop("kind", None)
        kind = kinds_of_terms().get(tag) if isinstance(tag, str) else None
        if kind is None:
            raise _damaged(f"{name} cannot be of the kind {tag!r:.60}")
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        types = _field_types(kind)
        if missing := [key for key in types if key not in value]:
            raise _damaged(f"{name} lacks {', '.join(missing)}")
        if unknown := [key for key in value if key not in types]:
            raise _damaged(f"{name} has the unknown keys {unknown!r:.100}")
        return kind(**{key: _read(types[key], value[key], key) for key in types})
    raise _damaged(f"{name} cannot be {value!r:.60}")


@cache
def _field_types(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}
