"""Where the system refuses threads or address space, work goes on without them."""

import os
import subprocess

import pytest

RESULTS = "262144 128"
CANNOT_TEST = 77

pytestmark = pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""), reason="ASan needs threads and terabytes"
)


@pytest.fixture
def results(build):
    def start(*arguments, ulimit=""):
        command = ["sh", "-c", f'{ulimit}\nexec "$@"', "sh", build / "bin" / "process_limits", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=20, check=False)
        if result.returncode == CANNOT_TEST:
            pytest.skip("this user cannot set the limit")
        assert (result.returncode, result.stderr) == (0, "")
        return set(result.stdout.splitlines())

    return start


@pytest.mark.parametrize("ulimit", ["-v 250000", "-d 100000"])
def test_a_product_ends_under_a_limit_on_memory(results, ulimit):
    assert results("as_it_is", ulimit=f"ulimit {ulimit}") == {RESULTS}


@pytest.mark.parametrize("case", ["memory", "memory_after_a_product"])
@pytest.mark.parametrize("megabytes", [12, 100, 200, 300, 420, 600, 900])
def test_products_end_whatever_room_is_left(results, case, megabytes):
    assert results(case, megabytes) == {RESULTS}


@pytest.mark.parametrize("case", ["threads", "threads_after_a_product", "threads_after_a_fork"])
def test_work_runs_on_the_calling_thread_if_no_other_can_start(results, case):
    assert results(case) == {RESULTS}
