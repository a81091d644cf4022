"""Which copy of a library is opened under conda. The environment is a folder with copies of the system's."""

import os
import shutil
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(Path(sys.base_prefix, "conda-meta").exists(), reason="this user has a real conda")

USE_BOTH = """
import os, re
from ndrt import distributed, nd
nd.ones((99, 99)) @ nd.ones((99, 99))
os.environ["OMPI_COMM_WORLD_SIZE"] = "1"
distributed.barrier()
print(*sorted(set(re.findall(r"/\\S*/lib(?:mpi\\.so|openblas)\\S*", open("/proc/self/maps").read()))))
"""
NAMES = ["libmpi.so.40", "libopenblas.so.0"]
ALONE = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self"}


@pytest.fixture(scope="module")
def opened(run):
    def paths(python=sys.executable, first="", **env):
        return run(python, "-c", first + USE_BOTH, env=ALONE | {"CONDA_PREFIX": ""} | env, quiet=False).stdout.split()

    return paths


@pytest.fixture(scope="module")
def systems(opened):
    return opened()


@pytest.fixture(scope="module")
def conda(systems, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("conda")
    for folder in "bin", "conda-meta", "lib":
        (prefix / folder).mkdir()
    for path, name in zip(systems, NAMES, strict=True):
        shutil.copy(path, prefix / "lib" / name)
    return prefix


def test_the_active_environment_wins(opened, conda):
    assert opened(CONDA_PREFIX=str(conda)) == [str(conda / "lib" / name) for name in NAMES]


def test_the_environment_of_a_python_need_not_be_active(opened, conda, build):
    python = shutil.copy(Path(sys.executable).resolve(), conda / "bin")
    found = opened(python, PYTHONHOME=sys.base_prefix, PYTHONPATH=":".join([str(build / "python"), *sys.path]))
    assert found == [str(conda / "lib" / name) for name in NAMES]


def test_a_copy_that_is_loaded_or_on_the_library_path_wins(opened, conda, systems):
    first = "import ctypes; ctypes.CDLL('libopenblas.so.0')"
    folders = [str(Path(systems[0]).parent), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    assert opened(first=first, CONDA_PREFIX=str(conda), LD_LIBRARY_PATH=":".join(folders)) == systems
