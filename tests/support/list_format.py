"""MXNet's list format in plain Python, as a check on the library's reader and writer."""

import struct

import numpy as np

DTYPES = ["f4", "f8", "f2", "u1", "i4", "i1", "i8", "?", "i2", "u2", "u4", "u8"]
V2, V3 = 0xF993FAC9, 0xF993FACA


def write(path, arrays, names=()):
    parts = [struct.pack("<QQQ", 0x112, 0, len(arrays))]
    for array in arrays:
        flag = [np.dtype(code) for code in DTYPES].index(array.dtype)
        parts.append(struct.pack(f"<Iii{array.ndim}qiii", V3, 0, array.ndim, *array.shape, 1, 0, flag))
        parts.append(array.tobytes())
    parts += [struct.pack("<Q", len(names)), *(struct.pack("<Q", len(name.encode())) + name.encode() for name in names)]
    path.write_bytes(b"".join(parts))


def read(path):
    """The arrays of a V2 or V3 file by name. Those without one are called [0], [1] and so on."""
    with path.open("rb") as file:

        def take(layout):
            return struct.unpack("<" + layout, file.read(struct.calcsize("<" + layout)))

        magic, _, count = take("QQQ")
        assert magic == 0x112
        arrays = []
        for _ in range(count):
            version, storage, rank = take("Iii")
            assert version == V3 or (version == V2 and rank > 0)
            *shape, device, device_id, flag = take(f"{rank}qiii")
            assert (storage, device, device_id) == (0, 1, 0)
            dtype = np.dtype(DTYPES[flag])
            arrays.append(np.frombuffer(file.read(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape))
        names = [file.read(take("Q")[0]).decode() for _ in range(take("Q")[0])]
        assert file.read() == b""
    return dict(zip(names or [f"[{i}]" for i in range(count)], arrays, strict=True))
