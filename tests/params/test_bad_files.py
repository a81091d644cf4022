"""Damaged and hostile files, and names that are not plain text."""

import io
import json
import os
import random
import re
import resource
import struct
import subprocess
import warnings
import zipfile

import numpy as np
import pytest
import sample_files as samples
from sample_files import CSR, ROW_SPARSE, archive, mxnet, npy, raw_npy, safetensors, sparse_record, tensor

from ndrt import gluon, nd
from ndrt.error import FormatError

ONE = np.ones(1, np.float32)
RECORD = samples.dense_record(ONE)
ENTRY = tensor("F32", [1], 0, 4)
SAMPLES = samples.samples()
CONTROLS = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture(params=["path", "bytes", "stream"])
def load(request, tmp_path):
    def load_bytes(content, **options):
        if request.param != "path":
            return nd.load(memoryview(content) if request.param == "bytes" else io.BytesIO(content), **options)
        (tmp_path / "x").write_bytes(content)
        return nd.load(tmp_path / "x", **options)

    return load_bytes


def header(shape="(1,)", descr="'<f4'"):
    return f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}"


def with_directory_field(content, offset, value):
    """Changes a u32 in the first entry of a zip's directory."""
    place = content.index(b"PK\1\2") + offset
    return content[:place] + struct.pack("<I", value) + content[place + 4 :]


def with_member_count(count):
    """An archive of one member whose zip64 record claims more."""
    content = archive({"w.npy": npy(ONE)})
    start, end = content.index(b"PK\1\2"), content.index(b"PK\5\6")
    record = struct.pack("<4sQHHIIQQQQ", b"PK\6\6", 44, 45, 45, 0, 0, count, count, end - start, start)
    locator = struct.pack("<4sIQI", b"PK\6\7", 0, end, 1)
    return content[:end] + record + locator + content[end : end + 8] + b"\xff" * 4 + content[end + 12 :]


def twice_in_a_zip():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return archive([("w.npy", npy(ONE))] * 2)


LARGE_NPZ = archive({"w.npy": npy(np.full(5000, 1.5))})
PADDED_NPZ = archive({"w.npy": npy(np.full(1, 1.5)) + bytes(100_000)})
DAMAGED = {
    "two arrays are named 'w'": [
        mxnet([RECORD] * 2, [b"w"] * 2),
        twice_in_a_zip(),
        archive({"w.npy": npy(ONE)} | samples.sparse_members("w", (3, 3), CSR)),
        safetensors(f'{{"w": {json.dumps(ENTRY)}, "\\u0077": {json.dumps(tensor("F32", [1], 4, 8))}}}', bytes(8)),
    ],
    "pickled Python objects": [npy(np.array([{}])), archive({"w.npy": npy(np.array([{}]))})],
    "PyTorch checkpoint": [archive({"archive/data.pkl": b""}), b"\x80\x02\x8a\x0a"],
    "without .npy members": [archive({"model-0000.params": mxnet([])})],
    "structured": [npy(np.zeros(1, "i4,f4"))],
    "which ndrt lacks": [npy(np.array([1j])), npy(["text"]), safetensors({"w": tensor("F8_E4M3", [1], 0, 1)}, b"1")],
    "expected an extent": [raw_npy(header("(__import__('os'),)")), raw_npy(header(f"({2**64},)"))],
    "too many elements": [raw_npy(header((2**40, 2**40))), safetensors({"w": tensor("F32", [2**62, 4], 0, 0)})],
    "cut short": [
        raw_npy(header((2**40,))),
        struct.pack("<Q", 2**26) + b'{"w":',
        safetensors({"w": tensor("U8", [2**40], 0, 2**40)}),
    ],
    "CRC": [
        LARGE_NPZ.replace(struct.pack("<d", 1.5), bytes(8), 1),
        PADDED_NPZ.replace(struct.pack("<d", 1.5), bytes(8), 1),
    ],
    "claims 1000000 bytes": [with_directory_field(LARGE_NPZ, 20, 10**6)],
    "cannot unpack to": [with_directory_field(archive({"w.npy": npy(ONE)}, zipfile.ZIP_DEFLATED), 24, 2**31)],
    "zip archive that is cut short or damaged": [with_member_count(2**60), with_member_count(2**30)],
    "compression method": [archive({"w.npy": npy(ONE)}, zipfile.ZIP_LZMA)],
    "overlap": [safetensors({"a": ENTRY, "b": ENTRY}, bytes(4))],
    "belong to no array": [safetensors({"a": ENTRY}, bytes(5)), safetensors({"a": tensor("U8", [1], 1, 2)}, bytes(2))],
    "but its data_offsets": [safetensors({"a": tensor("F32", [2], 0, 4)}, bytes(4))],
    "as its shape": [safetensors({"a": tensor("F32", shape, 0, 4)}, bytes(4)) for shape in ([-1], [1.0], [[1]], 1)],
    "lacks a dtype": [safetensors({"a": {}})],
    "expected a string for 'n'": [safetensors({"__metadata__": {"n": 1}})],
    "not JSON": [safetensors('{"a\x1b[2J'), safetensors("{} x"), safetensors("{}\0 x"), safetensors("{}\0\0")],
    "row 3 of 3": [mxnet([sparse_record((3, 3), **ROW_SPARSE | {"indices": np.array([0, 3])})])],
    "column -1 of 3": [mxnet([sparse_record((3, 3), **CSR | {"indices": np.array([0, -1, 2])})])],
    "indptr goes from 2 to 1": [mxnet([sparse_record((3, 3), **CSR | {"indptr": np.array([0, 2, 1, 3])})])],
    "indptr has 4 entries": [mxnet([sparse_record((4, 3), **CSR)])],
    "do not fit shape": [mxnet([sparse_record((3, 2), **ROW_SPARSE)])],
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_the_refusal_names_the_cause(load, cause):
    for content in DAMAGED[cause]:
        with pytest.raises(FormatError, match=re.escape(cause)) as caught:
            load(content)
        assert not CONTROLS.search(str(caught.value))


def test_a_damaged_length_is_not_blamed_on_a_limit():
    with pytest.raises(FormatError, match="cut short"):
        nd.load(struct.pack("<Q", 2**60) + b'{"w":')


@pytest.mark.parametrize("format_name", SAMPLES)
def test_a_cut_at_any_byte_is_refused(load, format_name):
    content = SAMPLES[format_name][0]
    assert load(content)
    for size in range(len(content)):
        with pytest.raises(FormatError):
            load(content[:size])


@pytest.mark.parametrize("format_name", SAMPLES)
def test_mutations_load_or_are_refused(load, format_name):
    draw = random.Random(1)
    words = [b"\0", b"\xff" * 4, b"\xff" * 7 + b"\x7f", struct.pack("<q", 2**31), b"9", b"-", b"[", b'"']
    outcomes = set()
    for _ in range(700):
        content = bytearray(draw.choice(SAMPLES[format_name]))
        for _ in range(draw.randint(1, 3)):
            place, word = draw.randrange(len(content)), draw.choice([draw.randbytes(1), draw.choice(words)])
            content[place : place + draw.choice([len(word)] * 8 + [0, 4])] = word
        try:
            repr(load(content, limits={"growth_floor": 1 << 20}))
            outcomes.add("loaded")
        except FormatError as error:
            outcomes.add("disturbing" if CONTROLS.search(str(error)) else "refused")
    assert outcomes == {"loaded", "refused"}


def zeros_in_a_zip(size):
    return archive({"w.npy": npy(np.zeros(size, np.uint8))}, zipfile.ZIP_DEFLATED)


def empty_rows(rows):
    return sparse_record((rows, 1024), np.zeros((0, 1024), np.uint8), np.zeros(0, np.int64))


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("rank", mxnet([samples.dense_record(np.ones((2,) * 3 + (1,) * 14))])),
        ("rank", npy(np.ones((1,) * 17))),
        ("rank", safetensors({"w": tensor("U8", [1] * 17, 0, 1)}, b"1")),
        ("name_bytes", mxnet([RECORD], [b"w" * 4097])),
        ("name_bytes", archive({"w" * 4097 + ".npy": npy(ONE)})),
        ("name_bytes", safetensors({"w" * 4097: ENTRY}, bytes(4))),
        ("json_depth", safetensors({"w": ENTRY | {"more": json.loads("[" * 15 + "]" * 15)}}, bytes(4))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_default_limit_is_raised_as_its_refusal_says(load, monkeypatch, limit, content):
    with pytest.raises(FormatError, match=f"NDRT_FILE_LIMITS={limit}=") as caught:
        load(content)
    advice = str(caught.value).split("NDRT_FILE_LIMITS=")[1]
    assert len(load(content, limits={limit: int(advice.split("=")[1])})) == 1
    monkeypatch.setenv("NDRT_FILE_LIMITS", advice)
    assert len(load(content)) == 1


def test_axes_beyond_sixteen_are_joined(load):
    values = np.arange(24).reshape((2, 3, 4) + (1,) * 14)
    (found,) = load(npy(values), limits={"rank": 17})
    np.testing.assert_array_equal(found.asnumpy(), values.reshape((6, 4) + (1,) * 14))


@pytest.mark.parametrize(
    ("limit", "low", "content"),
    [
        ("header_bytes", 40, safetensors({"w": ENTRY}, bytes(4))),
        ("header_bytes", 200, archive({"a.npy": npy(ONE), "b.npy": npy(ONE)})),
        ("header_bytes", 1000, archive({"a.npy": npy(ONE) + bytes(1000)})),
        ("arrays", 1, mxnet([RECORD] * 2)),
        ("arrays", 1, archive({"a.npy": npy(ONE), "b.npy": npy(ONE)})),
        ("growth", 100, zeros_in_a_zip(1 << 20)),
        ("growth", 100, mxnet([empty_rows(1024)])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_limit_can_be_lowered_and_raised(load, limit, low, content):
    with pytest.raises(FormatError, match=f"the limit is {low}.*={limit}="):
        load(content, limits={limit: low, "growth_floor": 0})
    assert load(content, limits={limit: 100_000, "growth_floor": 0})


def test_a_mistaken_limit_is_explained(load):
    with pytest.raises(ValueError, match="no limit named 'ranks'; they are rank, "):
        load(npy(ONE), limits={"ranks": 1})
    with pytest.raises(ValueError, match="whole number"):
        load(npy(ONE), limits={"rank": -1})


def write_long_header(path):
    with path.open("wb") as file:
        file.write(struct.pack("<Q", 2**31) + b"{")
        file.truncate(8 + 2**31)


def write_zip_bomb(path):
    size = 1 << 28 | 1
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped, zipped.open("w.npy", "w") as file:
        file.write(raw_npy(header((size,), "'|u1'"), b"\0"))
        for _ in range(256):
            file.write(bytes(1 << 20))


BOMBS = {
    "many arrays": (lambda path: path.write_bytes(mxnet([bytes(4)] * 2_000_000)), "arrays="),
    "many axes": (lambda path: path.write_bytes(safetensors('{"w":{"shape":[' + "1," * 10**7)), "rank="),
    "deep JSON": (lambda path: path.write_bytes(safetensors('{"w":{"x":' + "[" * 10**7)), "json_depth="),
    "long header": (write_long_header, "header_bytes="),
    "sparse": (lambda path: path.write_bytes(mxnet([empty_rows(2**40)])), "growth="),
    "sparse together": (lambda path: path.write_bytes(mxnet([empty_rows(2**17)] * 100)), "growth="),
    "compressed": (write_zip_bomb, "growth="),
}


@pytest.mark.skipif("libasan" in os.environ.get("LD_PRELOAD", ""), reason="ASan itself is over the cap")
@pytest.mark.parametrize("bomb", BOMBS)
def test_a_bomb_is_refused_under_a_cap_on_memory_and_time(build, tmp_path, bomb):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (64 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (2, 2))

    write, advice = BOMBS[bomb]
    write(tmp_path / "x")
    for command in (["bin/ndrt", "inspect", "--stats"], ["bin/file_tool", "print", "cpu"]):
        arguments = [build / command[0], *command[1:], tmp_path / "x"]
        result = subprocess.run(arguments, preexec_fn=cap, capture_output=True, text=True, check=False)
        assert f"NDRT_FILE_LIMITS={advice}" in result.stderr


NAMES = [
    b"\x1b]0;x\x07\x1b[2J",
    b"a\nb\rc\0d",
    b"\xff\xc0\x80\xed\xa0\x80",
    "\x9b\u202e".encode(),
    b"<script>",
    b"../x",
]


def test_names_stay_text_in_the_command(run, tmp_path):
    (tmp_path / "a").write_bytes(mxnet([RECORD] * len(NAMES), NAMES))
    (tmp_path / "b").write_bytes(safetensors({"__metadata__": {"\x1b": "\x1b[2J\n"}, "\x1b": ENTRY}, bytes(4)))
    texts = [
        run("ndrt", "inspect", "a", "--stats", cwd=tmp_path).stdout,
        run("ndrt", "inspect", "b", cwd=tmp_path).stdout,
        run("ndrt", "inspect", "b", "--values", "\x1b", cwd=tmp_path).stdout,
        run("ndrt", "inspect", "a", "--values", "a\nb\rcd", cwd=tmp_path, status=2).stderr,
        run("ndrt", "diff", "a", "b", cwd=tmp_path, status=1).stdout,
        run("ndrt", "diff", "a", "b", "--json", cwd=tmp_path, status=1).stdout,
        run("ndrt", "convert", "a", "c.npz", cwd=tmp_path, status=2).stderr,
        run("ndrt", "inspect", "a", "--json", cwd=tmp_path).stdout,
    ]
    assert not CONTROLS.search("".join(texts))
    assert len(texts[0].splitlines()) == len(NAMES) + 2
    names = [array["name"] for array in json.loads(texts[-1])["arrays"]]
    assert names == [name.decode(errors="backslashreplace") for name in NAMES]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_names_stay_text_in_listings_and_the_notebook_table(load):
    params = gluon.ParameterDict("\x1b")
    for name in load(mxnet([RECORD] * len(NAMES), NAMES)):
        params.get(name, shape=(1,))
    for text in (repr(params), params.summary(), params._repr_html_()):
        assert not CONTROLS.search(text.encode().decode())
        assert r"a\x0ab\x0dc\x00d" in text
    assert "<script>" not in params._repr_html_()
