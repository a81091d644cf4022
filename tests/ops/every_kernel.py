"""Reaches each GPU kernel that is compiled into the library, in few launches, and compares it with the CPU.

The other tests check the CPU against references, at sizes too small for most tuned kernels. Run this file under
compute-sanitizer, with NDRT_BLAS=0 for the plain GEMM. The arguments, if any, name the modules of kernel_cases to run.
"""

import importlib
import pkgutil
import sys

import kernel_cases
import numpy as np
from kernel_cases.inputs import ROUNDING, Inputs

import ndrt as mx

FAMILIES = [module.name for module in pkgutil.iter_modules(kernel_cases.__path__) if module.name != "inputs"]


def compare(found, expected, label):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), label
    rounding = ROUNDING.get(expected.dtype.__name__, 0)
    found, expected = (
        x.copyto(mx.cpu()).astype("float64" if rounding else x.dtype).asnumpy() for x in (found, expected)
    )
    sizes = np.abs(expected[np.isfinite(expected)])
    # A small result may be a difference of typical ones, or as in CTC, of probabilities.
    scale = max(sizes.mean(), min(sizes.max(), 1) / 8)
    np.testing.assert_allclose(found, expected, rtol=rounding, atol=rounding * scale, err_msg=label)


def run(ctx, families=FAMILIES):
    """Returns what differs from the CPU."""
    failures = []
    modules = (importlib.import_module(f"kernel_cases.{family}") for family in families)
    for compute, arguments in (case for module in modules for case in module.cases()):
        results = (compute(Inputs(each), *arguments) for each in (ctx, mx.cpu()))
        for position, pair in enumerate(zip(*results, strict=True)):
            try:
                compare(*pair, f"result {position} of {compute.__module__}.{compute.__name__}{arguments}")
            except AssertionError as error:
                failures.append(str(error))
    return failures


if __name__ == "__main__":
    sys.exit("\n".join(run(mx.gpu(), sys.argv[1:] or FAMILIES)) or 0)
