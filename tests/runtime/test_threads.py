"""Threads, worker processes, Dask, Ctrl-C and lazy imports."""

import importlib
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from samples import blobs
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

from pbsvm import BoundSearch, PriorSVC
from pbsvm.runtime import blas
from pbsvm.runtime.threads import managed_threads, ordered_map


def search(n_jobs):
    model = make_pipeline(StandardScaler(), PriorSVC())
    return BoundSearch(model, n_jobs=n_jobs, random_state=0).fit(*blobs(300))


def threads_used():
    with managed_threads():
        return len(set(ordered_map(lambda _: time.sleep(0.01) or threading.get_ident(), range(12))))


def test_threads_follow_threadpoolctl_and_leave_it_as_it_was():
    with threadpool_limits(1):
        assert threads_used() == 1
    with threadpool_limits(2):
        before = threadpool_info()
        assert threads_used() == 2
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda _: PriorSVC().fit(*blobs()), range(6)))
        assert threadpool_info() == before


def test_the_serial_blas_that_cvxpy_loads_does_not_cost_us_our_threads():
    importlib.import_module("cvxpy")
    blas.libraries.cache_clear()
    with threadpool_limits(2):
        assert threads_used() == 2


def test_joblib_workers_do_not_oversubscribe():
    def allowance():
        with managed_threads():
            return len(set(ordered_map(lambda _: threading.get_ident(), range(50))))

    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)(joblib.delayed(allowance)() for _ in range(2)) == [1, 1]


def test_results_do_not_depend_on_the_number_of_threads():
    X, y = blobs(3000)
    results = []
    for limit in (1, 3):
        with threadpool_limits(limit):
            clf = PriorSVC().fit(X, y)
            results.append((clf.decision_function(X).tobytes(), clf.bound(prior="auto")))
    assert results[0] == results[1]


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_give_the_serial_result(backend):
    with joblib.parallel_config(backend):
        parallel = search(2)
    assert parallel.certificate_ == search(None).certificate_


def test_dask_gives_the_serial_result():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        with joblib.parallel_config("dask"):
            parallel = search(-1)
        assert all(client.run(lambda: "pbsvm.tuning.evaluation" in sys.modules).values())
    serial = search(None)
    assert parallel.certificate_ == serial.certificate_
    np.testing.assert_allclose(parallel.results_["error_bound"], serial.results_["error_bound"])


INTERRUPTED = """
import signal
import numpy as np
from pbsvm import PriorSVC
signal.signal(signal.SIGINT, signal.default_int_handler)
random = np.random.default_rng(0)
X, y = random.normal(size=(30_000, 10)), random.integers(2, size=30_000)
clf = PriorSVC(C=1e4, verbose=1)
try:
    clf.fit(X, y)
except KeyboardInterrupt:
    print("fitted" if hasattr(clf, "n_features_in_") else "untouched")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_long_fit_and_leaves_no_half_fitted_model():
    with subprocess.Popen([sys.executable, "-c", INTERRUPTED], stdout=subprocess.PIPE) as child:
        try:
            assert any(b"round 0" not in line and b"violation" in line for line in child.stdout)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0].split()[-1] == b"untouched"
        finally:
            child.kill()


INTERRUPTED_EVERYWHERE = """
import itertools, sys, time
from threadpoolctl import threadpool_info, threadpool_limits
from pbsvm.runtime.threads import managed_threads, ordered_map

# The hook is global: Python 3.11 can crash if a hook raises in a finaliser, and is then freed.
def hook(frame, event, argument):
    # Python looks for signals as a function starts, and as a compiled one returns.
    if event in ("call", "c_return") and next(counter) == calls:
        raise KeyboardInterrupt

@managed_threads()
def work():
    return list(ordered_map(lambda task: time.sleep(0.0002) or task, range(8)))

threadpool_limits(2)
limits, _ = threadpool_info(), work()
for calls in range(800):
    counter = itertools.count()
    try:
        sys.setprofile(hook)
        work()
        sys.setprofile(None)
    except KeyboardInterrupt:
        print("interrupted")
print(work() == list(range(8)) and threadpool_info() == limits)
"""


def test_ctrl_c_at_any_step_of_threaded_work_leaves_no_deadlock_and_no_limit():
    command = [sys.executable, "-c", INTERRUPTED_EVERYWHERE]
    child = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert child.returncode == 0, child.stderr
    lines = child.stdout.split()
    assert 20 < lines.count("interrupted") < 800  # so every step was reached
    assert lines[-1] == "True"


@pytest.mark.parametrize(
    ("parameters", "shape", "density"),
    [
        ({}, (300, 5), 1),
        ({"multi_class": "ovo"}, (300, 5), 1),
        ({"kernel": "linear"}, (300, 5), 1),
        ({"kernel": "linear"}, (30_000, 40), 1),
        ({"kernel": "linear"}, (300, 5000), 0.003),
    ],
)
def test_ctrl_c_as_a_compiled_call_ends_is_a_keyboard_interrupt(parameters, shape, density):
    X = sparse.random_array(shape, density=density, random_state=0, format="csr")
    X = X.toarray() if density == 1 else X
    y = np.arange(shape[0]) % (6 if "multi_class" in parameters else 2)
    model = PriorSVC(**parameters).fit(X, y)
    expected = []

    def interrupt_numba(frame, event, argument):
        # A signal waits for the first Python code to run, which may be numba's, building a result.
        if event == "call" and frame.f_globals.get("__name__") == "numba.core.serialize":
            expected.append(KeyboardInterrupt)
            raise KeyboardInterrupt

    raised = []
    sys.setprofile(interrupt_numba)
    try:
        model.fit(X, y)
    except BaseException as error:
        raised.append(type(error))
    finally:
        sys.setprofile(None)
    assert raised == expected


def test_an_error_in_a_thread_reaches_the_caller_and_no_thread_is_left():
    with threadpool_limits(2), pytest.raises(ZeroDivisionError), managed_threads():
        list(ordered_map(lambda task: 1 / (task - 3), range(50)))
    assert not [thread for thread in threading.enumerate() if thread.name == "pbsvm"]


def test_heavy_libraries_load_only_when_used():
    code = """
import sys, pbsvm, pbsvm.plotting
assert not {"numba", "cvxpy", "matplotlib"} & set(sys.modules)
pbsvm.PriorSVC().fit([[0], [1]], [0, 1]).bound()
assert not {"cvxpy", "matplotlib"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


INTERRUPTED_SEARCH = """
import _thread, signal, threading
import joblib
import numpy as np
from pbsvm import BoundSearch, PriorSVC
from pbsvm.tuning import run
signal.signal(signal.SIGINT, signal.default_int_handler)
begun = threading.Barrier(2, _thread.interrupt_main)
ended, evaluate = threading.Semaphore(0), run.bound_if_hopeful

def watched(*arguments):
    begun.wait()
    try:
        return evaluate(*arguments)
    except BaseException:
        ended.release()
        raise

run.bound_if_hopeful, random = watched, np.random.default_rng(0)
search = BoundSearch(PriorSVC(C=1e4), {"gamma": [0.1, 0.2]}, n_jobs=2)
try:
    with joblib.parallel_config("threading"):
        search.fit(random.normal(size=(30_000, 10)), random.integers(2, size=30_000))
except KeyboardInterrupt:
    print(ended.acquire(timeout=40) and ended.acquire(timeout=10))
"""


def test_ctrl_c_stops_a_threaded_searchs_workers():
    command = [sys.executable, "-c", INTERRUPTED_SEARCH]
    assert subprocess.run(command, capture_output=True, timeout=90).stdout.split() == [b"True"]
