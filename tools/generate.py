"""Writes the op reference and the ops' type stubs from the registry. The tests fail while either is out of date."""

from pathlib import Path

from ndrt import _array, _core, _ops
from ndrt._signatures import Signature, is_method, public_names

ROOT = Path(__file__).resolve().parent.parent

STUB_HEAD = """\
# Written by `./dev generate`, from the registry.

from collections.abc import Callable, Sequence
from typing import Any, Literal

from ._core import Context, NDArray
from ._dtypes import DTypeLike
from ._signatures import IndicesLike, ShapeLike

WRAPPED: frozenset[str]
methods: dict[str, Callable[..., Any]]
"""

REFERENCE_HEAD = """\
# Op reference

`./dev generate` writes this page from the registry. Each op is a function of `ndrt.nd` in Python, and runs by name
through `ndrt::invoke` in C++ and `ndrt_invoke` in C. In Python all of them also take `out`, an op with one input is
also a method of `NDArray`, and `arange`, `full` and `slice` take MXNet's Python arguments.
"""


def declare(name: str, signature: Signature, as_method: bool = False) -> str:
    arguments = [str(argument) for argument in signature.arguments]
    if as_method:
        return f"    def {name}({', '.join(['self', *arguments[1:]])}) -> {signature.result}: ...\n"
    doc = signature.doc().replace("\n", "\n    ").replace("    \n", "\n")
    return f'def {name}({", ".join(arguments)}) -> {signature.result}:\n    """{doc}"""\n'


def stubs() -> str:
    text, methods, exported = STUB_HEAD, "", []
    for op in _core.list_ops():
        signature = Signature(op)
        first, *others = public_names(op)
        text += "\n" + declare(first, signature) + "".join(f"{alias} = {first}\n" for alias in others)
        exported += [name for name in public_names(op) if name not in _ops.WRAPPED]
        if is_method(op) and op.name not in vars(_array.Members):
            methods += declare(op.name, signature, as_method=True)
    return f"{text}\nclass _Methods:\n{methods}\n__all__ = {exported}\n"


def describe(op: _core.Op) -> str:
    signature = Signature(op)
    arguments = ", ".join(
        f"{entry.star}{entry.name}" + ("" if entry.default is None else f"={entry.default}")
        for entry in signature.inputs + signature.fields
    )
    text = f"\n## {op.name}\n\n`{op.name}({arguments})`\n\n{op.doc}\n"
    if op.aliases:
        text += f"\nAlso named {', '.join(f'`{alias}`' for alias in op.aliases)}.\n"
    if op.fields:
        text += "\n| Attribute | Type | Meaning |\n|---|---|---|\n"
    for name, doc, kind, choices, *_ in op.fields:
        text += f"| `{name}` | {', '.join(f'`{choice}`' for choice in choices) or kind} | {doc} |\n"
    return text


def files() -> dict[Path, str]:
    reference = REFERENCE_HEAD + "".join(map(describe, _core.list_ops()))
    return {ROOT / "docs" / "ops.md": reference, ROOT / "python_bindings" / "ndrt" / "_ops.pyi": stubs()}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
