"""Overlapping calls, forks and cancellation."""

import pickle
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from samples import blobs
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from pbsvm import PriorSVC
from pbsvm.runtime.threads import Cancelled, CancelToken, managed_threads, ordered_map
from pbsvm.svm.kernels.gram import Gram
from pbsvm.svm.kernels.kernel import Kernel
from pbsvm.svm.solvers import solve_each
from pbsvm.svm.solvers.problem import Options, Problem


def blas_limit():
    return max(info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas")


def in_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def limit_under(limit):
    with threadpool_limits(limit):
        return blas_limit()


def test_the_first_caller_may_leave_first():
    before, first, second = threadpool_info(), managed_threads(), managed_threads()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert other.submit(blas_limit).result() == 1
        other.submit(second.__exit__, None, None, None).result()
        assert threadpool_info() == before
        assert [pool.submit(limit_under, 3).result() for pool in (one, other)] == [3, 3]
        assert limit_under(3) == 3


@pytest.mark.parametrize("owner", [nullcontext, lambda: threadpool_limits(2)], ids=["free", "held"])
def test_a_fit_is_the_same_from_any_thread_whoever_holds_the_limit(owner):
    X, y = blobs(1500, features=40)

    def fit():
        with managed_threads():
            assert set(ordered_map(lambda _: blas_limit(), range(3))) == {1}
        return PriorSVC().fit(X, y).decision_function(X).tobytes()

    with owner():
        before = threadpool_info()
        assert fit() == in_thread(fit)
        assert threadpool_info() == before
    assert in_thread(lambda: limit_under(3)) == 3


def test_a_limit_that_ends_during_a_call_is_not_brought_back():
    call = managed_threads()
    with threadpool_limits(3), ThreadPoolExecutor(1) as pool:
        with threadpool_limits(2, "blas"):
            pool.submit(call.__enter__).result()
        pool.submit(call.__exit__, None, None, None).result()
        assert blas_limit() == 3


FORKS = """
import os, signal, threading, time
import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits
from pbsvm import PriorSVC
threadpool_limits(2)
limits = lambda: [info["num_threads"] for info in threadpool_info()]
X = np.random.default_rng(0).normal(size=(300, 3))
y, before, inside, done = X[:, 0] > 0, limits(), threading.Event(), threading.Event()

def stalls(A, B):
    if len(A) > 128:
        inside.set()
        done.wait()
    return A @ B.T

def fork():
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(int(PriorSVC(eta=0).fit(X, y).score(X, y) < 0.9 or limits() != before))
    return child

threading.Thread(target=PriorSVC().fit, args=(X, y)).start()
threading.Thread(target=PriorSVC(kernel=stalls, eta=0).fit, args=(X, y)).start()
children = [time.sleep(0.1) or fork() for _ in range(2)]  # while numba is imported, and loads
inside.wait()
children.append(fork())
done.set()
print(*(os.waitpid(child, 0)[1] for child in children))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_child_forked_during_a_fit_can_fit_and_has_the_old_limits():
    result = subprocess.run([sys.executable, "-c", FORKS], capture_output=True, timeout=200)
    assert result.stdout.split() == [b"0"] * 3, result.stderr


@pytest.mark.parametrize(("function", "width"), [("rbf", 5), ("linear", 5), ("linear", 5000)])
def test_every_solver_stops_within_a_round_of_being_cancelled(function, width):
    X = sparse.random_array((1500, width), density=3 / width, random_state=0, format="csr")
    signs, zeros = np.resize([1.0, -1.0], 1500), np.zeros(1500)
    problem = Problem(Gram(Kernel(function), X, 2**24), signs, zeros + 100, zeros, zeros, zeros)
    token, rounds = CancelToken(), []
    options = Options(1e-9, -1, lambda number, _: rounds.append(number) or in_thread(token.cancel))
    with pytest.raises(Cancelled), token.watch():
        solve_each("dual", [problem], options)
    assert len(rounds) == 1


@pytest.mark.parametrize("limit", [1, 2])
def test_cancelling_stops_only_the_threads_that_watch(limit):
    token, done = CancelToken(), []
    with pytest.raises(Cancelled), threadpool_limits(limit), token.watch(), managed_threads():
        list(ordered_map(lambda task: done.append(task) or token.cancel(), range(100)))
    assert len(done) < 10
    assert list(ordered_map(abs, [-1, -2])) == [1, 2]
    with pickle.loads(pickle.dumps(token)).watch():
        assert not [thread for thread in threading.enumerate() if thread.name == "pbsvm"]


def test_threaded_cvxpy_fits_leave_the_warning_filters_alone():
    X, y = blobs(60)
    PriorSVC(solver="cvxpy").fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda C: PriorSVC(solver="cvxpy", C=C).fit(X, y), range(1, 17)))
    assert "inaccurate" not in str(warnings.filters)
