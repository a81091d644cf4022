"""Exit, fork and threads, each in a process of its own."""

import sys
from pathlib import Path

import pytest

import ndrt as mx

CASES = Path(__file__).with_name("process_cases.py")


@pytest.fixture
def case(run, device):
    return lambda name, *order: run(sys.executable, CASES, name, device, *order).stdout


@pytest.fixture(params=["first", "second"])
def order(request):
    """When PyTorch is imported."""
    return request.param


def test_printing_and_returning_without_waiting(case, repeat, order):
    listing = "net_ (\n  Parameter net_weight (shape=(1024, 512), dtype=float32)\n)\n"
    assert repeat(lambda _: case("print_and_return", order)) == {listing}


def test_finalisers_print_real_values_and_deleters_run_at_most_once(case, repeat, device, order):
    footer = f"<NDArray 3 @{device}(0)>"
    expected = f"owner freed\natexit\n[1. 1. 1.]\n{footer}\n__del__\n[2. 2. 2.]\n{footer}\n"
    assert repeat(lambda _: case("finalisers", order)) == {expected}


def test_exit_while_daemon_threads_drop_pytorchs_tensors(case):
    assert case("daemon_threads_drop_tensors", "first") == "started\n"


def test_exit_while_daemon_threads_work(case, repeat, order):
    assert repeat(lambda _: case("daemon_threads", order)) == {"3.0\n"}


def test_a_forked_child_keeps_the_cpu_and_is_told_about_the_gpu(case, device, order):
    on_cpu, on_device, status, in_parent = case("fork_after_use", order).splitlines()
    assert (on_cpu, status, in_parent) == ("360000.0", "child: 0", "3.0")
    assert ("is a fork" if device == "gpu" else "3.0") in on_device


def test_each_forked_child_draws_from_a_stream_of_its_own(case):
    before_seeding, first, again, other_seed = (line.split() for line in case("draws_in_forks").splitlines())
    assert first == again
    assert len({*before_seeding, *first, *other_seed}) == 3 * len(first) == 21
    # The last is the parent's, which the forks do not change.
    mx.random.seed(1)
    assert first[-1] == str(mx.nd.random.randint(0, 2**62, dtype="int64").item())


def test_the_children_of_a_resumed_run_draw_the_same(case):
    first, second, *resumed = case("forks_after_resuming").split()
    assert first != second
    assert resumed == [second, second, first]


def test_importing_and_counting_gpus_leave_a_fork_free_to_use_them(run, gpu):
    assert run(sys.executable, CASES, "count_then_fork", gpu).stdout == "3.0\nchild: 0\n"


def test_long_work_lets_other_threads_run(case):
    assert case("long_work_lets_threads_run") == "True\n" * 5


def test_importing_loads_neither_numpy_nor_pytorch(run):
    assert run(sys.executable, "-c", "import ndrt, sys; print({'numpy', 'torch'} & {*sys.modules})").stdout == "set()\n"


def test_the_module_describes_the_installation(run, device, only):
    lines = run(sys.executable, "-m", "ndrt", env=only).stdout.splitlines()
    assert [line.split()[0] for line in lines[:4]] == [
        "ndrt",
        "build:",
        "cpu(0):",
        "no" if device == "cpu" else "gpu(0):",
    ]
    assert "unusable" not in lines[3]
