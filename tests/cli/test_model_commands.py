"""`ndrt inspect` of a symbol, and `ndrt run`."""

import io
import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import small_model
from small_model import PARAMETERS, answers, assert_close, images, symbol_json

FILES = "net-symbol.json net-0000.params"


@pytest.fixture
def ndrt(run, tmp_path, monkeypatch):
    """Runs the command in a folder that has the small model, and x.npy."""
    monkeypatch.chdir(tmp_path)
    small_model.write(tmp_path)
    np.save("x.npy", images(2))
    return lambda line, status=0: run("ndrt", *shlex.split(line), status=status)


def piped(build, line, contents):
    return subprocess.run([build / "bin/ndrt", *line.split()], input=contents, capture_output=True, check=True).stdout


def test_inspect_shows_shapes_and_counts_with_or_without_parameters(ndrt):
    text = ndrt("inspect net-symbol.json --shape data=5,2,6,5").stdout
    assert text.splitlines() == [
        "input           dtype    shape",
        "data            float32  (5, 2, 6, 5)",
        "",
        "output          dtype    shape",
        "softmax_output  float32  (5, 3)",
        "",
        "layer    op                  shape         parameters  from",
        "conv     Convolution 3x3     (5, 4, 4, 3)          76  data",
        "bn       BatchNorm           (5, 4, 4, 3)          16  conv",
        "relu     Activation relu     (5, 4, 4, 3)              bn",
        "pool     Pooling avg global  (5, 4, 1, 1)              relu",
        "flat     Flatten             (5, 4)                    pool",
        "fc       FullyConnected      (5, 3)                15  flat",
        "softmax  SoftmaxOutput       (5, 3)                    fc",
        "7 layers, 107 parameters in 8 arrays, 428 B",
        "only for training: softmax_label",
    ]
    for line in (f"{FILES} --shape 5x2x6x5", "net-symbol.json --shape 'data=(5, 2, 6, 5)' --shape softmax_label=5"):
        assert ndrt(f"inspect {line}").stdout == text


def test_inspect_needs_no_shapes(ndrt):
    lines = ndrt("inspect net-symbol.json --output relu_output").stdout.splitlines()
    assert lines[:5] == ["input", "data", "", "output", "relu_output"]
    assert lines[-1] == "3 layers, 6 arrays of parameters"
    assert "7 layers, 107 parameters in 8 arrays, 428 B" in ndrt(f"inspect {FILES}").stdout


def test_inspect_prints_json(ndrt):
    found = json.loads(ndrt("inspect net-symbol.json --shape data=5,2,6,5 --json").stdout)
    assert found["inputs"] == [{"name": "data", "dtype": "float32", "shape": [5, 2, 6, 5]}]
    assert {entry["name"]: tuple(entry["shape"]) for entry in found["parameters"]} == {
        name: array.shape for name, array in PARAMETERS.items()
    }
    assert found["layers"][0] == {
        "name": "conv",
        "op": "Convolution",
        "attrs": {"kernel": "(3, 3)", "num_filter": "4"},
        "from": ["data"],
        "outputs": [{"dtype": "float32", "shape": [5, 4, 4, 3]}],
        "parameters": 76,
    }
    assert found["totals"] == {"layers": 7, "arrays": 8, "parameters": 107, "bytes": 428}
    assert (found["training_only"], found["problems"]) == (["softmax_label"], [])


def test_a_symbol_is_known_by_its_content(ndrt, build):
    expected = ndrt("inspect net-symbol.json").stdout
    resorted = json.dumps(json.loads(small_model.CLASSIFIER), sort_keys=True, indent=8).replace("\n", "\r\n")
    for contents in (small_model.CLASSIFIER.encode(), resorted.encode("utf-8-sig")):
        Path("model.txt").write_bytes(contents)
        assert ndrt("inspect model.txt").stdout == piped(build, "inspect -", contents).decode() == expected
    assert b"is supported" in piped(build, "inspect - --check", f'{{"note": 1, {small_model.CLASSIFIER[1:]}'.encode())


def test_check_lists_all_that_inference_lacks(ndrt):
    assert "is supported" in ndrt(f"inspect {FILES} --check --shape data=1,2,6,5").stdout
    nodes = [("a", "relu", ["data"], {}), ("b", "Foo", ["a"], {}), ("c", "softmax", ["b"], {"flavour": "1"})]
    Path("odd-symbol.json").write_text(symbol_json(nodes, ["c"]))
    for options in ("--check", "--check --shape data=1,2"):
        lines = ndrt(f"inspect odd-symbol.json {options}", 1).stdout.splitlines()
        assert [len(lines), "Foo" in lines[0], "flavour" in lines[1]] == [2, True, True]
    assert len(json.loads(ndrt("inspect odd-symbol.json --check --json", 1).stdout)["problems"]) == 2
    assert "cannot run: " in ndrt("inspect odd-symbol.json").stdout
    ndrt("inspect odd-symbol.json --check --output a_output")
    training = [nodes[0], ("b", "Foo", ["a", "label"], {}), ("loss", "MakeLoss", ["b"], {})]
    Path("odd-symbol.json").write_text(symbol_json(training, ["loss", "a"]))
    ndrt("inspect odd-symbol.json --check")


@pytest.mark.parametrize(
    ("op", "attrs", "status"),
    [
        ("Convolution", {"layout": "NCWH"}, 1),
        ("Convolution", {"stride": "(0, 0)"}, 1),
        ("Convolution", {"kernel": "(3, 3, 3, 3)"}, 1),
        ("Convolution", {"num_group": "4"}, 1),
        ("Deconvolution", {"pad": "(-1, 0)"}, 1),
        ("Pooling", {"stride": "(1, 1, 1)"}, 1),
        ("Convolution", {"num_group": "3", "layout": "NHWC"}, 0),
        ("Convolution", {"kernel": "(400,)", "dilate": "(512,)"}, 0),
        ("Deconvolution", {"kernel": "(4, 4, 4)", "stride": "(2, 2, 2)", "target_shape": "(8, 8, 8)"}, 0),
        ("Pooling", {"kernel": "(7, 7, 7)"}, 0),
    ],
)
def test_check_needs_no_shape_to_try_a_window(ndrt, op, attrs, status):
    inputs, usual = (["data"], {}) if op == "Pooling" else (["data", "w"], {"num_filter": "6", "no_bias": "True"})
    Path("odd.json").write_text(symbol_json([("a", op, inputs, {"kernel": "(3, 3)"} | usual | attrs)], ["a"]))
    assert ("node 'a'" if status else "is supported") in ndrt("inspect odd.json --check", status).stdout


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_symbol_in_utf16_is_known_for_one(ndrt, encoding):
    Path("wide.json").write_text("\ufeff" + Path("net-symbol.json").read_text(), encoding)
    for options in ("", "--check"):
        assert "saved as UTF-16" in ndrt(f"inspect wide.json {options}", 4).stderr


def test_check_names_a_missing_parameter(ndrt, tmp_path):
    small_model.write(tmp_path, parameters={name: x for name, x in PARAMETERS.items() if name != "fc_bias"})
    assert "node 'fc' needs the parameter 'fc_bias'" in ndrt(f"inspect {FILES} --check", 1).stdout
    assert "fc_bias" in ndrt(f"run {FILES} x.npy y.npz", 2).stderr


def test_dot_draws_layers_and_shapes(ndrt):
    lines = ndrt("inspect net-symbol.json --dot --shape data=5,2,6,5").stdout.splitlines()
    assert (lines[0], lines[-1]) == ("digraph model {", "}")
    assert '  n3 [label="conv\\nConvolution 3x3"];' in lines
    assert '  n0 -> n3 [label=" (5, 2, 6, 5)"];' in lines
    assert sum("->" in line for line in lines) == 8


def test_names_stay_text(ndrt):
    names = ['a"]; b -> c; d [label="', "back\\", "\\N&lt;<b>{|}", "new\nline\x1b[2J\u202e", "twin", "twin", "é" * 999]
    nodes = [(name, "relu", [source], {}) for name, source in zip(names, ['in"put', *names], strict=False)]
    Path("odd-symbol.json").write_text(symbol_json(nodes, names[-2:]))
    table, dot = (ndrt(f"inspect odd-symbol.json --shape 2,3 {option}").stdout for option in ("", "--dot"))
    assert all(line.isprintable() for line in (table + dot).split("\n"))
    assert "new\\x0aline\\x1b[2J\\u202e" in table
    quoted = r'"((?:[^"\\]|\\.)*)"'
    statement = rf"  (?:n|out)\d+ (?:-> (?:n|out)\d+ )?\[label={quoted}(?:, shape=oval)?\];"
    labels = [re.fullmatch(statement, line)[1] for line in dot.splitlines()[3:-1]]
    assert len(labels) == 1 + 2 * (len(names) + 2)
    assert {"back\\\\\\nrelu", "\\\\N&amp;lt;<b>{|}\\nrelu"} < set(labels)
    layers = json.loads(ndrt("inspect odd-symbol.json --json").stdout)["layers"]
    assert [layer["name"] for layer in layers] == names


def test_run_takes_npy_and_npz(ndrt, device):
    assert ndrt(f"run {FILES} x.npy y.npz --context {device}").stdout.splitlines() == [
        "output          dtype    shape",
        "softmax_output  float32  (2, 3)",
        "wrote 1 array to y.npz",
    ]
    assert_close(np.load("y.npz")["softmax_output"], answers(images(2))["softmax"])
    np.savez("x.npz", softmax_label=np.zeros(3), data=images(3, 7, 7).astype(np.float64))
    ndrt(f"run {FILES} x.npz y.npz --context {device} --output fc_output --output flat_output --output fc_output")
    assert list(np.load("y.npz")) == ["fc_output", "flat_output", "fc_output_2"]
    assert np.load("y.npz")["flat_output"].dtype == np.float32
    assert_close(np.load("y.npz")["flat_output"], answers(images(3, 7, 7))["flat"])
    ndrt(f"run {FILES} x.npy y.npy --context {device} --dtype float16")
    assert_close(np.load("y.npy"), answers(images(2))["softmax"], 1e-2)


def test_run_takes_pixels_several_inputs_and_pipes(ndrt, build):
    pixels = np.arange(60, dtype=np.uint8).reshape(1, 2, 6, 5)
    np.save("x.npy", pixels)
    outputs = np.load(io.BytesIO(piped(build, f"run {FILES} - -", Path("x.npy").read_bytes())))
    assert_close(outputs["softmax_output"], answers(pixels)["softmax"])
    Path("net-symbol.json").write_text(symbol_json([("gap", "elemwise_sub", ["a", "b"], {})], ["gap"]))
    np.savez("named.npz", **{"in:b": np.ones(2), "in:a": np.zeros(2)})
    np.savez("listed.npz", np.zeros(2), np.ones(2))
    for arguments in ("named.npz y.npz --strip-prefix in:", "listed.npz y.npz"):
        ndrt(f"run {FILES} {arguments}")
        assert np.load("y.npz")["gap_output"].tolist() == [-1, -1]
    assert "has no array 'a': the model's inputs are a, b, and the file has in:b, in:a" in (
        ndrt(f"run {FILES} named.npz y.npz", 2).stderr
    )


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("inspect net-symbol.json --shape image=1,2,6,5", 2, "the inputs are data"),
        ("inspect net-symbol.json --shape data=1,2,-6,5", 2, "expected extents"),
        ("inspect net-symbol.json --shape data=", 2, "expected extents"),
        ("inspect net-symbol.json --shape data=1,2 --shape data=1,3", 2, "given twice"),
        (f"inspect {FILES} --shape data=1,3,6,5", 2, "'conv'"),
        ("inspect net-symbol.json --shape softmax_label=2", 2, "give --shape for every input"),
        ("inspect net-symbol.json --output fc", 2, "'fc'"),
        ("inspect net-symbol.json --stats", 2, "are for a file of arrays"),
        ("inspect net-0000.params --check", 2, "are for a model's -symbol.json"),
        ("inspect absent-symbol.json", 3, "No such file"),
        ("inspect cut-symbol.json", 4, "cut-symbol.json"),
        ("run net-0000.params net-symbol.json x.npy y.npz", 4, "net-0000.params"),
        (f"run {FILES} x.npy net-0000.params", 2, "would replace 'net-0000.params'"),
        (f"run {FILES} x.npy ./x.npy", 2, "would replace 'x.npy'"),
        (f"run {FILES} x.npy absent/y.npz", 3, "No such file"),
        (f"run {FILES} x.npy y.npz --context tpu", 2, "expected cpu, gpu or gpu:N"),
        ("run - - x.npy y.npz", 2, "only one file"),
    ],
)
def test_a_mistake_is_explained(ndrt, line, status, message):
    Path("cut-symbol.json").write_text(small_model.CLASSIFIER[:99])
    result = ndrt(line, status)
    assert message in result.stderr
    assert (result.stdout, Path("y.npz").exists()) == ("", False)
