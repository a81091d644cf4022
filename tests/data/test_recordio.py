"""RecordIO files, their indices, and packed labels and images."""

import copy
import multiprocessing
import os
import pickle
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from record_files import CONTENTS, MAGIC, encode, part

import ndrt as mx
from ndrt import recordio


def write(folder, contents):
    with recordio.MXIndexedRecordIO(folder / "a.idx", folder / "a.rec", "w") as writer:
        for key, content in enumerate(contents):
            writer.write_idx(key, content)
    return recordio.MXIndexedRecordIO(folder / "a.idx", folder / "a.rec", "r")


def read_all(path):
    return list(iter(recordio.MXRecordIO(path, "r").read, None))


def in_child(action):
    receiver, sender = multiprocessing.Pipe(False)
    child = multiprocessing.get_context("fork").Process(target=lambda: sender.send(action()))
    child.start()
    child.join()
    assert child.exitcode == 0
    return receiver.recv()


def test_records_are_split_where_they_hold_the_magic_number(tmp_path):
    reader = write(tmp_path, CONTENTS)
    assert (tmp_path / "a.rec").read_bytes() == b"".join(map(encode, CONTENTS))
    assert read_all(tmp_path / "a.rec") == CONTENTS
    assert [reader.read_idx(key) for key in reversed(reader.keys)] == CONTENTS[::-1]
    assert reader.read() == CONTENTS[1]
    reader.seek(len(CONTENTS) - 1)
    assert [reader.read(), reader.read(), reader.read()] == [CONTENTS[-1], None, None]
    reader.reset()
    assert reader.read() == CONTENTS[0]


def test_a_file_that_is_cut_anywhere_gives_its_whole_records_and_then_an_error(tmp_path):
    whole, ends = b"".join(map(encode, CONTENTS)), np.cumsum([len(encode(content)) for content in CONTENTS])
    for size in range(len(whole)):
        (tmp_path / "cut").write_bytes(whole[:size])
        reader, count = recordio.MXRecordIO(tmp_path / "cut", "r"), sum(ends <= size)
        assert [reader.read() for _ in range(count)] == CONTENTS[:count]
        if size in (0, *ends):
            assert reader.read() is None
        else:
            with pytest.raises(mx.error.FormatError, match="cut short"):
                reader.read()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"0\t0\n1\t120\n", "not a RecordIO file"),
        (MAGIC + b"\xff\xff\xff\x1f", "needs 536870912 bytes, but 0 are left"),
        (part(0, b"a") + b"12345678", "at byte 12: no record starts here"),
        *((part(kind, b"abcd"), "out of order") for kind in (2, 3, 4, 7)),
        *((part(1, b"abcd") + part(kind, b""), "at byte 12: .* out of order") for kind in (0, 1, 6)),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(mx.error.FormatError, match=message):
        read_all(tmp_path / "bad")


@pytest.mark.parametrize("offset", [1, 4, 12, 2**40, 2**63 - 1])
def test_another_files_index_is_refused(tmp_path, offset):
    reader = write(tmp_path, [b"four"])
    (tmp_path / "a.idx").write_text(f"0\t{offset}\n")
    reader.reset()
    with pytest.raises(mx.error.FormatError, match="index is another file's"):
        reader.read_idx(0)


def test_a_record_beyond_4_gib(tmp_path):
    with (tmp_path / "a.rec").open("wb") as file:
        file.seek(2**32 + 4)
        file.write(encode(CONTENTS[6]))
    (tmp_path / "a.idx").write_text(f"7\t{2**32 + 4}")
    assert mx.gluon.data.RecordFileDataset(tmp_path / "a.rec")[0] == CONTENTS[6]


@pytest.mark.parametrize("text", ["\ufeff5\t12\r\n3\t0\r\n", "\n5 12\n \n3\t0\t", "5\t12\r3\t0\r"])
def test_an_index_as_editors_save_it(tmp_path, text):
    reader = write(tmp_path, [b"a", b"b"])
    (tmp_path / "a.idx").write_bytes(text.encode())
    reader.reset()
    assert [(key, reader.read_idx(key)) for key in reader.keys] == [(5, b"b"), (3, b"a")]


@pytest.mark.parametrize("line", ["1", "one\t0", "1\t-4", "1\t1e3", "1\t0\t5", f"1\t{2**63}"])
def test_a_bad_line_of_an_index_is_named(tmp_path, line):
    reader = write(tmp_path, [b"a"])
    (tmp_path / "a.idx").write_text(f"0\t0\n{line}\n")
    with pytest.raises(mx.error.FormatError, match=r"a\.idx' at line 2"):
        reader.reset()


def test_an_empty_index_of_a_file_with_records_is_pointed_out(tmp_path):
    reader = write(tmp_path, [b"a"])
    (tmp_path / "a.idx").write_text("")
    with pytest.warns(UserWarning, match="is empty, though"):
        reader.reset()


def test_keys_may_be_text(tmp_path):
    paths, keys = (tmp_path / "a.idx", tmp_path / "a.rec"), ["two words", "007", "é"]
    with recordio.MXIndexedRecordIO(*paths, "w", str) as writer:
        for key in [*keys, keys[0]]:
            writer.write_idx(key, bytearray(key.encode()))
        with pytest.raises(ValueError, match="cannot hold the key"):
            writer.write_idx("a\nb", b"")
    with pytest.warns(UserWarning, match="hides 1 of its records"):
        reader = recordio.MXIndexedRecordIO(*paths, "r", str)
    assert [reader.read_idx(key).decode() for key in keys] == keys


def test_misuse_is_named_and_loses_nothing(tmp_path):
    reader, writer = write(tmp_path, [b"a"]), recordio.MXRecordIO(tmp_path / "b.rec", "w")
    for action, kind, message in [
        (lambda: reader.write(b"b"), mx.Error, "open with the flag 'r'"),
        (writer.read, mx.Error, "open with the flag 'w'"),
        (lambda: reader.read_idx(1), KeyError, "no key 1"),
        (lambda: writer.write("text"), TypeError, "encode"),
        (lambda: writer.write(bytes(2**29)), ValueError, "512 MiB"),
        (lambda: pickle.dumps(writer), mx.Error, "cannot pickle"),
        (lambda: recordio.MXRecordIO(tmp_path / "a.rec", "a"), ValueError, "flag"),
        (lambda: recordio.MXRecordIO(tmp_path, "r"), ValueError, "regular file"),
        (lambda: recordio.MXRecordIO(tmp_path / "none", "r"), FileNotFoundError, "none"),
        (lambda: recordio.MXIndexedRecordIO(tmp_path / "no/idx", tmp_path / "a.rec", "w"), FileNotFoundError, "no/"),
        (lambda: recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "no/rec", "w"), FileNotFoundError, "no/"),
        (lambda: (writer.close(), writer.write(b"")), mx.Error, "closed"),
    ]:
        with pytest.raises(kind, match=message):
            action()
    reader.reset()
    assert reader.read_idx(0) == b"a"


def test_a_write_that_fails_leaves_whole_records(tmp_path):
    def overfill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        writer = recordio.MXRecordIO(tmp_path / "a.rec", "w")
        writer.write(b"first")
        with pytest.raises(OSError, match="too large"):
            writer.write(b"x" * 200)
        writer.write(b"second")

    in_child(overfill)
    assert read_all(tmp_path / "a.rec") == [b"first", b"second"]


def test_a_forked_child_reads_from_its_own_position_and_may_not_write(tmp_path):
    reader = write(tmp_path, CONTENTS)
    writer = recordio.MXIndexedRecordIO(tmp_path / "b.idx", tmp_path / "b.rec", "w")
    reader.read()
    writer.write_idx(0, b"once")

    def use_both():
        with pytest.raises(mx.Error, match="forked child"):
            writer.write_idx(1, b"never")
        writer.close()
        return list(iter(reader.read, None))

    assert in_child(use_both) == list(iter(reader.read, None)) == CONTENTS[1:]
    assert list(mx.gluon.data.RecordFileDataset(tmp_path / "b.rec")) == [b"once"]


def test_a_copy_goes_on_from_the_same_place_in_any_folder(tmp_path, monkeypatch):
    write(tmp_path, CONTENTS)
    monkeypatch.chdir(tmp_path)
    reader = recordio.MXIndexedRecordIO("a.idx", "a.rec", "r")
    reader.seek(6)
    monkeypatch.chdir("/")
    for each in [pickle.loads(pickle.dumps(reader)), copy.deepcopy(reader), reader]:
        assert [each.read(), each.read_idx(2)] == [CONTENTS[6], CONTENTS[2]]


def test_threads_share_a_reader(tmp_path):
    contents = [b"%08d" % number + MAGIC * (number % 3) for number in range(2000)]
    reader = write(tmp_path, contents)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda _: list(iter(reader.read, None)), range(4))
        assert sorted(record for records in parts for record in records) == contents
        assert list(pool.map(reader.read_idx, range(2000))) == contents


def test_pytorchs_workers_read_records(tmp_path):
    import torch

    write(tmp_path, CONTENTS * 9)
    dataset = mx.gluon.data.RecordFileDataset(tmp_path / "a.rec")
    assert dataset[1] == CONTENTS[1]
    loader = torch.utils.data.DataLoader(dataset, 4, num_workers=2, collate_fn=list, multiprocessing_context="fork")
    assert [record for batch in loader for record in batch] == CONTENTS * 9


def test_dropping_a_file_closes_it(tmp_path):
    before = os.listdir("/proc/self/fd")  # noqa: PTH208
    recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w").write_idx(0, b"a")
    assert read_all(tmp_path / "a.rec") == [b"a"]
    assert len(os.listdir("/proc/self/fd")) <= len(before)  # noqa: PTH208


def test_labels_are_packed_before_the_content():
    assert recordio.unpack(recordio.pack((9, 2.5, 2**64 - 1, 4), b"abc")) == ((0, 2.5, 2**64 - 1, 4), b"abc")
    for labels in ([1, 2, 3], np.arange(1, 4), mx.nd.array([1, 2, 3])):
        header, content = recordio.unpack(recordio.pack(recordio.IRHeader(0, labels, 1, 0), b""))
        assert (header.flag, header.label.tolist(), header.label.dtype, content) == (3, [1, 2, 3], np.float32, b"")
    for cut, message in [(23, "needs 24 bytes"), (35, "3 labels")]:
        with pytest.raises(mx.error.FormatError, match=message):
            recordio.unpack(recordio.pack((0, [1, 2, 3], 0, 0), b"")[:cut])


@pytest.mark.parametrize(("shape", "dtype"), [((5, 7, 3), "u1"), ((5, 7, 4), "u1"), ((5, 7), "u1"), ((5, 7), "u2")])
def test_a_packed_png_comes_back_as_it_was(shape, dtype):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    record = recordio.pack_img((0, 1, 2, 0), pixels, img_fmt=".png")
    np.testing.assert_array_equal(recordio.unpack_img(record)[1], pixels, strict=True)
    assert [recordio.unpack_img(record, iscolor)[1].shape for iscolor in (0, 1)] == [(5, 7), (5, 7, 3)]


def test_packed_images_are_bgr_and_decoded_ones_rgb():
    record = recordio.pack_img((0, 1, 2, 0), np.full((8, 8, 3), [250.0, 100, 10]))
    np.testing.assert_allclose(recordio.unpack_img(record)[1][0, 0], [250, 100, 10], atol=2)
    np.testing.assert_allclose(mx.image.imdecode(recordio.unpack(record)[1])[0, 0].asnumpy(), [10, 100, 250], atol=2)
    with pytest.raises(ValueError, match="from 0 to 255"):
        recordio.pack_img((0, 1, 2, 0), np.full((8, 8), 300))
