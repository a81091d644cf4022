"""For each kind of op, the cases that its forms run on: their shapes, and their inputs."""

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


def group_norms(draw: Draw) -> Cases:
    def theirs(x: torch.Tensor, gamma: torch.Tensor, beta: torch.Tensor) -> torch.Tensor:
        # PyTorch's gamma and beta have an entry for each channel.
        return F.group_norm(x, len(gamma), *(p.repeat_interleave(x.shape[1] // len(p)) for p in (gamma, beta)))

    rows = [replace(at, shape=(max(1, at.shape[0] // 4), 4, at.shape[1])) for at in draw.matrices()]
    for at in (*rows, draw.images()):
        groups = next(count for count in (8, 2, 1) if at.shape[1] % count == 0)
        inputs = [draw.array(at), draw.normal(groups), draw.normal(groups)]
        yield Case(f"{at}, {groups} groups", inputs, partial(nd.group_norm, num_groups=groups), theirs)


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
