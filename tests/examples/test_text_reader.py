"""The text reader: trained in Python, exported, and run in C++."""

import re
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "examples/text_reader"


def test_the_reader_learns_to_read_and_gives_the_same_text_in_cpp(run, only, tmp_path):
    env = only | {"OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    text = run(sys.executable, FOLDER / "train.py", env=env, cwd=tmp_path).stdout
    assert float(re.search(r"([\d.]+)% of 1000 fresh lines", text)[1]) >= 95
    lines = run("read_lines", tmp_path, env=only).stdout
    assert lines == (tmp_path / "lines.txt").read_text()
    assert len(set(lines.split())) > 990


def test_read_lines_explains_a_wrong_folder(run, tmp_path):
    assert "cannot read" in run("read_lines", tmp_path, status=2).stderr
    assert "usage" in run("read_lines", status=2).stderr
