"""A graph's node and a profiler's range show a record's name, so no two records may share one."""

import collections
import ctypes
import re
import subprocess


def test_no_two_records_in_the_library_share_a_name(build):
    # Private records are in no registry. The symbol table has them all, as data of one size that starts with the name.
    path = build / "lib" / "libndrt.so"
    listing = subprocess.run(["nm", "--print-size", "--demangle", path], capture_output=True, text=True, check=True)
    sized = re.findall(r"^(\w{16}) (\w{16}) (\w) (.*ndrt.*)$", listing.stdout, re.MULTILINE)
    (record_size,) = {size for _, size, _, name in sized if name.endswith("::kSoftmax")}
    (anchor,) = {int(offset, 16) for offset, _, _, name in sized if name == "ndrt_invoke"}
    base = ctypes.cast(ctypes.CDLL(path).ndrt_invoke, ctypes.c_void_p).value - anchor
    offsets = {int(offset, 16) for offset, size, kind, _ in sized if size == record_size and kind not in "tTwW"}
    names = collections.Counter(ctypes.c_char_p.from_address(base + offset).value.decode() for offset in offsets)

    assert {"softmax", "affine", "sigmoid_backward", "detach"} <= names.keys()
    assert [name for name, count in names.items() if count > 1] == []
