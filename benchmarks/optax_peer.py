"""Optax's CTC, jitted, if it is installed for a GPU."""

import functools
import importlib.util
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from ctc_batch import Batch, Shape


@functools.cache
def compile_for(shapes: tuple[Shape, ...], ctc_loss: Callable[..., Any] | None = None) -> dict[Shape, Any]:
    """From Optax's loss, or from another with its arguments, to the gradient of the sum."""
    if importlib.util.find_spec("optax") is None:
        return {}
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax
    import optax

    def summed(*arguments: Any) -> Any:
        loss = (ctc_loss or optax.ctc_loss)(*arguments)
        return loss.sum(), loss

    def compile_one(shape: Shape) -> tuple[Shape, Any]:
        frames, samples, classes, length = shape
        inputs = [(samples, frames, classes), (samples, frames), (samples, length), (samples, length)]
        types = map(jax.ShapeDtypeStruct, inputs, ["float32", "float32", "int32", "float32"])
        return shape, jax.jit(jax.grad(summed, has_aux=True)).lower(*types).compile()

    with ThreadPoolExecutor() as pool:
        return dict(pool.map(compile_one, shapes if jax.default_backend() == "gpu" else []))


def arguments_of(batch: Batch) -> list[Any]:
    """The batch in Optax's own layout."""
    import jax

    def padding(lengths: torch.Tensor, extent: int) -> torch.Tensor:
        return (torch.arange(extent) >= lengths[:, None]).float().cuda()

    frames, length = batch.logits.shape[0], batch.labels.shape[1]
    tensors = (
        batch.logits.transpose(0, 1),
        padding(batch.frames, frames),
        batch.labels.int(),
        padding(batch.lengths, length),
    )
    return [jax.numpy.from_dlpack(tensor.contiguous()) for tensor in tensors]


def prepare(compiled: Any, batch: Batch) -> Callable[[], tuple[torch.Tensor, torch.Tensor]]:
    """A call on the batch, which is put in Optax's own layout beforehand."""
    import jax

    arguments = arguments_of(batch)

    def call() -> tuple[torch.Tensor, torch.Tensor]:
        grad, loss = jax.block_until_ready(compiled(*arguments))
        return torch.from_dlpack(loss), torch.from_dlpack(grad).transpose(0, 1)

    return call
