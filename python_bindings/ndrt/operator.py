"""MXNet's way to write an op in Python, which `nd.Custom` calls. New code can derive from `autograd.Function`."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from . import autograd, error, nd
from ._core import Context, NDArray

__all__ = ["CustomOp", "CustomOpProp", "register"]

Arrays = Sequence[NDArray]


class CustomOp:
    """Derive from it, and `assign` to each of `out_data` in `forward`, and to each of `in_grad` in `backward`."""

    def forward(self, is_train: bool, req: Sequence[str], in_data: Arrays, out_data: Arrays, aux: Arrays) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def backward(
        self, req: Sequence[str], out_grad: Arrays, in_data: Arrays, out_data: Arrays, in_grad: Arrays, aux: Arrays
    ) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define backward")

    def assign(self, dst: NDArray, req: str, src: Any) -> None:
        """`req` is "write", "inplace", "add" or "null"."""
        if isinstance(src, NDArray):
            src = src.as_in_context(dst.context)
        if req != "null":
            dst[...] = dst + src if req == "add" else src


class CustomOpProp:
    """Describes a CustomOp. Its `__init__` gets the further keywords of the call, as strings."""

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> Sequence[str]:
        return ["data"]

    def list_outputs(self) -> Sequence[str]:
        return ["output"]

    def list_auxiliary_states(self) -> Sequence[str]:
        return []

    def infer_shape(self, in_shape: list[Any]) -> Sequence[Any]:
        """The shapes of the arguments, of the outputs and of the states."""
        return in_shape, in_shape[:1] * len(self.list_outputs()), []

    def infer_type(self, in_type: list[Any]) -> Sequence[Any]:
        """The same for the dtypes."""
        return in_type, in_type[:1] * len(self.list_outputs()), in_type[:1] * len(self.list_auxiliary_states())

    def create_operator(self, ctx: Context, in_shapes: list[Any], in_dtypes: list[Any]) -> CustomOp:
        raise NotImplementedError(f"{type(self).__name__} must define create_operator")


_BY_NAME: dict[str, type[CustomOpProp]] = {}
_Class = TypeVar("_Class", bound=type[CustomOpProp])


def register(reg_name: str) -> Callable[[_Class], _Class]:
    """A decorator for a CustomOpProp, whose op is then `nd.Custom(..., op_type=reg_name)`."""

    def add(prop_cls: _Class) -> _Class:
        _BY_NAME[reg_name] = prop_cls
        return prop_cls

    return add


class _Call(autograd.Function):
    def __init__(self, prop: CustomOpProp, states: Arrays) -> None:
        self._prop, self._states = prop, states

    def forward(self, *inputs: NDArray) -> list[NDArray]:
        ctx, dtypes = inputs[0].context, [x.dtype for x in inputs]
        # As in MXNet, no array is 0-d.
        arguments = [x if x.ndim else x.reshape(1) for x in inputs]
        shapes = [list(x.shape) for x in arguments]
        wanted, out_shapes, *_ = self._prop.infer_shape(shapes)
        if list(map(tuple, wanted)) != [x.shape for x in arguments]:
            raise error.ValueError(f"Custom: {type(self._prop).__name__} expects shapes {wanted}, got {shapes}")
        outputs = [
            nd.zeros(shape, ctx, dtype)
            for shape, dtype in zip(out_shapes, self._prop.infer_type(dtypes)[1], strict=True)
        ]
        self._op = self._prop.create_operator(ctx, shapes, dtypes)
        self._shapes = [x.shape for x in inputs]
        with ctx:
            self._op.forward(autograd.is_training(), ["write"] * len(outputs), arguments, outputs, self._states)
        self.save_for_backward(*arguments, *outputs)
        return outputs

    def backward(self, *output_grads: NDArray) -> list[NDArray]:
        saved, count = list(self.saved_tensors), len(self._shapes)
        grads = [nd.zeros_like(x) for x in saved[:count]]
        with saved[0].context:
            self._op.backward(["write"] * count, list(output_grads), saved[:count], saved[count:], grads, self._states)
        return [grad if shape else grad[0] for grad, shape in zip(grads, self._shapes, strict=True)]


def _call(given: Arrays, op_type: str, keywords: dict[str, Any]) -> Any:
    if op_type not in _BY_NAME:
        raise error.KeyError(f"Custom: no op is registered as '{op_type}'; decorate its class with operator.register")
    named = {key: value for key, value in keywords.items() if isinstance(value, NDArray)}
    options: dict[str, Any] = {key: str(value) for key, value in keywords.items() if key not in named}
    prop = _BY_NAME[op_type](**options)
    count = len(prop.list_arguments())
    names = [*prop.list_arguments(), *prop.list_auxiliary_states()]
    if count == 0 or len(given) > len(names) or named.keys() != set(names[len(given) :]):
        raise error.TypeError(f"Custom: '{op_type}' takes the arrays {names}, of which one at least is an argument")
    arrays = [*given, *(named[name] for name in names[len(given) :])]
    outputs = _Call(prop, arrays[count:])(*arrays[:count])
    return outputs[0] if len(outputs) == 1 else list(outputs)
