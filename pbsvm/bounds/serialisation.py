"""Certificates as JSON. The keys are the dataclasses' fields, so those are part of the format."""

import json
import math
from dataclasses import asdict, fields, is_dataclass
from typing import TYPE_CHECKING, Any, get_args, get_origin, get_type_hints

if TYPE_CHECKING:
    from pbsvm.bounds.certificate import Certificate

FORMAT = "pbsvm-certificate"
FORMAT_VERSION = 1
_DEEPEST = 40
# JSON keys must be text and labels need not be, so these are lists of {"label": …, key: …}.
_BY_LABEL = {"class_bounds": "bound", "class_terms": "terms"}


def dumps(certificate: "Certificate") -> str:
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, **asdict(certificate)}
    for name, key in _BY_LABEL.items():
        document[name] = [{"label": label, key: value} for label, value in document[name].items()]
    return json.dumps(document, indent=2, allow_nan=False)


def loads(kind: type["Certificate"], text: str | bytes) -> "Certificate":
    document = _parse(text)
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise ValueError(f'This is not a pbsvm certificate: it lacks "format": "{FORMAT}".')
    version = _read(int, document.pop("format_version", None), "format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"The certificate has format version {version}, which is newer than the version "
            f"{FORMAT_VERSION} that this pbsvm reads. Upgrade pbsvm."
        )
    if version < 1:
        raise _damaged(f"there is no format version {version}")
    for name, key in _BY_LABEL.items():
        if name in document:
            document[name] = _by_label(document[name], key, name)
    return _read(kind, document, "the file")


def _damaged(problem: str) -> ValueError:
    return ValueError(f"The certificate is damaged: {problem}.")


def _parse(text: str | bytes) -> Any:
    if not isinstance(text, str | bytes | bytearray):
        raise TypeError(
            f"from_json takes JSON text, not {type(text).__name__}. For a file, pass "
            "Path(name).read_bytes()."
        )
    try:
        unmarked = text.removeprefix("\ufeff") if isinstance(text, str) else text
        return json.loads(unmarked, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise _damaged(f"it is not valid JSON ({error})") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key would show a reader one figure and the check another."""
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
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return _free_form(value, name)
    if kind is str and isinstance(value, str):
        return value
    if kind in (int, float) and type(value) in (int, float):
        is_in_range = abs(value) < (2**40 if kind is int else 1e300) and not math.isnan(value)
        if is_in_range and kind(value) == value:
            return kind(value)
    if origin is tuple and isinstance(value, list):
        return tuple(_read(arguments[0], item, name) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: _read(arguments[1], item, f"{name}[{key!r}]") for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        names, hints = [field.name for field in fields(kind)], get_type_hints(kind)
        if missing := [key for key in names if key not in value]:
            raise _damaged(f"{name} lacks {', '.join(missing)}")
        if unknown := [key for key in value if key not in names]:
            raise _damaged(f"{name} has the unknown keys {unknown}")
        return kind(**{key: _read(hints[key], value[key], key) for key in names})
    raise _damaged(f"{name} cannot be {value!r:.60}")
