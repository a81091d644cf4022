"""`nd.contrib`: the ops that MXNet keeps apart from the others."""

from typing import Any, NoReturn

from . import _ops
from ._composites import Name, Out
from ._control_flow import cond, foreach, while_loop
from ._core import Context, NDArray
from ._ops import (
    AdaptiveAvgPooling2D,
    BilinearResize2D,
    CTCLoss,
    MultiBoxDetection,
    MultiBoxPrior,
    MultiBoxTarget,
    ROIAlign,
    boolean_mask,
    box_nms,
    box_non_maximum_suppression,
    ctc_loss,
    isfinite,
    isinf,
    isnan,
)
from ._symbol_ops import delivered, run, run_all

__all__ = [
    "AdaptiveAvgPooling2D",
    "BilinearResize2D",
    "CTCLoss",
    "MultiBoxDetection",
    "MultiBoxPrior",
    "MultiBoxTarget",
    "MultiProposal",
    "Proposal",
    "ROIAlign",
    "allclose",
    "arange_like",
    "boolean_mask",
    "box_decode",
    "box_iou",
    "box_nms",
    "box_non_maximum_suppression",
    "cond",
    "ctc_loss",
    "div_sqrt_dim",
    "foreach",
    "gradientmultiplier",
    "index_copy",
    "interleaved_matmul_encdec_qk",
    "interleaved_matmul_encdec_valatt",
    "interleaved_matmul_selfatt_qk",
    "interleaved_matmul_selfatt_valatt",
    "isfinite",
    "isinf",
    "isnan",
    "quadratic",
    "round_ste",
    "sign_ste",
    "while_loop",
]


def arange_like(
    data: NDArray,
    start: float = 0,
    step: float = 1,
    repeat: int = 1,
    ctx: Context | None = None,
    axis: int | None = None,
    out: Out = None,
    name: Name = None,
) -> NDArray:
    """Evenly spaced values in the shape of `data`, or as many as one of its axes has. They are on its context."""
    return run("_contrib_arange_like", {"data": data}, out, start=start, step=step, repeat=repeat, axis=axis)


def box_iou(lhs: NDArray, rhs: NDArray, format: str = "corner", out: Out = None, name: Name = None) -> NDArray:
    """For each box of `lhs` and each of `rhs`, their intersection over their union."""
    return run("_contrib_box_iou", {"lhs": lhs, "rhs": rhs}, out, format=format)


def box_decode(
    data: NDArray,
    anchors: NDArray,
    std0: float = 1,
    std1: float = 1,
    std2: float = 1,
    std3: float = 1,
    clip: float = -1,
    format: str = "center",
    out: Out = None,
    name: Name = None,
) -> NDArray:
    """The corners of the boxes that offsets from anchors stand for."""
    return run(
        "_contrib_box_decode",
        {"data": data, "anchors": anchors},
        out,
        std0=std0,
        std1=std1,
        std2=std2,
        std3=std3,
        clip=clip,
        format=format,
    )


def div_sqrt_dim(data: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """`data` over the root of its last extent."""
    return run("_contrib_div_sqrt_dim", {"data": data}, out)


def quadratic(data: NDArray, a: float = 0, b: float = 0, c: float = 0, out: Out = None, name: Name = None) -> NDArray:
    """a * data^2 + b * data + c."""
    return run("_contrib_quadratic", {"data": data}, out, a=a, b=b, c=c)


def interleaved_matmul_selfatt_qk(
    queries_keys_values: NDArray, heads: int, out: Out = None, name: Name = None
) -> NDArray:
    """The scores of self-attention."""
    return run("_contrib_interleaved_matmul_selfatt_qk", {"queries_keys_values": queries_keys_values}, out, heads=heads)


def interleaved_matmul_selfatt_valatt(
    queries_keys_values: NDArray, attention: NDArray, heads: int, out: Out = None, name: Name = None
) -> NDArray:
    """The values of self-attention, weighted."""
    return run(
        "_contrib_interleaved_matmul_selfatt_valatt",
        {"queries_keys_values": queries_keys_values, "attention": attention},
        out,
        heads=heads,
    )


def interleaved_matmul_encdec_qk(
    queries: NDArray, keys_values: NDArray, heads: int, out: Out = None, name: Name = None
) -> NDArray:
    """The scores of a decoder's attention."""
    return run(
        "_contrib_interleaved_matmul_encdec_qk", {"queries": queries, "keys_values": keys_values}, out, heads=heads
    )


def interleaved_matmul_encdec_valatt(
    keys_values: NDArray, attention: NDArray, heads: int, out: Out = None, name: Name = None
) -> NDArray:
    """The values of a decoder's attention, weighted."""
    return run(
        "_contrib_interleaved_matmul_encdec_valatt",
        {"keys_values": keys_values, "attention": attention},
        out,
        heads=heads,
    )


def MultiProposal(cls_prob: NDArray, bbox_pred: NDArray, im_info: NDArray, name: Name = None, **attrs: Any) -> Any:
    """The region proposals of Faster R-CNN, and with `output_score` their scores too."""
    results = run_all(
        "_contrib_MultiProposal", {"cls_prob": cls_prob, "bbox_pred": bbox_pred, "im_info": im_info}, **attrs
    )
    return results if len(results) > 1 else results[0]


Proposal = MultiProposal


def allclose(
    a: NDArray,
    b: NDArray,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = True,
    out: Out = None,
    name: Name = None,
) -> NDArray:
    """An int32 1 if `isclose` holds everywhere, else 0."""
    return _ops.cast(_ops.all(_ops.isclose(a, b, rtol, atol, equal_nan)), "int32", out)


def index_copy(
    old_tensor: NDArray, index_vector: NDArray, new_tensor: NDArray, out: Out = None, name: Name = None
) -> NDArray:
    """`old_tensor`, with the rows of `new_tensor` at `index_vector`."""
    places = index_vector.expand_dims(0)
    is_new = _ops.scatter_nd(_ops.ones(index_vector.shape, old_tensor.context), places, old_tensor.shape[:1])
    return _ops.where(is_new, _ops.scatter_nd(new_tensor, places, old_tensor.shape), old_tensor, out)


def _with_slope(values: NDArray, data: NDArray, slope: float, out: Out) -> NDArray:
    """`values`, through which `data` gets the gradient times `slope`."""
    zeros = _ops.where(_ops.isfinite(data), data - data.detach(), 0)
    return delivered(values.detach() + (zeros if slope == 1 else zeros * slope), out)


def gradientmultiplier(data: NDArray, scalar: float = 1, out: Out = None, name: Name = None) -> NDArray:
    """`data`, whose gradient is multiplied by `scalar`."""
    return _with_slope(data, data, scalar, out)


def round_ste(data: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """`round`, with the gradient passed straight through."""
    return _with_slope(_ops.round(data), data, 1, out)


def sign_ste(data: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """`sign`, with the gradient passed straight through."""
    return _with_slope(_ops.sign(data), data, 1, out)


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"there is no ndrt.nd.contrib.{name}: of MXNet's ops there, ndrt has {', '.join(__all__)}")
