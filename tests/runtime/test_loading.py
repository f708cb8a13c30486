"""Compilation with a damaged cache, with none, or not at all."""

import gc
import os
import runpy
import subprocess
import sys

import pytest


@pytest.fixture
def increment(tmp_path, monkeypatch):
    """Makes a newly loaded compiled function, as a new process would."""
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    path = tmp_path / "increment.py"
    path.write_text(
        "from pbsvm.runtime.loading import compiled\n@compiled()\ndef f(x):\n    return x + 1\n"
    )
    return lambda: runpy.run_path(str(path), run_name=__name__)["f"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2]],
    ids=["empty", "truncated"],
)
def test_a_damaged_cache_is_compiled_again_and_mended(increment, tmp_path, suffix, damage):
    increment()(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    for hits in (0, 0, 1):
        function = increment()
        assert function(1) == 2
        assert len(function.stats.cache_hits) == hits


def test_a_failed_cache_write_is_no_error(increment, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full_disk)
    assert increment()(1) == 2


WITHOUT_JIT = """
import numpy as np
from scipy import sparse
from pbsvm import PriorSVC
X = np.random.default_rng(0).normal(size=(1100, 2))
y = X[:, 0] > 0
X[y] += 3
wide = sparse.hstack([X, sparse.csr_array((1100, 3000))], "csr")
print(PriorSVC().fit(X, y).score(X, y), PriorSVC(kernel="linear").fit(wide, y).score(wide, y))
"""


def test_fits_work_with_compilation_turned_off():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_JIT], capture_output=True, env=environment
    )
    assert result.stdout.split() == [b"1.0"] * 2, result.stderr


def test_compiling_falls_back_when_no_cache_can_be_written():
    from pbsvm.runtime.loading import compiled

    assert compiled()(eval("lambda x: x + 1"))(1) == 2  # no source file, so nowhere to cache


@pytest.mark.parametrize("switch", [gc.enable, gc.disable])
def test_garbage_collection_is_left_as_it_was(increment, switch):
    switch()
    try:
        assert increment()(1) == 2
        assert gc.isenabled() == (switch is gc.enable)
    finally:
        gc.enable()
