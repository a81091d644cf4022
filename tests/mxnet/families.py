"""The families of every programs*.py. Under MXNet, `families.py JSON_FILE FAMILY...` writes their results."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np

# A family is a function of the package and a source, which gives arrays, and a list of sources.
FAMILIES = {}
for path in sorted(Path(__file__).parent.glob("programs*.py")):
    FAMILIES |= importlib.import_module(path.stem).FAMILIES


def results(mx, family):
    """For each program, its arrays as lists, or its error."""
    run, sources = FAMILIES[family]
    found = {}
    for source in sources:
        try:
            arrays = [array if isinstance(array, np.ndarray) else array.asnumpy() for array in run(mx, source)]
            # MXNet has no 0-d results.
            found[source] = [np.atleast_1d(array).astype(float).tolist() for array in arrays]
        except Exception as error:
            found[source] = repr(error)[-300:]
    return found


if __name__ == "__main__":
    import mxnet

    Path(sys.argv[1]).write_text(json.dumps({family: results(mxnet, family) for family in sys.argv[2:]}))
