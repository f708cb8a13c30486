"""Everything that a model holds, at any depth."""

import dis
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from sklearn.pipeline import Pipeline


def parts_of(
    model: Any,
    visited: set[int] | None = None,
    enters_pipelines: bool = True,
    enters_functions: bool = False,
) -> Iterator[tuple[Any, Any]]:
    """Each array or object that the model holds, with the object that holds it.

    What a function reads is not copied with the model, so only code that changes nothing may
    enter functions.
    """
    visited = set() if visited is None else visited
    pending = [(model, None)]
    while pending:
        part, owner = pending.pop()
        if isinstance(part, str | int | float | type | ModuleType | None) or id(part) in visited:
            continue
        visited.add(id(part))
        if isinstance(part, dict | list | tuple):
            items = part.values() if isinstance(part, dict) else part
            pending += [(item, owner) for item in items]
            continue
        if isinstance(part, MethodType):
            pending.append((part.__self__, owner))
        yield part, owner
        if enters_functions:
            pending += [(item, part) for item in reached_by_calling(part)]
        if not hasattr(part, "shape") and (enters_pipelines or not isinstance(part, Pipeline)):
            pending += [(item, part) for item in getattr(part, "__dict__", {}).values()]


def reached_by_calling(thing: Any) -> list[Any]:
    """What a function reads from outside itself, or the functions that an object runs."""
    if isinstance(thing, MethodType):
        return [thing.__self__, thing.__func__]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, FunctionType):
        return [thing.__defaults__, thing.__kwdefaults__, *_variables(thing)]
    return [vars(type(thing)).get(name) for name in ("__call__", "transform")]


def tunable(params: dict[str, Any]) -> list[Any]:
    """The values of parameters, or of a grid, but for a given prior, which nothing may change."""
    return [value for name, value in params.items() if str(name).split("__")[-1] != "prior"]


def _variables(function: FunctionType) -> Iterator[Any]:
    """What a function reads from outside itself. The insides of libraries are not followed."""
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # The variable is not assigned yet.
            continue
    is_ours = str(function.__module__).startswith("pbsvm.")
    if not is_ours and "site-packages" not in function.__code__.co_filename:
        yield from map(function.__globals__.get, _global_names(function.__code__))


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)
