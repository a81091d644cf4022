"""Small symbol files for every op that ndrt reads. Run it under MXNet to write what that gives to a JSON file."""

import json
import sys
from pathlib import Path

import numpy as np

UNARY = """abs ceil cos erf exp expm1 fix floor logical_not negative relu rint round sigmoid sign sin softsign square
tanh trunc tan arctan sinh cosh arcsinh cbrt degrees radians hard_sigmoid _copy identity BlockGrad stop_gradient
zeros_like ones_like _contrib_round_ste _contrib_sign_ste _contrib_div_sqrt_dim MakeLoss make_loss"""
POSITIVE = "log log1p log2 log10 sqrt rsqrt rcbrt reciprocal"
ARITHMETIC = "add plus sub minus mul div mod maximum minimum hypot"
LOGIC = "equal not_equal greater greater_equal lesser lesser_equal logical_and logical_or logical_xor"
ALIKE = """elemwise_add elemwise_sub elemwise_mul elemwise_div _Plus _plus _add _Minus _minus _sub _Mul _mul _Div _div
_mod _Mod _maximum _Maximum _minimum _Minimum _hypot _Equal _Not_Equal _Greater _Greater_Equal _Lesser _Lesser_Equal"""
SCALAR = "plus minus rminus mul div rdiv mod rmod maximum minimum hypot"
OLD_SCALAR = "Plus Minus RMinus Mul Div RDiv Mod RMod Maximum Minimum Equal NotEqual Greater LesserEqual LogicalAnd"
AXES = ["", "axis=1", "axis=(0, -1), keepdims=True", "axis=1, exclude=True", "axis=None, exclude=True", "axis=()"]
IMAGE, NORM = "x(1, 2, 5, 4)", "x(2, 3, 2, 2), x(3), x(3), x(3), p(3)"
BOXES = "c([[[0, .9, .1, .1, .5, .5], [0, .8, .15, .1, .5, .55], [1, .7, .1, .1, .5, .5], [1, 0, .6, .6, .9, .9]]])"
ANCHORS = "c([[[.1, .1, .5, .5], [.15, .1, .5, .55], [.5, .4, .9, 1]]])"
PROPOSALS = "scales=(1, 2), ratios=(0.5, 1), feature_stride=8, rpn_min_size=4"
FEW = "rpn_pre_nms_top_n=5, rpn_post_nms_top_n=6, threshold=0.2, output_score=True"
ROIS = "c([[0, 0.5, 1, 6, 7], [0, 2, 0, 4, 5]])"


def lines(text):
    return [source.strip() for line in text.splitlines() for source in line.split(";") if source.strip()]


def recurrent(mode, gates, state, layers=1, both=False):
    """On 3 steps of 2 samples with 2 inputs, and with 2 units."""
    directions = 2 if both else 1
    size = directions * gates * 2 * (2 + (layers - 1) * directions * 2 + layers * 4)
    states = ", ".join([state.format(layers * directions)] * (2 if mode == "lstm" else 1))
    options = f"state_size=2, num_layers={layers}, bidirectional={both}, mode='{mode}', state_outputs=True, p=0.5"
    return f"F.RNN(x(3, 2, 2), x({size}), {states}, {options})"


# Each call of x, d, p, t, i or c is a new variable: normal, normal in float64, positive, with ties and halves, of
# integers, or as given.
FAMILIES = {
    "arithmetic": [
        *(f"F.{name}(t(7))" for name in UNARY.split()),
        *(f"F.{name}(p(4))" for name in POSITIVE.split()),
        *(f"F.{name}(c([-0.99, -0.3, 0, 0.001, 0.8]))" for name in ["arcsin", "arccos", "arctanh"]),
        *(f"F.broadcast_{name}(t(2, 4), p(1, 4))" for name in ARITHMETIC.split()),
        *(f"F.broadcast_{name}(t(3, 4), t(4))" for name in LOGIC.split()),
        *(f"F._{name}(t(9), t(9))" for name in LOGIC.split()),
        *(f"F.{name}(t(4), p(4))" for name in ALIKE.split()),
        *(f"F._{name}_scalar(x(4), scalar=-0.7)" for name in SCALAR.split()),
        *(f"F._{name}_scalar(t(7), scalar=0.5)" for name in LOGIC.split()),
        *(f"F._{name}Scalar(p(3), scalar=1.5)" for name in OLD_SCALAR.split()),
        *(f"F._{name}_scalar(i(6), scalar=2.7)" for name in ["plus", "mul", "div", "mod", "greater", "maximum"]),
        *(f"F.broadcast_{name}(i(2, 4), c([3, -2, 1, 2], 'int32'))" for name in ["div", "mod", "lesser", "mul"]),
        *lines("""
        F.arccosh(c([1, 1.01, 30])); F.arctan(c([-1e20, 1e-5, 300])); F.arcsin(c([-1, 1])); F.arccos(c([-1, 1]))
        F.broadcast_power(p(2, 3), x(3)); F._power(p(3), x(3)); F._power_scalar(p(3), scalar=2)
        F._rpower_scalar(x(3), scalar=2); F._mod_scalar(x(3), scalar=0); F._mod(t(9), t(9))
        F._mul_scalar(i(4), scalar=0.5, is_int=False); F._mul_scalar(t(7), scalar=-1000000000000000001)
        F._mul_scalar(c([0, 1], 'float16'), scalar=-1e4); F._plus_scalar(c([1, 2], 'float64'), scalar=0.1)
        F.clip(t(7), a_min=0, a_max=1); F.clip(i(6), a_min=-1.0, a_max=2.0); F.hard_sigmoid(t(7), alpha=0.4, beta=0.1)
        F.smooth_l1(t(7), scalar=1.0); F.smooth_l1(x(7), scalar=2); F._contrib_quadratic(x(3), a=1, b=2, c=3)
        F.add_n(x(3), x(3), x(3), num_args=3); F.ElementWiseSum(x(3), x(3), num_args=2)
        F.where(t(2, 4), x(2, 4), x(2, 4)); F.where(c([0, 2]), x(2, 2), x(2, 2)); F.Cast(t(7), dtype='int32')
        F.cast(i(4), dtype='float32'); F.amp_cast(x(3), dtype='float16'); F._contrib_gradientmultiplier(x(3), scalar=2)
        F.amp_multicast(x(3), x(2), num_outputs=2); F.cast_storage(x(2), stype='default')
        F._identity_with_attr_like_rhs(x(2), x(2))
        """),
    ],
    "shapes": [
        *(f"F.Reshape(x(2, 3, 2), shape={codes!r})" for codes in ["-1", "(0, -3)", "[-4,1,-1,-2]", "(4L, 0L, -1L)"]),
        *(f"F.Pad(x(1, 1, 3, 2), mode='{how}', pad_width=(0, 0, 0, 0, 1, 2, 0, 1))" for how in ["edge", "reflect"]),
        *(f"F.take(x(3, 2), c([-2, 0.9, 1.5, 7]), {how})" for how in ["", "axis=1", "mode='wrap'"]),
        *(f"F.pick(x(3, 2), c([-2, 0.9, 7]), {how})" for how in ["", "axis=1, keepdims=True", "mode='wrap'"]),
        *(
            f"F.Sequence{name}(x(3, 2, 2), {lengths})"
            for name in ["Mask", "Last", "Reverse"]
            for lengths in ["", "c([1, 3]), use_sequence_length=True"]
        ),
        *lines("""
        F.Reshape(x(2, 3, 2), shape=(-1, 0), reverse=True); F.Reshape(x(2, 3, 2), shape=(), target_shape=(3, 0))
        F.Reshape(x(2, 3, 2), target_shape=(0, 6), keep_highest=True); F.Flatten(x(2, 3, 2)); F.squeeze(x(1, 1))
        F.squeeze(x(2, 1, 1), axis=-1); F.expand_dims(x(2), axis=-1); F.transpose(x(2, 3)); F.size_array(x(2, 3))
        F.transpose(x(2, 3, 2), axes=(2, 0, 1)); F.SwapAxis(x(2, 3, 1), dim1=0, dim2=1); F.shape_array(x(2, 1, 3))
        F.reshape_like(x(2, 3), x(3, 2)); F.reshape_like(x(2, 6), x(5, 3, 2), lhs_begin=-1, rhs_begin=1, rhs_end=None)
        F.broadcast_to(x(2, 1, 1), shape='[0, 3, 0]'); F.broadcast_axis(x(2, 1), axis=1, size=3)
        F.broadcast_axes(x(1, 2, 1), axis=(0, 2), size=(2, 3)); F.broadcast_like(x(1, 2), x(3, 2))
        F.broadcast_like(x(1, 2), x(4, 3), lhs_axes=(0,), rhs_axes=(1,)); F.depth_to_space(x(1, 8, 1, 2), block_size=2)
        F.space_to_depth(x(1, 2, 2, 4), block_size=2); F.slice(x(3, 4), begin=(None, 1), end=(2, None))
        F.crop(x(3, 4), begin=(2, None), end=(None, -1), step=(-1, 2))
        F.slice_axis(x(2, 4), axis=-1, begin=1, end=None)
        F.slice(x(3, 4), begin=(0, 1), end=(1, 3), step='[]'); F.slice(x(3, 2), begin=(1,), end=(9,), step=(None,))
        F.slice_like(x(1, 2, 3, 3), x(2, 1, 2, 1), axes=(2, 3)); F.slice_like(x(3, 3), x(2, 1))
        F.reverse(x(2, 3), axis=1)
        F.SliceChannel(x(2, 4), num_outputs=2); F.split(x(2, 1), num_outputs=1, squeeze_axis=1)
        F.SliceChannel(x(3, 2), num_outputs=3, axis=0, squeeze_axis=True)[2]; F._split_v2(x(2, 5), indices=(0, 1, 3))
        F._split_v2(x(2, 2), indices=(), sections=2, axis=0, squeeze_axis=True); F.Concat(x(2, 1), x(2, 2), num_args=2)
        F.Concat(x(2), num_args=1, dim=-1); F._rnn_param_concat(x(2), x(3), dim=0, num_args=2); F.tile(x(2, 2), reps=1)
        F.stack(x(2), x(2), axis=-1, num_args=2); F.tile(x(2), reps=(2, 1, 2)); F.repeat(x(2, 2), repeats=2, axis=-2)
        F.repeat(x(2, 2), repeats=2); F.batch_take(x(3, 2), c([1, 0, 5], 'int32'))
        F.one_hot(c([2, -1, 3, 0.5]), depth=3)
        F.Pad(x(1, 1, 2, 2), mode='constant', pad_width=(0, 0, 0, 0, 0, 1, 0, 1), constant_value='-inf')
        F.gather_nd(x(3, 2, 2), c([[2, 0.5], [1, 0]]))
        F.one_hot(c([1]), depth=2, on_value=5, off_value=-1, dtype='int32')
        F.SequenceMask(x(2, 3), c([1, 2]), use_sequence_length=True, axis=1, value=-9)
        """),
    ],
    "reductions": [
        *(f"F.{name}(x(2, 3, 2), {axes})" for name in ["sum", "mean", "max"] for axes in AXES),
        *(f"F.{name}(x(2, 3), axis=1)" for name in ["prod", "min", "sum_axis", "max_axis", "argmin", "norm"]),
        *(f"F.{name}(i(2, 3), axis=1)" for name in ["sum", "mean", "argmax", "cumsum"]),
        *(f"F.{name}(c([[1, np.nan, 3]]), axis=1)" for name in ["nansum", "nanprod"]),
        *(f"F.topk(x(2, 4), k=2, ret_typ='{kind}')" for kind in ["indices", "value", "mask", "both"]),
        *lines("""
        F.norm(x(2, 3)); F.norm(x(2, 3), ord=1, axis=0, keepdims=True); F.argmax(x(2, 3)); F.argmax_channel(x(2, 3))
        F.argmax(t(3, 4), axis=-1, keepdims=True); F.moments(x(2, 3), axes=(1,)); F._np_cumsum(x(2, 3), axis=1)
        F.sort(x(2, 3)); F.argsort(t(2, 6), axis=1, is_ascend=False); F.argsort(x(4), dtype='int32')
        F.topk(x(3, 2), axis=0, is_ascend=True, dtype='int32'); F.dot(x(3), x(3)); F.dot(x(2, 2, 3), x(3, 2))
        F.dot(x(3, 2), x(2, 3), transpose_a=True, transpose_b=True)
        F.batch_dot(x(2, 1, 3), x(2, 2, 3), transpose_b=True)
        F._linalg_gemm2(x(2, 3, 2), x(2, 3, 1), transpose_a=True, alpha=2)
        F.linalg_gemm(x(2, 3), x(2, 3), x(2, 2), transpose_b=True, beta=3)
        F._contrib_interleaved_matmul_selfatt_qk(x(2, 2, 12), heads=2)
        F._contrib_interleaved_matmul_selfatt_valatt(x(2, 2, 12), x(4, 2, 2), heads=2)
        F._contrib_interleaved_matmul_encdec_qk(x(3, 2, 4), x(2, 2, 8), heads=2)
        F._contrib_interleaved_matmul_encdec_valatt(x(2, 2, 8), x(4, 3, 2), heads=2)
        """),
    ],
    "creation": lines("""
        F.ones_like(x(2), dtype='int32')
        F._zeros(shape=(2,)); F._ones(shape=(1, 2), dtype='int32', ctx='cpu(0)'); F._full(shape=(2,), value=1.5)
        F._arange(start=4, stop=None, step=1.0, repeat=1, infer_range=False, dtype='float32'); F._eye(N=2, M=3, k=1)
        F._arange(start=1, stop=3, step=0.5, repeat=2); F._linspace(start=0, stop=1, num=3, endpoint=True)
        F._contrib_arange_like(x(2, 3), axis=1, start=2, step=3); F._contrib_arange_like(x(2, 3), repeat=2)
        F.elemwise_add(F._arange(start=1, step=2, infer_range=True), F.zeros_like(x(4)))
        F.elemwise_add(F._ones(shape=(0, 2)), x(3, 2)); F.where(t(3, 2), x(3, 2), F._zeros(shape=(0, 0)))
        F._plus(F.FullyConnected(F._zeros(shape=(0, 2)), x(4, 2), x(4), num_hidden=4), x(3, 4))
        F.Concat(F._zeros(shape=(0, 2)), x(3, 1), num_args=2, dim=1)
        F._mul(F.SliceChannel(F._ones(shape=(0, 4)), num_outputs=2)[1], x(3, 2))
        F._sample_normal(x(2), c([0, 0]), shape=(3,), dtype='float32'); F._sample_uniform(c([1, 2]), c([1, 2]))
        F._random_normal(loc=2, scale=1e-9, shape=(2,)); F._random_randint(low=3, high=4, shape=(2,))
        F.floor(F._random_uniform(shape=(2, 1))); F.floor(F._random_uniform_like(x(3), low=4, high=4.5))
        F.sign(F._sample_gamma(c([5, 6]), p(2), shape=2)); F.sign(F._random_gamma(alpha=5, shape=(3,)))
        F.sign(F._sample_exponential(p(2))); F.sort(F._shuffle(x(4))); F._random_normal_like(x(2), loc=1, scale=1e-9)
        """),
    "layers": [
        *(f"F.Activation(x(4), act_type='{kind}')" for kind in ["relu", "sigmoid", "tanh", "softrelu", "softsign"]),
        *(f"F.LeakyReLU(x(2, 3), act_type='{kind}', slope=0.1)" for kind in ["leaky", "elu", "selu", "gelu"]),
        *(f"F.L2Normalization(x(2, 2, 2), {how})" for how in ["", "mode='channel', eps=1e-05", "mode='spatial'"]),
        *(f"F.{name}(x(2, 3), {how})" for name in ["softmax", "log_softmax", "softmin"] for how in ["", "axis=0"]),
        *(f"F.SoftmaxActivation(x(2, 3, 2), {how})" for how in ["", "mode='channel'"]),
        *(f"F.{name}RegressionOutput(x(2, 3), label(2, 3), grad_scale=2)" for name in ["Linear", "Logistic", "MAE"]),
        *(recurrent(mode, gates, "x({}, 2, 2)") for mode, gates in [("rnn_relu", 1), ("rnn_tanh", 1), ("gru", 3)]),
        *(recurrent(mode, gates, "F._zeros(shape=({}, 0, 2))", 2, True) for mode, gates in [("gru", 3), ("lstm", 4)]),
        recurrent("lstm", 4, "F._ones(shape=({}, 0, 2))"),
        *lines("""
        F.FullyConnected(x(2, 2, 2), x(3, 4), x(3), num_hidden=3, weight_lr_mult=1.2)
        F.FullyConnected(x(2, 2, 2), x(3, 2), num_hidden=3, no_bias=True, flatten=False)
        F.Embedding(c([[-1, 0, 1.7, 9]]), x(3, 2), input_dim=3, output_dim=2, dtype='float32', sparse_grad=False)
        F.LeakyReLU(x(2, 3, 2), x(3), act_type='prelu', lower_bound=0.125, upper_bound=0.334, slope=0.25)
        F.LeakyReLU(x(4), act_type='rrelu', lower_bound=0.2)[0]
        F.Dropout(x(4), p=0.5, axes=(), cudnn_off=False); F.LayerNorm(x(2, 3), x(3), x(3), output_mean_var=False)
        F.LayerNorm(x(2, 3), x(2), x(2), axis=0, eps=0.1); F.InstanceNorm(x(2, 2, 3), x(2), x(2))
        F.GroupNorm(x(2, 4, 2), x(2), x(2), num_groups=2); F.softmax(x(2, 3), temperature=2.5, dtype='float64')
        F.softmax(x(2, 2, 3), c([[1, 3], [2, 2]], 'int32'), use_length=True); F.SVMOutput(x(2, 3), label(2), margin=2)
        F.SoftmaxOutput(x(2, 3), label(2), ignore_label=-1, normalization='valid', smooth_alpha=0.1, use_ignore=True)
        F.Softmax(x(2, 3, 2), label(2, 3)); F.SoftmaxOutput(x(2, 3, 2), label(2, 2), multi_output=True)
        F.SoftmaxOutput(x(2, 3, 2), label(2, 3), preserve_shape=True); F.softmax_cross_entropy(x(2, 3), c([2, 0]))
        F.MakeLoss(x(2), grad_scale=1e-9, normalization='valid'); F.CTCLoss(x(4, 2, 3), c([[1, 2], [2, 0]]))
        F._contrib_ctc_loss(x(4, 2, 3), c([[1, 0], [1, 1]]), c([2, 1]), use_label_lengths=True, blank_label='last')
        F.CTCLoss(x(4, 2, 3), c([[1, 2], [2, 0]]), c([3, 4]), use_data_lengths=True)
        """),
    ],
    "images": [
        *(f"F.BatchNorm({NORM}, {how})" for how in ["", "fix_gamma=False, eps=2e-05, momentum=0.9, cudnn_off=True"]),
        *(f"F.{name}({NORM}, fix_gamma=False)" for name in ["BatchNorm_v1", "_contrib_BatchNormWithReLU"]),
        *(
            f"F.{name}({IMAGE}, kernel=(3, 3), stride=(2, 2), pad=(1, 1), pool_type='{kind}', {how})"
            for name in ["Pooling", "Pooling_v1"]
            for kind in ["max", "avg"]
            for how in ["", "pooling_convention='full'", "global_pool=True"]
        ),
        *lines(f"""
        F._contrib_SyncBatchNorm({NORM}, key='a name', ndev=4, fix_gamma=False)
        F.LRN(x(1, 4, 2, 1), nsize=3, alpha=0.5)
        F.BatchNorm(x(2, 3), x(3), x(3), x(3), p(3), axis=-1, use_global_stats=True)
        F.Convolution({IMAGE}, x(2, 1, 3, 3), x(2), kernel='(3,3)', num_filter=2, num_group=2, cudnn_tune='off')
        F.Convolution(x(1, 2, 7), x(1, 2, 2), kernel=(2,), dilate=(3,), num_filter=1, no_bias=True, layout='NCW')
        F.Convolution_v1({IMAGE}, x(1, 2, 3, 3), x(1), kernel=(3, 3), stride=(2, 1), pad=(0, 1), num_filter=1)
        F.Deconvolution(x(1, 2, 2, 2), x(2, 1, 4, 4), kernel=(4, 4), stride=(2, 2), pad=(1, 1), num_filter=1)
        F.Deconvolution(d(1, 1, 2, 1), d(1, 1, 3, 3), kernel=(3, 3), stride=(2, 2), target_shape=(4, 2), num_filter=1)
        F.Pooling({IMAGE}, kernel=(2, 2), pad=(1, 1), stride=(3, 3), pool_type='avg', count_include_pad=False)
        F._contrib_AdaptiveAvgPooling2D({IMAGE}, output_size=1)
        F._contrib_AdaptiveAvgPooling2D({IMAGE}, output_size=(2, 3))
        F.UpSampling(x(1, 1, 2, 2), scale=2, sample_type='nearest', num_args=1, workspace=512)
        F.UpSampling(x(1, 1, 2, 2), x(1, 1, 4, 4), scale=2, sample_type='bilinear', num_args=2, num_filter=1)
        F.UpSampling(x(1, 1, 1, 2), x(1, 1, 2, 4), scale=2, sample_type='nearest', num_args=2, multi_input_mode='sum')
        F._contrib_BilinearResize2D(x(1, 1, 2, 2), height=3, width=4); F.Crop({IMAGE}, x(1, 1, 2, 3), num_args=2)
        F._contrib_BilinearResize2D(x(1, 1, 2, 2), x(1, 1, 3, 3), mode='like')
        F.Crop({IMAGE}, num_args=1, h_w=(2, 2), center_crop=True); F._image_to_tensor(c([[[1, 2], [3, 255]]], 'uint8'))
        F.BilinearSampler(x(2, 2, 3, 4), x(2, 2, 2, 3)); F.GridGenerator(x(1, 2, 2, 3), transform_type='warp')
        F.GridGenerator(x(2, 6), transform_type='affine', target_shape=(2, 3))
        F.SpatialTransformer({IMAGE}, x(1, 6), target_shape=(3, 2), transform_type='affine', sampler_type='bilinear')
        F._image_normalize(x(1, 3, 1, 2), mean=(1, 2, 3), std=2)
        """),
    ],
    "boxes": lines(f"""
        F._contrib_box_nms({BOXES}, overlap_thresh=0.45, valid_thresh=0.01, topk=400, id_index=0, score_index=1)
        F._contrib_box_nms({BOXES}, force_suppress=True, coord_start=2, id_index=-1, topk=-1)
        F._contrib_box_iou({ANCHORS}, c([[0, 0, .3, .4], [.7, .7, .8, .9]]))
        F._contrib_box_iou(p(2, 4), p(1, 4), format='center')
        F._contrib_box_decode(x(2, 3, 4), {ANCHORS}, format='corner', std0=0.1, std3=0.2, clip=0.5)
        F._contrib_box_decode(x(1, 3, 4), {ANCHORS})
        F._contrib_MultiBoxPrior(x(1, 1, 1, 2), sizes='(0.1,0.14)', ratios='(1,2,0.5)', clip=False, steps=(-1.0, -1.0))
        F._contrib_MultiBoxDetection(F.softmax(x(1, 3, 3), axis=1), x(1, 12), {ANCHORS}, nms_topk=400)
        F._contrib_MultiBoxTarget({ANCHORS}, c([[[1, .1, .1, .5, .6]]]), x(1, 3, 3), negative_mining_ratio=3)
        F._contrib_ROIAlign({IMAGE}, {ROIS}, pooled_size=(2, 2), spatial_scale=0.5, sample_ratio=2)
        F._contrib_Proposal(p(1, 8, 2, 3), x(1, 16, 2, 3), c([[16, 20, 1]]), {PROPOSALS}, rpn_post_nms_top_n=4)
        F._contrib_MultiProposal(p(2, 8, 2, 3), x(2, 16, 2, 3), c([[16, 24, 1], [16, 17, .5]]), {PROPOSALS}, {FEW})
        F.ROIPooling({IMAGE}, {ROIS}, pooled_size=(2, 1), spatial_scale=0.5)
        """),
}


class Output:
    """Stands for a node's first output as an input, and for all of them as the graph's heads."""

    def __init__(self, node, index=None):
        self.node, self.index = node, index

    def __getitem__(self, index):
        return Output(self.node, index)


class Builder:
    """Writes a symbol file: any attribute of it is an op, whose options are written as Python prints them."""

    def __init__(self):
        self.nodes, self.arrays, self.labels = [], {}, set()
        self.random = np.random.RandomState(7)

    def __getattr__(self, op):
        return lambda *inputs, name=None, **attrs: self.add_node(op, name or f"n{len(self.nodes)}", inputs, attrs)

    def add_node(self, op, name, inputs=(), attrs=()):
        attrs = {key: str(value) for key, value in dict(attrs).items()}
        entries = [[output.node, output.index or 0, 0] for output in inputs]
        self.nodes.append({"op": op, "name": name, "attrs": attrs, "inputs": entries})
        return Output(len(self.nodes) - 1)

    def add_variable(self, values=None, dtype="float32", name=None, **attrs):
        name = name or f"v{len(self.nodes)}"
        if values is not None:
            self.arrays[name] = np.array(values).astype(dtype)
        return self.add_node("null", name, attrs=attrs)

    def add_label(self, *shape):
        self.labels.add(f"v{len(self.nodes)}")
        return self.add_variable(np.zeros(shape))

    def to_json(self, *heads):
        return json.dumps(
            {
                "nodes": self.nodes,
                "arg_nodes": [i for i, node in enumerate(self.nodes) if node["op"] == "null"],
                "heads": [[head.node, head.index or 0, 0] for head in heads],
                "attrs": {"mxnet_version": ["int", 10500]},
            }
        )


def build(source, load, heads_of):
    """Gives the builder and the symbol. `heads_of` selects all the outputs of a node."""
    builder = Builder()
    draw = builder.random
    names = {
        "F": builder,
        "np": np,
        "c": builder.add_variable,
        "label": builder.add_label,
        "x": lambda *shape: builder.add_variable(draw.standard_normal(shape)),
        "d": lambda *shape: builder.add_variable(draw.standard_normal(shape), "float64"),
        "p": lambda *shape: builder.add_variable(draw.uniform(0.5, 2, shape)),
        "t": lambda *shape: builder.add_variable(draw.randint(-3, 4, shape) / 2),
        "i": lambda *shape: builder.add_variable(draw.randint(-7, 8, shape), "int32"),
    }
    head = eval(source, names)
    symbol = load(builder.to_json(head))
    return builder, symbol if head.index is not None else heads_of(symbol, f"n{head.node}_")


def run_in_mxnet(mx, symbol, arrays):
    def given(names):
        return {name: mx.nd.array(arrays[name], dtype=arrays[name].dtype) for name in names}

    arguments, states = given(symbol.list_arguments()), given(symbol.list_auxiliary_states())
    return [output.asnumpy() for output in symbol.bind(mx.cpu(), arguments, aux_states=states).forward()]


def results_of_mxnet():
    import mxnet as mx

    def heads_of(symbol, prefix):
        return mx.sym.Group([output for output in symbol.get_internals() if f"{output.name}_" == prefix])

    for source in (source for sources in FAMILIES.values() for source in sources):
        try:
            builder, symbol = build(source, mx.sym.load_json, heads_of)
            arrays = [[str(array.dtype), array.tolist()] for array in run_in_mxnet(mx, symbol, builder.arrays)]
            yield source, [symbol.list_outputs(), symbol.list_auxiliary_states(), arrays]
        except mx.MXNetError as error:
            yield source, str(error)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(dict(results_of_mxnet())))
