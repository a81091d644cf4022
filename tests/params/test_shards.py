"""Hugging Face's models in several safetensors files."""

import io
import json
import os

import numpy as np
import pytest
import sample_files as samples
from sample_files import write_shards

import ndrt
from ndrt import gluon, nd
from ndrt.error import FormatError

ARRAYS = {
    name: np.random.default_rng(size).random(size, np.float32) for name, size in [("c", 3), ("a", 600_000), ("b", 2)]
}
SHARDS = [{"c": ARRAYS["c"], "a": ARRAYS["a"]}, {"b": ARRAYS["b"]}]
FIRST, SECOND = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"


def check(found):
    assert list(found) == ["a", "b", "c"]
    for name, array in found.items():
        np.testing.assert_array_equal(array.asnumpy(), ARRAYS[name], strict=True)


def test_shards_load_list_and_convert_as_one(run, ctx, tmp_path):
    index = write_shards(tmp_path / "model", SHARDS)
    (index.parent / "config.json").write_text("{}")
    for source in (index, index.parent):
        check(nd.load(source, ctx))
        file = nd.ArrayFile(source)
        assert (file.format, file.metadata, file.load("b", ctx).size) == ("safetensors", {"format": "pt"}, 2)
        assert "3 arrays, 600005 values" in run("ndrt", "inspect", source).stdout
        run("ndrt", "convert", source, tmp_path / "whole.npz")
        check(nd.load(tmp_path / "whole.npz"))
        run("ndrt", "diff", source, tmp_path / "whole.npz")
    run("ndrt", "inspect", index.name, cwd=index.parent)
    params = gluon.ParameterDict()
    params.get("b")
    params.load(index.parent, ctx, ignore_extra=True)
    assert params["b"].data().tolist() == ARRAYS["b"].tolist()
    assert "is a part of it" in run("ndrt", "convert", index, index.parent / FIRST, status=2).stderr
    check(nd.load(index))


def test_a_snapshot_in_the_hubs_cache_is_links(tmp_path):
    write_shards(tmp_path / "blobs", SHARDS)
    (tmp_path / "snapshot").mkdir()
    for number, blob in enumerate(list((tmp_path / "blobs").iterdir())):
        (tmp_path / "snapshot" / blob.name).symlink_to(f"../blobs/{number}")
        blob.rename(blob.with_name(str(number)))
    check(nd.load(tmp_path / "snapshot"))


def test_a_folder_loads_only_if_it_is_plain_which_model_is_meant(tmp_path):
    nd.save(tmp_path / "model.safetensors", {"w": nd.ones(1)})
    assert list(nd.load(tmp_path)) == ["w"]
    index = write_shards(tmp_path, SHARDS)
    with pytest.raises(OSError, match=r"both 'model.safetensors.index.json' and 'model.safetensors'"):
        nd.load(tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "consolidated.safetensors")
    check(nd.load(tmp_path))
    (tmp_path / SECOND).unlink()
    with pytest.raises(FileNotFoundError, match=SECOND):
        nd.load(tmp_path)
    index.unlink()
    (tmp_path / "consolidated.safetensors").unlink()
    with pytest.raises(OSError, match="nor a folder with"):
        nd.load(tmp_path)


def test_nothing_in_a_shard_is_left_out(tmp_path):
    index = write_shards(tmp_path, SHARDS, {"a": FIRST, "b": f"./{SECOND}"}, {"step": "1"})
    nd.save(tmp_path / SECOND, {"b": nd.array(ARRAYS["b"])}, metadata={"step": "2"})
    check(nd.load(index))
    assert nd.ArrayFile(index).metadata == {"step": "1", f"{SECOND}/step": "2"}


@pytest.mark.parametrize(
    ("weight_map", "message"),
    [
        *[
            ({"w": name}, "not a file within its folder")
            for name in ("../other", "x/../../other", "{other}", "", "a\0")
        ],
        ({"w": "pipe"}, "not a regular file"),
        ({"w": "."}, "not a regular file"),
        ({"w": "model.safetensors.index.json"}, "not safetensors: it is JSON"),
        ({"w": "pointer"}, "Git LFS pointer"),
        ({"w": "torch.bin"}, "PyTorch checkpoint"),
        ({"a": FIRST, "w": FIRST}, "puts 'w' in .* no such array"),
        ({"a": SECOND, "b": FIRST}, "puts 'a' in .* no such array"),
        ({"a": FIRST, "c": "copy"}, "two arrays are named 'a'"),
        ({"a": [FIRST]}, "expected a file's name for 'a'"),
        ({"a": {}}, "expected a file's name for 'a'"),
        ([FIRST], "expected a JSON object"),
        ({}, "is empty"),
    ],
)
def test_an_index_is_not_trusted(tmp_path, weight_map, message):
    nd.save(tmp_path / "other", {"w": nd.ones(1)}, format="safetensors")
    folder = tmp_path / "model"
    index = write_shards(folder, SHARDS, json.loads(json.dumps(weight_map).replace("{other}", str(tmp_path / "other"))))
    os.mkfifo(folder / "pipe")
    (folder / "pointer").write_text("version https://git-lfs.github.com/spec/v1")
    (folder / "torch.bin").write_bytes(samples.archive({"archive/data.pkl": b""}))
    (folder / "copy").symlink_to(FIRST)
    with pytest.raises(FormatError, match=message):
        nd.load(index)


def test_the_limits_count_all_the_shards(tmp_path):
    index = write_shards(tmp_path, SHARDS, {"a": FIRST, "b": SECOND})
    for limits in ({"arrays": 2}, {"header_bytes": index.stat().st_size + 200}, {"json_depth": 1}):
        with pytest.raises(FormatError, match=f"NDRT_FILE_LIMITS={next(iter(limits))}="):
            nd.load(index, limits=limits)
    check(nd.load(index, limits={"growth": 1, "growth_floor": 0}))


def test_other_json_is_named_for_what_it_is(tmp_path):
    index = write_shards(tmp_path, SHARDS)
    text = index.read_bytes()
    with pytest.raises(FormatError, match="only from its path"):
        nd.load(io.BytesIO(text))
    for content, message in [
        (b'{"nodes": [{"weight_map": 1}]}', "-symbol.json"),
        (text[:-5], "is not JSON"),
        (text + b"\0more", "is not JSON"),
        (text.decode().encode("utf-16"), "must be UTF-8"),
    ]:
        index.write_bytes(content)
        with pytest.raises(ndrt.error.FormatError, match=message):
            nd.load(index)
