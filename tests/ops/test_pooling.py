"""The pools against float64 PyTorch, and against what MXNet 1.9.1 gives where the two differ."""

import math
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from spatial_checks import assert_close, check, check_everywhere, values_of

import ndrt as mx
from ndrt import autograd, nd

LOWEST = float(np.finfo("float32").min)
# A shape, a kernel, a stride and a pad. The channels and the widths lie around the sizes of vectors and packets.
WINDOWS = [
    ((2, 16, 13, 14), (3, 3), (2, 2), (1, 1)),
    ((1, 44, 9, 45), (2, 2), (2, 2), (0, 0)),
    ((3, 3, 7, 7), (3, 3), (1, 1), (1, 1)),
    ((2, 5, 8, 6), (2, 1), (2, 1), (0, 0)),
    ((2, 1, 11, 1), (3, 1), (4, 1), (0, 0)),
    ((2, 8, 41, 70), (13, 33), (9, 17), (2, 5)),
    ((1, 2, 4500), (5,), (2,), (2,)),
    ((2, 8, 5, 6, 9), (2, 3, 4), (1, 2, 3), (1, 1, 2)),
    ((3, 24, 7, 7), (7, 7), (1, 1), (0, 0)),
]


def in_pytorch(name, shape):
    return getattr(F, f"{name}{len(shape) - 2}d")


@pytest.mark.parametrize("convention", ["valid", "full"])
@pytest.mark.parametrize(("shape", "kernel", "stride", "pad"), WINDOWS)
def test_sliding_windows(ctx, shape, kernel, stride, pad, convention):
    ours = partial(nd.pooling, kernel=kernel, stride=stride, pad=pad, pooling_convention=convention)
    window = {"kernel_size": kernel, "stride": stride, "padding": pad, "ceil_mode": convention == "full"}
    highest, mean = (partial(in_pytorch(name, shape), **window) for name in ("max_pool", "avg_pool"))
    # PyTorch drops a last window that starts in the padding.
    kept = tuple(map(slice, highest(torch.zeros(shape)).shape))
    if ours(nd.zeros(shape, ctx))[kept].shape != ours(nd.zeros(shape, ctx)).shape:
        whole = ours

        def ours(x, out=None, **options):
            part = whole(x, **options)[kept]
            return part if out is None else part.copyto(out)

    check_everywhere(ours, highest, shape, ctx)
    check_everywhere(partial(ours, pool_type="avg"), mean, shape, ctx)
    for layout in ("dense", "channels last"):
        options = {"count_include_pad": False}
        check(partial(ours, pool_type="avg", **options), partial(mean, **options), shape, ctx, layout=layout)


@pytest.mark.parametrize("power", [1, 2, 3])
def test_sums_of_powers(ctx, power):
    def theirs(x):
        sums = F.avg_pool2d(x**power, (3, 4), 2, 1, divisor_override=1)
        return sums if power == 1 else sums.sign() * sums.abs().clamp(min=1e-200) ** (1 / power)

    window = {"kernel": (3, 4), "stride": (2, 2), "pad": (1, 1)}
    check_everywhere(partial(nd.pooling, pool_type="lp", p_value=power, **window), theirs, (2, 9, 10, 21), ctx)
    if power == 1:
        check(partial(nd.pooling, pool_type="sum", **window), theirs, (2, 9, 10, 21), ctx)


@pytest.mark.parametrize("shape", [(2, 40, 7, 7), (1, 3, 150, 130), (3, 5, 9), (2, 8, 3, 4, 5), (2, 3, 1, 1)])
def test_global_pools_ignore_the_window(ctx, shape):
    ours = partial(nd.pooling, global_pool=True, kernel=(2, 2), pad=(1, 1))
    axes = tuple(range(2, len(shape)))
    check_everywhere(ours, partial(in_pytorch("max_pool", shape), kernel_size=shape[2:]), shape, ctx)
    check_everywhere(partial(ours, pool_type="avg"), lambda x: x.mean(axes, True), shape, ctx)
    check(partial(ours, pool_type="sum"), lambda x: x.sum(axes, True), shape, ctx)
    check(partial(ours, pool_type="lp", p_value=2), lambda x: torch.linalg.vector_norm(x, 2, axes, True), shape, ctx)


@pytest.mark.parametrize("channels", [1, 3, 16, 300])
@pytest.mark.parametrize("pool_type", ["max", "avg"])
@pytest.mark.parametrize("size", [(3, 3), (7, 10)])
def test_a_layout_with_the_channels_last(ctx, channels, pool_type, size):
    def theirs(x):
        return getattr(F, f"{pool_type}_pool2d")(x, size, 2).movedim(1, 3)

    ours = partial(nd.pooling, kernel=size, stride=(2, 2), pool_type=pool_type, layout="NHWC")
    check_everywhere(ours, lambda x: theirs(x.movedim(3, 1)), (2, 7, 10, channels), ctx)
    # In this view it is the width that is dense.
    check(lambda x, **out: ours(x.transpose((0, 2, 3, 1)), **out), theirs, (2, channels, 7, 10), ctx)


@pytest.mark.parametrize(
    ("window", "options", "expected"),
    [
        ((2, 2, 1, "full"), {}, [1, 3, 5, LOWEST]),
        ((1, 3, 0, "full"), {}, [1, 4, LOWEST]),
        ((2, 1, 2, "valid"), {}, [LOWEST, 1, 2, 3, 4, 5, 5, LOWEST]),
        ((2, 2, 1, "full"), {"pool_type": "avg"}, [0.5, 2.5, 4.5, 0]),
        ((2, 2, 0, "full"), {"pool_type": "avg"}, [1.5, 3.5, 5]),
        ((3, 3, 1, "full"), {"pool_type": "avg", "count_include_pad": False}, [1.5, 4, 0]),
        ((3, 3, 1, "full"), {"pool_type": "sum"}, [3, 12, 0]),
        ((3, 1, 0, "same"), {}, [3, 4, 5, 5, 5]),
        ((7, 3, 0, "same"), {}, [5, 5]),
    ],
)
@pytest.mark.parametrize("layout", ["NCW", "NWC"])
def test_the_edges_are_mxnets(ctx, window, options, expected, layout):
    attrs = dict(zip(["kernel", "stride", "pad", "pooling_convention"], window, strict=True))
    x = nd.array([[[1, 2, 3, 4, 5]] * 4], ctx, "float32")
    x = x if layout == "NCW" else x.swapaxes(1, 2).copy()
    x.attach_grad()
    with autograd.record():
        y = nd.Pooling(x, layout=layout, **attrs, **options)
    for result in (y, nd.Pooling(x, layout=layout, **attrs, **options)):
        assert values_of(result if layout == "NCW" else result.swapaxes(1, 2)).tolist() == [[expected] * 4]
    y.backward()
    if not options:
        assert x.grad.sum().item() == 4 * sum(value != LOWEST for value in expected)


def test_an_empty_window_of_a_half_type_is_finite(ctx):
    y = nd.pooling(nd.ones((1, 1, 2, 2), ctx, "float16"), kernel=(1, 1), pad=(1, 0))
    assert values_of(y)[0, 0, :, 0].tolist() == [-65504, 1, 1, -65504]


@pytest.mark.parametrize("channels_last", [False, True])
def test_nan_and_infinities_stay_in_their_windows(ctx, channels_last):
    values = np.ones((1, 8, 4, 20))
    values[..., 1, 0], values[..., 0, 3], values[..., :2, 4:6] = math.nan, math.inf, -math.inf
    x = nd.array(values.transpose(0, 2, 3, 1), ctx, "float32").transpose((0, 3, 1, 2))
    x = x if channels_last else x.copy()
    x.attach_grad()
    for pool_type in ("avg", "max"):
        pool = partial(nd.pooling, kernel=(2, 2), stride=(2, 2), pool_type=pool_type)
        with autograd.record():
            y = pool(x)
        for result in (y, pool(x)):
            assert_close(result[0, 5], [[math.nan, math.inf, -math.inf, *[1] * 7], [1] * 10], "float32")
    y.backward()
    assert values_of(x.grad)[0, 5, :2, :8].tolist() == [[0, 0, 0, 1, 1, 0, 1, 0], [1, 0, 0, 0, 0, 0, 0, 0]]


def test_the_mean_of_equal_values_is_exact(ctx):
    for size in (3, 7, 41, 47):
        assert (nd.pooling(nd.ones((1, 4, 50), ctx), kernel=size, pool_type="avg") == 1).all()


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((2, 16, 13, 17), (6, 5)),
        ((1, 3, 60, 60), (2, 3)),
        ((2, 8, 3, 5), (7, 11)),
        ((2, 8, 7, 7), (1, 1)),
        ((1, 1, 70_001), (50_000,)),
        ((1, 4, 5, 6, 7), (2, 6, 3)),
    ],
)
def test_adaptive_windows(ctx, shape, size):
    theirs = partial(in_pytorch("adaptive_avg_pool", shape), output_size=size)
    check_everywhere(partial(nd.adaptive_avg_pooling, output_size=size), theirs, shape, ctx)


def test_one_output_size_serves_every_axis(ctx):
    x = nd.ones((2, 3, 4, 5), ctx)
    assert nd.AdaptiveAvgPooling2D(x).shape == (2, 3, 1, 1)
    assert nd.AdaptiveAvgPooling2D(x, output_size=2).shape == (2, 3, 2, 2)


@pytest.mark.parametrize(("shape", "size", "beta"), [((2, 9, 4, 5), 5, 0.75), ((2, 3, 6), 9, 0.4)])
def test_lrn(ctx, shape, size, beta):
    ours = partial(nd.lrn, nsize=size, alpha=0.5, beta=beta, knorm=1.5)
    check_everywhere(ours, partial(F.local_response_norm, size=size, alpha=0.5, beta=beta, k=1.5), shape, ctx)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((2, 3), {"kernel": 1}, "one to three spatial axes"),
        ((1, 1, 4, 4), {}, "kernel, or global_pool"),
        ((1, 1, 4, 4), {"kernel": (2,)}, "kernel .* each of 2"),
        ((1, 1, 4, 4), {"kernel": (2, 2), "stride": (0, 1)}, "stride of 1"),
        ((1, 1, 4, 4), {"kernel": (2, 2), "pad": (-1, 1)}, "pad of 0"),
        ((1, 1, 4, 4), {"kernel": (7, 2), "pad": (1, 1)}, "larger than the padded data"),
        ((1, 1, 4, 4), {"kernel": (2, 2), "pad": (2**30, 0)}, "limit"),
        ((1, 1, 4, 4), {"kernel": (2, 2), "pooling_convention": "same"}, "one spatial axis"),
        ((1, 1, 4, 4), {"kernel": (2, 2), "layout": "NWC"}, "'NCHW' or 'NHWC'"),
        ((1, 1, 4, 4), {"kernel": (2, 2), "pool_type": "lp"}, "p_value"),
        ((1, 1, 0, 4), {"global_pool": True}, "extents of 1 or more"),
    ],
)
def test_bad_options_are_named(shape, options, message):
    with pytest.raises(ValueError, match=f"pooling: .*{message}"):
        nd.pooling(nd.zeros(shape, mx.cpu()), **options)
