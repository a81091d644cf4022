"""Every registered op: its cases beside PyTorch, or the reason that it has none."""

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from algebra_entries import ALGEBRA
from convolution_entries import convolutions, deconvolutions
from lookup_entries import LOOKUPS, UNTIMED_DETECTION
from ndrt import nd
from op_case import Case, Form
from op_entries import (
    Entry,
    along,
    batched_products,
    binary,
    casts,
    choices,
    creation,
    cross_entropies,
    ctc_losses,
    dense_layers,
    embeddings,
    gathers,
    group_norms,
    instance_norms,
    joined,
    joins,
    largest,
    layer_norms,
    masks,
    mostly_false,
    moves,
    named,
    near_one,
    one_hots,
    pads,
    picks,
    products,
    recurrent_layers,
    reduction,
    row_loops,
    scatters,
    sequences,
    sums_of_several,
    unary,
    view,
    writes,
)
from op_inputs import Draw, Layout
from spatial_entries import SPATIAL

UNTIMED = {
    "ctc_align": "PyTorch has none. The ctc suite times it beside torchaudio.",
    "ctc_greedy_decode": "PyTorch has none.",
    "ctc_merge_tokens": "PyTorch has none, and torchaudio's is a loop in Python.",
    "ctc_merge_words": "PyTorch has none.",
    "ctc_loss_and_grad": "PyTorch has no such call. The ctc suite times it beside the loss with its backward.",
    "ctc_posteriors": "PyTorch has none.",
    **UNTIMED_DETECTION,
    **{
        f"{rule}_update": "PyTorch has it only inside an optimizer. It is launched as sgd_update is."
        for rule in ("sgd_mom", "nag_mom", "signsgd", "signum", "adam", "rmsprop", "rmspropalex", "ftrl", "ftml")
    },
    "weigh": "PyTorch has no product in which 0 cancels NaN. It runs on the kernels of multiply.",
}


def same(name: str, kind: Callable[..., Entry], *arguments: Any, **options: Any) -> dict[str, Entry]:
    """For ops that have one name on both sides."""
    return {op: kind(getattr(nd, op), getattr(torch, op), *arguments, **options) for op in name.split()}


def sgd_steps(draw: Draw) -> Iterator[Case]:
    """Weights and their gradients are dense."""
    forms: list[Form] = [partial(nd.sgd_update, lr=0.5), partial(torch.add, alpha=-0.5)]
    for at in (draw.tiny(), draw.square("medium", 1 / 32), draw.square()):
        yield Case(str(at), [draw.array(at), draw.array(at)], forms[0], forms[1], has_gradient=False)


def power_of(exponent: float) -> Entry:
    return named(f"x ** {exponent}", unary(lambda x: x**exponent, lambda x: x**exponent, Draw.positive))


def with_number(function: Form, values: Form = Draw.array) -> Entry:
    return named("a number", unary(lambda x: function(x, 1.5), lambda x: function(x, 1.5), values))


def within_one(draw: Draw, at: Layout) -> torch.Tensor:
    return draw.array(at).tanh() * 0.9


def with_nan(draw: Draw, at: Layout, values: Form = Draw.array) -> torch.Tensor:
    return torch.where(mostly_false(draw, at), math.nan, values(draw, at))


def halves(x: Any) -> int:
    return int(x.shape[1] // 2)


ELEMENTWISE: dict[str, Entry] = {
    **same("abs ceil cos erf exp expm1 floor negative relu sigmoid sign sin square tanh trunc", unary),
    **same("log log1p rsqrt sqrt", unary, Draw.positive),
    **same("arcsinh arctan cosh sinh", unary),
    **same("arccos arcsin arctanh tan", unary, within_one),
    **same("log10 log2 reciprocal", unary, Draw.positive),
    **same("arccosh", unary, lambda draw, at: draw.positive(at) + 1),
    **same("isclose", binary, has_gradient=False),
    **same("tril triu", unary),
    **same("isfinite isinf isnan", unary, has_gradient=False),
    **same("logical_not", unary, Draw.mask, has_gradient=False),
    **same("maximum minimum subtract", binary),
    **same("divide", binary, Draw.positive),
    **same("floor_divide", binary, Draw.positive, has_gradient=False),
    **same("greater greater_equal less less_equal not_equal", binary, has_gradient=False),
    **same("logical_and logical_or logical_xor", binary, Draw.mask, has_gradient=False),
    "LeakyReLU": unary(partial(nd.LeakyReLU, act_type="elu"), partial(F.elu, alpha=0.25)),
    "activation": unary(partial(nd.activation, act_type="relu"), torch.relu),
    "add": joined(binary(operator.add, operator.add), with_number(operator.add)),
    "add_n": sums_of_several,
    "sgd_update": sgd_steps,
    "broadcast_div": binary(nd.broadcast_div, torch.div, Draw.positive),
    "cast": casts,
    "cbrt": unary(nd.cbrt, lambda x: x ** (1 / 3), Draw.positive),
    "clip": unary(lambda x: x.clip(-0.7, 0.7), lambda x: x.clamp(-0.7, 0.7)),
    "copy": unary(lambda x: x.copy(), lambda x: x.clone(memory_format=torch.contiguous_format)),
    "copyto": moves,
    "degrees": unary(nd.degrees, torch.rad2deg),
    "div_scalar": unary(lambda x: nd.div_scalar(x, 1.5), lambda x: torch.div(x, 1.5)),
    "equal": binary(operator.eq, operator.eq, has_gradient=False),
    "gelu": unary(nd.gelu, F.gelu),
    "leaky_relu": unary(lambda x: nd.leaky_relu(x, 0.25), lambda x: F.leaky_relu(x, 0.25)),
    "mod": binary(nd.mod, torch.remainder, Draw.positive),
    "multiply": joined(binary(operator.mul, operator.mul), with_number(operator.mul)),
    "power": joined(binary(nd.power, torch.pow, Draw.positive), *map(power_of, (2, 3, 0.5, -1, 1.7))),
    "radians": unary(nd.radians, torch.deg2rad),
    "rcbrt": unary(nd.rcbrt, lambda x: x ** (-1 / 3), Draw.positive),
    "rint": unary(nd.rint, torch.round, reference=lambda x: (x - 0.5).ceil()),
    "round": unary(nd.round, torch.round, reference=lambda x: (x + 0.5 * x.sign()).trunc()),
    "silu": unary(nd.silu, F.silu),
    "softplus": unary(nd.softplus, F.softplus),
    "softsign": unary(nd.softsign, F.softsign),
    "stop_gradient": unary(nd.stop_gradient, lambda x: x.detach().clone(), has_gradient=False),
    "where": choices,
}

ALONG_AXES: dict[str, Entry] = {
    **same("logsumexp mean sum", reduction),
    **same("any", reduction, mostly_false, has_gradient=False),
    **same("argmax argmin", reduction, several_axes=False, has_gradient=False),
    **same("prod", reduction, near_one, several_axes=False),
    **same("cumsum log_softmax softmax", along),
    "all": reduction(nd.all, torch.all, lambda draw, at: ~mostly_false(draw, at), has_gradient=False),
    "argsort": along(nd.argsort, lambda x, axis: x.argsort(dim=axis, stable=True), has_gradient=False),
    "cross_entropy": cross_entropies,
    "dropout": unary(partial(nd.dropout, p=0.1, mode="always"), partial(F.dropout, p=0.1), is_random=True),
    "group_norm": group_norms,
    "instance_norm": instance_norms,
    "l2_normalization": unary(nd.l2_normalization, F.normalize),
    "layer_norm": layer_norms,
    "max": reduction(nd.max, torch.amax),
    "min": reduction(nd.min, torch.amin),
    "nanprod": reduction(
        nd.nanprod,
        lambda x, axis: torch.where(x.isnan(), 1, x).prod(axis),
        partial(with_nan, values=near_one),
        several_axes=False,
    ),
    "nansum": reduction(nd.nansum, torch.nansum, with_nan),
    "norm": reduction(lambda x, axis: nd.norm(x, 2, axis), lambda x, axis: torch.linalg.vector_norm(x, 2, axis)),
    "sort": along(nd.sort, lambda x, axis: x.sort(stable=True, dim=axis)[0]),
    "std": reduction(nd.std, lambda x, axis: x.std(axis, correction=0)),
    "topk": joined(named("k 5", largest(5)), named("k 100", largest(100))),
    "var": reduction(nd.var, lambda x, axis: x.var(axis, correction=0)),
}

MOVING: dict[str, Entry] = {
    "assign": writes,
    "boolean_mask": masks,
    "concat": joins(lambda parts, axis: nd.concat(*parts, dim=axis), torch.cat),
    "embedding": embeddings,
    # Ours is a view, and PyTorch's a copy.
    "flip": along(lambda x, axis: x.flip(axis).copy(), lambda x, axis: x.flip(axis)),
    "one_hot": one_hots,
    "pad": pads,
    "pick": picks,
    "repeat": along(lambda x, axis: x.repeat(2, axis), lambda x, axis: x.repeat_interleave(2, axis)),
    "scatter_add": scatters,
    "sequence_last": sequences(
        nd.sequence_last, lambda x, lengths, _: x.gather(0, (lengths - 1)[None, :, None].expand(1, -1, x.shape[2]))[0]
    ),
    "sequence_mask": sequences(nd.sequence_mask, lambda x, lengths, steps: x.where((steps < lengths)[..., None], 0)),
    "sequence_reverse": sequences(
        nd.sequence_reverse,
        lambda x, lengths, steps: x.gather(
            0, steps.where(steps >= lengths, lengths - 1 - steps)[..., None].expand_as(x)
        ),
    ),
    "stack": joins(lambda parts, axis: nd.stack(*parts, axis=axis), torch.stack),
    "take": gathers,
    **LOOKUPS,
    "tile": unary(lambda x: x.tile((1, 2)), lambda x: x.tile((1, 2))),
}

VIEWS: dict[str, Entry] = {
    "broadcast_axis": view(lambda x: x[None].broadcast_axis(0, 2), lambda x: x[None].expand(2, -1, -1)),
    "broadcast_like": view(lambda x: nd.broadcast_like(x[:1], x), lambda x: x[:1].expand_as(x)),
    "broadcast_to": view(lambda x: x.broadcast_to((2, *x.shape)), lambda x: x.expand((2, *x.shape))),
    "expand_dims": view(lambda x: x.expand_dims(1), lambda x: x.unsqueeze(1)),
    "flatten": view(lambda x: x[None].flatten(), lambda x: x[None].flatten(1)),
    "reshape": view(lambda x: x.reshape(-1), lambda x: x.reshape(-1)),
    "reshape_like": view(lambda x: nd.reshape_like(x.T, x), lambda x: x.T.reshape_as(x)),
    "slice": joined(view(lambda x: x[1:, ::2], lambda x: x[1:, ::2]), row_loops),
    "slice_axis": view(lambda x: x.slice_axis(1, 0, halves(x)), lambda x: x.narrow(1, 0, halves(x))),
    "split": view(lambda x: x[:, : 2 * halves(x)].split(2), lambda x: x[:, : 2 * halves(x)].chunk(2, 1)),
    "squeeze": view(lambda x: x[None].squeeze(0), lambda x: x[None].squeeze(0)),
    "swapaxes": view(lambda x: x.swapaxes(0, 1), lambda x: x.swapaxes(0, 1)),
    "transpose": view(lambda x: x.transpose(), lambda x: x.t()),
}

PRODUCTS: dict[str, Entry] = {
    "batch_dot": batched_products(nd.batch_dot),
    "convolution": convolutions,
    "ctc_loss": ctc_losses,
    "deconvolution": deconvolutions,
    "dot": products(nd.dot),
    "fully_connected": dense_layers,
    "matmul": joined(products(nd.matmul), batched_products(nd.matmul)),
    "rnn": recurrent_layers,
}

CREATION: dict[str, Entry] = {
    **same("ones zeros", creation),
    **same("ones_like zeros_like", unary, has_gradient=False),
    "arange": creation(
        lambda shape, **at: nd.arange(0.5, math.prod(shape), **at),
        lambda shape, **at: torch.arange(0.5, math.prod(shape), **at),
    ),
    "eye": creation(lambda shape, **at: nd.eye(*shape, **at), lambda shape, **at: torch.eye(*shape, **at)),
    "full": creation(lambda shape, **at: nd.full(shape, 1.5, **at), lambda shape, **at: torch.full(shape, 1.5, **at)),
    "full_like": unary(lambda x: nd.full_like(x, 1.5), lambda x: torch.full_like(x, 1.5), has_gradient=False),
    "linspace": creation(
        lambda shape, **at: nd.linspace(0, 1, math.prod(shape), **at),
        lambda shape, **at: torch.linspace(0, 1, math.prod(shape), **at),
    ),
    "random_bernoulli": creation(
        lambda shape, **at: nd.random_bernoulli(0.3, shape, **at),
        lambda shape, **at: torch.empty(shape, **at).bernoulli_(0.3),
        is_random=True,
    ),
    "random_normal": creation(lambda shape, **at: nd.random_normal(shape=shape, **at), torch.randn, is_random=True),
    "random_permutation": creation(
        lambda shape, ctx, dtype: nd.random_permutation(math.prod(shape), ctx),
        lambda shape, device, dtype: torch.randperm(math.prod(shape), device=device),
        is_random=True,
    ),
    "random_randint": creation(
        lambda shape, ctx, dtype: nd.random_randint(0, 1000, shape, ctx),
        lambda shape, device, dtype: torch.randint(1000, shape, device=device, dtype=torch.int32),
        is_random=True,
    ),
    "random_uniform": creation(lambda shape, **at: nd.random_uniform(shape=shape, **at), torch.rand, is_random=True),
}

ENTRIES = ELEMENTWISE | ALONG_AXES | MOVING | VIEWS | PRODUCTS | ALGEBRA | CREATION | SPATIAL
