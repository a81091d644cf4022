"""Writes the graphs of tests/mxnet/graphs.py into a folder, with the shapes of their variables."""

import json
import sys
from pathlib import Path

import graphs

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for number, source in enumerate(source for sources in graphs.FAMILIES.values() for source in sources):
    builder, symbol = graphs.build(source, json.loads, lambda symbol, _: symbol)
    for node in symbol["nodes"]:
        if node["name"] in builder.arrays:
            node["attrs"]["__shape__"] = str(builder.arrays[node["name"]].shape)
    (folder / f"seed{number}").write_text(json.dumps(symbol, separators=(",", ":")))
