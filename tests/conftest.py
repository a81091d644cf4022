"""Fixtures for the tests that run the built programs."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("NDRT_BUILD_DIR", ROOT / "build" / "dev")).resolve()
DATA = Path(os.environ.get("NDRT_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()


def run_program(name, *arguments, status=0, env=None, cwd=None):
    """Runs a built program, and checks its exit status and, on success, that stderr is quiet."""
    result = subprocess.run(
        [BUILD / "bin" / name, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        check=False,
    )
    assert result.returncode == status, result.stdout + result.stderr
    assert status != 0 or result.stderr == ""
    return result


@pytest.fixture(scope="module")
def run():
    return run_program


@pytest.fixture(scope="module")
def gpu():
    if run_program("file_tool", "gpus").stdout != "0":
        return "gpu"
    if os.environ.get("NDRT_REQUIRE_GPU") == "1":
        pytest.fail("NDRT_REQUIRE_GPU is set, but there is no GPU")
    return pytest.skip("no GPU")


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("no real files: set NDRT_TEST_DATA")
    return DATA
