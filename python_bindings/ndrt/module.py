"""MXNet's `Module`, for inference. A `Model` does the work."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _lacks, autograd, error, init, metric, model, nd
from ._core import Context, NDArray
from ._dtypes import name_of
from ._files import Path
from ._inference import Inference, constant_of
from .gluon.parameter import Contexts, InitLike, _contexts
from .io import DataBatch, DataDesc
from .symbol import Shape, Symbol

__all__ = ["Module"]
__path__: list[str] = []  # MXNet has a package here.

Params = Mapping[str, NDArray] | None
Shapes = Iterable[DataDesc | tuple[str, Shape]]


def _descriptions(shapes: Shapes) -> list[DataDesc]:
    return [entry if isinstance(entry, DataDesc) else DataDesc(*entry) for entry in shapes]


def _trains_differently(op: str, attrs: Mapping[str, str]) -> bool:
    if op.startswith("BatchNorm") or op.endswith("SyncBatchNorm"):
        return attrs.get("use_global_stats", "False").lower() not in ("true", "1")
    if op in ("Dropout", "RNN"):
        return bool(attrs.get("p", "0.5" if op == "Dropout" else "0").strip("0."))
    return attrs.get("act_type") == "rrelu"


class Module:
    """Give it shapes with `bind` and parameters with `set_params`, and then call `forward` or `predict`.

    Any later batch may have other shapes. Labels may be left out.
    """

    def __init__(
        self,
        symbol: Symbol,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: Any = None,
        context: Contexts = None,
        work_load_list: Any = None,
        fixed_param_names: Any = None,
        state_names: Sequence[str] | None = None,
    ) -> None:
        if not isinstance(symbol, Symbol):
            raise error.TypeError(f"Module: expected a symbol, as from sym.load, got {type(symbol).__name__}")
        contexts = list(dict.fromkeys(_contexts(context))) or [Context("cpu")]
        if len(contexts) > 1:
            raise error.ValueError(f"Module: ndrt lacks splitting a batch over {contexts}; make a Module for each")
        if state_names:
            raise error.ValueError("Module: ndrt lacks state_names; list the states in data_names, and pass them")
        self.symbol, self._context = symbol, contexts[0]
        self.data_names, self.label_names = list(data_names or ()), list(label_names or ())
        self.output_names = symbol.list_outputs()
        self._aux_names, arguments = symbol.list_auxiliary_states(), symbol.list_arguments()
        if unknown := [name for name in self.data_names if name not in arguments]:
            inputs = [name for name in arguments if constant_of(name) is None and not name.endswith("weight")]
            raise error.ValueError(f"Module: the symbol has no input {unknown[0]!r}; give data_names from {inputs}")
        self._param_names = [name for name in arguments if name not in self.data_names + self.label_names]
        self._mode_dependent = symbol._find_node(_trains_differently)
        self.binded = self.for_training = self.params_initialized = False
        self._data_shapes: list[DataDesc] = []
        self._label_shapes: list[DataDesc] | None = None
        self._params: dict[str, NDArray] = {}
        self._inference: Inference | None = None
        self._outputs: list[NDArray] | None = None

    @staticmethod
    def load(prefix: Path, epoch: int, load_optimizer_states: bool = False, **kwargs: Any) -> Module:
        """From PREFIX-symbol.json and PREFIX-0000.params. `kwargs` are the constructor's."""
        if load_optimizer_states:
            raise error.ValueError(f"Module.load: ndrt lacks {_lacks.TRAINING}")
        symbol, arg_params, aux_params = model.load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module.set_params(arg_params, aux_params)
        return module

    def save_checkpoint(self, prefix: Path, epoch: int) -> None:
        model.save_checkpoint(prefix, epoch, self.symbol, *self.get_params())

    def save_params(self, fname: Path) -> None:
        nd.save(fname, model._tagged(*self.get_params()))

    def load_params(self, fname: Path) -> None:
        self.set_params(*model._untagged(fname))

    def _require(self, params: bool = False) -> None:
        if not self.binded:
            raise error.Error("call the module's bind first")
        if params and not self.params_initialized:
            raise error.Error("call the module's set_params first")

    @property
    def data_shapes(self) -> list[DataDesc]:
        self._require()
        return self._data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        self._require()
        return self._label_shapes

    @property
    def output_shapes(self) -> list[tuple[str, Shape]]:
        self._require()
        inputs = self._placeholders()
        outputs = self._run(inputs) if self.params_initialized else self.symbol._infer(inputs)[1]
        return [(name, output.shape) for name, output in zip(self.output_names, outputs, strict=True)]

    def _placeholders(self) -> dict[str, NDArray]:
        descriptions = self._data_shapes + (self._label_shapes or [])
        return {entry.name: nd.placeholder(entry.shape, self._context, entry.dtype) for entry in descriptions}

    def bind(
        self,
        data_shapes: Shapes,
        label_shapes: Shapes | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Module | None = None,
        grad_req: Any = "write",
    ) -> None:
        """`for_training` is only what `is_train` defaults to. It takes the parameters of a `shared_module`."""
        if inputs_need_grad:
            raise error.ValueError(f"bind: ndrt lacks {_lacks.TRAINING}")
        if self.binded and not force_rebind:
            warnings.warn("the module is bound already; set force_rebind to bind it again", stacklevel=2)
            return
        self._set_shapes(data_shapes, label_shapes)
        self.binded, self.for_training = True, for_training
        if shared_module is not None:
            self.set_params(*shared_module.get_params())

    def reshape(self, data_shapes: Shapes, label_shapes: Shapes | None = None) -> None:
        self._require()
        self._set_shapes(data_shapes, label_shapes)

    def _set_shapes(self, data_shapes: Shapes, label_shapes: Shapes | None) -> None:
        data = _descriptions(data_shapes)
        if sorted(names := [entry.name for entry in data]) != sorted(self.data_names):
            raise error.ValueError(f"the module's data_names are {self.data_names}, but the shapes are of {names}")
        self._data_shapes, self._label_shapes = data, _descriptions(label_shapes) if label_shapes else None

    def get_params(self) -> tuple[dict[str, NDArray], dict[str, NDArray]]:
        """Copies of the arguments and of the auxiliary states, on the CPU."""
        if not self.params_initialized:
            raise error.Error("call the module's set_params first")
        arg_params, aux_params = (
            {name: self._params[name].copyto(Context("cpu")) for name in names if name in self._params}
            for names in (self._param_names, self._aux_names)
        )
        return arg_params, aux_params

    def set_params(
        self,
        arg_params: Params,
        aux_params: Params,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """It copies those that the symbol has. One that is still missing at `forward` is an error there."""
        self.init_params(None, arg_params or {}, aux_params or {}, allow_missing, force_init)

    def init_params(
        self,
        initializer: InitLike = '["uniform", {"scale": 0.01}]',
        arg_params: Params = None,
        aux_params: Params = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """`set_params`, with `initializer` for the weights that are not given."""
        if self.params_initialized and not force_init:
            warnings.warn("the module has parameters already; set force_init to replace them", stacklevel=2)
            return
        given, names = {**(arg_params or {}), **(aux_params or {})}, self._param_names + self._aux_names
        params = {name: nd.array(given[name], Context("cpu")).detach() for name in names if name in given}
        needed = Symbol._around(self.symbol._native.for_inference())
        missing = [name for name in needed.list_inputs() if name not in params and name not in self.data_names]
        missing = [name for name in missing if name not in self.label_names]
        if missing and not allow_missing and (arg_params is not None or initializer is None):
            raise error.KeyError(f"the parameters lack {missing}, and the module's data_names are {self.data_names}")
        if missing and initializer is not None:
            self._require()
            likes = needed._infer(self._placeholders())[0]
            for name in missing:
                params[name] = nd.zeros(likes[name].shape, Context("cpu"), likes[name].dtype)
                init.create(constant_of(name) or initializer)(name, params[name])
        self._params, self._inference, self.params_initialized = self._params | params, None, True

    def _convert_params(self) -> None:
        """As in MXNet, float32 data is computed in float32 unless the graph says otherwise, whatever was saved."""
        names_dtype = self.symbol._find_node(lambda _, attrs: attrs.get("dtype", "float32") != "float32")
        if not names_dtype and all(name_of(entry.dtype) == "float32" for entry in self._data_shapes):
            reals = {name: array for name, array in self._params.items() if "float" in array._dtype_name}
            self._params |= {name: array.astype("float32", copy=False) for name, array in reals.items()}

    def _run(self, inputs: Mapping[str, NDArray]) -> list[NDArray]:
        if self._inference is None:
            self._convert_params()
            self._inference = Inference(self.symbol._native, self._params, self.data_names, self._context)
            self._params = self._inference.parameters
        with autograd.pause():
            return self._inference(inputs)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """`data_batch` is a `DataBatch`, or anything with a list of arrays as its `data`, in the order of `bind`."""
        self._require(params=True)
        self._outputs = None
        if self._mode_dependent and (self.for_training if is_train is None else is_train):
            raise error.Error(
                f"forward: in training mode, {self._mode_dependent} would give other results, and ndrt lacks "
                "training through Module; pass is_train=False, or for_training=False to bind"
            )
        data = data_batch.data
        if not isinstance(data, list | tuple) or len(data) != len(self._data_shapes):
            names = [entry.name for entry in self._data_shapes]
            raise error.ValueError(
                f"forward: expected a batch whose `data` is a list with an array for each of {names}"
            )
        described = self._data_shapes
        if [array.shape for array in data] != [entry.shape for entry in described]:
            described = _descriptions(getattr(data_batch, "provide_data", None) or described)
        pairs = list(zip(described, data, strict=True))
        pairs += zip(self._label_shapes or (), getattr(data_batch, "label", None) or (), strict=False)
        inputs = {entry.name: self._converted(array, entry.dtype) for entry, array in pairs}
        self._outputs = self._run(inputs)
        shapes = [DataDesc(entry.name, array.shape, entry.dtype, entry.layout) for entry, array in pairs]
        self._data_shapes, self._label_shapes = shapes[: len(data)], shapes[len(data) :] or self._label_shapes

    def _converted(self, array: Any, dtype: Any) -> NDArray:
        return array.astype(dtype, copy=False) if isinstance(array, NDArray) else nd.array(array, self._context, dtype)

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """Those of the last `forward`. The next one leaves them as they are."""
        if self._outputs is None:
            raise error.Error("get_outputs: call the module's forward first")
        return [output if merge_multi_context else [output] for output in self._outputs]

    def iter_predict(
        self, eval_data: Any, num_batch: int | None = None, reset: bool = True
    ) -> Iterator[tuple[list[NDArray], int, Any]]:
        """For each batch of an iterator: its outputs less the padding, its number, and the batch."""
        if reset:
            eval_data.reset()
        for number, batch in enumerate(itertools.islice(eval_data, num_batch)):
            self.forward(batch, is_train=False)
            pad = getattr(batch, "pad", 0)
            yield [output[:-pad] if pad else output for output in self.get_outputs()], number, batch

    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
    ) -> Any:
        """The outputs for all the batches of an iterator, or the first output for one array."""
        if hasattr(eval_data, "shape"):
            self.forward(DataBatch([eval_data]), is_train=False)
            return self.get_outputs()[0]
        batches = [outputs for outputs, _, _ in self.iter_predict(eval_data, num_batch, reset)]
        if not batches or not merge_batches:
            return batches
        merged = [nd.concatenate(parts) for parts in zip(*batches, strict=True)]
        return merged[0] if len(merged) == 1 and not always_output_list else merged

    def update_metric(self, eval_metric: metric.EvalMetric, labels: Sequence[NDArray]) -> None:
        """Counts the outputs of the last `forward`."""
        self._count(eval_metric, labels, self.get_outputs())

    def _count(self, eval_metric: metric.EvalMetric, labels: Sequence[NDArray], outputs: list[NDArray]) -> None:
        names = [entry.name for entry in self._label_shapes or ()]
        by_name = dict(zip(names if len(names) == len(labels) else map(str, range(len(labels))), labels, strict=True))
        eval_metric.update_dict(by_name, dict(zip(self.output_names, outputs, strict=True)))

    def score(
        self, eval_data: Any, eval_metric: Any, num_batch: int | None = None, *, reset: bool = True
    ) -> list[tuple[str, Any]]:
        """A metric's names and values over the batches of an iterator, less their padding."""
        scorer = metric.create(eval_metric)
        scorer.reset()
        for outputs, _, batch in self.iter_predict(eval_data, num_batch, reset):
            pad = getattr(batch, "pad", 0)
            self._count(scorer, [label[:-pad] if pad else label for label in batch.label or ()], outputs)
        return scorer.get_name_value()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            _lacks.refuse(f"{__name__}.Module", name)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        _lacks.refuse(__name__, name)
