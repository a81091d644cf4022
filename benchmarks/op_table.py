"""Every registered op: its cases beside PyTorch, or the reason that it has none."""

import copy
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import torch
import torch.nn.functional as F

import ndrt
from ndrt import gluon, nd
from op_case import Case, Form
from op_inputs import Draw, Layout

Cases = Iterator[Case]
Entry = Callable[[Draw], Cases]

SPREADS = ("uniform", "repeated")

UNTIMED = {
    "ctc_align": "PyTorch has none. The ctc suite times it beside torchaudio.",
    "ctc_greedy_decode": "PyTorch has none.",
    "ctc_loss_and_grad": "PyTorch has no such call. The ctc suite times it beside the loss with its backward.",
    "ctc_posteriors": "PyTorch has none.",
    "weigh": "PyTorch has no product in which 0 cancels NaN. It runs on the kernels of multiply.",
}


def joined(*entries: Entry) -> Entry:
    return lambda draw: (case for entry in entries for case in entry(draw))


def named(remark: str, entry: Entry) -> Entry:
    return lambda draw: (replace(case, title=f"{remark}, {case.title}") for case in entry(draw))


def placement(draw: Draw) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments by which each side makes an array where `draw` does."""
    context = ndrt.gpu() if draw.device == "cuda" else ndrt.cpu()
    dtype = str(draw.dtype).removeprefix("torch.")
    return {"ctx": context, "dtype": dtype}, {"device": torch.device(draw.device), "dtype": draw.dtype}


def unary(ours: Form, theirs: Any, values: Form = Draw.array, **options: Any) -> Entry:
    return lambda draw: (Case(str(at), [values(draw, at)], ours, theirs, **options) for at in draw.matrices())


def binary(ours: Form, theirs: Form, values: Form = Draw.array, **options: Any) -> Entry:
    """Long rows meet one value each, and short rows one row."""

    def cases(draw: Draw) -> Cases:
        for at in draw.matrices():
            other = {"long rows": (at.shape[0], 1), "short rows": at.shape[1:]}.get(at.kind, at.shape)
            yield Case(str(at), [values(draw, at), values(draw, replace(at, shape=other))], ours, theirs, **options)

    return cases


def along(ours: Form, theirs: Form, values: Form = Draw.array, reference: Form | None = None, **options: Any) -> Entry:
    """The forms take an array and an axis."""

    def case(draw: Draw, at: Layout) -> Case:
        forms = [lambda x, form=form: form(x, at.axis) for form in (ours, theirs, reference or theirs)]
        return Case(str(at), [values(draw, at)], forms[0], forms[1], reference=forms[2], **options)

    return lambda draw: (case(draw, at) for at in draw.lines())


def reduction(ours: Form, theirs: Form, values: Form = Draw.array, several_axes: bool = True, **options: Any) -> Entry:
    def other_axes(draw: Draw) -> Cases:
        choices: list[tuple[Layout, Any]] = [(draw.short_rows(), 0), (draw.long_rows(), 0)]
        if several_axes:
            choices += [(draw.square(), (0, 1)), (draw.images(), (0, 2, 3)), (draw.images(), (2, 3))]
        for at, axes in choices:
            forms = [lambda x, form=form, axes=axes: form(x, axes) for form in (ours, theirs)]
            yield Case(f"{at} over {axes}", [values(draw, at)], forms[0], forms[1], **options)

    return joined(along(ours, theirs, values, **options), other_axes)


def view(ours: Form, theirs: Form) -> Entry:
    """Making a view does not depend on the shape, so few are tried."""
    return lambda draw: (
        Case(str(at), [draw.array(at)], ours, theirs) for at in (draw.tiny(), draw.square(), draw.square("transposed"))
    )


def creation(ours: Form, theirs: Form, **options: Any) -> Entry:
    """The forms take a shape, and the arguments of `placement`."""

    def cases(draw: Draw) -> Cases:
        here, there = placement(draw)
        for at in (draw.tiny(), draw.square("medium", 1 / 32), draw.square()):
            yield Case(
                str(at), [], partial(ours, at.shape, **here), partial(theirs, at.shape, **there), False, **options
            )

    return cases


def near_one(draw: Draw, at: Layout) -> torch.Tensor:
    """Factors whose product stays in range."""
    return (draw.array(at) / math.sqrt(math.prod(at.shape))).exp()


def mostly_false(draw: Draw, at: Layout) -> torch.Tensor:
    return draw.array(at) > 4


def choices(draw: Draw) -> Cases:
    for at in draw.matrices():
        yield Case(str(at), [draw.mask(at), draw.array(at), draw.array(at)], nd.where, torch.where)


def sums_of_several(draw: Draw) -> Cases:
    for at in draw.matrices():
        yield Case(str(at), [draw.array(at) for _ in range(4)], nd.add_n, lambda *terms: reduce(torch.add, terms))


def largest(count: int) -> Entry:
    def k(x: Any, axis: int) -> int:
        return int(min(count, x.shape[axis] - 1))

    return along(
        lambda x, axis: nd.topk(x, axis, k(x, axis), "value"),
        lambda x, axis: x.topk(k(x, axis), axis)[0],
        reference=lambda x, axis: x.sort(stable=True, dim=axis, descending=True)[0].narrow(axis, 0, k(x, axis)),
    )


def layer_norms(draw: Draw) -> Cases:
    def case(at: Layout) -> Case:
        def theirs(x: torch.Tensor, *weights: torch.Tensor) -> torch.Tensor:
            if at.axis == x.ndim - 1:
                return F.layer_norm(x, (at.extent,), *weights)
            return F.layer_norm(x.movedim(at.axis, -1), (at.extent,), *weights).movedim(-1, at.axis)

        inputs = [draw.array(at), draw.normal(at.extent), draw.normal(at.extent)]
        return Case(str(at), inputs, partial(nd.layer_norm, axis=at.axis), theirs)

    return map(case, draw.lines())


def instance_norms(draw: Draw) -> Cases:
    def theirs(x: torch.Tensor, gamma: torch.Tensor, beta: torch.Tensor) -> torch.Tensor:
        return F.instance_norm(x, weight=gamma, bias=beta, eps=1e-3)

    rows = [replace(at, shape=(max(1, at.shape[0] // 2), 2, at.shape[1])) for at in draw.matrices()]
    for at in (*rows, draw.images()):
        yield Case(str(at), [draw.array(at), draw.normal(at.extent), draw.normal(at.extent)], nd.instance_norm, theirs)


def cross_entropies(draw: Draw) -> Cases:
    def case(at: Layout) -> Case:
        loss = gluon.loss.SoftmaxCrossEntropyLoss()
        inputs = [draw.array(at), draw.indices(at.shape[:1], at.extent)]
        return Case(str(at), inputs, loss, partial(F.cross_entropy, reduction="none"))

    return map(case, draw.matrices())


def gathers(draw: Draw) -> Cases:
    def case(at: Layout, spread: str) -> Case:
        inputs = [draw.array(at), draw.indices((at.shape[axis(at)],), at.shape[axis(at)], spread)]
        forms = [lambda x, i: x.index_select(axis(at), i), lambda x, i: x[(slice(None),) * axis(at) + (i,)]]
        # On a GPU, the second form's gradient takes seconds for an index that is repeated.
        return Case(
            f"{at}, {spread}", inputs, partial(nd.take, axis=axis(at)), forms[: 2 if spread == "uniform" else 1]
        )

    def axis(at: Layout) -> int:
        return at.axis if len(at.shape) == 3 else 0

    return (case(at, spread) for at in draw.lines() for spread in SPREADS)


def embeddings(draw: Draw) -> Cases:
    width = draw.near(512)
    for at in (*draw.matrices(), Layout("vocabulary", (draw.size // width, width))):
        for spread in SPREADS:
            indices = draw.indices((2, max(1, at.shape[0] // 2)), at.shape[0], spread)
            yield Case(f"{at}, {spread}", [indices, draw.array(at)], nd.embedding, F.embedding)


def scatters(draw: Draw) -> Cases:
    def case(at: Layout, spread: str) -> Case:
        axis = at.axis if len(at.shape) == 3 else 0
        inputs = [draw.array(at), draw.indices((at.shape[axis],), at.shape[axis], spread), draw.array(at)]
        return Case(
            f"{at}, {spread}", inputs, partial(nd.scatter_add, axis=axis), lambda x, i, v: x.index_add(axis, i, v)
        )

    return (case(at, spread) for at in draw.lines() for spread in SPREADS)


def picks(draw: Draw) -> Cases:
    def case(at: Layout, spread: str) -> Case:
        inputs = [draw.array(at), draw.indices(at.with_extent(1).shape, at.extent, spread)]
        ours = partial(nd.pick, axis=at.axis, keepdims=True)
        return Case(f"{at}, {spread}", inputs, ours, lambda x, i: x.gather(at.axis, i))

    return (case(at, spread) for at in draw.lines() for spread in SPREADS)


def one_hots(draw: Draw) -> Cases:
    here, there = placement(draw)

    def case(at: Layout) -> Case:
        return Case(
            str(at),
            [draw.indices(at.shape[:1], at.extent)],
            partial(nd.one_hot, depth=at.extent, dtype=here["dtype"]),
            lambda i: torch.zeros(at.shape, **there).scatter_(1, i[:, None], 1),
            False,
        )

    return (case(at) for at in draw.matrices() if at.kind != "transposed")


def masks(draw: Draw) -> Cases:
    for at in draw.matrices():
        rows = torch.arange(at.shape[0], device=draw.device) == 0
        rows |= draw.normal(at.shape[0]) > 0
        yield Case(f"rows, {at}", [draw.array(at), rows], nd.boolean_mask, operator.getitem)
        forms = [operator.getitem, torch.masked_select]
        yield Case(f"x[mask], {at}", [draw.array(at), draw.mask(at)], operator.getitem, forms)


def writes(draw: Draw) -> Cases:
    def put(x: Any, where: Any, values: Any = 2.0) -> Any:
        x[where] = values
        return x

    for at in draw.matrices():
        source = draw.normal(*at.shape)
        yield Case(str(at), [draw.array(at), source], lambda x, y: put(x, slice(None), y), torch.Tensor.copy_, False)
        yield Case(f"x[mask] = 2, {at}", [draw.array(at), draw.mask(at)], put, put, False)
        for spread in SPREADS:
            indices = draw.indices((max(1, at.shape[0] // 4),), at.shape[0], spread)
            # A repeated index brings the same values each time, since PyTorch lets any of them win.
            yield Case(f"x[indices] = v, {at}, {spread}", [draw.array(at), indices, source[indices]], put, put, False)


def sequences(ours: Form, theirs: Form) -> Entry:
    """PyTorch's form also takes each step's number, as a column."""

    def case(draw: Draw, at: Layout) -> Case:
        steps = torch.arange(at.shape[0], device=draw.device)[:, None]
        inputs = [draw.array(at), 1 + draw.indices(at.shape[1:2], at.shape[0])]
        return Case(str(at), inputs, ours, lambda x, lengths: theirs(x, lengths, steps))

    def cases(draw: Draw) -> Cases:
        for at in draw.matrices():
            rows, width = at.shape
            samples = max(1, math.isqrt(rows // 4))
            if at.kind != "transposed":
                yield case(draw, replace(at, shape=(rows // samples, samples, width)))

    return cases


def joins(ours: Form, theirs: Form) -> Entry:
    def case(draw: Draw, at: Layout, count: int) -> Case:
        parts = [draw.array(at.with_extent(max(1, at.extent // count))) for _ in range(count)]
        return Case(f"{count} parts, {at}", parts, lambda *x: ours(x, at.axis), lambda *x: theirs(x, at.axis))

    def cases(draw: Draw) -> Cases:
        yield from (case(draw, at, 3) for at in draw.lines())
        yield from (case(draw, replace(draw.square(), axis=axis), 100) for axis in (0, 1))
        yield case(draw, draw.tiny(), 100)

    return cases


def pads(draw: Draw) -> Cases:
    def case(at: Layout, mode: Any, their_mode: str) -> Case:
        widths = (0, 0) * (len(at.shape) - 2) + (1, 1, 2, 2)
        ours = partial(nd.pad, mode=mode, pad_width=widths)
        return Case(f"{mode}, {at}", [draw.array(at)], ours, lambda x: F.pad(x, (2, 2, 1, 1), their_mode))

    yield from (case(at, "constant", "constant") for at in draw.matrices())
    for modes in (("constant", "constant"), ("edge", "replicate"), ("reflect", "reflect")):
        yield from (case(at, *modes) for at in (Layout("tiny", (2, 2, *draw.tiny().shape)), draw.images()))


def product_sizes(draw: Draw) -> Iterator[tuple[Any, ...]]:
    """The result has m rows and n columns, and each element is a sum of k terms."""
    side = math.sqrt(draw.size) / 2
    yield "tiny", *draw.tiny().shape, draw.random.randint(2, 32)
    yield "medium", draw.near(side / 8), draw.near(side / 8), draw.near(side / 8)
    yield "square", draw.near(side), draw.near(side), draw.near(side)
    yield "transposed", draw.near(side), draw.near(side), draw.near(side)
    yield "one row", 1, *draw.square().shape
    yield "few rows", draw.random.randint(2, 16), *draw.square().shape
    yield "one column", *draw.square().shape, 1
    yield "long rows", *draw.long_rows().shape, draw.random.randint(2, 8)
    yield "short rows", *draw.short_rows().shape, draw.random.randint(3, 16)


def products(ours: Form) -> Entry:
    def cases(draw: Draw) -> Cases:
        for kind, m, k, n in product_sizes(draw):
            inputs = [draw.array(Layout(kind, (m, k))), draw.normal(k, n)]
            yield Case(f"{kind} {m}x{k}x{n}", inputs, ours, torch.matmul)

    return cases


def batched_products(ours: Form) -> Entry:
    def cases(draw: Draw) -> Cases:
        short = [draw.random.randint(3, 16) for _ in range(3)]
        heads = [draw.near(128), 64, draw.near(128)]
        vectors = [1, draw.near(256), draw.near(64)]
        for kind, (m, k, n) in (("tiny", short), ("short rows", short), ("heads", heads), ("one row", vectors)):
            batch = 4 if kind == "tiny" else max(1, draw.size // max(m * k, k * n, m * n))
            inputs = [draw.normal(batch, m, k), draw.normal(batch, k, n)]
            yield Case(f"{kind} {batch}x{m}x{k}x{n}", inputs, ours, torch.bmm)

    return cases


def dense_layers(draw: Draw) -> Cases:
    for kind, m, k, n in product_sizes(draw):
        inputs = [draw.array(Layout(kind, (m, k))), draw.normal(n, k), draw.normal(n)]
        yield Case(f"{kind} {m}x{k}x{n}", inputs, nd.fully_connected, F.linear)


def recurrent_layers(draw: Draw) -> Cases:
    def case(mode: Any, kind: str, steps: int, samples: int, units: int) -> Case:
        layer = {"lstm": torch.nn.LSTM, "gru": torch.nn.GRU, "rnn_tanh": torch.nn.RNN}[mode]
        theirs = layer(units, units, device=draw.device, dtype=draw.dtype)
        exact = copy.deepcopy(theirs).double()
        weights = list(theirs.parameters())
        return Case(
            f"{mode}, {kind} {steps}x{samples}x{units}",
            [draw.normal(steps, samples, units), torch.cat([weight.detach().flatten() for weight in weights])],
            partial(nd.rnn, state_size=units, mode=mode),
            lambda x, _: theirs(x)[0],
            reference=lambda x, _: exact(x)[0],
            weights=weights,
        )

    units = math.sqrt(draw.size) / 8
    for mode in ("lstm", "gru", "rnn_tanh"):
        yield case(mode, "tiny", 4, *draw.tiny().shape)
        yield case(mode, "square", draw.near(24), draw.near(24), draw.near(units))
        yield case(mode, "one sample", draw.near(64), 1, draw.near(units / 2))


def ctc_losses(draw: Draw) -> Cases:
    def case(kind: str, frames: int, samples: int, classes: int) -> Case:
        lengths = (frames,) * samples, (frames // 4,) * samples

        def theirs(x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
            log_probs = x.log_softmax(2, dtype=torch.promote_types(x.dtype, torch.float32))
            return F.ctc_loss(log_probs, labels, *lengths, reduction="none")

        inputs = [draw.normal(frames, samples, classes), 1 + draw.indices((samples, frames // 4), classes - 1)]
        return Case(f"{kind} {frames}x{samples}x{classes}", inputs, nd.ctc_loss, theirs)

    yield case("tiny", 8, *draw.tiny().shape)
    yield case("long rows", draw.near(32), 8, draw.near(draw.size / 256))
    yield case("short rows", draw.near(100), draw.near(32), draw.random.randint(3, 16))


def row_loops(draw: Draw) -> Cases:
    for rows in (10, 1000):
        yield Case(
            f"for row in x, {rows}x64",
            [draw.normal(rows, 64)],
            lambda x: nd.stack(*(row * row for row in x)),
            lambda x: torch.stack([row * row for row in x]),
        )


def moves(draw: Draw) -> Cases:
    here, there = placement(draw)
    return unary(lambda x: x.copyto(here["ctx"]), lambda x: x.to(there["device"], copy=True))(draw)


def casts(draw: Draw) -> Cases:
    name = "float16" if draw.dtype == torch.float32 else "float32"
    dtype = getattr(torch, name)
    # The gradient is rounded as the result is.
    to_float = unary(lambda x: x.astype(name), lambda x: x.to(dtype))
    to_integer = unary(lambda x: x.astype("int32"), lambda x: x.to(torch.int32), has_gradient=False)
    return joined(named(name, to_float), named("int32", to_integer))(draw)


def same(name: str, kind: Callable[..., Entry], *arguments: Any, **options: Any) -> dict[str, Entry]:
    """For ops that have one name on both sides."""
    return {op: kind(getattr(nd, op), getattr(torch, op), *arguments, **options) for op in name.split()}


def power_of(exponent: float) -> Entry:
    return named(f"x ** {exponent}", unary(lambda x: x**exponent, lambda x: x**exponent, Draw.positive))


def with_number(function: Form, values: Form = Draw.array) -> Entry:
    return named("a number", unary(lambda x: function(x, 1.5), lambda x: function(x, 1.5), values))


def halves(x: Any) -> int:
    return int(x.shape[1] // 2)


ELEMENTWISE: dict[str, Entry] = {
    **same("abs ceil cos erf exp expm1 floor negative relu sigmoid sign sin square tanh trunc", unary),
    **same("log log1p rsqrt sqrt", unary, Draw.positive),
    **same("isfinite isnan", unary, has_gradient=False),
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
    "broadcast_div": binary(nd.broadcast_div, torch.div, Draw.positive),
    "cast": casts,
    "clip": unary(lambda x: x.clip(-0.7, 0.7), lambda x: x.clamp(-0.7, 0.7)),
    "copy": unary(lambda x: x.copy(), lambda x: x.clone(memory_format=torch.contiguous_format)),
    "copyto": moves,
    "div_scalar": unary(lambda x: nd.div_scalar(x, 1.5), lambda x: torch.div(x, 1.5)),
    "equal": binary(operator.eq, operator.eq, has_gradient=False),
    "gelu": unary(nd.gelu, F.gelu),
    "leaky_relu": unary(lambda x: nd.leaky_relu(x, 0.25), lambda x: F.leaky_relu(x, 0.25)),
    "mod": binary(nd.mod, torch.remainder, Draw.positive),
    "multiply": joined(binary(operator.mul, operator.mul), with_number(operator.mul)),
    "power": joined(binary(nd.power, torch.pow, Draw.positive), *map(power_of, (2, 3, 0.5, -1, 1.7))),
    "rint": unary(nd.rint, torch.round, reference=lambda x: (x - 0.5).ceil()),
    "round": unary(nd.round, torch.round, reference=lambda x: (x + 0.5 * x.sign()).trunc()),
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
    "instance_norm": instance_norms,
    "l2_normalization": unary(nd.l2_normalization, F.normalize),
    "layer_norm": layer_norms,
    "max": reduction(nd.max, torch.amax),
    "min": reduction(nd.min, torch.amin),
    "norm": reduction(lambda x, axis: nd.norm(x, 2, axis), lambda x, axis: torch.linalg.vector_norm(x, 2, axis)),
    "sort": along(nd.sort, lambda x, axis: x.sort(stable=True, dim=axis)[0]),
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
    "tile": unary(lambda x: x.tile((1, 2)), lambda x: x.tile((1, 2))),
}

VIEWS: dict[str, Entry] = {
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
    "ctc_loss": ctc_losses,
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

ENTRIES = ELEMENTWISE | ALONG_AXES | MOVING | VIEWS | PRODUCTS | CREATION
