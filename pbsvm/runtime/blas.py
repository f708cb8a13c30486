"""The thread limits of the loaded BLAS and OpenMP libraries.

threadpoolctl finds the libraries, but from 3.8 it lets only one thread at a time set OpenBLAS's
limit, and ignores the rest. So we call the library itself, which neither needs nor takes that turn.
"""

from collections.abc import Callable
from functools import cache
from itertools import product

from threadpoolctl import LibController, ThreadpoolController

from pbsvm.runtime.loading import LOADING


class Library:
    def __init__(self, controller: LibController) -> None:
        self.get: Callable[[], int] = lambda: controller.get_num_threads() or 1
        self.set: Callable[[int], object] = controller.set_num_threads
        self.is_blas = controller.user_api == "blas"
        self.is_mkl = controller.internal_api == "mkl"
        #: Whether each thread has a limit of its own.
        self.is_local = False
        names = []
        if self.is_mkl:
            self.is_local = True
            names = ["MKL_Set_Num_Threads_Local"]
        elif controller.internal_api == "openblas" and controller.threading_layer == "openmp":
            self.is_local = True
            names = ["omp_set_num_threads"]
            self.get = getattr(controller.dynlib, "omp_get_max_threads", self.get)
        elif controller.internal_api == "openblas":
            affixes = product(("", "scipy_"), ("", "64_", "_64"))
            names = [f"{prefix}openblas_set_num_threads{suffix}" for prefix, suffix in affixes]
        for name in names:
            if hasattr(controller.dynlib, name):
                self.set = getattr(controller.dynlib, name)
                break

    def restore(self, limit: int) -> None:
        if self.is_mkl:
            self.set(0)  # MKL then follows the process's limit again, as it most likely did.
        if self.get() != limit:
            self.set(limit)


@cache
def libraries() -> list[Library]:
    with LOADING:
        return [Library(controller) for controller in ThreadpoolController().lib_controllers]


def hold(saved: dict[Library, int], is_local: bool) -> None:
    """Set each BLAS of this kind to one thread, having noted its limit in `saved`."""
    for library in libraries():
        if library.is_blas and library.is_local == is_local and (limit := library.get()) > 1:
            saved[library] = limit
            library.set(1)


def release(saved: dict[Library, int]) -> None:
    """Undo `hold`, except where somebody has set a new limit since. Safe to repeat."""
    for library, limit in saved.items():
        if library.get() == 1:
            library.restore(limit)
    saved.clear()


def allowed_threads(saved: dict[Library, int]) -> int:
    """The lower of the BLAS and OpenMP limits, as they would be without `hold`.

    Within each, the highest counts: cvxpy's solvers bring a BLAS that only ever has one thread.
    """
    limits: dict[bool, int] = {}
    for library in libraries():
        limit = saved.get(library) or library.get()
        limits[library.is_blas] = max(limits.get(library.is_blas, 1), limit)
    return min(limits.values(), default=1)
