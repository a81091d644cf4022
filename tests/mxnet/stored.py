"""What MXNet 1.9.1 gave, kept as text so that the tests need no MXNet. `./dev test --mxnet` runs this to rewrite it."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import exchange
import numpy as np

import ndrt

HERE = Path(__file__).parent
RESULTS, FILES = HERE / "stored_results.txt", HERE / "stored_files.txt"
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


def results(family):
    """MXNet's arrays for each program."""
    rows = read_rows(RESULTS)
    return {source: list(map(to_array, arrays)) for its_family, source, *arrays in rows if its_family == family}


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


def rewrite(mxnet_python, folder):
    def run_mxnet(script, *arguments):
        env = os.environ | {"PYTHONPATH": "", "OMP_NUM_THREADS": "1"}
        subprocess.run([mxnet_python, HERE / script, *arguments], env=env, check=True)

    run_mxnet("programs.py", folder / "results.json")
    rows = []
    for family, found in json.loads((folder / "results.json").read_text()).items():
        for source, arrays in found.items():
            assert not isinstance(arrays, str), f"MXNet fails on {source}: {arrays}"
            rows.append([family, source, *map(to_text, arrays)])
    write_rows(RESULTS, "A family of programs.py, a program, and the arrays that MXNet gave for it.", rows)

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
        rewrite(sys.argv[1], Path(scratch))
