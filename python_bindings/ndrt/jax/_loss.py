# mypy: disable-error-code="untyped-decorator"

import functools
import operator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .. import _core, error

_TARGET = "ndrt_ctc_loss"
_FLOATS = ("float16", "bfloat16", "float32", "float64")

jax.ffi.register_ffi_target(_TARGET, _core.ctc_xla_handler(False), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _core.ctc_xla_handler(True), platform="CUDA")


def _call_on(on_gpu: bool, blank: int, has_gradient: bool, *arguments: Array) -> list[Array]:
    logits, _, labels, _ = arguments
    samples, frames, classes = logits.shape
    total = _core.ctc_padded_scratch_bytes(
        (frames, samples, classes), logits.dtype.name, labels.shape[1], on_gpu, has_gradient
    )
    # Only the types of these count. Those of arrays also say how the results lie across devices.
    results = [
        logits.sum((1, 2), jnp.float64 if logits.dtype == jnp.float64 else jnp.float32),
        *([logits] if has_gradient else []),
        jax.ShapeDtypeStruct((samples, -(-total // max(samples, 1))), jnp.uint8),
    ]
    # The handler takes the axes that vmap adds as more samples, so a mapped call is still one call.
    *wanted, _scratch = jax.ffi.ffi_call(_TARGET, results, vmap_method="broadcast_all")(
        *arguments, blank=np.int32(blank)
    )
    return list(wanted)


def _call(blank: int, has_gradient: bool, worst: Array, *arguments: Array) -> tuple[Array, ...]:
    """`worst` is the loss of an impossible alignment."""
    cpu, cuda = (functools.partial(_call_on, on_gpu, blank, has_gradient) for on_gpu in (False, True))
    loss, *grad = jax.lax.platform_dependent(*arguments, cpu=cpu, cuda=cuda)
    return jnp.where(loss == jnp.inf, jnp.asarray(worst, loss.dtype), loss), *grad


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _loss_and_grad(blank: int, *arguments: Array) -> tuple[Array, ...]:
    return _call(blank, True, *arguments)


@_loss_and_grad.defjvp
def _refuse_second_derivative(*_: object) -> None:
    raise NotImplementedError("ctc_loss has no second derivative")


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _loss(blank: int, *arguments: Array) -> Array:
    return _call(blank, False, *arguments)[0]


@_loss.defjvp
def _loss_and_tangent(blank: int, arguments: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    # JAX transposes this for reverse mode, and XLA fuses the product with whatever reads the gradient.
    loss, grad = _loss_and_grad(blank, *arguments)
    _, logits_tangent, *_ = tangents
    return loss, (grad.astype(loss.dtype) * logits_tangent.astype(loss.dtype)).sum((1, 2))


@functools.partial(jax.jit, static_argnums=0)
def _compiled_loss(blank: int, log_epsilon: Array, logits: Array, *rest: Array) -> Array:
    if logits.dtype.name not in _FLOATS:
        logits = logits.astype(jnp.float32)
    # Under shard_map, this makes the logits vary along each axis that any argument does. XLA drops it.
    always = functools.reduce(operator.and_, (jnp.ones_like(given, bool, shape=()) for given in rest))
    return _loss(blank, -log_epsilon, jnp.where(always, logits, 0), *rest)


def ctc_loss(
    logits: ArrayLike,
    logit_paddings: ArrayLike,
    labels: ArrayLike,
    label_paddings: ArrayLike,
    *,
    blank_id: int = 0,
    log_epsilon: ArrayLike = -1e5,
) -> Array:
    """`optax.ctc_loss`: each sample's loss, from logits (N, T, C) and labels (N, L).

    The paddings are (N, T) and (N, L), with 1 where an entry is left out. Any frames may be, and the end of a label.
    An impossible alignment costs `-log_epsilon`, and has a gradient of 0.
    """
    arguments = [jnp.asarray(given) for given in (logits, logit_paddings, labels, label_paddings)]
    shapes = [given.shape for given in arguments]
    data, frames, label, positions = shapes
    if len(data) != 3 or len(label) != 2 or frames != data[:2] or positions != label or label[0] != data[0]:
        raise error.ValueError(
            "ctc_loss: expected logits (N, T, C), logit_paddings (N, T), labels (N, L) and label_paddings (N, L), "
            f"got {', '.join(map(str, shapes))}"
        )
    if jnp.iscomplexobj(arguments[0]):
        raise error.TypeError(f"ctc_loss: expected real logits, got {arguments[0].dtype}")
    try:
        blank = operator.index(blank_id)
    except TypeError:
        raise error.TypeError(
            f"ctc_loss: expected an integer that is not traced for blank_id, got {blank_id!r}"
        ) from None
    if not -data[2] <= blank < data[2]:
        raise error.ValueError(f"ctc_loss: blank_id {blank} is not one of the {data[2]} classes")
    return _compiled_loss(blank % data[2], log_epsilon, *arguments)
