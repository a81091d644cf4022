"""Files that MXNet wrote, and files that NumPy reads back."""

import csv
import hashlib

import list_format
import numpy as np
import pytest

LIST_FILES = [
    "legacy_ndarray.v0",
    "sagemaker_fc-0000.params",
    "ner_bilstm_crf.params",
    "sockeye_2.2.params",
    "deepfm-0001.params",
]


@pytest.mark.parametrize("name", LIST_FILES)
def test_loads_to_the_known_hashes(run, device, data, tmp_path, name):
    with (data / "mxnet" / "expected.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["file"] == name]
    run("file_tool", "resave", device, data / "mxnet" / name, tmp_path / "copy")
    found = {
        key: (str(array.dtype), "x".join(map(str, array.shape)), hashlib.sha256(array.tobytes()).hexdigest())
        for key, array in list_format.read(tmp_path / "copy").items()
    }
    assert rows
    assert found == {row["name"]: (row["dtype"], row["shape"], row["sha256"]) for row in rows}


def test_a_v2_file_is_written_again_byte_for_byte(run, data, tmp_path):
    original = data / "mxnet" / "sockeye_2.2.params"
    run("file_tool", "resave", "cpu", original, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == original.read_bytes()


def test_an_npz_is_named_for_what_it_is(run, data):
    assert "npz" in run("file_tool", "print", "cpu", data / "mxnet" / "sockeye_2.4_npz.params", status=1).stderr


def test_every_dtype_survives_a_trip(run, device, tmp_path):
    arrays = [np.full(shape, 3).astype(code) for code in list_format.DTYPES for shape in [(), (2, 3), (0, 2)]]
    list_format.write(tmp_path / "in", arrays)
    run("file_tool", "resave", device, tmp_path / "in", tmp_path / "out")
    for expected, found in zip(arrays, list_format.read(tmp_path / "out").values(), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
