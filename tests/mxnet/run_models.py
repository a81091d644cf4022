"""Run under MXNet. In each folder within the given one, runs the model on inputs.npz and writes outputs.npz."""

import sys
from pathlib import Path

import mxnet as mx
import numpy as np
from graphs import run_in_mxnet

for folder in sorted(Path(sys.argv[1]).iterdir()):
    try:
        arrays = dict(np.load(folder / "inputs.npz"))
        if (folder / "model-0000.params").exists():
            saved = mx.nd.load(str(folder / "model-0000.params"))
            arrays.update((name[4:], array.asnumpy()) for name, array in saved.items())
        np.savez(folder / "outputs.npz", *run_in_mxnet(mx, mx.sym.load(str(folder / "model-symbol.json")), arrays))
    except mx.MXNetError as error:
        (folder / "error.txt").write_text(str(error))
