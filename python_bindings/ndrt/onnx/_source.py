"""What is exported: a model or a function, with the shapes and dtypes of its inputs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import autograd, error, nd
from .._core import Context, NDArray, current_context
from .._dtypes import DTypeLike
from .._model import Model, _parameters_of
from ..gluon import Block
from ..graph import Graph


def _extent(name: str, given: Any) -> int | str:
    if isinstance(given, str) and given:
        return given
    if hasattr(given, "__index__") and operator.index(given) > 0:
        return operator.index(given)
    raise error.ValueError(
        f"export: input '{name}' has the extent {given!r}; expected a positive number, or a name such as 'N'"
    )


class Source:
    def __init__(
        self,
        model: Model | Callable[..., Any],
        shapes: Mapping[str, Sequence[int | str]],
        dtypes: Mapping[str, DTypeLike],
    ) -> None:
        if not callable(model):
            raise error.TypeError(f"export: expected a Model, a block or a function, got {type(model).__name__}")
        if not isinstance(shapes, Mapping) or not all(isinstance(shape, list | tuple) for shape in shapes.values()):
            raise error.TypeError("export: expected the shapes by name, such as {'data': ('N', 3, 224, 224)}")
        names = model.input_names if isinstance(model, Model) else list(shapes)
        if missing := [name for name in names if name not in shapes]:
            raise error.ValueError(f"export: there is no shape for {missing}; the inputs are {names}")
        if unknown := [name for name in (*shapes, *dtypes) if name not in names]:
            raise error.ValueError(f"export: {unknown} are not among the inputs, which are {names}")
        self._model, self._dtypes = model, dict(dtypes)
        self.shapes = {name: [_extent(name, extent) for extent in shapes[name]] for name in names}
        self.variables = list({x: None for shape in self.shapes.values() for x in shape if isinstance(x, str)})
        self.output_names: list[str] = []
        self.layer_dtype = "float32"
        if isinstance(model, Model):
            self.output_names, self.layer_dtype = model.output_names, model._core.dtype
            self._dtypes = dict(zip(names, model._core.input_dtypes, strict=True)) | self._dtypes

    def _context(self) -> Context:
        if isinstance(self._model, Model):
            return self._model.context
        parameters = self._model.collect_params().values() if isinstance(self._model, Block) else ()
        return next((parameter.list_ctx()[0] for parameter in parameters), current_context())

    def parameters(self, graph: Graph) -> Mapping[str, NDArray]:
        """They give their names to the file's constants."""
        return self._model.parameters if isinstance(self._model, Model) else _parameters_of(self._model, graph)

    def _inputs(self, sizes: Mapping[str, int]) -> dict[str, NDArray]:
        context = self._context()
        return {
            name: nd.placeholder(
                [sizes[x] if isinstance(x, str) else x for x in shape], context, self._dtypes.get(name)
            )
            for name, shape in self.shapes.items()
        }

    def trace(self, sizes: Mapping[str, int]) -> Graph:
        if isinstance(self._model, Model):
            return self._model.graph(**self._inputs(sizes))
        with autograd.pause(train_mode=False):
            return Graph.trace(self._model, *self._inputs(sizes).values())

    def value_names(self, sizes: Mapping[str, int]) -> dict[int, str]:
        """Of the symbol's nodes that gave the values of that trace."""
        names = self._model._core.value_names(self._inputs(sizes)) if isinstance(self._model, Model) else []
        return {number: name for number, name in enumerate(names) if name}
