"""Type names shared across the package."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A C-ordered float64 array or a canonical CSR array. scipy ships no type information.
Matrix: TypeAlias = Any
Index: TypeAlias = slice | Array
