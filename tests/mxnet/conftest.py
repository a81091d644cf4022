import functools
import os

import pytest
import stored


@pytest.fixture(scope="session")
def run_mxnet():
    """Runs a script of this folder under MXNet."""
    if "NDRT_MXNET_PYTHON" not in os.environ:
        pytest.skip("no MXNet: run ./dev test --mxnet")
    return functools.partial(stored.run_script, os.environ["NDRT_MXNET_PYTHON"])
