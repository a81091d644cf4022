"""For a model with the dtype float16: as in its plan, layers compute in that, and sensitive ops get float32 back."""

from collections.abc import Sequence

from ._call import Call
from ._values import Value

_LAYERS = {"batch_dot", "convolution", "deconvolution", "dot", "fully_connected", "matmul", "recurrent", "rnn"}
# These stay in float16 if all their inputs are in it.
_OF_ALL = {"add", "add_n", "concat", "stack"}
# These if their first is.
_OF_FIRST = """LeakyReLU activation adaptive_avg_pooling batch_norm bilinear_resize clip copy expand_dims flatten flip
    leaky_relu pooling relu reshape reshape_like slice slice_axis slice_like spatial_crop split squeeze subscript
    swapaxes transpose upsampling"""


def _in_half(x: Value | None) -> Value | None:
    """The float16 value that `x` is a cast of, or else `x`."""
    source = x.step.inputs[0] if x and x.step and x.step.op == "Cast" and x.dtype == "float32" else None
    if x is None or source is None or source.dtype != "float16":
        return x
    source.extents = x.extents
    return source


def lowered_inputs(call: Call, inputs: Sequence[Value | None]) -> list[Value | None] | None:
    """The inputs for a node that is to compute in float16, or None if it is not."""
    if call.dtype != "float32" or not inputs or call.attrs.get("pool_type") in ("sum", "lp"):
        return None
    halves = [_in_half(x) for x in inputs]
    if call.op in _LAYERS:
        return halves
    data = halves if call.op in _OF_ALL else halves[:1] if call.op in _OF_FIRST.split() else []
    return halves if data and all(x and x.dtype == "float16" for x in data) else None
