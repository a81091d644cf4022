"""The two native calls on PyTorch's tensors: as an autograd.Function when eager, and as library ops when tracing."""

# mypy: disable-error-code="misc, untyped-decorator"

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.utils.dlpack import to_dlpack

from .. import _core


class Settings(NamedTuple):
    """In the order of `_core.ctc_forward`."""

    blank: int
    log_probs: bool
    reduction: int
    zero_infinity: bool
    zero_if_too_short: bool
    max_label_length: int
    strict: bool


# The public way makes a Stream object, which costs as much as the launches.
_raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream)


def stream_of(tensor: Tensor) -> int:
    return _raw_stream(tensor.get_device()) if tensor.is_cuda else 0


def connect(exchange_api: object = getattr(Tensor, "__dlpack_c_exchange_api__", None)) -> None:
    """Gives the native calls what they need of PyTorch."""
    _core.ctc_use_torch(torch, to_dlpack, _raw_stream, exchange_api)


connect()


def _backward(data: Tensor, loss_grad: Tensor, saved: Tensor, log_probs: bool, reduction: int) -> Tensor:
    return _core.ctc_backward(data, loss_grad.resolve_neg(), saved, log_probs, reduction)


class _Loss(torch.autograd.Function):
    """Gives a loss that has been computed its place in the graph."""

    @staticmethod
    def forward(ctx: Any, data: Tensor, computed: tuple[Tensor, Tensor, bool, int]) -> Tensor:
        loss, saved, ctx.log_probs, ctx.reduction = computed
        ctx.save_for_backward(data, saved)
        return loss

    @staticmethod
    def backward(ctx: Any, loss_grad: Tensor) -> tuple[Tensor, None]:
        data, saved = ctx.saved_tensors
        arguments = data, loss_grad, saved, ctx.log_probs, ctx.reduction
        grad = None if is_dynamo_compiling() else _core.ctc_try_backward(*arguments)
        if grad is None:
            # With create_graph, the op makes a second derivative an error, and not a silent 0.
            needs_op = torch.is_grad_enabled() or is_traced(loss_grad) or _is_batched(loss_grad)
            grad = (_backward_op if needs_op else _backward)(*arguments)
        return grad, None


def _call_node(node: Any, loss_grad: Tensor) -> Tensor:
    with torch.no_grad():
        return _Loss.backward(node, loss_grad)[0]


# PyTorch's own nodes can be called, and ESPnet looks at the gradient with `loss.grad_fn(ones)`.
_Loss._backward_cls.__call__ = _call_node

# Function.apply first looks for transforms, which `_core.ctc_try_forward` has ruled out.
attach = super(torch.autograd.Function, _Loss).apply


def _extrapolate_saved(sizes: list[int], base: list[int]) -> list[int]:
    """The saved shape for `sizes`, which may be symbolic, from the library's answers at `base` and one step beyond."""

    def ask(at: list[int]) -> tuple[int, ...]:
        return _core.ctc_saved_shape(at[:3], at[3])

    at_base = ask(base)
    shape = list(at_base)
    for i, size in enumerate(sizes):
        for axis, further in enumerate(ask([*base[:i], base[i] + 1, *base[i + 1 :]])):
            if further != at_base[axis]:
                shape[axis] += (further - at_base[axis]) * (size - base[i])
    return shape


def _fake_outputs(data: Tensor, keeps: bool, settings: Settings) -> tuple[Tensor, Tensor]:
    is_float64 = data.dtype == torch.float64
    dtype = torch.float64 if is_float64 else torch.float32
    loss = data.new_empty(() if settings.reduction else (data.shape[1],), dtype=dtype)
    if not keeps:
        return loss, loss.new_empty(0, dtype=torch.int32)
    # The library takes plain sizes, and fixing symbolic ones would compile a graph for each. The kernels lay out what
    # they save for few classes or for short labels, whichever is smaller, and each layout is linear in the sizes.
    sizes = [*data.shape, settings.max_label_length]
    layouts = zip(_extrapolate_saved(sizes, [9, 1, 2, 8]), _extrapolate_saved(sizes, [9, 1, 8, 2]), strict=True)
    # With min, or with sym_min in PyTorch 2.6, a graph is compiled again when the other layout is the smaller.
    shape = [(a + b - abs(a - b)) // 2 for a, b in layouts]
    return loss, data.new_empty(shape, dtype=torch.int64 if is_float64 else torch.int32)


@torch.library.custom_op("ndrt::ctc_loss", mutates_args=())
def _forward_op(
    data: Tensor,
    labels: Tensor,
    data_lengths: Tensor,
    label_lengths: Tensor,
    keeps: bool,
    blank: int,
    log_probs: bool,
    reduction: int,
    zero_infinity: bool,
    zero_if_too_short: bool,
    max_label_length: int,
    strict: bool,
) -> tuple[Tensor, Tensor]:
    settings = Settings(blank, log_probs, reduction, zero_infinity, zero_if_too_short, max_label_length, strict)
    # An op's outputs must be set everywhere.
    loss, saved = _core.ctc_forward(data, labels, data_lengths, label_lengths, keeps, True, *settings)
    return loss, saved if keeps else loss.new_empty(0, dtype=torch.int32)


_forward_op.register_fake(lambda data, _a, _b, _c, keeps, *settings: _fake_outputs(data, keeps, Settings(*settings)))
_backward_op = torch.library.custom_op("ndrt::ctc_loss_backward", _backward, mutates_args=())
_backward_op.register_fake(lambda data, *_: torch.empty_like(data))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(inputs[0], output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    settings = Settings(*inputs[5:])
    ctx.options = settings.log_probs, settings.reduction


def _differentiate(
    ctx: Any, loss_grad: Tensor | None, *_: Tensor | None, run: Any = _backward_op
) -> tuple[Tensor | None, ...]:
    data, saved = ctx.saved_tensors
    grad = None if loss_grad is None else run(data, loss_grad, saved, *ctx.options)
    return grad, *[None] * (4 + len(Settings._fields))


_forward_op.register_autograd(_differentiate, setup_context=_save)


class _TransformedBackward(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(*arguments: Any) -> Tensor:
        return _backward_op(*arguments)

    @staticmethod
    def setup_context(*_: Any) -> None:
        pass

    @staticmethod
    def backward(*_: Any) -> None:
        raise NotImplementedError("ctc_loss has no second derivative")


class _TransformedLoss(torch.autograd.Function):
    """For torch.func, which needs a form of Function that costs more to call."""

    generate_vmap_rule = True
    setup_context = staticmethod(_save)

    @staticmethod
    def forward(*arguments: Any) -> Any:
        return _forward_op(*arguments)

    @staticmethod
    def backward(ctx: Any, loss_grad: Tensor | None, *_: Tensor | None) -> tuple[Tensor | None, ...]:
        return _differentiate(ctx, loss_grad, run=_TransformedBackward.apply)


_PRE_DISPATCH = torch._C.DispatchKey.PreDispatch
_is_transformed = getattr(torch._C, "_are_functorch_transforms_active", lambda: False)
# As `is_grads_batched` makes a gradient. PyTorch then runs an op once for each of the batch.
_is_batched = getattr(torch._C._functorch, "is_legacy_batchedtensor", lambda _: False)
_is_exporting = getattr(torch.compiler, "is_exporting", lambda: False)
# PyTorch is removing TorchScript, a part at a time.
_is_jit_tracing = getattr(getattr(torch, "jit", None), "is_tracing", lambda: False)


def _has_dispatch_mode() -> bool:
    """Any may be recording, as make_fx's does, and it sees only ops."""
    return bool(torch._C._len_torch_dispatch_stack() or torch._C._dispatch_tls_is_dispatch_key_included(_PRE_DISPATCH))


def is_traced(data: Tensor) -> bool:
    """Whether tensors may have no values to read, or something must see the call as an op."""
    if torch.compiler.is_compiling() or type(data) not in (Tensor, torch.nn.Parameter):
        return True
    return bool(data.is_meta or data._is_zerotensor() or _is_jit_tracing() or _is_transformed() or _has_dispatch_mode())


def _may_differentiate_later() -> bool:
    """Whether a graph is being traced that is not made again for an input that needs a gradient."""
    if _is_jit_tracing() or _is_exporting():
        return True
    return not is_dynamo_compiling() and _has_dispatch_mode()


def may_wait(tensor: Tensor) -> bool:
    return not is_traced(tensor) and not torch.cuda.is_current_stream_capturing()


def loss(data: Tensor, targets: list[Tensor], settings: Settings, adds_exp: bool = False) -> Tensor:
    """`targets` are the labels, the data lengths and the label lengths.

    `adds_exp`, for a call that is not traced, gives log-probabilities PyTorch's gradient: it is the one for logits,
    with the normaliser of 1 that forward saves for them.
    """
    # A tangent must reach a Function, which refuses it, and not be dropped without a word.
    keeps = (data.requires_grad and torch.is_grad_enabled()) or forward_ad.unpack_dual(data).tangent is not None
    if is_traced(data):
        if _is_transformed():
            return _TransformedLoss.apply(data, *targets, True, *settings)[0]
        return _forward_op(data, *targets, keeps or _may_differentiate_later(), *settings)[0]
    labels, data_lengths, label_lengths = targets
    result, saved = _core.ctc_forward(data, labels, data_lengths, label_lengths, keeps, False, *settings)
    computed = result, saved, settings.log_probs and not adds_exp, settings.reduction
    return _Loss.apply(data, computed) if keeps else result
