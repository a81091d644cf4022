"""The ndrt command."""

import contextlib
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import list_format
import numpy as np
import pytest
import sample_files as samples

from ndrt import _core, autograd, gluon, nd

WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def ndrt(run, tmp_path, monkeypatch):
    """Runs the command in a folder that has a.npz."""
    monkeypatch.chdir(tmp_path)
    np.savez("a.npz", **{"arg:fc_weight": WEIGHT, "arg:fc_bias": np.array([1, np.nan]), "aux:steps": np.int64(7)})
    return lambda line, status=0, quiet=True: run("ndrt", *shlex.split(line), status=status, quiet=quiet)


def test_inspect_prints_a_table_with_totals(ndrt):
    assert ndrt("inspect a.npz").stdout.splitlines() == [
        "name           dtype    shape   bytes",
        "arg:fc_weight  float32  (2, 3)     24",
        "arg:fc_bias    float64  (2,)       16",
        "aux:steps      int64    ()          8",
        "3 arrays, 9 values, 48 B (npz)",
    ]
    assert ndrt("inspect a.npz --select 'w.*t$' --stats").stdout.splitlines() == [
        "name           dtype    shape   bytes  min  max  mean    std  non-finite  histogram",
        "arg:fc_weight  float32  (2, 3)     24    0    5   2.5  1.708           0  █ █ █ █ ██",
        "1 array, 6 values, 24 B (npz)",
    ]


def test_statistics_match_numpy(ndrt):
    random = np.random.default_rng(0)
    large = random.normal(1e4, 2, (1500, 1000)).astype(np.float32)
    large[0, :3] = [np.nan, np.inf, -np.inf]
    arrays = {"large": large.T, "int": random.integers(-70, 90, 99).astype("i1"), "half": large[1].astype("f2")}
    np.savez("b.npz", **arrays, none=np.full(2, np.nan), empty=np.zeros(0), wide=np.array([-1e308, 1e308]))
    found = {
        array["name"]: array["stats"] for array in json.loads(ndrt("inspect b.npz --stats --json").stdout)["arrays"]
    }
    for name, array in arrays.items():
        finite = array[np.isfinite(array)].astype(float)
        expected = [finite.min(), finite.max(), finite.mean(), finite.std(), array.size - finite.size]
        assert [found[name][key] for key in ("min", "max", "mean", "std", "non_finite")] == pytest.approx(
            expected, 1e-9
        )
        assert found[name]["histogram"] == np.histogram(finite)[0].tolist()
    assert (found["none"]["mean"], found["none"]["non_finite"], sum(found["empty"]["histogram"])) == ("nan", 2, 0)
    assert found["wide"]["histogram"] == [1, *[0] * 8, 1]


def test_inspect_gives_values_metadata_and_storage(ndrt):
    assert str(WEIGHT) in ndrt("inspect a.npz --values arg:fc_weight").stdout
    assert json.loads(ndrt("inspect a.npz --values arg:fc_bias --json").stdout)["values"] == [1, "nan"]
    assert "did you mean 'aux:steps'" in ndrt("inspect a.npz --values aux:step", 2).stderr
    nd.save("m.safetensors", {"n": nd.from_numpy(np.array([2**63 - 1]))}, metadata={"epoch": "3"})
    assert json.loads(ndrt("inspect m.safetensors --values n --json").stdout)["values"] == [2**63 - 1]
    assert json.loads(ndrt("inspect m.safetensors --json").stdout) == {
        "format": "safetensors",
        "metadata": {"epoch": "3"},
        "arrays": [{"name": "n", "dtype": "int64", "shape": [1], "storage": "default", "bytes": 8}],
        "totals": {"arrays": 1, "values": 1, "bytes": 8},
    }
    Path("s").write_bytes(samples.mxnet([samples.sparse_record((3, 3), **samples.CSR), samples.NONE_RECORD]))
    assert re.search(r"\[0\] +float32 +\(3, 3\) csr +36 .*\n\[1\] +- +None +0\n", ndrt("inspect s --stats").stdout)


def test_diff_finds_each_kind_of_difference(ndrt):
    large = np.zeros((900, 1000), np.float32)
    other = large.copy("F")
    other[899, 998] = 0.25
    pairs = {
        "same": (WEIGHT, WEIGHT.astype("f2")),
        "large": (large, other),
        "nan": (np.array([np.nan, np.inf]), np.array([np.nan, np.inf])),
        "one nan": (np.array([np.nan]), np.array([1.0])),
        "whole": (np.array([2**62]), np.array([2**62 + 1], np.uint64)),
        "shape": (WEIGHT, WEIGHT.T),
    }
    nd.save("a.params", {name: nd.from_numpy(a) for name, (a, _) in pairs.items()} | {"old": nd.ones(1)})
    np.savez("b.npz", new=WEIGHT, **{name: b for name, (_, b) in pairs.items()})
    found = json.loads(ndrt("diff a.params b.npz --json", 1).stdout)["arrays"]
    assert {array["name"]: (array["result"], array.get("largest_difference")) for array in found} == {
        "same": ("equal", 0),
        "large": ("values", 0.25),
        "nan": ("equal", 0),
        "one nan": ("values", "inf"),
        "whole": ("values", 1),
        "shape": ("shape", None),
        "old": ("only_in_a", None),
        "new": ("only_in_b", None),
    }
    table = ndrt("diff a.params b.npz", 1).stdout
    assert re.search(r"\nshape +shapes differ +float32 \(2, 3\) +float32 \(3, 2\)\n", table)
    assert "\nnan" not in table
    assert "\nnan" in ndrt("diff a.params b.npz --all", 1).stdout
    for options, status in [
        ("--atol 0.25", 0),
        ("--atol 0.24", 1),
        ("--rtol 1", 0),
        ("--rtol 0.9", 1),
        ("--atol=-1", 2),
    ]:
        ndrt(f"diff a.params b.npz --select large {options}", status)
    ndrt("diff a.params b.npz --select 'one nan' --atol 1e300", 1)
    ndrt("diff a.params b.npz --select new", 1)
    assert ndrt("diff a.npz a.npz").stdout == "3 arrays (equal: 3)\n"


def test_convert_selects_renames_and_casts(ndrt):
    naming = "--strip-prefix arg: --strip-prefix aux: --rename '^fc_(.*)=dense.$1' --rename steps=step"
    ndrt(f"convert --select 'weight|steps' {naming} a.npz b.params --dtype float16")
    found = list_format.read(Path("b.params"))
    assert list(found) == ["dense.weight", "step"]
    np.testing.assert_array_equal(found["dense.weight"], WEIGHT.astype("f2"), strict=True)
    assert found["step"].dtype == np.int64
    ndrt(f"diff a.npz b.params --select 'weight|step' {naming}")
    ndrt("convert b.params b.npy --select step --dtype uint8")
    np.testing.assert_array_equal(np.load("b.npy"), np.uint8(7), strict=True)
    ndrt("convert b.npy b.npy --format npz --rename '.*=named'")
    assert np.load("b.npy")["named"] == 7


def refused_unless_forced(ndrt, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    refusal = ndrt(line, 2).stderr
    assert message in refusal
    assert "--force" in refusal
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert message in ndrt(f"{line} --force", quiet=False).stderr


@pytest.mark.parametrize(
    ("array", "dtype", "message"),
    [
        (np.float32([1e5, 1, 1e-9]), "float16", "2 values that float16 cannot hold (100000 would be inf)"),
        (np.float32([1, 1e-9, 0, 1e-7]), "float16", "1 value that float16 cannot hold (1e-09 would be 0)"),
        (np.float32([-1e9, 65519, 65520, np.inf, np.nan]), "float16", "2 values"),
        (np.float64([1e39, 1e-50]), "float32", "2 values"),
        (np.int32([-129, -128, 127, 128]), "int8", "2 values"),
        (np.uint64([2**63 - 1, 2**63]), "int64", "1 value"),
    ],
)
def test_convert_loses_values_only_by_force(ndrt, array, dtype, message):
    np.savez("m.npz", w=array)
    refused_unless_forced(ndrt, f"convert m.npz m.npz --dtype {dtype}", f"'w' has {message}")
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(np.load("m.npz")["w"], array.astype(dtype), strict=True)


@pytest.mark.parametrize(("dtype", "least_normal"), [("float16", 2.0**-14), ("float32", 2.0**-126)])
def test_convert_to_another_file_rounds_to_0_unless_the_whole_array_is_tiny(ndrt, dtype, least_normal):
    line = f"convert m.npz out.npz --dtype {dtype}"
    for values in ([1e-50, -least_normal], [0.0, np.inf], [least_normal / 2, 0]):
        np.savez("m.npz", w=values)
        ndrt(line)
        np.testing.assert_array_equal(np.load("out.npz")["w"], np.array(values, dtype), strict=True)
    for values in ([1e-50], [1e-50, 0.99 * least_normal, np.inf, np.nan], [1e-50, 1, 1e39]):
        np.savez("m.npz", w=values)
        refused_unless_forced(ndrt, line, "'w' has 1 value")


def test_convert_leaves_out_members_metadata_and_foreign_entries_only_by_force(ndrt):
    members = {"w.npy": samples.npy(WEIGHT), "config.json": b"{}", "note.npy": samples.npy("text")}
    Path("m.npz").write_bytes(samples.archive(members))
    listing = ndrt("inspect m.npz --stats").stdout
    assert re.search(r"\nnote +<U4 +\(\) +16 +cannot be loaded\n.*\nnot an array: config.json\n", listing)
    found = json.loads(ndrt("inspect m.npz --json").stdout)
    assert (found["other_members"], found["arrays"][1]["foreign"]) == (["config.json"], True)
    assert "'note' cannot be loaded" in ndrt("diff m.npz m.npz", 4).stderr
    ndrt("convert m.npz b.npz --select ^w")
    refused_unless_forced(ndrt, "convert m.npz b.npz", "'note' is left out")
    refused_unless_forced(ndrt, "convert m.npz m.npz --select ^w", "'config.json' is left out")
    assert list(np.load("m.npz")) == ["w"]

    nd.save("a.safetensors", nd.ones(1), metadata={"epoch": "3"})
    ndrt("convert a.safetensors b.safetensors --dtype float16")
    assert nd.ArrayFile("b.safetensors").metadata == {"epoch": "3"}
    refused_unless_forced(ndrt, "convert a.safetensors b.npz", "metadata is left out")

    Path("a.npy").write_bytes(samples.npy(WEIGHT) * 2)
    refused_unless_forced(ndrt, "convert a.npy b.npz", "what follows the end")
    Path("a.npy").write_bytes(samples.npy(WEIGHT) + b"notes")
    ndrt("convert a.npy b.npz")
    refused_unless_forced(ndrt, "convert a.npy a.npy", "what follows the end")


def test_convert_drops_arrays_of_its_source_only_by_force(ndrt):
    np.savez("x.npz", a=WEIGHT, b=WEIGHT)
    ndrt("convert x.npz x.npz --select 'a|b' --rename b=c")
    refused_unless_forced(ndrt, "convert x.npz ./x.npz --select a", "1 of its 2 arrays left out")
    assert list(np.load("x.npz")) == ["a"]


def test_convert_spoils_a_checkpoint_only_by_force_and_never_casts_its_settings(ndrt):
    def trainer_of(name, dtype="float32"):
        weight = gluon.Parameter(name, shape=(2,), dtype=dtype, init="ones")
        weight.initialize()
        return gluon.Trainer([weight], "adam", {"epsilon": 1e-30}), weight

    trainer, weight = trainer_of("w")
    with autograd.record():
        loss = weight.data() * 1e-4
    loss.backward()
    trainer.step(1)
    trainer.save_checkpoint("run.params")
    ndrt("convert run.params b.npz --rename ':w$=:v'")
    trainer_of("v")[0].load_checkpoint("b.npz")
    ndrt("convert run.params b.npz --select ^arg: --strip-prefix arg: --dtype float16")
    assert list(np.load("b.npz")) == ["w"]
    for options in ("--strip-prefix arg:", "--select '^(?!mean)'", "--rename arg:w=arg:v", "--rename :wd=:decay"):
        refused_unless_forced(ndrt, f"convert run.params b.npz {options}", "cannot be loaded by a trainer")
    ndrt("convert run.params b.params --dtype int8")
    assert Path("b.params").read_bytes() == Path("run.params").read_bytes()
    refused_unless_forced(ndrt, "convert b.params b.params --select ^arg:", "cannot be loaded by a trainer")
    refused_unless_forced(ndrt, "convert run.params b.params --dtype float16", "does not resume as it was")
    ndrt("diff run.params b.params --select '^(?!arg:)'")
    trainer_of("w", "float16")[0].load_checkpoint("b.params")


def test_a_handle_without_storage_converts_only_to_the_list_format(ndrt):
    for content in samples.samples()["mxnet"][0], samples.mxnet([samples.NONE_RECORD]):
        Path("none").write_bytes(content)
        ndrt("convert none b.params")
        assert nd.load("b.params")[-1] is None
        ndrt("diff none b.params")
        assert "has no values" in ndrt("convert none b.npz", 2).stderr


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "Exit status"),
        ("inspect", 2, "FILE is required"),
        ("inspekt a.npz", 2, "inspekt"),
        ("inspect a.npz --values x --stats", 2, "excludes"),
        ("inspect a.npz --select '('", 2, "not a regular expression"),
        ("inspect a.npz --select conv", 2, "no array's name matches 'conv'"),
        ("inspect a.npz --limit rank=1 --limit arrays=9", 4, "the limit is 1"),
        ("inspect absent", 3, "No such file"),
        (f"inspect {shlex.quote(__file__)}", 4, "not MXNet's list format"),
        ("diff a.npz a.npz --strip-prefix net_", 2, "starts with 'net_'"),
        ("convert a.npz b.pt", 2, "does not tell the format"),
        ("convert a.npz absent/b.npz", 3, "No such file"),
        ("convert a.npz b.npz --dtype flaot16", 2, "float16"),
        ("convert a.npz b.npz --select weight --dtype int8", 2, "integer arrays only"),
        ("convert a.npz b.npz --rename 'fc=$1'", 2, "cannot rename"),
        ("convert a.npz b.npz --rename fc", 2, "REGEX=REPLACEMENT"),
        ("convert a.npz b.npz --rename 'fc.*=x'", 2, "would both be named 'arg:x'"),
        ("convert a.npz b.npz --strip-prefix aux:steps", 2, "'aux:steps' would be left without a name"),
        ("convert a.npz /dev/stdout --format npz", 3, "not a regular file"),
        ("convert a.npz b.npz --names keras", 2, "expected torch"),
        ("ops sofmax", 2, "did you mean 'softmax'"),
    ],
)
def test_a_mistake_has_its_status_and_message(ndrt, line, status, message):
    result = ndrt(line, status)
    assert message in result.stderr
    assert (result.stdout, [path.name for path in Path().iterdir()]) == ("", ["a.npz"])


def test_help_ops_and_devices(ndrt, run):
    assert all(
        f"Example: ndrt {name}" in ndrt(f"{name} --help").stdout for name in ("inspect", "diff", "convert", "ops")
    )
    assert {line.split()[0] for line in ndrt("ops").stdout.splitlines()} <= {op.name for op in _core.list_ops()}
    assert re.search(r"\naxis +-1 ", ndrt("ops softmax").stdout)
    assert "cpu(0)" in ndrt("devices").stdout
    assert run(sys.executable, "-m", "ndrt", "inspect", "a.npz").stdout == ndrt("inspect a.npz").stdout


def test_long_work_shows_a_bar_at_a_terminal_and_erases_it(build, tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random(1 << 21, np.float32))
    reader, terminal = pty.openpty()
    command = [build / "bin/ndrt", "convert", tmp_path / "a.npy", tmp_path / "b.npz", "--compress"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal) as process:
        os.close(terminal)
        # Pauses make the work long on any machine.
        for _ in range(3):
            time.sleep(0.03)
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.35)
            process.send_signal(signal.SIGCONT)
    shown = b""
    with contextlib.suppress(OSError):
        while more := os.read(reader, 4096):
            shown += more
    os.close(reader)
    assert re.fullmatch(rb"(\rconverting \[#* *\] +\d+%)+\r +\r", shown)


def test_the_manuals_commands_run(ndrt, data):
    page = (Path(__file__).resolve().parents[2] / "docs/cli.md").read_text()
    Path("ner.params").symlink_to(data / "mxnet/ner_bilstm_crf.params")
    Path("det1-symbol.json").symlink_to(data / "models/mtcnn_det1/model-symbol.json")
    Path("det1-0001.params").symlink_to(data / "models/mtcnn_det1/model-0000.params")
    np.save("faces.npy", np.zeros((2, 3, 48, 48), np.float32))
    examples = re.findall(r"^\$ ndrt (.*)\n([^$`]*)", page, re.MULTILINE)
    assert examples
    for line, output in examples:
        assert ndrt(line).stdout == output


def test_no_pattern_overflows_the_stack_or_runs_without_end(run, build, tmp_path):
    nd.save(tmp_path / "long.params", {"a" * 4000: nd.ones(1)})
    script = 'ulimit -s 512; exec "$@"'
    command = ["/bin/sh", "-c", script, "sh", build / "bin/ndrt", "inspect", tmp_path / "long.params", "--select"]
    assert "1 array" in run(*command, "(" * 99 + "^(a|b)+$" + ")" * 99).stdout
    assert "too deeply nested" in run(*command, "(" * 30000 + ")" * 30000, status=2).stderr
    assert "simplify the pattern" in run(*command, r"^(a|aa)+\d", status=2).stderr


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        ("[é]", "e"),
        ("^(.)(.)", "$2$1$2$1$2$1"),
        ("[^a-z]{2}$", ""),
        (r"^\w+", "x"),
        ("é?c", "ç"),
        (r"\u00e9", "e"),
        ("(x)?$", "$1_"),
    ],
)
def test_patterns_match_characters_as_pythons_do(ndrt, pattern, replacement):
    for name in ["éclair_權重", "càfé.2è"]:
        np.savez("m.npz", **{name: WEIGHT})
        found = re.search(pattern, name)
        ndrt(f"convert m.npz m.npz --rename {shlex.quote(f'{pattern}={replacement}')}", 0 if found else 2)
        assert list(np.load("m.npz")) == [re.sub(pattern, replacement.replace("$", "\\"), name, count=1)]


def test_a_name_that_is_not_text_can_be_renamed(ndrt):
    Path("m").write_bytes(samples.mxnet([samples.dense_record(WEIGHT)], [b"caf\xe9_weight"]))
    ndrt("convert m m.npz --rename 'caf._=café_'")
    assert list(np.load("m.npz")) == ["café_weight"]


@pytest.mark.parametrize("pattern", ["arg:fc_w", "^fc.weight"])
def test_diff_selects_a_pair_by_its_name_in_either_file(ndrt, pattern):
    np.savez("b.npz", **{"fc.weight": WEIGHT, "other": WEIGHT})
    assert ndrt(f"diff a.npz b.npz --names torch --select {pattern}").stdout == "1 array (equal: 1)\n"
