"""Writes the type stubs of the extension `ndrt._core`, with nanobind's stubgen. The tests fail while they are stale.

A binding says what a Python object holds with `nb::typed` or `nb::sig`. Its argument is another folder to write to.
"""

import importlib.util
import re
import sys
from pathlib import Path

from nanobind import stubgen

BINDINGS = Path(__file__).resolve().parent.parent / "python_bindings"

HEAD = """\
# Written by `./dev generate`, from the extension.
# mypy: disable-error-code="no-untyped-def, override, type-arg"

import typing
"""


def write(package: Path) -> None:
    # The package's own code would add its members to the extension's classes, so only the extension is run.
    spec = importlib.util.find_spec("ndrt")
    assert spec is not None, "put the build's python folder on PYTHONPATH"
    sys.modules["ndrt"] = importlib.util.module_from_spec(spec)
    importlib.import_module("ndrt._core")

    for stub in package.glob("_core/*.pyi"):
        stub.unlink()
    options = ["--quiet", "--recursive", "--include-private", "--exclude-values", "--module=ndrt._core"]
    stubgen.main([*options, f"--pattern-file={BINDINGS / 'stub_patterns.txt'}", f"--output-dir={package}"])
    for stub in package.glob("_core/*.pyi"):
        # A result of type `object` could not be used without a cast.
        stub.write_text(HEAD + re.sub(r"-> object\b", "-> typing.Any", stub.read_text()))


if __name__ == "__main__":
    write(Path(sys.argv[1]) if sys.argv[1:] else BINDINGS / "ndrt")
