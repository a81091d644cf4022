"""The examples, and the manual's code, which is taken from them."""

import os
import re
import sys
from pathlib import Path

import list_format
import numpy as np
import pytest
import small_model

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize(
    "command", [["quickstart"], [sys.executable, ROOT / "examples/quickstart.py"]], ids=["c++", "python"]
)
@pytest.mark.parametrize("blas", ["1", "0"])
def test_quickstart_does_the_main_job(run, device, only, tmp_path, command, blas):
    text = run(*command, env=only | {"NDRT_BLAS": blas}, cwd=tmp_path).stdout
    first, loss, gradient, _, last = text.split("\n== ")
    assert f"Initialized on {device}(0)" in first
    assert loss.endswith(f"<NDArray 2 @{device}(0)>\n")
    assert "nan" not in loss + gradient
    assert first.splitlines()[-3] in last
    assert str(list_format.read(tmp_path / "ocr.params")["ocr_weight"]) in last


@pytest.mark.parametrize(
    "command", [["print_parameters"], [sys.executable, ROOT / "examples/print_parameters.py"]], ids=["c++", "python"]
)
def test_a_net_prints_its_parameters_as_mxnet_does_and_exits_cleanly(run, repeat, only, command):
    assert repeat(lambda _: run(*command, env=only).stdout) == {
        "sequential0_ (\n"
        "  Parameter sequential0_lstm0_l0_i2h_weight (shape=(12, 0), dtype=float32)\n"
        "  Parameter sequential0_lstm0_l0_h2h_weight (shape=(12, 3), dtype=float32)\n"
        "  Parameter sequential0_lstm0_l0_i2h_bias (shape=(12,), dtype=float32)\n"
        "  Parameter sequential0_lstm0_l0_h2h_bias (shape=(12,), dtype=float32)\n"
        ")\n"
    }


def test_the_tour_prints_the_same_numbers_on_each_device(run, device, only, tmp_path):
    text = run("tour", env=only, cwd=tmp_path).stdout
    assert text.startswith("ocr_ (\n  Parameter ocr_weight (shape=(28, 64), dtype=float32)\n)\n")
    assert text.endswith(f"<NDArray 28x64 @{device}(0)>\n")
    on_cpu = run("tour", env={"CUDA_VISIBLE_DEVICES": ""}, cwd=tmp_path).stdout
    numbers = [np.array(re.findall(r"-?\d+\.\d*(?:e[-+]\d+)?", output), float) for output in (text, on_cpu)]
    assert len(numbers[0]) == 2 + 36
    np.testing.assert_allclose(*numbers, rtol=1e-4, atol=1e-4)


def test_ctc_from_file_matches_pytorch_on_real_speech(run, device, data):
    text = run("ctc_from_file", data / "ctc" / "speech_batch.params", device).stdout
    assert f"<NDArray 138x32x17 @{device}(0)>" in text
    assert float(re.search(r"total loss (\S+)", text)[1]) == pytest.approx(0.929048, abs=1e-4)
    assert [float(found) < 1e-5 for found in re.findall(r"the file's \w+: (\S+)", text)] == [True, True]


def test_the_custom_op_adds_a_transposed_array(run, device, only):
    text = run("custom_op", env=only).stdout
    a, b = np.full((3, 2), 10, np.float32), np.arange(6, dtype=np.float32).reshape(2, 3).T
    for expected in (a + b, (a - b) ** 2, 2 * (a - b)):
        assert f"\n{expected}\n<NDArray 3x2 @{device}(0)>" in text


def test_the_c_program_computes_on_its_own_memory_stream_and_pool(run, device, only, tmp_path):
    text = run("embed_c", env=only, cwd=tmp_path).stdout
    scores = np.array([[0, 1, 2], [3, 3, 3]], np.float32).T
    softmax = np.exp(scores) / np.exp(scores).sum(0)
    assert f"own memory: {softmax[0, 0]:.4f} {softmax[0, 1]:.4f}" in text
    assert f"loaded:\n{2 * scores}\n" in text
    assert "a mistake: unknown op 'sofmax'; did you mean 'softmax'?" in text
    if device == "gpu":
        assert "blocks from our pool: 1" in text
        replayed = re.findall(r"\d\.\d+", text.split("by the graph:")[1])
        np.testing.assert_allclose(np.array(replayed, float), softmax.ravel(), rtol=1e-5)


def test_the_pytorch_extension_reads_a_transposed_tensor(run, device, only, tmp_path):
    # PyTorch builds with the ninja beside the interpreter, and warns about a toolkit that it will not use.
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = only | {"TORCH_EXTENSIONS_DIR": str(tmp_path), "PATH": path}
    result = run(
        sys.executable, ROOT / "examples/torch_extension/run.py", ROOT / "runtime/include", env=env, quiet=False
    )
    assert result.stdout == f"{device.replace('gpu', 'cuda')} [[10.0, 13.0], [11.0, 14.0], [12.0, 15.0]]\n"


def test_ctc_from_file_explains_a_wrong_file(run, tmp_path):
    list_format.write(tmp_path / "x", [np.zeros(3)])
    assert "there is no array named" in run("ctc_from_file", tmp_path / "x", status=2).stderr
    assert "usage" in run("ctc_from_file", status=2).stderr


PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# test_tutorials.py runs the others.
PAGES_WITH_PYTHON = [page for page in PAGES if "```python" in page.read_text() and "tutorial" not in page.name]


@pytest.mark.parametrize("page", PAGES_WITH_PYTHON, ids=lambda page: page.name)
def test_the_manuals_python_runs(run, page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)))
    assert run(sys.executable, script, cwd=tmp_path).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_shows_only_code_that_the_tests_run_and_links_that_exist(page):
    def squeeze(text):
        return " ".join(text.split())

    patterns = ["examples/**/*.c*", "examples/**/CMakeLists.txt", "tests/**/*.cpp"]
    patterns += [f"{folder}/**/*.{kind}" for folder in ("ops", "gluon") for kind in ("cpp", "h")]
    sources = [squeeze(path.read_text()) for pattern in patterns for path in ROOT.glob(pattern)]
    for block in re.findall(r"```(?:cpp|c|cmake)\n(.*?)```", page.read_text(), re.DOTALL):
        assert any(squeeze(block) in source for source in sources), block
    for link in re.findall(r"\w`?\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists(), link


def test_each_link_to_a_heading_finds_it():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    known = {page: anchors(page) for page in PAGES}
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([\w./]+\.md)?#(.+?)\)", page.read_text())]
    assert len(links) > 50
    assert [
        (page.name, target, anchor)
        for page, target, anchor in links
        if anchor not in known[(page.parent / (target or page.name)).resolve()]
    ] == []


def test_the_readme_lists_every_page():
    tables = (ROOT / "README.md").read_text().partition("## Manual")[2]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in tables] == []


def test_each_promise_names_a_test_that_exists():
    sources = "".join(
        path.read_text() for pattern in ("*.py", "*.cpp", "*.cu") for path in ROOT.glob(f"tests/**/{pattern}")
    )
    named = re.findall(r"`(test_\w+|[A-Z]\w*[a-z]\w*)`", (ROOT / "docs/reliability.md").read_text())
    assert len(named) > 30
    assert [name for name in named if not re.search(rf"(def|TEST(_[FP])?\(\w+,)\s+{name}\b", sources)] == []


def test_read_text_reads_the_lines_as_mxnet_does(run, only, data):
    folder = data / "models" / "cnocr_densenet_gru"
    expected = [row.split("\t")[1] for row in (folder / "expected.tsv").read_text().splitlines()[1:]]
    assert run("read_text", folder, env=only).stdout.splitlines() == expected


def test_read_text_drops_repeats_unsure_frames_and_padding(run, only, tmp_path):
    # Each column of an image is one frame's probabilities.
    nodes = [
        ("turn", "transpose", ["data"], {"axes": "(3, 0, 1, 2)"}),
        ("rows", "Reshape", ["turn"], {"shape": "(-1, 3)"}),
    ]
    (tmp_path / "model-symbol.json").write_text(small_model.symbol_json(nodes, ["rows"]))
    list_format.write(tmp_path / "model-0000.params", [])
    a, b, unsure = [0.1, 0.8, 0.1], [0.1, 0.1, 0.8], [0.1, 0.5, 0.4]
    frames = np.array([[a, a, unsure, a, b], [b, unsure, a, b, b]], np.float32)
    np.savez(tmp_path / "io.npz", **{"in:data": frames.transpose(0, 2, 1)[:, None]})
    (tmp_path / "classes.txt").write_text("a\r\nß")
    (tmp_path / "expected.tsv").write_text("width\n20\n13\n")
    assert run("read_text", tmp_path, env=only).stdout == "aaß\nßa\n"
    assert "cannot read" in run("read_text", tmp_path / "absent", status=2).stderr
