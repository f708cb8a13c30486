"""2**x in place for x <= 0, in a form that LLVM vectorises: three to four times numpy's speed.

x splits into a whole number, which goes into the exponent bits, and a rest in [-1/2, 1/2], whose
Taylor series is cut where it falls below the type's rounding error.
"""

import math
from typing import Any

import numpy as np

from pbsvm._typing import Array
from pbsvm.runtime.loading import compiled

_SERIES = [math.log(2) ** n / math.factorial(n) for n in range(13)]
_SERIES_64 = tuple(reversed(_SERIES))
_SERIES_32 = tuple(np.float32(term) for term in reversed(_SERIES[:7]))
SERIES: dict[int, tuple[Any, ...]] = {32: _SERIES_32, 64: _SERIES_64}
# Adding this leaves the nearest whole number, plus the exponent's bias, in the lowest bits.
_ROUNDER_64 = 1.5 * 2**52 + 1023
_ROUNDER_32 = np.float32(1.5 * 2**23 + 127)


@compiled("contract", "nnan")
def exp2_float64(values: Array) -> None:
    for i in range(values.size):
        x = values[i] if values[i] > -1023.0 else -1023.0  # Then the power below has the bits of 0.
        shifted = x + _ROUNDER_64
        rest = x - (shifted - _ROUNDER_64)
        series = 0.0
        for term in _SERIES_64:
            series = series * rest + term
        values[i] = series * np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)


@compiled("contract", "nnan")
def exp2_float32(values: Array) -> None:
    lowest = np.float32(-60)  # Lower powers have subnormal squares, which are slow.
    for i in range(values.size):
        x = values[i] if values[i] > lowest else lowest
        shifted = x + _ROUNDER_32
        rest = x - (shifted - _ROUNDER_32)
        series = np.float32(0)
        for term in _SERIES_32:
            series = series * rest + term
        values[i] = series * np.int32(np.float32(shifted).view(np.int32) << 23).view(np.float32)
