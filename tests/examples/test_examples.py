"""The examples, and the manual's code, which is taken from them."""

import re
from pathlib import Path

import list_format
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def only(device):
    """An environment in which `device` is the best context."""
    return {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}


def test_quickstart_does_the_main_job(run, device, only, tmp_path):
    text = run("quickstart", env=only, cwd=tmp_path).stdout
    first, loss, gradient, _, last = text.split("\n== ")
    assert f"Initialized on {device}(0)" in first
    assert loss.endswith(f"<NDArray 2 @{device}(0)>\n")
    assert "nan" not in loss + gradient
    assert first.splitlines()[-3] in last
    assert str(list_format.read(tmp_path / "ocr.params")["ocr_weight"]) in last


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


def test_ctc_from_file_explains_a_wrong_file(run, tmp_path):
    list_format.write(tmp_path / "x", [np.zeros(3)])
    assert "there is no array named" in run("ctc_from_file", tmp_path / "x", status=2).stderr
    assert "usage" in run("ctc_from_file", status=2).stderr


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_the_manual_shows_only_code_that_the_tests_run_and_links_that_exist(page):
    def squeeze(text):
        return " ".join(text.split())

    patterns = ["examples/**/*.c*", "tests/**/*.cpp", "ops/**/*.cpp", "ops/**/*.h"]
    sources = [squeeze(path.read_text()) for pattern in patterns for path in ROOT.glob(pattern)]
    for block in re.findall(r"```cpp\n(.*?)```", page.read_text(), re.DOTALL):
        assert any(squeeze(block) in source for source in sources), block
    for link in re.findall(r"\w`?\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists(), link
