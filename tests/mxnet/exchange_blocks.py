"""Run under MXNet. In the folder of each net of programs_layers.py, runs the export, and saves a net of its own."""

import sys
from pathlib import Path

import mxnet as mx
import numpy as np
from programs import draw
from programs_layers import NETS, build, fill

for number, (source, (shape, other)) in enumerate(NETS.items()):
    folder, x = Path(sys.argv[1]) / str(number), draw(mx, other, 1)
    imported = mx.gluon.SymbolBlock.imports(f"{folder}/net-symbol.json", ["data"], f"{folder}/net-0000.params")
    loaded, own = build(mx, source), build(mx, source)
    loaded.load_parameters(f"{folder}/ours.params")
    fill(mx, own, shape)
    own.save_parameters(f"{folder}/theirs.params")
    np.savez(folder / "outputs.npz", imported(x).asnumpy(), loaded(x).asnumpy())
