"""Files that MXNet wrote, and files that NumPy reads back."""

import csv
import hashlib

import list_format
import numpy as np
import pytest

from ndrt import nd

FILES = [
    "legacy_ndarray.v0",
    "sagemaker_fc-0000.params",
    "ner_bilstm_crf.params",
    "sockeye_2.2.params",
    "deepfm-0001.params",
    "sockeye_2.4_npz.params",
]


def fingerprints(arrays):
    named = arrays if isinstance(arrays, dict) else {f"[{i}]": array for i, array in enumerate(arrays)}
    return {
        name: (str(array.dtype), "x".join(map(str, array.shape)), hashlib.sha256(array.tobytes()).hexdigest())
        for name, array in ((name, array.asnumpy()) for name, array in named.items())
    }


@pytest.mark.parametrize("name", FILES)
def test_loads_to_the_known_hashes_also_after_a_trip_through_each_format(run, ctx, data, tmp_path, name):
    with (data / "mxnet" / "expected.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["file"] == name]
    expected = {row["name"]: (row["dtype"], row["shape"], row["sha256"]) for row in rows}
    assert expected
    path = data / "mxnet" / name
    arrays = nd.load(path, ctx)
    assert fingerprints(arrays) == expected
    for extension, compress in [("npz", False), ("safetensors", False), ("npz", True), ("params", False)]:
        saved, converted = tmp_path / f"saved.{extension}", tmp_path / f"converted.{extension}"
        nd.save(saved, arrays, compress=compress)
        run("ndrt", "convert", path, converted, *["--compress"] * compress)
        assert saved.read_bytes() == converted.read_bytes()
        path, arrays = converted, nd.load(saved, ctx)
        assert fingerprints(arrays) == expected
    for key, fingerprint in expected.items():
        nd.save(tmp_path / "one.npy", nd.ArrayFile(path).load(key, ctx))
        assert fingerprints(nd.load(tmp_path / "one.npy")) == {"[0]": fingerprint}


def test_a_v2_file_is_written_again_byte_for_byte(run, data, tmp_path):
    original = data / "mxnet" / "sockeye_2.2.params"
    run("file_tool", "resave", "cpu", original, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == original.read_bytes()


def test_every_dtype_survives_a_trip(run, device, tmp_path):
    arrays = [np.full(shape, 3).astype(code) for code in list_format.DTYPES for shape in [(), (2, 3), (0, 2)]]
    list_format.write(tmp_path / "in", arrays)
    run("file_tool", "resave", device, tmp_path / "in", tmp_path / "out")
    for expected, found in zip(arrays, list_format.read(tmp_path / "out").values(), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
