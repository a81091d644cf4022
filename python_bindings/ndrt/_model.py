"""A network that is ready for inference. docs/models.md gives the rules."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _core, _files, autograd, error, nd
from ._core import Context, NDArray
from ._dtypes import DTypeLike
from .graph import Graph

Names = str | Iterable[str] | None


def _options(
    ctx: Context | None,
    outputs: Names,
    dtype: DTypeLike,
    inputs: Names,
    memory_limit: int | None,
    cuda_graphs: bool,
) -> _core.ModelOptions:
    def listed(names: Names) -> list[str]:
        return [] if names is None else [names] if isinstance(names, str) else list(names)

    return _core.ModelOptions(
        nd._context(ctx), listed(outputs), dtype, listed(inputs), memory_limit, cuda_graphs=bool(cuda_graphs)
    )


def _as_array(values: Any, name: str) -> NDArray:
    """It keeps the dtype and the memory of a NumPy array. A list gives float32, as in `nd.array`."""
    if isinstance(values, NDArray):
        return values
    from . import _numpy

    if isinstance(values, _numpy.NUMPY_ARRAY):
        return _numpy.source_of_copy(values)
    if isinstance(values, list | tuple | int | float):
        return nd.array(values, Context("cpu"))
    raise error.TypeError(f"model: expected an ndrt or NumPy array for {name!r}, got {type(values).__name__}")


def _example(values: Any, name: str, ctx: Context | None) -> NDArray:
    """A placeholder for a trace. NumPy's float64 stands for float32, as in `nd.array`."""
    array = _as_array(values, name)
    if array is values:
        return nd.placeholder(array.shape, ctx or array.context, array._dtype_name)
    return nd.placeholder(array.shape, ctx, array._dtype_name.replace("float64", "float32"))


def _read_symbol(source: Any) -> _core.Symbol:
    if isinstance(source, str | os.PathLike):
        return _core.Symbol.load(source)
    if hasattr(source, "read"):
        return _core.Symbol.parse(source.read())
    if isinstance(source, bytes | bytearray | memoryview):
        return _core.Symbol.parse(bytes(source))
    raise error.TypeError(f"model: expected the symbol as a path, bytes or an open file, got {type(source).__name__}")


def _parameters_of(function: Any, graph: Graph) -> dict[str, NDArray]:
    """A block's arrays on the contexts that its trace used."""
    contexts = {array.context for array in graph.captured.values()}
    arrays: dict[str, NDArray] = {}
    for name, parameter in function.collect_params().items() if hasattr(function, "collect_params") else ():
        with contextlib.suppress(error.Error):  # One that the trace did not reach may have no values.
            arrays.update((name, array) for array in parameter.list_data() if array.context in contexts)
    return arrays


class Model:
    """Call it with its inputs, by name or by position, for a list of its outputs. Threads may share one."""

    def __init__(
        self,
        symbol: Any,
        params: Mapping[str, Any],
        ctx: Context | None = None,
        *,
        outputs: Names = None,
        dtype: DTypeLike = None,
        inputs: Names = None,
        memory_limit: int | None = None,
        cuda_graphs: bool = True,
    ) -> None:
        """From a symbol, and copies of its parameters. Their names may start with "arg:" or "aux:"."""
        native = getattr(symbol, "_native", symbol)
        if not isinstance(native, _core.Symbol) or not isinstance(params, Mapping):
            given = f"{type(symbol).__name__} and {type(params).__name__}"
            raise error.TypeError(f"model: expected a symbol and a dict of arrays, got {given}; Model.load takes files")
        arrays = {name: _as_array(values, name) for name, values in params.items() if values is not None}
        options = _options(ctx, outputs, dtype, inputs, memory_limit, cuda_graphs)
        self._core = _core.Model.from_arrays(native, arrays, options)

    @classmethod
    def _around(cls, native: Any) -> Model:
        model = cls.__new__(cls)
        model._core = native
        return model

    @classmethod
    def load(
        cls,
        symbol: Any,
        params: _files.Source,
        ctx: Context | None = None,
        *,
        outputs: Names = None,
        dtype: DTypeLike = None,
        inputs: Names = None,
        memory_limit: int | None = None,
        cuda_graphs: bool = True,
    ) -> Model:
        """From NAME-symbol.json and NAME-0000.params. Each may be a path, the file's bytes or an open file.

        `outputs` are names such as "fc1_output". With `dtype` float16, the layers compute in that.
        """
        options = _options(ctx, outputs, dtype, inputs, memory_limit, cuda_graphs)
        return cls._around(_core.Model.from_file(_read_symbol(symbol), _files.open_native(params), options))

    @classmethod
    def trace(
        cls,
        function: Callable[..., Any],
        /,
        *inputs: Any,
        ctx: Context | None = None,
        dtype: DTypeLike = None,
        memory_limit: int | None = None,
        cuda_graphs: bool = True,
        **named_inputs: Any,
    ) -> Model:
        """From a block or a function of ops, with the values that its parameters have now. See `Graph.trace`.

        Inputs that have no names are called data, or data0, data1 and so on. It runs where they are, or on `ctx`.
        """
        names = ["data"] if len(inputs) == 1 else [f"data{i}" for i in range(len(inputs))]
        arrays = [_example(values, name, ctx) for name, values in zip(names, inputs, strict=True)]
        named = {name: _example(values, name, ctx) for name, values in named_inputs.items()}
        with autograd.pause():
            graph = Graph.trace(function, *arrays, **named)
        captured = _parameters_of(function, graph)
        options = _options(None, None, dtype, None, memory_limit, cuda_graphs)
        return cls._around(_core.Model.from_graph(graph._native, [*names, *named], captured, options))

    @property
    def input_names(self) -> list[str]:
        return self._core.input_names

    @property
    def output_names(self) -> list[str]:
        return self._core.output_names

    @property
    def input_dtypes(self) -> list[str]:
        """What each input is converted to, or float32 if it may have any dtype."""
        return self._core.input_dtypes

    @property
    def context(self) -> Context:
        return self._core.context

    @property
    def parameters(self) -> dict[str, NDArray]:
        """The arrays that `graph` captures, which must not be written to."""
        return self._core.parameters

    def _by_name(self, inputs: tuple[Any, ...], named: dict[str, Any]) -> dict[str, NDArray]:
        if inputs:
            names = self._core.input_names
            if len(inputs) > len(names):
                raise error.TypeError(f"model: expected the inputs {names}, got {len(inputs)} by position")
            if twice := named.keys() & names[: len(inputs)]:
                raise error.TypeError(f"model: the input {min(twice)!r} is given by position and by name")
            named.update(zip(names, inputs, strict=False))
        return {name: _as_array(values, name) for name, values in named.items()}

    def __call__(self, /, *inputs: Any, **named_inputs: Any) -> list[NDArray]:
        return self._core.run(self._by_name(inputs, named_inputs))

    def graph(self, /, *inputs: Any, **named_inputs: Any) -> Graph:
        """Its ops for inputs like these, which may be placeholders, before they are optimised."""
        names = self.input_names
        native = self._core.graph(self._by_name(inputs, named_inputs))
        return Graph(native, names, (...,) * len(names), [...] * len(native.outputs))

    def value_names(self, /, *inputs: Any, **named_inputs: Any) -> list[str]:
        """For each value of that graph, the name of the symbol's node that gave it, or an empty one."""
        return self._core.value_names(self._by_name(inputs, named_inputs))

    def describe_plan(self, /, *inputs: Any, **named_inputs: Any) -> str:
        """The steps that it takes for inputs like these, a line for each."""
        return self._core.describe_plan(self._by_name(inputs, named_inputs))

    def save(self, symbol: _files.Path, params: _files.Path) -> None:
        """Writes the two files, which MXNet 1.9.1 runs."""
        self._core.save(symbol, params)

    def __repr__(self) -> str:
        return f"<Model {self.input_names} -> {self.output_names} @{self.context}>"

    def __reduce__(self) -> Any:
        raise error.TypeError("a Model cannot be pickled or copied; threads may share one, and a process can load one")
