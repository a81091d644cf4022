"""Functions that reach each converter. A case is a function and its inputs."""

import itertools
import math
from functools import partial

import numpy as np
from onnx_tools import Input, weight, whole

from ndrt import gluon, nd

X = Input("N", 4, "H")
IMAGE = Input("N", 4, "H", "W")
HALVES = Input("N", 9, draw=lambda random, shape: random.integers(-8, 9, shape) / 2)
EXTREMES = [0, -0.0, 1e-9, -1e-9, 1e-3, 0.49999997, 1, -1, 50, -50, 1e30, -1e30, math.inf, -math.inf, math.nan]
ODD = Input("N", len(EXTREMES), draw=lambda random, shape: np.broadcast_to(EXTREMES, shape))
INTEGERS = whole(-4, 5, "N", 9, dtype="int32")
TRUTHS = whole(0, 2, "N", 9, dtype="bool")


def each(names, *arguments, **attrs):
    """Calls several ops on the same inputs."""
    return lambda *inputs: [getattr(nd, name)(*inputs, *arguments, **attrs) for name in names.split()]


def over(op, choices):
    """Calls one op with each set of attributes."""

    def results(*inputs):
        found = [op(*inputs, **attrs) for attrs in choices]
        return [x for result in found for x in (result if isinstance(result, list) else [result])]

    return results


def grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


ROUNDINGS = "abs ceil floor negative relu rint round sign square trunc"
CURVES = "cos erf exp expm1 gelu leaky_relu log log1p rsqrt sigmoid sin softplus softsign sqrt tanh"
ARITHMETIC = "add subtract multiply divide broadcast_div floor_divide mod maximum minimum"
TESTS = "equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor"


def in_place(x):
    y = x * 2
    y += x
    z = nd.zeros_like(y)
    nd.assign(z, y[0:1] + 1)
    return z


ELEMENTWISE = {
    "curves": (each(f"{ROUNDINGS} {CURVES} copy stop_gradient"), [X]),
    "extremes": (each("ceil expm1 floor isfinite isnan log1p logical_not rint round softplus tanh trunc"), [ODD]),
    "rarer curves": (each("arcsinh arctan cbrt cosh degrees radians rcbrt reciprocal silu sinh"), [X]),
    "bounded curves": (
        lambda x: [*each("arccos arcsin arctanh tan")(x.tanh() / 2), *each("arccosh log10 log2")(abs(x) + 1.5)],
        [X],
    ),
    "closeness": (
        lambda x: [x.isinf(), nd.isclose(x, x * 1.01, 0.1), nd.isclose(x, x, equal_nan=True), nd.isclose(x, 0)],
        [ODD],
    ),
    "small": (lambda x: [nd.expm1(x * 1e-7) * 1e7, nd.log1p(x * 1e-7) * 1e7], [X]),
    "halves": (each(ROUNDINGS), [HALVES]),
    "integers": (each(f"{ROUNDINGS} exp isnan logical_not"), [INTEGERS]),
    "pairs": (each(f"{ARITHMETIC} {TESTS} weigh add_n"), [HALVES, HALVES]),
    "integer pairs": (each(f"{ARITHMETIC} {TESTS}"), [INTEGERS, INTEGERS]),
    "mixed pairs": (each(f"{ARITHMETIC} {TESTS}"), [INTEGERS, HALVES]),
    "truths": (each(f"add multiply maximum minimum {TESTS}"), [TRUTHS, TRUTHS]),
    "numbers": (
        lambda x, i: [2 - x, x > 0.5, i < 1.5, i == 2, i * 0.5, i // 2, abs(x) ** x, x**2, 2**x],
        [HALVES, INTEGERS],
    ),
    "div_scalar": (lambda x, i: [nd.div_scalar(y, by) for y in (x, i) for by in (2, 2.5)], [X, INTEGERS]),
    "clip": (lambda x, i: [x.clip(0, 6), x.clip(-0.5, math.inf), i.clip(-1, 2)], [X, INTEGERS]),
    "where": (lambda c, x: [nd.where(c, x, 1), nd.where(x, c, ~c), nd.where(c, x.astype("int8"), 3)], [TRUTHS, HALVES]),
    "rows": (lambda x: [nd.where(c > 0, x, -x) for c in (x[:, 0], x[0])], [Input("N", 3)]),
    "activation": (over(nd.activation, grid(act_type=["relu", "sigmoid", "tanh", "softrelu", "softsign"])), [X]),
    "leaky": (over(nd.LeakyReLU, grid(act_type=["leaky", "elu", "selu", "gelu"], slope=[0.1])), [X]),
    "prelu": (
        lambda x, y: [nd.LeakyReLU(z, weight(n), "prelu") for z in (x, y, x[:, :, 0]) for n in (1, 4)],
        [X, IMAGE],
    ),
    "cast": (lambda x: [(x * 200).astype(to) for to in ("uint8", "int8", "int32", "int64", "bool", "float64")], [X]),
    "identities": (lambda x: [x.detach(), x.copyto(x.context), nd.dropout(x), x.T.copy(), x, x], [X]),
    "in place": (in_place, [X]),
}

AXES = grid(axis=[(), 0, -1, (0, 2)], keepdims=[False, True], exclude=[False, True])
REDUCTIONS = {
    **{
        name: (over(getattr(nd, name), AXES), [X]) for name in ["sum", "mean", "max", "min", "logsumexp", "norm", "var"]
    },
    **{
        name: (over(getattr(nd, name), AXES), [whole(0, 4, "N", 2, "H")]) for name in ["argmax", "argmin", "any", "all"]
    },
    "prod": (
        lambda x: [x.prod(1), x.norm(1, 0), x.var(2, ddof=1), x.sum().sum(), x.sum(exclude=True, axis=(0, 1, 2))],
        [X],
    ),
    "of integers": (each("sum mean max min prod argmax cumsum", axis=1), [INTEGERS]),
    "of truths": (each("sum max any all argmax cumsum sort", axis=1), [TRUTHS]),
    "std": (over(nd.std, AXES), [X]),
    "without nan": (lambda x: each("nansum nanprod", axis=1)(nd.where(x > 1, math.nan, x)), [X]),
    "einsum": (
        lambda x: [
            nd.einsum("bij, bkj -> bik", x, x),
            nd.einsum("...j,...j", x, x),
            nd.einsum("ni,ij,nj->n", x[..., 0], weight(4, 4), x[..., 1]),
        ],
        [X],
    ),
    "cumsum": (over(nd.cumsum, grid(axis=[None, 0, -1])), [X]),
    "softmax": (over(nd.softmax, grid(axis=[0, 1, -1], temperature=[None, 2])), [X]),
    "log_softmax": (over(nd.log_softmax, grid(axis=[1], temperature=[None, 2])), [X]),
    "cross_entropy": (over(nd.cross_entropy, grid(axis=[1], keepdims=[False, True])), [X, whole(0, 4, "N", "H")]),
    **{
        name: (over(getattr(nd, name), grid(axis=[None, 0, -1], is_ascend=[0, 1])), [HALVES])
        for name in ["sort", "argsort"]
    },
    "topk": (over(nd.topk, grid(axis=[None, 1], k=[0, 3], ret_typ=["indices", "value", "mask", "both"])), [HALVES]),
    "matmul": (lambda x: [nd.matmul(weight(3, 4), x), nd.matmul(weight(4), x), nd.matmul(x, x[0, 0])], [X]),
    "batch_dot": (lambda x: [nd.batch_dot(x, x, transpose_a=True), nd.batch_dot(x, x, transpose_b=True)], [X]),
    "dot": (
        lambda x: [nd.dot(x, x, True), nd.dot(x, x, False, True), nd.dot(x, x[0].T), nd.dot(x[0, 0], x[0, 1])],
        [X],
    ),
}

CODES = [(0, -1), (-1,), (-3, -2), (0, -4, 2, -1, -2), (0, 0, -3), (0, 2, -1, 0), (-4, 1, -1, -3, 0), (-1, 2, 2)]
SHAPES = {
    "reshape": (
        over(nd.reshape, [*grid(shape=CODES), *grid(shape=[(-1, 0), (-1, 0, 0), (-2, -3)], reverse=[1])]),
        [IMAGE],
    ),
    "like": (
        lambda x: [
            nd.reshape_like(x.T, x),
            nd.broadcast_like(x[:1, :, :1], x),
            nd.slice_like(x, x[:, 1:, 2:], (1, -1)),
        ],
        [X],
    ),
    "views": (
        lambda x: [x.flatten(), x.sum().flatten(), x.expand_dims(-1), x[:, :1].squeeze(1), x.T, x.swapaxes(0, -1)],
        [X],
    ),
    "squeeze": (lambda x: x[:1, :, :1].squeeze(), [X]),
    "broadcast_to": (lambda x: x[:, :1].broadcast_to((2, 0, 3, 0)), [X]),
    "broadcast_axis": (lambda x: x[:, :1, None].broadcast_axis((1, -2), (2, 3)), [X]),
    "triangles": (lambda x: [x.tril(), x.tril(-1), x.triu(2), (x > 0).triu()], [X]),
    "diag": (lambda x: [x.diag(), x.diag(-1, 2, 0), x[0].diag(2), x[0, 0].diag(1), x[:, 0, 0].diag(-2)], [X]),
    "0-d parts": (lambda x: nd.concat(x.sum(), x[0, 0], dim=0), [X]),
    "transpose": (lambda x: [x.transpose((0, -1, 1)), x.flip(), x.flip((0, 2))], [X]),
    "slice": (
        lambda x: [
            nd.slice(x, (None, 1), (2, None)),
            nd.slice(x, (0, 3, -2), (9, None, 1), (2, -1, -3)),
            x.slice_axis(-1, -8, 9),
        ],
        [X],
    ),
    "subscript": (
        lambda x: [x[-1], x[..., 2], x[None, :, 1, None], x[:, ::-2, -9::-1], x[0, ..., None, 8:2:-1], x[..., 9:]],
        [X],
    ),
    "split": (lambda x: [*x.split(2), *x.split(4, 1, True), x.split(1, -1)], [X]),
    "join": (lambda x: [nd.concat(x, x > 0, dim=-1), nd.concat(x), nd.stack(x, -x, axis=-1), nd.stack(x)], [X]),
    "tile": (over(nd.tile, grid(reps=[2, (2, 1, 3), (2, 1, 1, 2)])), [X]),
    "repeat": (over(nd.repeat, grid(repeats=[1, 3], axis=[None, 0, 1, -1])), [X]),
    "pad": (
        over(
            nd.pad,
            grid(
                mode=["constant", "edge", "reflect"], pad_width=[(0, 0, 0, 0, 1, 2, 3, 0)], constant_value=[-math.inf]
            ),
        ),
        [IMAGE],
    ),
    "filled": (
        lambda x: [
            *each("zeros_like ones_like")(x),
            nd.full_like(x > 0, 1),
            x[0, :, 0] + nd.ones(4),
            nd.zeros((99, 99)),
        ],
        [X],
    ),
    "ranges": (
        lambda x: [nd.arange(1, 9000, 1.5, 2), nd.linspace(0, 1, 5000), nd.eye(70, 80, 2), nd.eye(3), nd.full(2, 3)],
        [X],
    ),
    "read shapes": (
        lambda x: [
            x.reshape((x.shape[0] * 2, 2, x.shape[2])),
            x[:, :, : x.shape[2] // 2] / x.shape[0],
            x[x.shape[0] - 1].slice_axis(1, (x.shape[2] + 2) // 3, None),
            nd.zeros((x.size, 3 * x.shape[2] + 1)),
            nd.arange(1, x.shape[2], 2),
            nd.linspace(0, 1, x.shape[2]),
            nd.eye(x.shape[0]),
            nd.array(x.shape),
            x.topk(k=x.shape[2] - 1),
            x[:, nd.array([2, 0])],
        ],
        [X],
    ),
}

LENGTHS = whole(0, 8, "N")
STEPS = Input("H", "N", 3)
INDEXING = {
    "take": (over(nd.take, grid(axis=[1, -1], mode=["clip", "wrap"])), [X, whole(-20, 20, "W", 2)]),
    "take inside": (
        lambda x, i: [x.take(i, 1, "raise"), x.take(abs(i[0]), 2), nd.embedding(abs(i), weight(5, 2))],
        [X, whole(-4, 4, "W")],
    ),
    "pick": (over(nd.pick, grid(axis=[1], keepdims=[0, 1], mode=["clip", "wrap"])), [X, whole(-9, 9, "N", "H")]),
    "gather_nd": (nd.gather_nd, [Input(4, "H", "N"), whole(-4, 4, 2, "W", 3)]),
    "gather": (partial(nd.gather, axis=1), [X, whole(0, 4, "N", "W", "H")]),
    "scatter_nd": (lambda x, i: nd.scatter_nd(x[:1, 0], i, (4, 4, x.shape[2])), [X, whole(-4, 4, 2, 1)]),
    "scatter_add": (partial(nd.scatter_add, axis=1), [X, whole(0, 4, 2, "W"), Input("N", 2, "W", "H")]),
    "one_hot": (over(nd.one_hot, grid(depth=[4], on_value=[1, 3], dtype=["float32", "int32"])), [whole(0, 4, "N", 2)]),
    "sequences": (each("sequence_mask sequence_reverse"), [STEPS, LENGTHS]),
    "whole sequences": (each("sequence_mask sequence_reverse sequence_last"), [STEPS]),
    "last steps": (
        lambda x, n: [nd.sequence_last(x, n), nd.sequence_last(x.swapaxes(0, 1), n, axis=1)],
        [STEPS, whole(1, 8, "N")],
    ),
    "mask by batch": (partial(nd.sequence_mask, value=-3, axis=1), [Input("N", "H"), LENGTHS]),
    "greedy": (over(nd.ctc_greedy_decode, [{}, {"blank_label": "last"}, {"blank": 1}]), [STEPS, LENGTHS]),
}


def flat_rnn(mode, bidirectional):
    sets, gates, units = 2 + 2 * bidirectional, {"lstm": 4, "gru": 3}.get(mode, 1), 2
    flat = weight(sets * gates * units * (units + 2) + sets // 2 * gates * units * (3 + units * sets // 2))
    attrs = {"state_size": units, "num_layers": 2, "bidirectional": bidirectional, "mode": mode, "state_outputs": True}

    def function(x, state, lengths):
        cell = -state if mode == "lstm" else None
        return [*nd.rnn(x, flat, state, cell, lengths, **attrs), *nd.rnn(x, flat, **attrs)]

    return function, [STEPS, Input(sets, "N", units), LENGTHS]


def block(*layers):
    net = gluon.nn.HybridSequential()
    net.add(*layers)
    net.initialize("xavier")
    return net


def batch_norms(x):
    def normalized(data, axis, fix_gamma):
        return nd.batch_norm(
            data, weight(4), weight(4) + 1, weight(4) - 1, abs(weight(4)), 0.1, fix_gamma=fix_gamma, axis=axis
        )

    views = [(x, 1), (x[:, :, 0, 0], 1), (x[0, :, 0, 0], 0), (x.swapaxes(1, 3), -1), (x.swapaxes(0, 1), 0)]
    statistics = nd.batch_norm(x, *[abs(weight(4))] * 2, weight(4), abs(weight(4)), output_mean_var=True)
    return [*statistics, *(normalized(data, axis, fix_gamma) for data, axis in views for fix_gamma in (True, False))]


LAYERS = {
    "dense": (
        lambda x: [
            nd.fully_connected(x, weight(2, 12), weight(2)),
            nd.fully_connected(x, weight(2, 3), weight(2), flatten=False),
            nd.fully_connected(x[:, 0], weight(5, 3)),
        ],
        [Input("N", 4, 3)],
    ),
    "layer_norm": (
        lambda x: [nd.layer_norm(x, weight(4), -weight(4), 1), nd.layer_norm(x.swapaxes(1, 2), weight(4), weight(4))],
        [X],
    ),
    "instance_norm": (
        lambda x: [nd.instance_norm(x.swapaxes(1, axis), weight(4), -weight(4), axis=axis) for axis in (1, 2, -1)],
        [IMAGE],
    ),
    "group_norm": (lambda x: [nd.group_norm(x, weight(n), -weight(n), n, 0.1) for n in (1, 2, 4)], [IMAGE]),
    "l2_normalization": (over(nd.l2_normalization, grid(mode=["instance", "channel", "spatial"], eps=[0.1])), [X]),
    "batch_norm": (batch_norms, [IMAGE]),
    "lrn": (over(nd.lrn, grid(nsize=[3, 5], alpha=[0.5], knorm=[1.5])), [IMAGE]),
    **{
        f"{mode} {both}": flat_rnn(mode, both)
        for mode in ("lstm", "gru", "rnn_relu", "rnn_tanh")
        for both in (False, True)
    },
    "blocks": (
        block(gluon.nn.Dense(4, flatten=False), gluon.rnn.LSTM(3, 2, "NTC", bidirectional=True), gluon.rnn.GRU(2)),
        [STEPS],
    ),
}


def convolutions(x):
    line, cube, last = x[:, :, 0], x[:, :, :, :, None], x.transpose((0, 2, 3, 1))
    return [
        nd.convolution(x, weight(6, 2, 3, 2), weight(6), stride=(2, 1), dilate=(1, 2), pad=(1, 2), num_group=2),
        nd.convolution(line, weight(3, 4, 2)),
        nd.convolution(cube, weight(4, 1, 3, 3, 1), num_group=4),
        nd.convolution(last, weight(5, 3, 2, 4), weight(5), pad=(1, 0), layout="NHWC"),
        nd.deconvolution(
            x, weight(4, 3, 4, 3), weight(6), stride=(2, 3), pad=(1, 0), adj=(1, 2), num_group=2, no_bias=False
        ),
        nd.deconvolution(line, weight(4, 2, 3), dilate=(2,)),
        nd.deconvolution(x, weight(4, 2, 3, 3), stride=(2, 2), target_shape=(8, 9)),
    ]


def poolings(kind, convention, **more):
    windows = [
        ((3, 3), (2, 2), (0, 0)),
        ((3, 2), (2, 2), (1, 1)),
        ((2, 1), (3, 2), (0, 0)),
        ((3, 3), (1, 1), (1, 1)),
        ((2, 3), (2, 4), (2, 1)),
    ]
    choices = [{"kernel": kernel, "stride": stride, "pad": pad} for kernel, stride, pad in windows]
    op = partial(nd.pooling, pool_type=kind, pooling_convention=convention, **more)
    return over(op, [*choices, {"global_pool": True}, {"kernel": (2, 2), "layout": "NHWC"}]), [IMAGE]


RESIZES = [
    *grid(height=[1, 13], width=[5], align_corners=[True, False]),
    *grid(scale_height=[1.5], scale_width=[0.7], mode=["size", "odd_scale"]),
    *grid(mode=["to_even_down", "to_even_up", "to_odd_down", "to_odd_up"]),
]
SPATIAL = {
    "convolution": (convolutions, [IMAGE]),
    **{f"{kind} {way}": poolings(kind, way) for kind in ("max", "avg", "sum") for way in ("valid", "full")},
    **{f"avg {way} without padding": poolings("avg", way, count_include_pad=False) for way in ("valid", "full")},
    **{f"l{p}": poolings("lp", "full", p_value=p) for p in (1, 2)},
    "zeros, then a pool": (
        lambda x: [
            nd.pad(x, "constant", (0, 0, 0, 0, 1, 1, 0, 1)).pooling((3, 3), kind, pad=(1, 0), count_include_pad=False)
            for kind in ("max", "avg")
        ],
        [IMAGE],
    ),
    "other ranks": (
        lambda x: [
            x[:, :, 0].pooling((3,), stride=(2,), pooling_convention="same"),
            x[..., None].pooling((2, 2, 1), "avg"),
        ],
        [IMAGE],
    ),
    "adaptive": (over(nd.adaptive_avg_pooling, grid(output_size=[(), 1, 3, (5, 3), (20, 2)])), [IMAGE]),
    "nearest": (
        lambda x: over(
            partial(nd.upsampling, sample_type="nearest"), grid(scale=[3], multi_input_mode=["concat", "sum"])
        )(x, -x),
        [IMAGE],
    ),
    "bilinear": (
        lambda x: [
            nd.upsampling(x, weight(4, 1, k, k), scale=s, num_filter=4, sample_type="bilinear")
            for s, k in ((2, 4), (3, 5))
        ],
        [IMAGE],
    ),
    "resize": (
        lambda x: [*over(nd.bilinear_resize, RESIZES)(x), nd.bilinear_resize(x, x.swapaxes(2, 3), mode="like")],
        [IMAGE],
    ),
    "lines and volumes": (
        lambda x: [
            z
            for y in (x[:, :, 0], x[:, :, :, :3, None])
            for z in (
                nd.bilinear_resize(y, width=5),
                nd.upsampling(y, scale=2, sample_type="nearest"),
                nd.Crop(y, y[:, :, 1:]),
                nd.adaptive_avg_pooling(y, 2),
                nd.lrn(y, nsize=3),
            )
        ],
        [IMAGE],
    ),
    "crop": (
        lambda x: [
            *over(nd.Crop, [{"offset": (1, 2)}, {"center_crop": True}])(x, x[:, :, 3:, 2:]),
            nd.Crop(x, h_w=(3, 4), center_crop=True),
        ],
        [IMAGE],
    ),
}


def draw_boxes(random, shape):
    """The last four columns are boxes, of which a few are inside out. Those before them have many ties."""
    rows = random.integers(-1, 4, shape) / 1.0
    rows[..., -4:-2] = random.uniform(-0.1, 0.5, (*shape[:-1], 2))
    rows[..., -2:] = rows[..., -4:-2] + random.uniform(-0.05, 0.6, (*shape[:-1], 2))
    return rows


def suppressions(rows):
    choices = [
        *grid(id_index=[-1, 0], topk=[-1, 0, 8], overlap_thresh=[0.1]),
        *grid(id_index=[0], background_id=[1], force_suppress=[True], valid_thresh=[-2, 9], overlap_thresh=[0, 2]),
        *grid(in_format=["corner", "center"], out_format=["corner", "center"], overlap_thresh=[0.2]),
    ]
    return [
        *over(nd.box_nms, choices)(rows),
        nd.box_nms(rows[0]),
        nd.box_nms(rows[:, None, :, 1:], coord_start=1, score_index=0),
    ]


def detections(x):
    anchors = nd.multibox_prior(x, (0.5, 0.3), (1, 2), clip=True)
    each_anchor = nd.concat(x, x * 2, -x).transpose((0, 2, 3, 1))
    scores, offsets = each_anchor.reshape((0, -1, 4)).softmax().swapaxes(1, 2), each_anchor.flatten()
    choices = [
        *grid(threshold=[0.4], nms_topk=[-1, 30], force_suppress=[0, 1]),
        {"threshold": 0.5, "nms_threshold": 0, "clip": 0},
    ]
    return [
        anchors,
        nd.multibox_prior(x, ratios=(2, 3), steps=(0.1, 0.2), offsets=(0, 1)),
        *over(nd.multibox_detection, choices)(scores, offsets, anchors),
    ]


def regions(x, rows):
    rois = nd.concat(rows[:, :1].clip(-1, 0), rows[:, 1:] * 30)
    return [
        nd.roi_pooling(x, nd.concat(rows[:, :1], rois[:, 1:]), (2, 3), 0.5),
        *over(
            nd.roi_align,
            grid(
                pooled_size=[(2, 2)],
                spatial_scale=[0.5],
                sample_ratio=[-1, 2],
                position_sensitive=[0, 1],
                aligned=[0, 1],
            ),
        )(x, rois),
    ]


DETECTION = {
    "box_nms": (suppressions, [Input("N", "H", 6, draw=draw_boxes)]),
    "multibox": (detections, [IMAGE]),
    "regions": (regions, [IMAGE, Input("W", 5, draw=draw_boxes)]),
}

CASES = ELEMENTWISE | REDUCTIONS | SHAPES | INDEXING | LAYERS | SPATIAL | DETECTION
