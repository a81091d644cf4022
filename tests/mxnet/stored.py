"""What MXNet 1.9.1 gave, kept as text so that the tests need no MXNet. `./dev test --mxnet` runs this to rewrite it.

stored.py MXNET_PYTHON FAMILY... rewrites only the results of those families.
"""

import base64
import functools
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import exchange
import families
import numpy as np

import ndrt

HERE = Path(__file__).parent
FILES, GRAPHS = HERE / "stored_files.txt", HERE / "stored_graphs.txt"
STALE = "run ./dev test --mxnet"


def read_rows(path):
    return [line.split("\t") for line in path.read_text().splitlines() if not line.startswith("#")]


def write_rows(path, comment, rows):
    path.write_text(f"# Written by `./dev test --mxnet`. {comment}\n" + "".join("\t".join(row) + "\n" for row in rows))


def to_text(array):
    """Its shape and its values, or one value if all are the same."""
    values = [f"{value:.6g}" for value in np.ravel(array)]
    return f"{'x'.join(map(str, np.shape(array)))}: {' '.join(values[:1] if len(set(values)) == 1 else values)}"


def to_array(text):
    shape, values = text.split(":")
    return np.resize(np.array(values.split(), float), [int(extent) for extent in shape.split("x")])


def results_path(family):
    return HERE / "results" / f"{family.replace(' ', '_')}.txt"


def results(family):
    """MXNet's arrays for each program."""
    return {source: list(map(to_array, arrays)) for source, *arrays in read_rows(results_path(family))}


def graph_results():
    """For each source of graphs.py: the names of its outputs, those of its states, the dtypes and the arrays."""
    return {
        source: (outputs.split(), states.split(), dtypes.split(), list(map(to_array, arrays)))
        for source, outputs, states, dtypes, *arrays in read_rows(GRAPHS)
    }


def digest_of(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def digests():
    """Those of ndrt's files that MXNet read."""
    return {name: digest for action, name, digest in read_rows(FILES) if action == "read"}


def unpack(folder):
    """Puts the files that MXNet wrote in a folder."""
    for action, name, content in read_rows(FILES):
        if action == "wrote":
            (folder / name).write_bytes(zlib.decompress(base64.b64decode(content)))


def run_script(mxnet_python, script, *arguments):
    # MXNet's default fusion gets some graphs wrong.
    env = os.environ | {"PYTHONPATH": "", "OMP_NUM_THREADS": "1", "MXNET_SUBGRAPH_BACKEND": "NONE"}
    command = [mxnet_python, HERE / script, *arguments]
    result = subprocess.run(command, env=env, stderr=subprocess.PIPE, text=True, check=False)
    assert result.returncode == 0, result.stderr[-3000:]


def rewrite_graphs(mxnet_python, folder):
    run_script(mxnet_python, "graphs.py", folder / "graphs.json")
    found = json.loads((folder / "graphs.json").read_text())
    failures = [f"MXNet fails on {source}: {error}" for source, error in found.items() if isinstance(error, str)]
    assert not failures, "\n".join(failures)
    rows = []
    for source, (outputs, states, results) in found.items():
        dtypes, arrays = zip(*results, strict=True)
        rows.append([source, *map(" ".join, [outputs, states, dtypes]), *map(to_text, arrays)])
    write_rows(GRAPHS, "A graph of graphs.py, MXNet's names for its outputs and states, and what it gave.", rows)


def rewrite_results(mxnet_python, folder, chosen):
    run_script(mxnet_python, "families.py", folder / "results.json", *chosen)
    for family, found in json.loads((folder / "results.json").read_text()).items():
        rows = []
        for source, arrays in found.items():
            assert not isinstance(arrays, str), f"MXNet fails on {source}: {arrays}"
            rows.append([source, *map(to_text, arrays)])
        write_rows(results_path(family), "A program, and the arrays that MXNet gave for it.", rows)


def rewrite_files(mxnet_python, folder):
    run_mxnet = functools.partial(run_script, mxnet_python)
    exchange.write_ours(ndrt, folder)
    ours = sorted(folder.glob("*.params"))
    for function in ["write_arrays", "read_arrays", "write_nets", "read_nets"]:
        run_mxnet("exchange.py", function, folder)
    theirs = sorted({*folder.glob("*.params"), *folder.glob("*.np[yz]")} - set(ours))
    rows = [["read", path.name, digest_of(path)] for path in ours]
    rows += [["wrote", path.name, base64.b64encode(zlib.compress(path.read_bytes())).decode()] for path in theirs]
    write_rows(FILES, "The SHA-256 of each file that MXNet read, and each that it wrote, in zlib and Base64.", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rewrite_results(sys.argv[1], Path(scratch), sys.argv[2:] or families.FAMILIES)
        if not sys.argv[2:]:
            rewrite_graphs(sys.argv[1], Path(scratch))
            rewrite_files(sys.argv[1], Path(scratch))
