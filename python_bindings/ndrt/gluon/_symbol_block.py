"""An exported model as a block."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from .. import _core, _lacks, autograd, error, model, nd, symbol
from .._core import Context, NDArray
from .._dtypes import DTypeLike, name_of
from .._files import Path, Source
from .._inference import Inference, constant_of, evaluate_loss, heads_left_out
from ..symbol import Symbol
from .block import HybridBlock, _leaves
from .parameter import Contexts, ParameterDict

# MXNet gives these the gradient of a loss, whatever comes from above.
_LOSS_OPS = ("SoftmaxOutput", "Softmax", "SVMOutput", "MakeLoss", "make_loss", "WarpCTC")


class SymbolBlock(HybridBlock):
    """A symbol's variables, apart from `inputs`, are its parameters.

    In inference it runs a `Model`, which it makes again after a parameter has changed. While autograd records or is
    in training mode, it calls the symbol's ops one by one.
    """

    @staticmethod
    def imports(
        symbol_file: Path,
        input_names: str | Sequence[str],
        param_file: Source | None = None,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> SymbolBlock:
        """From the two files of `export` or of a checkpoint. The parameters take the file's dtypes."""
        names = [input_names] if isinstance(input_names, str) else input_names
        block = SymbolBlock(symbol.load(symbol_file), [symbol.var(name) for name in names])
        if param_file is not None:
            # A checkpoint may also hold its inputs, and parameters that only its loss needs.
            unused = set(block._symbol.list_inputs()) - block.params.keys()
            block.params.load(
                param_file,
                ctx,
                allow_missing,
                ignore_extra,
                cast_dtype=True,
                dtype_source="saved",
                rename=lambda name: None if name in unused else name,
            )
        return block

    def __init__(
        self, outputs: Symbol | Sequence[Symbol], inputs: Symbol | Sequence[Symbol], params: ParameterDict | None = None
    ) -> None:
        super().__init__(params=params)
        # The parameters have the symbol's names, even inside a name scope.
        self._params = ParameterDict("", params)
        shared = None if params is None else params._native
        self._native = _core.blocks.Names(_core.blocks.State("", False, {}, self._params._native, shared))
        if problems := [leaf for leaf in _leaves((outputs, inputs)) if not isinstance(leaf, Symbol)]:
            raise error.TypeError(f"SymbolBlock: expected symbols, as from sym.load and sym.var, got {problems[0]!r}")
        self._symbol = symbol.Group(_leaves(outputs))
        variables = [variable for group in _leaves(inputs) for variable in group]
        if computed := [variable for variable in variables if variable.get_children() is not None]:
            raise error.ValueError(f"SymbolBlock: an input must be a variable, and {computed[0]} is an op's output")
        self._input_names = [str(variable.name) for variable in variables]
        self._prepare()
        self._declare_parameters()

    def _prepare(self) -> None:
        native = self._symbol._native
        self._needed = Symbol._around(native.for_inference())
        self._left_out = heads_left_out(native, self._needed.list_outputs())
        self._loss = self._symbol._find_node(lambda op, _: op in _LOSS_OPS or op.endswith("RegressionOutput"))
        self._cached: dict[Context, tuple[_core.blocks.Watch, Inference]] = {}

    def _declare_parameters(self) -> None:
        given, needed = set(self._symbol.list_inputs()).intersection(self._input_names), self._needed.list_inputs()
        if not given:
            guesses = [name for name in needed if not constant_of(name) and "weight" not in name]
            raise error.ValueError(f"SymbolBlock: the symbol has none of {self._input_names}; it has {guesses}")
        # Unless a label is among the inputs, the losses cannot be computed, and need no parameters.
        part = self._needed if given.issubset(needed) else self._symbol
        states, attrs = set(part.list_auxiliary_states()), part.attr_dict()
        for name in part.list_arguments() + part.list_auxiliary_states():
            if name in self._input_names:
                continue
            options: dict[str, Any] = {"allow_deferred_init": True, "init": constant_of(name)}
            if code := attrs.get(name, {}).get("__dtype__"):
                options["dtype"] = dict(enumerate(symbol._DTYPE_CODES)).get(int(code))
            if name in states:
                options["grad_req"] = "null"
            is_shared = self.params._shared is not None and name in self.params._shared
            self.params.get(name, **({} if is_shared else options))
        # save_parameters leaves out what all the names begin with, as MXNet's does.
        start = len(os.path.commonprefix(list(self.params)))  # noqa: RUF071 (they are no paths)
        self._reg_params.update({name[start:] or name: parameter for name, parameter in self.params.items()})

    def forward(self, *args: Any) -> Any:
        """The output, or a list if there are several. A label may be left out, after the other inputs."""
        given = list(_leaves(args))
        if given and all(isinstance(entry, Symbol) for entry in given):
            if [entry.name for entry in given] != self._input_names:
                raise error.TypeError(f"expected variables named {self._input_names}: ndrt lacks {_lacks.COMPOSING}")
            return self._symbol if len(self._symbol) == 1 else list(self._symbol)
        if not given or len(given) > len(self._input_names) or not all(isinstance(x, NDArray) for x in given):
            kinds = [type(entry).__name__ for entry in given]
            raise error.TypeError(f"expected an NDArray for each of {self._input_names}, got {kinds}")
        inputs, ctx = dict(zip(self._input_names, given, strict=False)), given[0].context
        is_plain = not (autograd.is_recording() or autograd.is_training() or any(x.is_placeholder for x in given))
        inference = self._inference_on(ctx, inputs) if is_plain else None
        outputs = self._evaluate(ctx, inputs) if inference is None else inference(inputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def _call_on_symbols(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def _arrays(self, ctx: Context, inputs: dict[str, NDArray]) -> dict[str, NDArray]:
        try:
            return {name: parameter.data(ctx) for name, parameter in self.params.items()}
        except error.DeferredInitializationError:
            self.infer_shape(*inputs.values())
            return {name: parameter.data(ctx) for name, parameter in self.params.items()}

    def infer_shape(self, *args: Any) -> None:
        """Completes the shapes of its parameters for these inputs."""
        known = dict(zip(self._input_names, _leaves(args), strict=False))
        known |= {name: entry.list_data()[0] for name, entry in self.params.items() if entry._native.is_initialized}
        likes = {name: nd.placeholder(array.shape, Context("cpu"), array.dtype) for name, array in known.items()}
        found: dict[str, NDArray] = {}
        part = self._needed if self.params.keys() <= set(self._needed.list_inputs()) else self._symbol
        _core.blocks.run_trial(lambda: found.update(part._infer(likes)[0]))
        for name, parameter in self.params.items():
            parameter.shape = found[name].shape

    def _inference_on(self, ctx: Context, inputs: dict[str, NDArray]) -> Inference | None:
        """None if another library shares a parameter's memory, since its writes cannot be seen."""
        watch, inference = self._cached.get(ctx, (None, None))
        if watch is not None and watch.is_unchanged():
            return inference
        self._cached.pop(ctx, None)
        arrays = self._arrays(ctx, inputs)
        watch = _core.blocks.Watch([parameter._native for parameter in self.params.values()], ctx)
        if not watch.is_unchanged():
            return None
        inference = Inference(self._symbol._native, arrays, self._input_names, ctx)
        self._cached[ctx] = watch, inference
        return inference

    def _evaluate(self, ctx: Context, inputs: dict[str, NDArray]) -> list[NDArray]:
        if self._loss and autograd.is_recording():
            raise error.Error(
                f"SymbolBlock: ndrt lacks the gradient of {self._loss}; take the output before it from "
                "get_internals(), and use a loss of Gluon's"
            )
        parameters = self._arrays(ctx, inputs)
        arrays = parameters | inputs | _core.Model.convert_integer_inputs(self._needed._native, parameters, inputs)
        outputs = self._needed._native.evaluate(arrays)
        for position, head in self._left_out.items():
            outputs.insert(position, evaluate_loss(head, arrays, ctx))
        return outputs

    def cast(self, dtype: DTypeLike) -> None:
        """As in MXNet, BatchNorm's parameters stay float32 beside a half type."""
        nodes, narrow = self._needed._native.nodes, name_of(dtype) in ("float16", "bfloat16")
        kept = {nodes[node][1] for op, _, _, inputs in nodes if narrow and "BatchNorm" in op for node, _ in inputs[1:]}
        others = ParameterDict()
        others.update({name: parameter for name, parameter in self.params.items() if name not in kept})
        others.cast(dtype)
        for name in kept & self.params.keys():
            self.params[name].cast("float32")

    def export(self, path: Path, epoch: int = 0, remove_amp_cast: bool = True) -> None:
        """Writes PATH-symbol.json and PATH-0000.params."""
        states = set(self._symbol.list_auxiliary_states())
        arrays = {name: parameter.list_data()[0].detach() for name, parameter in self.params.items()}
        aux_params = {name: arrays.pop(name) for name in list(arrays) if name in states}
        is_whole = set(self._symbol.list_inputs()) <= {*self.params, *self._input_names}
        model.save_checkpoint(path, epoch, self._symbol if is_whole else self._needed, arrays, aux_params)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(\n{self._symbol} : {len(self._input_names)} -> {len(self._symbol)}\n)"

    def __getstate__(self) -> dict[str, Any]:
        derived = ("_needed", "_left_out", "_loss", "_cached")
        return {name: value for name, value in super().__getstate__().items() if name not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._prepare()
