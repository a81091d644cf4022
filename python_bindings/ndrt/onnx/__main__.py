"""Converts a model that MXNet exported to ONNX."""

import argparse
import contextlib
from pathlib import Path

from .. import error
from .._model import Model
from ..context import cpu
from . import export


def _split(text: str) -> tuple[str, str]:
    name, equals, value = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected an input's name and '=' first, got {text!r}")
    return name, value


def _shape(text: str) -> tuple[str, list[int | str]]:
    name, value = _split(text)
    words = [word.strip() for word in value.strip().strip("()[]").rstrip(", ").split(",")]
    if not all(word.isdecimal() or word.isidentifier() for word in words):
        raise argparse.ArgumentTypeError(f"expected numbers and names, as in data=N,3,224,224; got {text!r}")
    return name, [int(word) if word.isdecimal() else word for word in words]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ndrt.onnx", description=__doc__)
    parser.add_argument("symbol", help="NAME-symbol.json")
    parser.add_argument("params", help="NAME-0000.params")
    parser.add_argument("target", help="the ONNX file to write")
    for flag, parse, form, meaning in (
        ("--shape", _shape, "INPUT=N,3,224,224", "an input's shape, in which a name is a variable extent"),
        ("--input-dtype", _split, "INPUT=DTYPE", "an input's dtype, such as int32 for tokens"),
        ("--output", str, "NAME", "an output, such as fc1_output; by default the heads"),
    ):
        parser.add_argument(flag, type=parse, action="append", default=[], metavar=form, help=f"{meaning} (repeatable)")
    parser.add_argument("--dtype", help="what float32 is computed in, such as float16")
    given = parser.parse_args()
    for flag, pairs in (("--shape", given.shape), ("--input-dtype", given.input_dtype)):
        if len(dict(pairs)) < len(pairs):
            parser.error(f"{flag} names an input twice")
    for source in (given.symbol, given.params):
        with contextlib.suppress(OSError):
            if Path(source).samefile(given.target):
                parser.error(f"nothing was written, since the ONNX file would replace {source!r}")
    try:
        model = Model.load(given.symbol, given.params, ctx=cpu(), outputs=given.output or None, dtype=given.dtype)
        export(model, given.target, dict(given.shape), dtypes=dict(given.input_dtype))
    except (error.Error, ModuleNotFoundError) as cause:
        parser.exit(1, f"ndrt.onnx: {cause}\n")


if __name__ == "__main__":
    main()
