"""The builds of OpenBLAS, against a stand-in."""

import os
import sys
from pathlib import Path

import pytest

PRODUCTS = """
import ctypes, os
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from ndrt import nd

def is_right(seed):
    a, b = np.random.default_rng(seed).integers(-9, 9, (2, 96, 96))
    return np.array_equal((nd.array(a, dtype="float32") @ nd.array(b, dtype="float32")).asnumpy(), a @ b)

with ThreadPoolExecutor(4) as pool:
    assert all(pool.map(is_right, range(24)))
blas = ctypes.CDLL("libopenblas.so.0")
"""


@pytest.fixture
def stand_in(build):
    folders = filter(None, [str(build / "lib" / "stand_in_openblas"), os.environ.get("LD_LIBRARY_PATH")])
    return {"LD_LIBRARY_PATH": os.pathsep.join(folders), "OMP_NUM_THREADS": "2"}


@pytest.fixture
def after_products(run, stand_in):
    """Runs code after threads have multiplied with the stand-in, as the build that openblas_get_parallel names."""

    def start(parallel, code, **env):
        env |= stand_in | {"STAND_IN_BUILD": str(parallel)}
        return run(sys.executable, "-c", PRODUCTS + code, env=env).stdout.split()

    return start


def test_a_serial_openblas_has_one_caller_at_a_time(after_products):
    assert after_products(0, "print(blas.stand_in_most_callers())") == ["1"]


@pytest.mark.parametrize("parallel", [1, 2], ids=["pthreads", "openmp"])
def test_a_threaded_openblas_has_many_callers_and_starts_no_threads(after_products, parallel):
    code = """
assert is_right(0)
print(blas.stand_in_most_callers() > 1, blas.stand_in_threads_in_product())
print(blas.openblas_get_num_threads(), blas.omp_get_max_threads())
"""
    assert after_products(parallel, code) == ["True", "1", "4", "4"]


@pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="this CPU has no better kernels")
def test_choosing_kernels_for_an_old_openblas_loses_no_setenv(after_products, monkeypatch):
    monkeypatch.delenv("OPENBLAS_CORETYPE", raising=False)
    code = """
libc = ctypes.CDLL(None)
libc.getenv.restype = blas.openblas_get_corename.restype = ctypes.c_char_p
print(blas.openblas_get_corename().decode(), libc.getenv(b"STAND_IN_LOADS").decode(), libc.getenv(b"OPENBLAS_CORETYPE"))
"""
    core, loads, setting = after_products(1, code, STAND_IN_LOADS="")
    assert core in ("Haswell", "SkylakeX")
    assert (loads, setting) == ("xx", "None")


def test_exit_ends_though_a_signal_came_under_a_lock_of_openblas(run, stand_in, tmp_path):
    env = stand_in | {"STAND_IN_INTERRUPTS": "1"}
    result = run("process_interrupted", "matmul", 1, "nobody", tmp_path / "saved", status=3, env=env, timeout=30)
    assert result.stdout.endswith("\nsaved\n")
