"""A model's graph, as NAME-symbol.json holds it. It can be read, looked into, cut and written, but not composed."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from . import _core, _lacks, error, nd
from ._core import Context, NDArray
from ._dtypes import DTypeLike, name_of
from ._files import Path

__all__ = ["Group", "Symbol", "Variable", "fromjson", "load", "load_json", "var"]
__path__: list[str] = []  # MXNet has a package here.

Shape = tuple[int, ...]
_Entry = tuple[int, int]  # A node, and one of its outputs.
_DTYPE_CODES = ("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool")


class _File:
    """All the nodes that were read together. The symbols that are cut from them share it."""

    def __init__(self, native: _core.Symbol) -> None:
        self.native = native

    @functools.cached_property
    def nodes(self) -> list[tuple[str, str, dict[str, str], list[_Entry]]]:
        return self.native.nodes

    @functools.cached_property
    def outputs(self) -> dict[int, list[_Entry]]:
        outputs: dict[int, list[_Entry]] = {}
        for entry in self.native.internals().heads:
            outputs.setdefault(entry[0], []).append(entry)
        return outputs


def _refuse_composing(*args: Any, **kwargs: Any) -> NoReturn:
    raise error.TypeError(f"ndrt lacks {_lacks.COMPOSING}")


class Symbol:
    """Some outputs of a graph. It never changes. Get one from `load`, and others from it."""

    def __init__(self, file: _File, heads: Iterable[_Entry]) -> None:
        self._file = file
        self._heads = list(heads)

    @classmethod
    def _around(cls, native: _core.Symbol) -> Symbol:
        return cls(_File(native), native.heads)

    @functools.cached_property
    def _native(self) -> _core.Symbol:
        return self._file.native.select_heads(self._heads)

    def _only_node(self) -> int | None:
        nodes = {node for node, _ in self._heads}
        return nodes.pop() if len(nodes) == 1 else None

    def _needed_nodes(self) -> Iterator[int]:
        """In MXNet's order: depth first, each after its inputs."""
        seen: set[int] = set()
        stack = [(-1, iter(self._heads))]
        while stack:
            node = next((node for node, _ in stack[-1][1] if node not in seen), None)
            if node is not None:
                seen.add(node)
                stack.append((node, iter(self._file.nodes[node][3])))
            elif (finished := stack.pop()[0]) >= 0:
                yield finished

    def _find_node(self, test: Callable[[str, dict[str, str]], bool]) -> str | None:
        """Describes the first node whose op and attributes pass the test."""
        nodes = map(self._file.nodes.__getitem__, self._needed_nodes())
        return next((f"node {name!r} ({op})" for op, name, attrs, _ in nodes if op and test(op, attrs)), None)

    @property
    def name(self) -> str | None:
        """None for a group of several nodes."""
        node = self._only_node()
        return None if node is None else self._file.nodes[node][1]

    def list_attr(self) -> dict[str, str]:
        node = self._only_node()
        return {} if node is None else dict(self._file.nodes[node][2])

    def attr(self, key: str) -> str | None:
        return self.list_attr().get(key)

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """The attributes of every node that has some, by its name."""
        return {name: attrs for _, name, attrs, _ in self._native.nodes if attrs}

    def list_outputs(self) -> list[str]:
        return self._native.list_outputs()

    def list_arguments(self) -> list[str]:
        return self._native.list_arguments()

    def list_auxiliary_states(self) -> list[str]:
        return self._native.list_auxiliary_states()

    def list_inputs(self) -> list[str]:
        """The arguments and the auxiliary states."""
        return [name for op, name, _, _ in map(self._file.nodes.__getitem__, self._needed_nodes()) if not op]

    def get_internals(self) -> Symbol:
        """A group of every output of every node."""
        return Symbol(self._file, (entry for node in self._needed_nodes() for entry in self._file.outputs[node]))

    def get_children(self) -> Symbol | None:
        """A group of what the heads read, or None for variables."""
        nodes = dict.fromkeys(node for node, _ in self._heads)
        children = [entry for node in nodes for entry in self._file.nodes[node][3]]
        return Symbol(self._file, children) if children else None

    def __len__(self) -> int:
        return len(self._heads)

    def __iter__(self) -> Iterator[Symbol]:
        return (Symbol(self._file, [head]) for head in self._heads)

    def __getitem__(self, index: int | str | slice) -> Symbol:
        """An output, by position or by its name in `list_outputs`, or a group for a slice."""
        if isinstance(index, str):
            index = self._position_of(index)
        heads = self._heads[index] if isinstance(index, slice) else [self._heads[index]]
        return Symbol(self._file, heads)

    def _position_of(self, name: str) -> int:
        names = self.list_outputs()
        if names.count(name) > 1:
            raise error.ValueError(f"{names.count(name)} outputs are named {name!r}; take one by its position")
        if name not in names:
            import difflib

            hints = "".join(f"; did you mean {hint!r}?" for hint in difflib.get_close_matches(name, names, 1))
            raise error.ValueError(f"there is no output {name!r}{hints or '; get_internals() has the inner ones'}")
        return names.index(name)

    def _infer(self, known: Mapping[str, NDArray]) -> tuple[dict[str, NDArray], list[NDArray]]:
        """Placeholders for the variables and the heads. It finds those that are not `known` from their ops."""
        nodes, variables = self._native.nodes, {}

        def keep(position: int, outputs: list[NDArray]) -> None:
            if not nodes[position][0]:
                variables[nodes[position][1]] = outputs[0]

        return variables, self._native.evaluate(dict(known), keep, True)

    def infer_shape(self, /, *args: Shape | None, **kwargs: Shape) -> tuple[Any, Any, Any]:
        """The shapes of the arguments, the outputs and the auxiliary states, from those of the inputs.

        If those are too few, it warns and gives three Nones.
        """
        if args and kwargs:
            raise error.ValueError("infer_shape: expected the shapes by position or by name, not both")
        arguments, states = self.list_arguments(), self.list_auxiliary_states()
        shapes: Mapping[str, Shape | None] = kwargs if kwargs else dict(zip(arguments, args, strict=False))
        if unknown := shapes.keys() - {*arguments, *states}:
            raise error.KeyError(f"infer_shape: the symbol has no argument {min(unknown)!r}")
        known = {name: nd.placeholder(shape, Context("cpu")) for name, shape in shapes.items() if shape is not None}
        try:
            variables, heads = self._infer(known)
        except error.DeferredInitializationError as cause:
            import warnings

            warnings.warn(f"infer_shape: {cause}", stacklevel=2)
            return None, None, None
        in_order = [variables[name] for name in arguments], heads, [variables[name] for name in states]
        return tuple([array.shape for array in arrays] for arrays in in_order)  # type: ignore[return-value]

    def tojson(self, remove_amp_cast: bool = True) -> str:
        return self._native.to_json()

    def save(self, fname: Path, remove_amp_cast: bool = True) -> None:
        """A save that fails leaves the old file whole."""
        self._native.save(fname)

    def __repr__(self) -> str:
        return f"<Symbol {self.name or 'group [' + ', '.join(str(head.name) for head in self) + ']'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return load_json, (self.tojson(),)

    def __deepcopy__(self, memo: object = None) -> Symbol:
        return self

    __copy__ = __deepcopy__

    __call__ = __neg__ = __abs__ = __lt__ = __le__ = __gt__ = __ge__ = __pow__ = __rpow__ = _refuse_composing
    __add__ = __sub__ = __mul__ = __truediv__ = __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _refuse_composing

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            _lacks.refuse(f"{__name__}.Symbol", name)


def load(fname: Path) -> Symbol:
    """It accepts ops that ndrt lacks, so that the part before them can be cut out."""
    return Symbol._around(_core.Symbol.load(fname))


def load_json(json_str: str | bytes) -> Symbol:
    return Symbol._around(_core.Symbol.parse(json_str))


fromjson = load_json


def var(
    name: str, attr: Mapping[str, str] | None = None, shape: Shape | None = None, *, dtype: DTypeLike = None
) -> Symbol:
    """A variable, by which a `SymbolBlock` is told of an input."""
    attrs = dict(attr or {})
    if shape is not None:
        attrs["__shape__"] = str(tuple(shape))
    if dtype is not None and name_of(dtype) in _DTYPE_CODES:
        attrs["__dtype__"] = str(_DTYPE_CODES.index(name_of(dtype)))
    node = {"op": "null", "name": name, "attrs": attrs, "inputs": []}
    return load_json(json.dumps({"nodes": [node], "arg_nodes": [0], "heads": [[0, 0, 0]]}))


Variable = var


def Group(symbols: Iterable[Symbol]) -> Symbol:
    """The outputs of all of them. They must have been cut from one loaded symbol."""
    parts: Sequence[Symbol] = list(symbols)
    if not parts or not all(isinstance(part, Symbol) for part in parts):
        raise error.TypeError(f"Group: expected a list of symbols, got {parts!r}")
    if any(part._file is not parts[0]._file for part in parts):
        raise error.ValueError(f"Group: the symbols come from several loads, and ndrt lacks {_lacks.COMPOSING}")
    return Symbol(parts[0]._file, (head for part in parts for head in part._heads))


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        _lacks.refuse(__name__, name)
