"""The tutorials, run as they are written, give the output that they show. tests/install covers their installing."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def follow(run, build, device, only, tmp_path):
    """Does what a page says in a stand-in for a clone, which has the examples and the tests' own build."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/default").symlink_to(build)
    env = only | {"PATH": f"{build / 'bin'}:{os.environ['PATH']}"}

    def shell(setup, command):
        script = "\n".join([*setup, re.sub(r"^python\b", shlex.quote(sys.executable), command)])
        return run("/bin/sh", "-ec", script, env=env, cwd=tmp_path).stdout

    def follow(page):
        (start,) = blocks(page, "sh")
        setup = [line for line in start.splitlines() if not line.startswith(("./dev ", "cmake ", "pip install "))]
        script = tmp_path / "page.py"
        script.write_text("\n".join(blocks(page, "python")))
        printed = shell(setup, f"python {shlex.quote(str(script))}").replace(f"@{device}(0)", "@cpu(0)")
        shown = blocks(page, "text")
        assert shown
        assert re.search(".*".join(map(re.escape, shown)), printed, re.DOTALL), printed

        # These come last, since they may take the script's files.
        for entry in "".join(blocks(page, "console")).split("$ ")[1:]:
            command, _, output = entry.partition("\n")
            found = shell(setup, command)
            assert found == output or not output, command
        return printed

    return follow


def test_scripting_in_cpp(follow, tmp_path):
    follow("tutorial_cpp.md")
    assert (tmp_path / "circle.safetensors").exists()


def test_bringing_an_mxnet_model_back_to_life(follow, tmp_path):
    import onnxruntime

    follow("tutorial_mxnet.md")
    folder = tmp_path / "examples/mxnet_model"
    session = onnxruntime.InferenceSession(folder / "strokes4.onnx")
    assert session.run(None, {"data": np.eye(20, dtype="float32")[None, None, ::-1].copy()})[0].argmax() == 3


def test_training_and_decoding_with_ctc(follow):
    printed = follow("tutorial_ctc.md")
    first, *_, last = map(float, re.findall(r"loss (\S+)", printed))
    assert 20 < first < 45
    assert 0.5 < last < 2
    assert re.findall(r"(\w+): frames", printed) == ["the", "hot", "cat", "sat"]
    path = printed.splitlines()[-1]
    assert re.sub(r"(.)\1+", r"\1", path).replace("-", "") == "the hot cat sat"
