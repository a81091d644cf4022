"""Fixtures for the tests of the built programs and of the Python package."""

import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("NDRT_BUILD_DIR", ROOT / "build" / "dev")).resolve()
DATA = Path(os.environ.get("NDRT_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()
REPEATS = int(os.environ.get("NDRT_TEST_REPEATS", "3"))

# The package that was just built wins over one that is installed, here and in the processes that tests start.
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(BUILD / "python"), os.environ.get("PYTHONPATH")]))
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
if "PYTEST_XDIST_WORKER" in os.environ:
    # OpenMP threads that spin would take the cores from the other workers.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def run_program(name, *arguments, status=0, env=None, cwd=None, quiet=True, timeout=300):
    """Runs a built program, or any by its full path, and checks its status and, on success, that stderr is quiet."""
    result = subprocess.run(
        [BUILD / "bin" / name, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        check=False,
    )
    assert result.returncode == status, result.stdout + result.stderr
    assert status != 0 or not quiet or result.stderr == ""
    return result


@pytest.fixture(scope="session", autouse=True)
def own_mpi_folder(tmp_path_factory):
    """Open MPI's jobs share a folder, which one that ends may remove under one that starts."""
    os.environ.update(OMPI_MCA_orte_tmpdir_base=str(tmp_path_factory.mktemp("mpi")))


@pytest.fixture(scope="module")
def run():
    return run_program


@pytest.fixture(scope="module")
def repeat():
    """Gives the distinct results of a share of NDRT_TEST_REPEATS runs of an action, which takes its run's number."""

    def results(action, share=1):
        with ThreadPoolExecutor(min(8, 2 * len(os.sched_getaffinity(0)))) as pool:
            return set(pool.map(action, range(math.ceil(REPEATS * share))))

    return results


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def gpu():
    if run_program("file_tool", "gpus").stdout != "0":
        return "gpu"
    if os.environ.get("NDRT_REQUIRE_GPU") == "1":
        pytest.fail("NDRT_REQUIRE_GPU is set, but there is no GPU")
    return pytest.skip("no GPU")


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture(scope="module")
def ctx(device):
    import ndrt

    return ndrt.Context(device)


@pytest.fixture
def only(device):
    """An environment in which `device` is the best context."""
    return {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("no real files: set NDRT_TEST_DATA")
    return DATA
