"""The extension's type stubs are those that it would give today."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def stubs_in(package):
    return {path.name: path.read_text() for path in package.glob("_core/*.pyi")}


def test_the_stubs_are_up_to_date(run, tmp_path):
    run(sys.executable, ROOT / "tools" / "stubs.py", tmp_path)
    assert stubs_in(ROOT / "python_bindings" / "ndrt") == stubs_in(tmp_path), "run ./dev generate"
