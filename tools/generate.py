"""Writes the reference pages and the records' type stubs. The tests fail while one is out of date."""

from collections.abc import Sequence
from pathlib import Path

import cpp_reference
import python_reference
from ndrt import _array, _core, _ops, _records
from ndrt._signatures import Argument, Field, Signature, is_method, public_names, without_annotations

ROOT = Path(__file__).resolve().parent.parent

STUB_HEAD = """\
# Written by `./dev generate`, from the registry.

from collections.abc import Callable, Sequence
from typing import Any, Literal, SupportsIndex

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
also a method of `NDArray`, and `arange` and `full` take MXNet's Python arguments.
"""

CLASS_STUB_HEAD = """\
# Written by `./dev generate`, from the records.

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from ndrt._core import Context, NDArray
from ndrt._dtypes import DTypeLike
from ndrt._signatures import IndicesLike, ShapeLike
from ndrt.gluon.parameter import InitLike, Parameter, ParameterDict
"""

CLASS_REFERENCE_HEAD = """\
# Layer and optimizer reference

`./dev generate` writes this page from the records. The guides to [blocks](gluon.md), [training](training.md) and
[initializers](parameters.md#initializers) have the rules that the classes of a kind share, and their C++ form.
The other classes are in the [Python](python_reference.md) and [C++](cpp_reference.md) references.
"""


def docstring(text: str) -> str:
    return '    """' + text.replace("\n", "\n    ").replace("    \n", "\n") + '"""\n'


def declare(name: str, signature: Signature, as_method: bool = False) -> str:
    arguments = [str(argument) for argument in signature.arguments]
    if as_method:
        return f"    def {name}({', '.join(['self', *arguments[1:]])}) -> {signature.result}: ...\n"
    return f"def {name}({', '.join(arguments)}) -> {signature.result}:\n{docstring(signature.doc())}"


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


def class_stubs(classes: Sequence[_records.Constructor]) -> str:
    parents = {entry.made.__bases__[0] for entry in classes}
    bases = {f"from {parent.__module__} import {parent.__name__}\n" for parent in parents}
    text = CLASS_STUB_HEAD + "".join(sorted(bases))
    for constructor in classes:
        made = constructor.made
        text += f"\nclass {made.__name__}({made.__bases__[0].__name__}):\n{docstring(made.__doc__ or '')}"
        text += "".join(f"    {line}\n" for line in constructor.members(constructor))
        text += f"    def __init__({', '.join(['self', *map(str, constructor.arguments)])}) -> None: ...\n"
    return f"{text}\n__all__ = {[entry.made.__name__ for entry in classes]}\n"


def call_text(name: str, arguments: Sequence[Argument]) -> str:
    return f"`{name}({without_annotations(arguments)})`"


def table(heading: str, fields: Sequence[Field]) -> str:
    text = f"\n| {heading} | Type | Meaning |\n|---|---|---|\n" if fields else ""
    for name, doc, kind, choices, *_ in fields:
        text += f"| `{name}` | {', '.join(f'`{choice}`' for choice in choices) or kind} | {doc} |\n"
    return text


def describe(op: _core.Op) -> str:
    signature = Signature(op)
    text = f"\n## {op.name}\n\n{call_text(op.name, signature.inputs + signature.fields)}\n\n{op.doc}\n"
    if op.aliases:
        text += f"\nAlso named {', '.join(f'`{alias}`' for alias in op.aliases)}.\n"
    return text + table("Attribute", op.fields)


def describe_class(constructor: _records.Constructor) -> str:
    record = constructor.record
    text = f"\n### {record.name}\n\n{call_text(record.name, constructor.arguments)}\n\n{record.doc}\n"
    return text + table("Argument", record.fields)


def files() -> dict[Path, str]:
    """Those that come from the package. The C++ reference needs Clang."""
    package = ROOT / "python_bindings"
    written = {
        ROOT / "docs" / "ops.md": REFERENCE_HEAD + "".join(map(describe, _core.list_ops())),
        ROOT / "docs" / "python_reference.md": python_reference.page(),
        package / "ndrt" / "_ops.pyi": stubs(),
    }
    reference = CLASS_REFERENCE_HEAD
    for module in sorted({entry.made.__module__ for entry in _records.CONSTRUCTORS}):
        classes = [entry for entry in _records.CONSTRUCTORS if entry.made.__module__ == module]
        *folders, name = module.split(".")
        written[package.joinpath(*folders, f"_{name}.pyi")] = class_stubs(classes)
        reference += f"\n## {module}\n" + "".join(map(describe_class, classes))
    return written | {ROOT / "docs" / "classes.md": reference}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
    (ROOT / "docs" / "cpp_reference.md").write_text(cpp_reference.page(ROOT))
