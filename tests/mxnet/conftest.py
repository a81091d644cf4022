import os
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def mxnet(run):
    """Runs a script of this folder in the Python that has MXNet."""
    if "NDRT_MXNET_PYTHON" not in os.environ:
        pytest.skip("no MXNet: run ./dev test --mxnet")

    def run_script(script, *arguments):
        python, env = os.environ["NDRT_MXNET_PYTHON"], {"PYTHONPATH": "", "OMP_NUM_THREADS": "1"}
        return run(python, Path(__file__).with_name(script), *arguments, env=env, quiet=False)

    return run_script
