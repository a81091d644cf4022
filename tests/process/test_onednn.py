"""oneDNN in a process: when it is opened, its threads, its cache, fork and exit."""

import ctypes
import sys

import pytest

PRELUDE = """
import os, re, threading
import numpy as np
from numpy.random import default_rng
import ndrt
from ndrt import autograd, nd

def is_right(side=12):
    generator = default_rng(side)
    values = [generator.integers(-3, 4, shape) for shape in [(3, 16, side, 9), (24, 16, 3, 3)]]
    results = []
    for dtype in ("float32", "float64"):  # Only the first runs on oneDNN.
        x, weight = arrays = [nd.array(array, ndrt.cpu(), dtype) for array in values]
        for array in arrays:
            array.attach_grad()
        with autograd.record():
            y = nd.convolution(x, weight, pad=(1, 1))
        y.backward(y.detach())
        results.append([array.asnumpy() for array in (y, x.grad, weight.grad)])
    return all(map(np.array_equal, *results))

def is_open():
    return "libdnnl" in open("/proc/self/maps").read()

def status(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def can_open(name):
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


@pytest.fixture
def python(run):
    if not any(map(can_open, ["libdnnl.so.3", "libdnnl.so.2"])):
        pytest.skip("this user has not installed oneDNN")

    def start(code, **env):
        env = {"OMP_NUM_THREADS": "3", "OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"} | env
        return run(sys.executable, "-W", "ignore", "-c", PRELUDE + code, env=env, timeout=60).stdout

    return start


@pytest.mark.parametrize("blas", ["0", "1"])
def test_it_is_opened_at_the_first_convolution_unless_it_is_turned_off(python, blas):
    assert python("print(is_open(), is_right(), is_open())", NDRT_BLAS=blas) == f"False True {blas == '1'}\n"


def test_it_runs_all_three_passes(python):
    log = python("assert is_right()", DNNL_VERBOSE="1")
    passes = [line for line in log.splitlines() if "exec,cpu,convolution" in line]
    assert [name in line for name, line in zip(["forward", "backward", "backward"], passes, strict=True)] == [True] * 3


def test_a_strided_pointwise_gradient_is_right_with_few_channels_last(python):
    code = """
x = nd.array(default_rng(0).integers(-3, 4, (2, 8, 10, 3)), ndrt.cpu(), "float32")
weight = nd.ones((16, 1, 1, 3), ndrt.cpu())
weight.attach_grad()
head = default_rng(1).integers(-3, 4, (2, 4, 5, 16))
for threads in (1, 2, 3):
    ndrt.set_num_threads(threads)
    with autograd.record():
        y = nd.convolution(x, weight, stride=(2, 2), layout="NHWC")
    y.backward(nd.array(head, ndrt.cpu(), "float32"))
    expected = np.einsum("nhwf,nhwc->fc", head, x.asnumpy()[:, ::2, ::2])
    assert np.array_equal(weight.grad.asnumpy()[:, 0, 0], expected)
"""
    python(code)


def test_it_keeps_to_our_threads(python):
    code = """
ndrt.set_num_threads(1)
before = status("Threads")
print(is_right(), status("Threads") - before)
ndrt.set_num_threads(4)
print(is_right(), status("Threads") - before <= 3)
"""
    assert python(code).split() == ["True", "0", "True", "True"]


def test_threads_share_it_while_one_forks(python):
    code = """
from concurrent.futures import ThreadPoolExecutor
nd.array(np.ones(1), ndrt.cpu()).asnumpy()  # A child would wait for an import that another thread has begun.
with ThreadPoolExecutor(3) as pool:
    results = pool.map(is_right, [*range(3, 20)] * 2)
    for side in range(20, 24):
        if (child := os.fork()) == 0:
            os._exit(not is_right(side))
        assert os.waitpid(child, 0)[1] == 0
    assert all(results)
"""
    python(code)


def test_the_process_ends_while_threads_convolve(python):
    code = """
started = threading.Semaphore(0)
def work():
    while is_right():
        started.release()
    os._exit(1)
for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
for _ in range(6):
    started.acquire()
"""
    python(code)


def test_a_pass_is_right_after_the_cache_has_dropped_it(python):
    code = """
assert is_right()
weight = nd.ones((8, 8, 1), ndrt.cpu())
for length in range(1, 530):
    assert (nd.convolution(nd.ones((1, 8, length), ndrt.cpu()), weight).asnumpy() == 8).all()
assert is_right()
"""
    python(code, OMP_NUM_THREADS="1")
