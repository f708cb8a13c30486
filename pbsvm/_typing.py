"""Type names shared across the package."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A C-ordered float64 array or a canonical CSR array. scipy ships no type information.
Matrix: TypeAlias = Any
Index: TypeAlias = slice | Array
#: One number, or an array of them to broadcast.
Numbers: TypeAlias = float | Array
KernelFunction: TypeAlias = Callable[[Matrix, Matrix], Matrix]
