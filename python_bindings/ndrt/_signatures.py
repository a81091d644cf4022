"""Writes a Python function for each record of the registry. The stubs and the manual use the same text."""

import functools
import keyword
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CodeType, FunctionType
from typing import Any, Literal, NamedTuple, SupportsIndex

from . import _core
from ._dtypes import DTypeLike

_ANNOTATIONS = {
    "boolean": "bool | int",
    "integer": "int",
    "real": "float",
    "number": "float",
    "text": "str",
    "shape": "ShapeLike | None",
    "integers": "Sequence[SupportsIndex | None] | SupportsIndex | None",
    "reals": "Sequence[float | None] | float | None",
    "dtype": "DTypeLike",
    "context": "Context",
}
ShapeLike = SupportsIndex | Sequence[SupportsIndex]
IndicesLike = Any
"""An NDArray, a NumPy array or a list."""
Field = tuple[str, str, str, list[str], bool, bool, object]
"""Its name, doc, kind and choices, whether it may be None, whether it is required, and its default."""


class Argument(NamedTuple):
    name: str
    annotation: str
    default: str | None = None
    doc: str = ""
    star: str = ""

    def __str__(self) -> str:
        return f"{self.star}{self.name}: {self.annotation}" + ("" if self.default is None else f" = {self.default}")


def without_annotations(arguments: Sequence[Argument]) -> str:
    return ", ".join(star + name + (f"={default}" if default else "") for name, _, default, _, star in arguments)


class Arguments:
    """Makes the arguments of one function, in order."""

    fields: list[Argument]

    def __init__(self, taken: set[str]) -> None:
        self._taken = taken
        self._after_default = False

    def _argument(self, name: str, annotation: str, default: str | None, doc: str = "") -> Argument:
        name = re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)
        while name in self._taken or keyword.iskeyword(name):
            name += "_"
        self._taken.add(name)
        # Python has no place for a required argument after an optional one. The op refuses the None.
        if default is None and self._after_default:
            default = "None"
        self._after_default |= default is not None
        if default == "None" and not annotation.endswith(("None", "InitLike")):
            annotation += " | None"
        return Argument(name, annotation, default, doc)

    def _field(
        self, name: str, doc: str, kind: str, choices: list[str], optional: bool, required: bool, default: object
    ) -> Argument:
        annotation = f"Literal{choices}" if kind == "choice" else _ANNOTATIONS[kind]
        if name.endswith("_initializer"):
            annotation = "InitLike"
        elif optional and not annotation.endswith("None"):
            annotation += " | None"
        return self._argument(name, annotation, None if required else repr(default), doc)

    def describe(self, doc: str) -> str:
        described = "".join(f"\n{field.name}: {field.doc}" for field in self.fields)
        return f"{doc}\n{described}".strip()


@functools.cache
def _compiled(source: str) -> CodeType:
    """Most ops have the same arguments as some other."""
    return compile(source, "<made>", "exec")


def compile_function(
    title: str, arguments: Sequence[Argument], returns: str, result: str, names: Mapping[str, Any]
) -> FunctionType:
    """A function that returns the expression `result`. Tracebacks show `title`."""
    scope = {**_NAMES_IN_SIGNATURES, **names}
    exec(_compiled(f"def made({without_annotations(arguments)}):\n return {result}"), scope)
    function: FunctionType = scope["made"]
    # Set afterwards, since compiling them would slow the import down.
    annotations = {entry.name: entry.annotation for entry in arguments if entry.annotation}
    function.__annotations__ = annotations | {"return": returns}
    function.__module__, _, function.__name__ = title.rpartition(".")
    function.__qualname__ = function.__name__
    function.__code__ = function.__code__.replace(co_name=function.__name__, co_filename=f"<{title}>")
    return function


class Signature(Arguments):
    """In MXNet's order: the inputs, the attributes, `out`, and the `name` that eager code ignores."""

    def __init__(self, op: _core.Op) -> None:
        super().__init__(taken={"out", "name", "_call", "_unpack"})
        self.op = op
        self.inputs = [self._input(*entry) for entry in op.inputs]
        self.fields = [self._field(*entry) for entry in op.fields]
        out = "NDArray | Sequence[NDArray]" if op.several_outputs else "NDArray"
        self.arguments = [
            *self.inputs,
            *self.fields,
            Argument("out", f"{out} | None", "None"),
            Argument("name", "str | None", "None"),
        ]
        mutates = any(entry[3] for entry in op.inputs)
        self.result = "Any" if op.several_outputs or mutates else "NDArray"

    def _input(self, name: str, optional: bool, variadic: bool, _: bool, index: bool, number: bool) -> Argument:
        annotation = "IndicesLike" if index else "NDArray | float" if number else "NDArray"
        if not variadic:
            return self._argument(name, annotation, "None" if optional else None)
        argument = self._argument(name, annotation, None)._replace(default=None, star="*")
        self._after_default = False
        return argument._replace(annotation=f"{annotation} | Sequence[NDArray]")

    def doc(self) -> str:
        return self.describe(self.op.doc) or self.op.name

    def make_function(self) -> Callable[..., Any]:
        inputs = [f"*_unpack({entry.name})" if entry.star else entry.name for entry in self.inputs]
        passed = ", ".join(["out", *(field.name for field in self.fields), *inputs])
        title, names = f"ndrt.nd.{self.op.name}", {"_call": self.op.call}
        function = compile_function(title, self.arguments, self.result, f"_call({passed})", names)
        function.__doc__ = self.doc()
        return function


def _unpack(arrays: tuple[Any, ...]) -> Sequence[Any]:
    return arrays[0] if len(arrays) == 1 and isinstance(arrays[0], list | tuple) else arrays


def public_names(op: _core.Op) -> Iterator[str]:
    return (name for name in [op.name, *op.aliases] if not name.startswith("_"))


def is_method(op: _core.Op) -> bool:
    """Whether `x.op(...)` stands for `nd.op(x, ...)`, unless NDArray has a member of that name."""
    takes_one = len(op.inputs) == 1 and not op.inputs[0][2]
    is_function_only = op.name in {"activation", "cast", "dropout", "full_like", "l2_normalization", "stop_gradient"}
    return (takes_one and not is_function_only) or op.name in {
        "broadcast_like",
        "dot",
        "pick",
        "reshape_like",
        "slice_like",
        "take",
    }


_NAMES_IN_SIGNATURES = {
    "_unpack": _unpack,
    "inf": math.inf,
    "nan": math.nan,
    "Any": Any,
    "Context": _core.Context,
    "DTypeLike": DTypeLike,
    "IndicesLike": IndicesLike,
    "Literal": Literal,
    "NDArray": _core.NDArray,
    "Sequence": Sequence,
    "ShapeLike": ShapeLike,
    "SupportsIndex": SupportsIndex,
}
