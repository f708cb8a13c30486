"""Type names shared across the package."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.random import Generator, RandomState
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A C-ordered float64 array or a canonical CSR array. scipy ships no type information.
Matrix: TypeAlias = Any
Index: TypeAlias = slice | Array
#: One number, or an array of them to broadcast.
Numbers: TypeAlias = float | Array
KernelFunction: TypeAlias = Callable[[Matrix, Matrix], Matrix]

# What users pass comes from many libraries, which share no base class.
#: Rows in any container: an array, a sparse matrix, a frame, or a list of texts.
Table: TypeAlias = Any
#: One entry for each row, such as its label or its group: an array, a list or a Series.
Column: TypeAlias = Any
#: The name of a class: a number, a text, a truth value or a date.
Label: TypeAlias = Any
#: An estimator, a pipeline or a step, which need not derive from scikit-learn's classes.
Estimator: TypeAlias = Any
Seed: TypeAlias = int | RandomState | Generator | None
