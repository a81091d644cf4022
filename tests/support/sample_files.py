"""Small files that use every part of each format, made without ndrt. Run it to fill a folder with seeds for fuzzing."""

import io
import json
import struct
import sys
import zipfile
from pathlib import Path

import list_format
import numpy as np

V1, V2, V3 = 0xF993FAC8, list_format.V2, list_format.V3
DENSE = np.array([[0, 1.5, 0], [0, 0, 0], [2.5, 0, 3.5]], np.float32)
CSR = {"data": DENSE[DENSE != 0], "indptr": np.array([0, 1, 1, 3]), "indices": np.array([1, 0, 2])}
ROW_SPARSE = {"data": DENSE[[0, 2]], "indices": np.array([0, 2])}


def shape64(shape):
    return struct.pack(f"<i{len(shape)}q", len(shape), *shape)


def flag(array):
    return struct.pack("<i", [np.dtype(code) for code in list_format.DTYPES].index(array.dtype))


def dense_record(array, version=V2):
    start = {0: struct.pack(f"<{1 + array.ndim}I", array.ndim, *array.shape), V1: struct.pack("<I", V1)}
    head = start.get(version, struct.pack("<Ii", version, 0)) + (shape64(array.shape) if version else b"")
    return head + struct.pack("<ii", 2, 7) + flag(array) + array.tobytes()


def sparse_record(shape, data, indices, indptr=None):
    aux = [indices] if indptr is None else [indptr, indices]
    head = struct.pack("<Ii", V2, len(aux)) + shape64(data.shape) + shape64(shape) + struct.pack("<ii", 1, 0)
    described = b"".join(flag(part) + shape64(part.shape) for part in aux)
    return head + flag(data) + described + b"".join(part.tobytes() for part in [data, *aux])


NONE_RECORD = struct.pack("<Iii", V2, -1, 0)


def mxnet(records, names=()):
    listed = b"".join(struct.pack("<Q", len(name)) + name for name in names)
    return struct.pack("<QQQ", 0x112, 0, len(records)) + b"".join(records) + struct.pack("<Q", len(names)) + listed


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def raw_npy(header, data=b""):
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header.encode() + data


def archive(members, compression=zipfile.ZIP_STORED, zip64=False):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as writer:
        for name, content in members.items() if isinstance(members, dict) else members:
            with writer.open(name, "w", force_zip64=zip64) as member:
                member.write(content)
    return file.getvalue()


def sparse_members(name, shape, parts):
    """As MXNet 2.0 writes them, with a header in format.npy that is no dict."""
    kind = b"csr" if "indptr" in parts else b"row_sparse"
    members = {f"{name}/{role}.npy": npy(values) for role, values in {**parts, "shape": shape}.items()}
    return members | {f"{name}/format.npy": raw_npy(f"{{'descr': '|S{len(kind)}{{'fortran_order': False", kind)}


def safetensors(header, data=b""):
    text = header.encode() if isinstance(header, str) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def tensor(dtype, shape, begin, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def write_shards(folder, shards, index=None, metadata=None):
    """A Hugging Face model from dicts of float32 arrays. Returns the path of its index."""
    folder.mkdir(exist_ok=True)
    weight_map = {}
    for number, arrays in enumerate(shards, 1):
        file_name = f"model-{number:05}-of-{len(shards):05}.safetensors"
        header, data = {"__metadata__": metadata or {"format": "pt"}}, b""
        for name, array in arrays.items():
            header[name] = tensor("F32", array.shape, len(data), len(data) + array.nbytes)
            data += array.tobytes()
            weight_map[name] = file_name
        (folder / file_name).write_bytes(safetensors(header, data))
    path = folder / "model.safetensors.index.json"
    content = {"metadata": {"total_size": 0}, "weight_map": weight_map if index is None else index}
    path.write_text(json.dumps(content, indent=2, sort_keys=True))
    return path


def samples():
    """By format."""
    flags = np.array([True, False])
    swapped = np.asfortranarray(DENSE.astype(">f8"))
    dense = [dense_record(DENSE, 0), dense_record(flags, V1), dense_record(np.array(7), V3), NONE_RECORD]
    sparse = [sparse_record((3, 3), **CSR), sparse_record((3, 3), **ROW_SPARSE)]
    members = {"a.npy": npy(swapped), "b.npy": npy(flags), "notes.txt": b"skipped"}
    folders = sparse_members("c", (3, 3), CSR) | sparse_members("r", (3, 3), ROW_SPARSE)
    header = {
        "__metadata__": {"by": "\u00e9"},
        "w": tensor("F32", [3, 3], 0, 36) | {"extra": [{"x": None}, 1.5]},
        "b": tensor("BOOL", [2], 36, 38),
        "e": tensor("BF16", [0, 2], 38, 38),
    }
    return {
        "mxnet": [mxnet(dense), mxnet(sparse, [b"arg:c", b"aux:r"])],
        "npy": [npy(swapped), npy(flags, (3, 0)), npy(np.int16(3), (2, 0))],
        "npz": [
            archive(members | folders),
            archive(members | folders, zipfile.ZIP_DEFLATED),
            archive({"arr_1.npy": npy(DENSE), "arr_0.npy": npy(flags)}, zip64=True),
        ],
        "safetensors": [
            safetensors(header, DENSE.tobytes() + flags.tobytes()),
            safetensors({"arr_0": tensor("I16", [], 0, 2)}, b"\1\2"),
        ],
    }


if __name__ == "__main__":
    for format_name, contents in samples().items():
        folder = Path(sys.argv[1]) / format_name
        folder.mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(contents):
            (folder / f"seed{number}").write_bytes(content)
    # The fuzzer of the index has these two shards beside its input.
    folder = Path(sys.argv[1]) / "index"
    folder.mkdir(exist_ok=True)
    (folder / "seed0").write_text('{"metadata": {"total_size": [8, null]}, "weight_map": {"a": "1", "b": "./2"}}')
