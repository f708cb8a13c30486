"""The RBF kernel on few columns: distances, exponentials and sums in one pass through registers.

Each lane of a vector is a row of A, so no row's result depends on its neighbours. Distances are
sums of squared differences, which lose no digits however far the rows lie from the origin.
numba has no vector type, and its cache notices changes to one file only, so ours is defined here.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.cgutils import get_or_insert_function
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import intrinsic, models, register_model
from numpy.typing import DTypeLike

from pbsvm._typing import Array
from pbsvm.runtime.loading import compiled
from pbsvm.svm.kernels.loops import SERIES

# Eight AVX2 registers are enough independent work to hide each instruction's latency.
_BITS = 2048
# This many terms are added in A's own type before their sum moves to float64.
_RUN = 32
# Compiled code calls these without their first argument, which mypy cannot know.
_intrinsic: Any = intrinsic
_Values: TypeAlias = list[ir.Value]
#: What an intrinsic returns: its signature, and the function that emits its code.
_Typed: TypeAlias = tuple[Signature, Callable[..., ir.Value]]


class _Lanes(types.Type):
    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        self.count = _BITS // scalar.bitwidth
        super().__init__(f"lanes({scalar})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, lanes: _Lanes) -> None:
        scalar = manager.lookup(lanes.scalar).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(scalar, lanes.count))


def _address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: _Values
) -> ir.Value:
    """The vector that starts at a flat position (the second argument) in an array (the first)."""
    array = signature.args[0]
    data = context.make_array(array)(context, builder, arguments[0]).data
    vector = context.get_value_type(_Lanes(array.dtype))
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


def _call(
    builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value, **flags: object
) -> ir.Value:
    vector = values[-1].type
    name = f"llvm.{name}.v{vector.count}f{_BITS // vector.count}"
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(get_or_insert_function(builder.module, kind, name), values, **flags)


@_intrinsic
def _load(_: object, array: types.Array, position: types.Type) -> _Typed:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _Lanes(array.dtype)(array, types.intp), emit


@_intrinsic
def _store(_: object, array: types.Array, position: types.Type, lanes: _Lanes) -> _Typed:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, lanes), emit


@_intrinsic
def _spread(_: object, array: types.Array, value: types.Type) -> _Typed:
    """The value in every lane, in the array's type."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: _Values
    ) -> ir.Value:
        vector = context.get_value_type(signature.return_type)
        first = builder.insert_element(vector(None), values[1], ir.IntType(32)(0))
        zeros = ir.VectorType(ir.IntType(32), vector.count)(None)
        return builder.shuffle_vector(first, first, zeros)

    return _Lanes(array.dtype)(array, array.dtype), emit


@_intrinsic
def _minus(_: object, a: _Lanes, b: _Lanes) -> _Typed:
    return a(a, b), lambda _, builder, __, values: builder.fsub(*values)


@_intrinsic
def _multiply_add(_: object, a: _Lanes, b: _Lanes, c: _Lanes) -> _Typed:
    return a(a, b, c), lambda _, builder, __, v: _call(builder, "fmuladd", v[0].type, *v)


@_intrinsic
def _inner(_: object, a: _Lanes, b: _Lanes) -> _Typed:
    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: _Values) -> ir.Value:
        terms = builder.fmul(*values, flags=["contract"])
        scalar = values[0].type.element
        flags = ("reassoc", "contract")
        return _call(builder, "vector.reduce.fadd", scalar, scalar(-0.0), terms, fastmath=flags)

    return a.scalar(a, b), emit


@_intrinsic
def _exp2_of_product(_: object, a: _Lanes, b: _Lanes) -> _Typed:
    """2**(a × b) for a product of at most 0, by the method of `loops.exp2_float64`."""
    width = a.scalar.bitwidth
    digits = 23 if width == 32 else 52
    bias = 127 if width == 32 else 1023
    lowest = -60.0 if width == 32 else -1023.0

    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: _Values) -> ir.Value:
        vector = values[0].type
        whole = ir.VectorType(ir.IntType(width), a.count)
        floor = vector(lowest)
        rounder = vector(1.5 * 2**digits + bias)
        x = builder.fmul(*values)
        x = builder.select(builder.fcmp_ordered(">", x, floor), x, floor)
        shifted = builder.fadd(x, rounder)
        rest = builder.fsub(x, builder.fsub(shifted, rounder))
        series, *terms = (vector(float(term)) for term in SERIES[width])
        for term in terms:
            series = _call(builder, "fmuladd", vector, series, rest, term)
        power = builder.shl(builder.bitcast(shifted, whole), whole(digits))
        return builder.fmul(series, builder.bitcast(power, vector))

    return a(a, b), emit


@compiled()
def _visit(
    panels: Array,
    B: Array,
    scale: float,
    V: Array,
    totals: Array,
    U: Array,
    mirror: Array,
    out: Array,
    run: Array,
) -> None:
    """Both `sums` and `fill`, so that there is one function to compile. Either may be empty."""
    n_panels, width, count = panels.shape
    n_sums = V.shape[1]
    n_rows = out.shape[1]
    for start in range(0, len(B), _RUN):
        for panel in range(n_panels):
            first = panel * count
            for j in range(start, min(start + _RUN, len(B))):
                squared = _spread(B, 0.0)
                for k in range(width):
                    step = _minus(_spread(B, B[j, k]), _load(panels, first * width + k * count))
                    squared = _multiply_add(step, step, squared)
                values = _exp2_of_product(squared, _spread(B, scale))
                for c in range(n_sums):
                    total = _multiply_add(values, _spread(B, V[j, c]), _load(run, c * count))
                    _store(run, c * count, total)
                for c in range(U.shape[1]):
                    mirror[j, c] += _inner(values, _load(U, first * n_sums + c * count))
                if first + count <= n_rows:
                    _store(out, j * n_rows + first, values)
                elif n_rows:
                    _store(run, 0, values)
                    for lane in range(n_rows - first):
                        out[j, first + lane] = run[0, lane]
            for c in range(n_sums):
                for lane in range(count):
                    totals[panel, c, lane] += run[c, lane]
                _store(run, c * count, _spread(B, 0.0))


def _panels(A: Array) -> Array:
    """A's rows, padded with zeros, indexed by panel, column and lane."""
    count = _BITS // 8 // A.itemsize
    whole, rest = divmod(len(A), count)
    panels = np.empty((whole + (rest > 0), A.shape[1], count), A.dtype)
    panels[:whole] = A[: whole * count].reshape(whole, count, A.shape[1]).transpose(0, 2, 1)
    if rest:
        panels[whole, :, :rest] = A[-rest:].T
        panels[whole, :, rest:] = 0.0
    return panels


def _plain(A: Array, dtype: DTypeLike) -> Array:
    """Contiguous and writable, as any other kind of array would be compiled for again."""
    return A if A.dtype == dtype and A.flags.carray else np.array(A, dtype, order="C")


def sums(A: Array, B: Array, scale: float, V: Array, U: Array | None = None) -> tuple[Array, Array]:
    """K @ V and, if U is passed, K.T @ U, in float64. K is 2**(scale × squared distance)."""
    panels = _panels(A)
    B = _plain(B, A.dtype)
    V = _plain(V, A.dtype)
    U = np.empty((0, 0, 0), A.dtype) if U is None else _panels(U.astype(A.dtype, copy=False))
    totals = np.zeros((len(panels), V.shape[1], panels.shape[2]))
    mirror = np.zeros((len(B), U.shape[1]))
    run = np.zeros(totals.shape[1:], A.dtype)
    _visit(panels, B, scale, V, totals, U, mirror, np.empty((0, 0), A.dtype), run)
    return totals.transpose(0, 2, 1).reshape(-1, V.shape[1])[: len(A)], mirror


def fill(A: Array, B: Array, scale: float, out: Array) -> Array:
    """Write K to `out`, which is contiguous and of the rows' type."""
    panels = _panels(B)
    none = np.empty((0, 0, 0), A.dtype)
    V = np.empty((0, 0), A.dtype)
    run = np.empty((1, panels.shape[2]), A.dtype)
    totals = np.empty((0, 0, 0))
    mirror = np.empty((0, 0))
    _visit(panels, _plain(A, A.dtype), scale, V, totals, none, mirror, out, run)
    return out
