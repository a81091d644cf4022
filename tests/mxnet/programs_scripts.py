"""The scripts in scripts/, which are written as tutorials are. For MXNet, only their imports change."""

import contextlib
import io
import os
import re
import tempfile
from pathlib import Path

import numpy as np

SCRIPTS = Path(__file__).resolve().parent / "scripts"


def run(mx, name):
    """The decimal numbers that it prints."""
    source = re.sub(r"^(import|from) ndrt\b", rf"\1 {mx.__name__}", (SCRIPTS / name).read_text(), flags=re.MULTILINE)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as undo:
        undo.callback(os.chdir, Path.cwd())
        os.chdir(folder)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(source, name, "exec"), {"__name__": "__main__"})
    return [np.array(re.findall(r"-?\d+\.\d+|\bnan\b|\binf\b", printed.getvalue()), float)]


FAMILIES = {"scripts": (run, sorted(path.name for path in SCRIPTS.glob("*.py")))}
