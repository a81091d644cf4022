# Written by `./dev generate`, from the registry.

from collections.abc import Callable, Sequence
from typing import Any, Literal, SupportsIndex

from ._core import Context, NDArray
from ._dtypes import DTypeLike
from ._signatures import IndicesLike, ShapeLike

WRAPPED: frozenset[str]
methods: dict[str, Callable[..., Any]]

def LeakyReLU(data: NDArray, gamma: NDArray | None = None, act_type: Literal['leaky', 'prelu', 'elu', 'selu', 'gelu'] = 'leaky', slope: float = 0.25, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """One of the activations that let some of a negative input through, by name.

    act_type: Which one. The slopes of prelu are gamma, along axis 1.
    slope: The factor below 0, for leaky and elu."""

def abs(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The absolute value."""

def activation(data: NDArray, act_type: Literal['relu', 'sigmoid', 'tanh', 'softrelu', 'softsign'], out: NDArray | None = None, name: str | None = None) -> NDArray:
    """One of the activations, by name.

    act_type: Which one."""
Activation = activation

def adam_update(weight: NDArray, grad: NDArray, mean: NDArray, var: NDArray, lr: float, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool | int = True, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The weight after a step of Adam, whose bias correction must be in `lr`. It updates `mean` and `var`.

    lr: The learning rate.
    beta1: The decay of `mean`.
    beta2: The decay of `var`.
    epsilon: Added to the root.
    wd: The weight decay.
    rescale_grad: What the gradient is multiplied by first.
    clip_gradient: Limits each element, unless it is negative.
    lazy_update: Ignored: it concerns only sparse arrays."""

def adaptive_avg_pooling(data: NDArray, output_size: ShapeLike | None = (), out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The means over windows that cover each of one to three spatial axes evenly.

    output_size: The result's extent on each spatial axis, or on all; 1 if empty."""
AdaptiveAvgPooling2D = adaptive_avg_pooling

def add(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs + rhs."""
broadcast_add = add
broadcast_plus = add
elemwise_add = add

def add_n(*args: NDArray | Sequence[NDArray], out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The sum of arrays of one shape."""
ElementWiseSum = add_n

def all(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Whether every element is nonzero.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""

def any(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Whether any element is nonzero.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""

def arange(start: float, stop: float | None = None, step: float = 1.0, repeat: int = 1, ctx: Context | None = None, dtype: DTypeLike = 'float32', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Evenly spaced values from `start` up to, but not including, `stop`.

    start: The first value or, without `stop`, the end.
    stop: The end.
    step: The spacing.
    repeat: How often each value comes.
    ctx: The result's context.
    dtype: The result's dtype."""

def arccos(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The inverse cosine, from 0 to pi."""

def arccosh(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The inverse hyperbolic cosine."""

def arcsin(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The inverse sine, from -pi/2 to pi/2."""

def arcsinh(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The inverse hyperbolic sine."""

def arctan(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The inverse tangent, from -pi/2 to pi/2."""

def arctanh(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The inverse hyperbolic tangent."""

def argmax(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The position of the first highest element.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""

def argmin(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The position of the first lowest element.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""

def argsort(data: NDArray, axis: int | None = -1, is_ascend: bool | int = True, dtype: DTypeLike = 'int64', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The positions that would put the elements in order along an axis.

    axis: The axis; if None the data is flattened.
    is_ascend: Puts the smallest first.
    dtype: That of the positions."""

def assign(destination: NDArray, source: NDArray | float, out: NDArray | None = None, name: str | None = None) -> Any:
    """Writes `source`, broadcast and converted, into `destination`. Its values must fit."""

def batch_dot(lhs: NDArray, rhs: NDArray, transpose_a: bool | int = False, transpose_b: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The matrix product for each entry of a batch.

    transpose_a: Transposes lhs first.
    transpose_b: Transposes rhs first."""

def batch_norm(data: NDArray, gamma: NDArray, beta: NDArray, moving_mean: NDArray, moving_var: NDArray, eps: float = 0.001, momentum: float = 0.9, fix_gamma: bool | int = True, use_global_stats: bool | int = False, output_mean_var: bool | int = False, axis: int = 1, cudnn_off: bool | int = False, min_calib_range: float | None = None, max_calib_range: float | None = None, out: NDArray | Sequence[NDArray] | None = None, name: str | None = None) -> Any:
    """Standardizes each channel, then multiplies by gamma and adds beta. In training it uses the batch's mean and variance, and updates the moving ones. Otherwise it uses those.

    eps: Added to the variance.
    momentum: The share of a moving statistic that an update keeps.
    fix_gamma: Takes gamma to be 1, whatever it holds.
    use_global_stats: Behaves in training as in inference.
    output_mean_var: Also gives the mean and 1 / sqrt(variance + eps), which have no gradient.
    axis: The axis of the channels.
    cudnn_off: It changes nothing.
    min_calib_range: For quantizers. It changes nothing.
    max_calib_range: For quantizers. It changes nothing."""
BatchNorm = batch_norm

def bilinear_resize(data: NDArray, like: NDArray | None = None, height: int = 1, width: int = 1, scale_height: float | None = None, scale_width: float | None = None, mode: Literal['size', 'odd_scale', 'like', 'to_even_down', 'to_even_up', 'to_odd_down', 'to_odd_up'] = 'size', align_corners: bool | int = True, depth: int | None = None, scale_depth: float | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Resizes one to three spatial axes by linear interpolation along each. The last is the width.

    height: The result's, in the mode size.
    width: The result's, in the mode size.
    scale_height: A factor, in place of height.
    scale_width: A factor, in place of width.
    mode: The extents are those given; scaled, with an odd n giving (n - 1) * scale + 1; those of like; or the nearest even or odd ones.
    align_corners: Keeps the corners' centres in place, and not their edges.
    depth: For three axes. It stays as it is by default.
    scale_depth: A factor, in place of depth."""
BilinearResize2D = bilinear_resize

def boolean_mask(data: NDArray, index: IndicesLike, axis: int = 0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The slices of `data` where `index` is nonzero.

    axis: The first axis that the mask covers."""

def box_nms(data: NDArray, overlap_thresh: float = 0.5, valid_thresh: float = 0.0, topk: int = -1, coord_start: int = 2, score_index: int = 1, id_index: int = -1, background_id: int = -1, force_suppress: bool | int = False, in_format: Literal['corner', 'center'] = 'corner', out_format: Literal['corner', 'center'] = 'corner', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Non-maximum suppression of rows (..., boxes, columns). Those that are kept come first, by score, and rows of -1 follow.

    overlap_thresh: A box goes if its intersection over union with a better one is above this.
    valid_thresh: A score must be above this.
    topk: How many of the best take part; all if negative. 0 gives a copy.
    coord_start: The first of the four columns of the box.
    score_index: The column of the score.
    id_index: The column of the class; none if negative.
    background_id: The class whose boxes are dropped.
    force_suppress: Boxes of different classes suppress each other.
    in_format: (left, top, right, bottom), or (x, y, width, height).
    out_format: As in MXNet, a box whose first coordinate is negative is not converted."""
box_non_maximum_suppression = box_nms

def broadcast_axis(data: NDArray, axis: ShapeLike | None = (), size: ShapeLike | None = (), out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A view that repeats some axes of extent 1. It cannot be written to.

    axis: Those axes.
    size: Their new extents."""
broadcast_axes = broadcast_axis

def broadcast_div(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """MXNet's lhs / rhs. Integers divide to an integer, towards zero, and give 0 for a divisor of 0."""
elemwise_div = broadcast_div

def broadcast_like(lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs broadcast to the shape of rhs."""

def broadcast_to(data: NDArray, shape: ShapeLike | None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A view that repeats axes of extent 1. It cannot be written to.

    shape: The result's shape; 0 keeps an extent."""

def cast(data: NDArray, dtype: DTypeLike, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A copy of another dtype. Floats become integers by truncation, and saturate.

    dtype: The result's dtype."""
Cast = cast

def cbrt(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The cube root."""

def ceil(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Rounds up."""

def clip(data: NDArray | float, a_min: float, a_max: float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """data, limited to [a_min, a_max].

    a_min: The lowest value.
    a_max: The highest value."""

def concat(*data: NDArray | Sequence[NDArray], dim: int = 1, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Joins arrays along an existing axis. A 0-d array counts as a vector of one element.

    dim: The axis."""
Concat = concat

def convolution(data: NDArray, weight: NDArray, bias: NDArray | None = None, kernel: ShapeLike | None = (), stride: ShapeLike | None = (), dilate: ShapeLike | None = (), pad: ShapeLike | None = (), num_filter: int | None = None, num_group: int = 1, workspace: int | None = None, no_bias: bool | int | None = None, cudnn_tune: str | None = None, cudnn_off: bool | int = False, layout: str | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Correlates data, of shape (batch, channels, 1 to 3 spatial axes), with weight, of shape (filters, channels / num_group, kernel), and adds a bias for each filter.

    kernel: If set, it must be the weight's spatial extents.
    stride: For each spatial axis. 1 by default.
    dilate: The step between the kernel's elements on each spatial axis. 1 by default.
    pad: Zeros at both ends of each spatial axis. 0 by default.
    num_filter: If set, it must be the result's number of channels.
    num_group: Each group of filters sees only its own share of the channels.
    workspace: It has no effect.
    no_bias: If set, it must say whether the bias is left out.
    cudnn_tune: It has no effect.
    cudnn_off: It has no effect.
    layout: NCW, NCHW or NCDHW, as by default. With NWC, NHWC or NDHWC, axis 1 of the data, the weight and the result comes last."""
Convolution = convolution

def copy(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A dense copy."""
identity = copy

def copyto(data: NDArray, ctx: Context | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A copy on another context.

    ctx: The result's context."""

def cos(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The cosine, of radians."""

def cosh(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The hyperbolic cosine."""

def cross_entropy(data: NDArray, label: IndicesLike, axis: int = -1, keepdims: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Minus the log of the probability that the softmax of data gives to label, for each line along an axis. Half types give float32.

    axis: That of the classes.
    keepdims: Leaves it in place, with extent 1."""

def ctc_align(data: NDArray, label: IndicesLike, data_lengths: IndicesLike | None = None, label_lengths: IndicesLike | None = None, use_data_lengths: bool | int | None = None, use_label_lengths: bool | int | None = None, blank_label: Literal['first', 'last'] = 'first', blank: int | None = None, log_probs: bool | int = False, max_label_length: int | None = None, wildcard: int | None = None, out: NDArray | Sequence[NDArray] | None = None, name: str | None = None) -> Any:
    """The likeliest path that spells each label. It gives each frame's class and log-probability, each label's span of frames and mean probability, and the path's log-probability.

    use_data_lengths: If set, it must say whether data_lengths is given.
    use_label_lengths: If set, it must say whether label_lengths is given.
    blank_label: The blank's class. Labels are padded with 0 for first, -1 for last.
    blank: Any class, in place of blank_label. Labels are padded with -1 or with it.
    log_probs: The data is log-probabilities, and not logits.
    max_label_length: Saves memory for concatenated labels whose lengths are on a GPU.
    wildcard: A label that matches any frames, with probability 1. It may be the number of classes."""

def ctc_greedy_decode(data: NDArray, data_lengths: IndicesLike | None = None, blank_label: Literal['first', 'last'] = 'first', blank: int | None = None, times: bool | int = False, log_probs: bool | int = False, out: NDArray | Sequence[NDArray] | None = None, name: str | None = None) -> Any:
    """The likeliest class of each frame, with repeats and blanks dropped. It gives padded labels and their lengths.

    blank_label: The blank's class. Labels are padded with 0 for first, -1 for last.
    blank: Any class, in place of blank_label. Labels are padded with -1 or with it.
    times: Also gives each label's span of frames, and its mean probability.
    log_probs: The data is log-probabilities, and not logits."""

def ctc_loss(data: NDArray, label: IndicesLike, data_lengths: IndicesLike | None = None, label_lengths: IndicesLike | None = None, use_data_lengths: bool | int | None = None, use_label_lengths: bool | int | None = None, blank_label: Literal['first', 'last'] = 'first', blank: int | None = None, log_probs: bool | int = False, max_label_length: int | None = None, zero_infinity: bool | int = False, reduction: Literal['none', 'sum', 'mean'] = 'none', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The CTC loss of each sample, from data (frames, samples, classes) and labels (samples, length) or concatenated.

    use_data_lengths: If set, it must say whether data_lengths is given.
    use_label_lengths: If set, it must say whether label_lengths is given.
    blank_label: The blank's class. Labels are padded with 0 for first, -1 for last.
    blank: Any class, in place of blank_label. Labels are padded with -1 or with it.
    log_probs: The data is log-probabilities, and not logits.
    max_label_length: Saves memory for concatenated labels whose lengths are on a GPU.
    zero_infinity: An impossible alignment costs 0, not inf.
    reduction: The mean first divides each loss by its label's length."""
CTCLoss = ctc_loss

def ctc_loss_and_grad(data: NDArray, label: IndicesLike, data_lengths: IndicesLike | None = None, label_lengths: IndicesLike | None = None, use_data_lengths: bool | int | None = None, use_label_lengths: bool | int | None = None, blank_label: Literal['first', 'last'] = 'first', blank: int | None = None, log_probs: bool | int = False, max_label_length: int | None = None, zero_infinity: bool | int = False, reduction: Literal['none', 'sum', 'mean'] = 'none', out: NDArray | Sequence[NDArray] | None = None, name: str | None = None) -> Any:
    """ctc_loss, and the gradient of its sum for the data, in one call and without autograd.

    use_data_lengths: If set, it must say whether data_lengths is given.
    use_label_lengths: If set, it must say whether label_lengths is given.
    blank_label: The blank's class. Labels are padded with 0 for first, -1 for last.
    blank: Any class, in place of blank_label. Labels are padded with -1 or with it.
    log_probs: The data is log-probabilities, and not logits.
    max_label_length: Saves memory for concatenated labels whose lengths are on a GPU.
    zero_infinity: An impossible alignment costs 0, not inf.
    reduction: The mean first divides each loss by its label's length."""

def ctc_merge_tokens(path: IndicesLike, frame_scores: NDArray, blank: int | None = None, out: NDArray | Sequence[NDArray] | None = None, name: str | None = None) -> Any:
    """The labels of a path (samples, frames), in which a negative class is a blank too. It gives them padded, their lengths, and each one's span of frames and mean score.

    blank: The blank's class, and labels are then padded with -1. Without it, both are 0."""

def ctc_merge_words(label: IndicesLike, spans: IndicesLike, label_scores: NDArray, word_starts: IndicesLike | None = None, separator: int | None = None, out: NDArray | Sequence[NDArray] | None = None, name: str | None = None) -> Any:
    """Joins labels into words, which end at a separator, and before a label whose `word_starts` is not 0. It gives each word's span of labels, the numbers of words, and each word's span of frames and mean score.

    separator: The class that stands between words."""

def ctc_posteriors(data: NDArray, label: IndicesLike, data_lengths: IndicesLike | None = None, label_lengths: IndicesLike | None = None, use_data_lengths: bool | int | None = None, use_label_lengths: bool | int | None = None, blank_label: Literal['first', 'last'] = 'first', blank: int | None = None, log_probs: bool | int = False, max_label_length: int | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The probability that each frame emits each class, given its sample's label.

    use_data_lengths: If set, it must say whether data_lengths is given.
    use_label_lengths: If set, it must say whether label_lengths is given.
    blank_label: The blank's class. Labels are padded with 0 for first, -1 for last.
    blank: Any class, in place of blank_label. Labels are padded with -1 or with it.
    log_probs: The data is log-probabilities, and not logits.
    max_label_length: Saves memory for concatenated labels whose lengths are on a GPU."""

def cumsum(a: NDArray, axis: int | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The running sum along an axis. Integers and bool give int64.

    axis: The axis; without one the data is flattened."""

def deconvolution(data: NDArray, weight: NDArray, bias: NDArray | None = None, kernel: ShapeLike | None = (), stride: ShapeLike | None = (), dilate: ShapeLike | None = (), pad: ShapeLike | None = (), adj: ShapeLike | None = (), target_shape: ShapeLike | None = (), num_filter: int | None = None, num_group: int = 1, workspace: int | None = None, no_bias: bool | int | None = None, cudnn_tune: str | None = None, cudnn_off: bool | int = False, layout: str | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The transpose of convolution, plus a bias. weight has shape (channels, filters / num_group, kernel).

    kernel: If set, it must be the weight's spatial extents.
    stride: For each spatial axis. 1 by default.
    dilate: The step between the kernel's elements on each spatial axis. 1 by default.
    pad: Cut from both ends of each spatial axis. 0 by default.
    adj: Added to the end of each spatial axis. It is less than the stride.
    target_shape: The result's spatial extents. Unless all are 0, pad and adj follow from them.
    num_filter: If set, it must be the result's number of channels.
    num_group: Each group of filters sees only its own share of the channels.
    workspace: It has no effect.
    no_bias: If set, it must say whether the bias is left out.
    cudnn_tune: It has no effect.
    cudnn_off: It has no effect.
    layout: NCW, NCHW or NCDHW, as by default. With NWC, NHWC or NDHWC, axis 1 of the data, the weight and the result comes last."""
Deconvolution = deconvolution

def degrees(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Converts radians to degrees."""

def diag(data: NDArray, k: int = 0, axis1: int = 0, axis2: int = 1, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """For a vector, the square matrix that has it on a diagonal. Otherwise a diagonal, as the last axis.

    k: The diagonal, counted up from the main one.
    axis1: The axis of the rows.
    axis2: The axis of the columns."""

def div_scalar(data: NDArray, scalar: float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """broadcast_div by a number that is given as an attribute.

    scalar: The divisor."""

def divide(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs / rhs. Integers give float32."""
true_divide = divide

def dot(lhs: NDArray, rhs: NDArray, transpose_a: bool | int = False, transpose_b: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Contracts the last axis of lhs with the first of rhs.

    transpose_a: Transposes lhs first.
    transpose_b: Transposes rhs first."""

def dropout(data: NDArray, p: float = 0.5, mode: Literal['training', 'always'] = 'training', axes: ShapeLike | None = (), cudnn_off: bool | int | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Zeroes each element with probability p, and divides the rest by 1 - p.

    p: The probability of a zero.
    mode: When it acts.
    axes: One draw serves a whole line along each of these.
    cudnn_off: It changes nothing."""
Dropout = dropout

def einsum(*operands: NDArray | Sequence[NDArray], subscripts: str, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Sums of products, as NumPy's einsum. In Python the subscripts come first.

    subscripts: The equation, such as 'bqd,bkd->bqk'."""

def embedding(data: IndicesLike, weight: NDArray, input_dim: int | None = None, output_dim: int | None = None, dtype: DTypeLike | None = None, sparse_grad: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The rows of weight at the indices in data. One outside the table, or negative, is an error.

    input_dim: If set, it must be the weight's number of rows.
    output_dim: If set, it must be the weight's number of columns.
    dtype: If set, it must be the weight's dtype.
    sparse_grad: Only a hint: the gradient is dense."""
Embedding = embedding

def equal(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs == rhs."""
broadcast_equal = equal

def erf(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Gauss's error function."""

def exp(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """e to the power of data."""

def expand_dims(data: NDArray, axis: int, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A view with a new axis of extent 1.

    axis: Its place in the result."""

def expm1(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """exp(data) - 1, accurate near 0."""

def eye(N: int, M: int = 0, k: int = 0, ctx: Context | None = None, dtype: DTypeLike = 'float32', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A matrix with ones on a diagonal.

    N: The number of rows.
    M: The number of columns; N if 0.
    k: The diagonal: above the main one if positive.
    ctx: The result's context.
    dtype: The result's dtype."""

def flatten(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A reshape that keeps the first axis and joins the rest."""
Flatten = flatten

def flip(data: NDArray, axis: ShapeLike | None = (), out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A view with some axes reversed.

    axis: The axes to reverse; all if empty."""
reverse = flip

def floor(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Rounds down."""

def floor_divide(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs / rhs, rounded down. Integers stay integers, and give 0 for a divisor of 0."""

def ftml_update(weight: NDArray, grad: NDArray, d: NDArray, v: NDArray, z: NDArray, lr: float, beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-08, t: int | None = None, wd: float = 0.0, rescale_grad: float = 1.0, clip_grad: float = -1.0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The weight after a step of FTML. It updates `d`, `v` and `z`.

    lr: The learning rate.
    beta1: The decay of `z`.
    beta2: The decay of `v`.
    epsilon: Added to the root.
    t: This update's number, from 1.
    wd: The weight decay.
    rescale_grad: What the gradient is multiplied by first.
    clip_grad: Limits each element, unless it is negative."""

def ftrl_update(weight: NDArray, grad: NDArray, z: NDArray, n: NDArray, lr: float, lamda1: float = 0.01, beta: float = 1.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The weight after a step of Ftrl. It updates `z` and `n`.

    lr: The learning rate.
    lamda1: The L1 penalty.
    beta: Added to the root of `n`.
    wd: The weight decay.
    rescale_grad: What the gradient is multiplied by first.
    clip_gradient: Limits each element, unless it is negative."""

def full(value: float, shape: ShapeLike | None = (), ctx: Context | None = None, dtype: DTypeLike = 'float32', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """An array filled with one value.

    value: Every element's value.
    shape: The result's shape.
    ctx: The result's context.
    dtype: The result's dtype."""

def full_like(data: NDArray, fill_value: float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """One value, with the shape, context and dtype of `data`.

    fill_value: Every element's value."""

def fully_connected(data: NDArray, weight: NDArray, bias: NDArray | None = None, num_hidden: int | None = None, no_bias: bool | int | None = None, flatten: bool | int = True, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """data times the transpose of weight, plus bias.

    num_hidden: If set, it must be the weight's number of rows.
    no_bias: If set, it must say whether the bias is left out.
    flatten: Joins all axes after the first. Otherwise it acts on the last axis alone."""
FullyConnected = fully_connected

def gather(data: NDArray, index: IndicesLike, axis: int, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """`data` at `index` along an axis, and at each element's own position along the others. The result has the shape of `index`.

    axis: The axis that is indexed."""

def gather_nd(data: NDArray, indices: IndicesLike, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """data[indices[0], indices[1], ...]. A negative index counts from the end."""

def gelu(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """data times the normal distribution's cumulative function of it."""

def greater(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs > rhs."""
broadcast_greater = greater

def greater_equal(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs >= rhs."""
broadcast_greater_equal = greater_equal

def group_norm(data: NDArray, gamma: NDArray, beta: NDArray, num_groups: int = 1, eps: float = 1e-05, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Gives each group of channels of each sample mean 0 and variance 1, then multiplies by gamma and adds beta, which have an entry for each group.

    num_groups: It divides the extent of axis 1.
    eps: Added to the variance."""
GroupNorm = group_norm

def instance_norm(data: NDArray, gamma: NDArray, beta: NDArray, eps: float = 0.001, axis: int = 1, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Gives each channel of each sample mean 0 and variance 1, then multiplies by gamma and adds beta.

    eps: Added to the variance.
    axis: The axis of the channels."""
InstanceNorm = instance_norm

def isclose(lhs: NDArray | float, rhs: NDArray | float, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Whether abs(lhs - rhs) <= atol + rtol * abs(rhs).

    rtol: The relative tolerance.
    atol: The absolute tolerance.
    equal_nan: Whether NaN is close to NaN."""

def isfinite(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Whether an element is neither infinite nor NaN."""

def isinf(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Whether an element is infinite."""

def isnan(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Whether an element is NaN."""

def l2_normalization(data: NDArray, eps: float = 1e-10, mode: Literal['instance', 'channel', 'spatial'] = 'instance', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Divides data by its Euclidean norm over some axes.

    eps: Added under the root.
    mode: The axes: all but the first, axis 1, or all after axis 1."""
L2Normalization = l2_normalization

def layer_norm(data: NDArray, gamma: NDArray, beta: NDArray, axis: int = -1, eps: float = 1e-05, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Gives each line along an axis mean 0 and variance 1, then multiplies by gamma and adds beta.

    axis: That axis.
    eps: Added to the variance."""
LayerNorm = layer_norm

def leaky_relu(data: NDArray | float, slope: float = 0.25, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """data where it is positive, else slope * data.

    slope: The slope below 0."""

def less(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs < rhs."""
lesser = less
broadcast_lesser = less

def less_equal(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs <= rhs."""
lesser_equal = less_equal
broadcast_lesser_equal = less_equal

def linspace(start: float = 0.0, stop: float = 1.0, num: int = 50, endpoint: bool | int = True, ctx: Context | None = None, dtype: DTypeLike = 'float32', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """`num` evenly spaced values from `start` to `stop`.

    start: The first value.
    stop: The end.
    num: How many values.
    endpoint: Whether `stop` is the last of them.
    ctx: The result's context.
    dtype: The result's dtype."""

def log(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The natural logarithm."""

def log10(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The logarithm to base 10."""

def log1p(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """log(1 + data), accurate near 0."""

def log2(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The logarithm to base 2."""

def log_softmax(data: NDArray, axis: int = -1, temperature: float | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The logarithm of the softmax, without underflow.

    axis: The axis that is normalised.
    temperature: Divides the data first."""

def logical_and(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Whether both are nonzero."""
broadcast_logical_and = logical_and

def logical_not(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Whether an element is zero."""

def logical_or(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Whether either is nonzero."""
broadcast_logical_or = logical_or

def logical_xor(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Whether exactly one is nonzero."""
broadcast_logical_xor = logical_xor

def logsumexp(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """log(sum(exp(data))), without overflow.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""

def lrn(data: NDArray, alpha: float = 0.0001, beta: float = 0.75, knorm: float = 2.0, nsize: int | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """data / (knorm + alpha / nsize * s)^beta, where s is the sum of the squares in the channels nearby.

    alpha: The weight of the mean square.
    beta: The exponent.
    knorm: Added before the power.
    nsize: The odd number of channels in the sum."""
LRN = lrn

def matmul(lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The matrix product over the last two axes; the others broadcast."""

def max(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The highest over some axes.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""
max_axis = max

def maximum(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The larger operand, or NaN if either is."""
broadcast_maximum = maximum

def mean(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The mean over some axes. Integers and bool give float32.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""

def min(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The lowest over some axes.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""
min_axis = min

def minimum(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The smaller operand, or NaN if either is."""
broadcast_minimum = minimum

def mod(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The remainder of lhs / rhs, with the sign of rhs. For a divisor of 0 it is NaN, or 0 for integers."""
modulo = mod
broadcast_mod = mod

def multibox_detection(cls_prob: NDArray, loc_pred: NDArray, anchor: NDArray, clip: bool | int = True, threshold: float = 0.01, background_id: int = 0, nms_threshold: float = 0.5, force_suppress: bool | int = False, variances: Sequence[float | None] | float | None = (0.1, 0.1, 0.2, 0.2), nms_topk: int = -1, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """An SSD's detections (batch, anchors, 6): class, score and box, best first. A row whose class is -1 is no detection.

    clip: Keeps the corners within [0, 1].
    threshold: The least score.
    background_id: It must be 0.
    nms_threshold: The intersection over union that suppresses. Outside (0, 1], nothing is sorted.
    force_suppress: Boxes of different classes suppress each other.
    variances: The scales of the offsets in x, y, width and height.
    nms_topk: How many of the best take part; all if not positive."""
MultiBoxDetection = multibox_detection

def multibox_prior(data: NDArray, sizes: Sequence[float | None] | float | None = (1.0,), ratios: Sequence[float | None] | float | None = (1.0,), clip: bool | int = False, steps: Sequence[float | None] | float | None = (-1.0, -1.0), offsets: Sequence[float | None] | float | None = (0.5, 0.5), out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The anchors (1, anchors, 4) of a feature map. Each pixel has every size with the first ratio, then the first size with every other ratio.

    sizes: As shares of the image's height.
    ratios: Of width to height.
    clip: Keeps the corners within [0, 1].
    steps: Between pixels, in y and x. With -1, they span the image.
    offsets: Of the centre within a pixel, in y and x."""
MultiBoxPrior = multibox_prior

def multibox_target(anchor: NDArray, label: NDArray, cls_pred: NDArray, overlap_threshold: float = 0.5, ignore_label: float = -1.0, negative_mining_ratio: float = -1.0, negative_mining_thresh: float = 0.5, minimum_negative_samples: int = 0, variances: Sequence[float | None] | float | None = (0.1, 0.1, 0.2, 0.2), out: NDArray | Sequence[NDArray] | None = None, name: str | None = None) -> Any:
    """What an SSD should predict for rows of class and box in `label`: the anchors' offsets, their mask, and their classes, with 0 for the background.

    overlap_threshold: An anchor matches an object above this overlap.
    ignore_label: The class of an anchor that takes no part.
    negative_mining_ratio: Negatives for each match; all the rest if not positive.
    negative_mining_thresh: A negative overlaps less than this.
    minimum_negative_samples: The fewest negatives of an image.
    variances: The scales of the offsets in x, y, width and height."""
MultiBoxTarget = multibox_target

def multiply(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs * rhs. Of two bools it is bool."""
broadcast_mul = multiply
elemwise_mul = multiply

def nag_mom_update(weight: NDArray, grad: NDArray, mom: NDArray, lr: float, momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The weight after a step of NAG. It updates `mom`.

    lr: The learning rate.
    momentum: The decay of `mom`.
    wd: The weight decay.
    rescale_grad: What the gradient is multiplied by first.
    clip_gradient: Limits each element, unless it is negative."""

def nanprod(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """As prod, with 1 in the place of NaN.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""

def nansum(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """As sum, with 0 in the place of NaN.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""

def negative(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """-data."""

def norm(data: NDArray, ord: int = 2, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The L1 or L2 norm over some axes.

    ord: 1 or 2.
    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""

def not_equal(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs != rhs."""
broadcast_not_equal = not_equal

def one_hot(indices: IndicesLike, depth: int, on_value: float = 1.0, off_value: float = 0.0, dtype: DTypeLike = 'float32', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Turns each index into a line that is `on_value` there, and `off_value` elsewhere.

    depth: The length of a line.
    on_value: The value at the index.
    off_value: The value elsewhere.
    dtype: The result's dtype."""

def ones(shape: ShapeLike | None = (), ctx: Context | None = None, dtype: DTypeLike = 'float32', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """An array of ones.

    shape: The result's shape.
    ctx: The result's context.
    dtype: The result's dtype."""

def ones_like(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Ones with the shape, context and dtype of `data`."""

def pad(data: NDArray, mode: Literal['constant', 'edge', 'reflect'] = 'constant', pad_width: ShapeLike | None = None, constant_value: float = 0.0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Adds margins along each axis.

    mode: What fills them.
    pad_width: The width before and after, for each axis in turn.
    constant_value: The value for mode constant."""
Pad = pad

def pick(data: NDArray, index: IndicesLike, axis: int = -1, keepdims: bool | int = False, mode: Literal['raise', 'clip', 'wrap', 'strict'] = 'strict', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """One element of each line along an axis.

    axis: The axis that is indexed.
    keepdims: Leaves it in place, with extent 1.
    mode: What an index outside it does. With strict, a negative one is outside."""

def pooling(data: NDArray, kernel: ShapeLike | None = (), pool_type: Literal['max', 'avg', 'sum', 'lp'] = 'max', global_pool: bool | int = False, cudnn_off: bool | int = False, pooling_convention: Literal['valid', 'full', 'same'] = 'valid', stride: ShapeLike | None = (), pad: ShapeLike | None = (), p_value: int | None = None, count_include_pad: bool | int | None = None, layout: str | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The highest, the mean, the sum or the p-th root of the sum of p-th powers in each window of an image.

    kernel: The window's extent on each of one to three spatial axes.
    pool_type: What to compute.
    global_pool: One window takes the whole image.
    cudnn_off: It changes nothing.
    pooling_convention: The windows that fit; one more if data is left over; or, on one axis, one for each stride.
    stride: The distance between windows; 1 if empty.
    pad: How far windows may reach past each side; 0 if empty.
    p_value: For lp: 1, 2 or 3.
    count_include_pad: Whether avg counts the padding, as it does by default.
    layout: NCW, NCHW or NCDHW, as by default, or NWC, NHWC or NDHWC."""
Pooling = pooling

def power(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs to the power of rhs."""
broadcast_power = power

def prod(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The product over some axes. Integers and bool give int64.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""

def radians(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Converts degrees to radians."""

def random_bernoulli(prob: float = 0.5, shape: ShapeLike | None = (), ctx: Context | None = None, dtype: DTypeLike = 'float32', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Draws 1 with some probability, else 0.

    prob: The probability of 1.
    shape: The result's shape.
    ctx: The result's context.
    dtype: The result's dtype."""

def random_gamma(alpha: NDArray, beta: NDArray, shape: ShapeLike | None = (), dtype: DTypeLike | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Draws from gamma distributions with shapes `alpha` and scales `beta`. A negative one gives NaN.

    shape: The shape of the draws from each distribution.
    dtype: The result's dtype; if None, that of the parameters."""
sample_gamma = random_gamma

def random_normal(loc: float = 0.0, scale: float = 1.0, shape: ShapeLike | None = (), ctx: Context | None = None, dtype: DTypeLike = 'float32', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Draws from a normal distribution.

    loc: The mean.
    scale: The standard deviation.
    shape: The result's shape.
    ctx: The result's context.
    dtype: The result's dtype."""
normal = random_normal

def random_permutation(n: int, ctx: Context | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The numbers below `n`, in random order.

    n: How many.
    ctx: The result's context."""

def random_randint(low: int, high: int, shape: ShapeLike | None = (), ctx: Context | None = None, dtype: DTypeLike = 'int32', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Draws integers evenly from [low, high).

    low: The lowest value.
    high: One above the highest.
    shape: The result's shape.
    ctx: The result's context.
    dtype: The result's dtype."""

def random_uniform(low: float = 0.0, high: float = 1.0, shape: ShapeLike | None = (), ctx: Context | None = None, dtype: DTypeLike = 'float32', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Draws evenly from [low, high).

    low: The lowest value.
    high: The end of the range.
    shape: The result's shape.
    ctx: The result's context.
    dtype: The result's dtype."""
uniform = random_uniform

def rcbrt(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """1 / cbrt(data)."""

def reciprocal(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """1 / data."""

def relu(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """max(data, 0)."""

def repeat(data: NDArray, repeats: int, axis: int | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Repeats each slice along an axis.

    repeats: The count.
    axis: The axis; without one the data is flattened."""

def reshape(data: NDArray, shape: ShapeLike | None, reverse: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The same elements in another shape: a view if the strides allow it, else a copy.

    shape: Extents, or the codes 0, -1, -2, -3 and -4.
    reverse: Reads the codes from the right."""
Reshape = reshape

def reshape_like(lhs: NDArray, rhs: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs with the shape of rhs."""

def rint(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Rounds to the nearest whole number, and halves down."""

def rmsprop_update(weight: NDArray, grad: NDArray, n: NDArray, lr: float, gamma1: float = 0.95, epsilon: float = 1e-08, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, clip_weights: float = -1.0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The weight after a step of RMSProp. It updates `n`, the mean square.

    lr: The learning rate.
    gamma1: The decay of the running means.
    epsilon: Added under the root.
    wd: The weight decay.
    rescale_grad: What the gradient is multiplied by first.
    clip_gradient: Limits each element, unless it is negative.
    clip_weights: Limits each new weight, unless it is negative."""

def rmspropalex_update(weight: NDArray, grad: NDArray, n: NDArray, g: NDArray, delta: NDArray, lr: float, gamma1: float = 0.95, gamma2: float = 0.9, epsilon: float = 1e-08, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, clip_weights: float = -1.0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The weight after a step of centered RMSProp. It updates the mean square `n`, the mean `g` and `delta`.

    lr: The learning rate.
    gamma1: The decay of the running means.
    gamma2: The decay of `delta`.
    epsilon: Added under the root.
    wd: The weight decay.
    rescale_grad: What the gradient is multiplied by first.
    clip_gradient: Limits each element, unless it is negative.
    clip_weights: Limits each new weight, unless it is negative."""

def rnn(data: NDArray, parameters: NDArray, state: NDArray | None = None, state_cell: NDArray | None = None, sequence_length: IndicesLike | None = None, state_size: int | None = None, num_layers: int = 1, bidirectional: bool | int = False, mode: Literal['rnn_relu', 'rnn_tanh', 'lstm', 'gru'] = 'lstm', p: float = 0.0, state_outputs: bool | int = False, use_sequence_length: bool | int | None = None, out: NDArray | Sequence[NDArray] | None = None, name: str | None = None) -> Any:
    """Recurrent layers over data (steps, samples, inputs), with all the weights and then all the biases in one vector.

    state_size: The units of a layer in one direction.
    num_layers: How many layers there are.
    bidirectional: Each layer also runs backwards.
    mode: The kind of cell.
    p: The dropout between layers, while training.
    state_outputs: The last states are outputs too.
    use_sequence_length: If set, it must say whether lengths are given."""
RNN = rnn

def roi_align(data: NDArray, rois: NDArray, pooled_size: ShapeLike | None, spatial_scale: float, sample_ratio: int = -1, position_sensitive: bool | int = False, aligned: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The mean of bilinear samples in each bin of each region. A row of `rois` is an image's number, left, top, right and bottom. A negative image number gives zeros.

    pooled_size: The rows and columns of bins.
    spatial_scale: From the regions' coordinates to the feature map's.
    sample_ratio: Samples along each side of a bin; about one a pixel if not positive.
    position_sensitive: Each bin reads channels of its own.
    aligned: Pixels have their centres at half coordinates."""
ROIAlign = roi_align

def roi_pooling(data: NDArray, rois: NDArray, pooled_size: ShapeLike | None, spatial_scale: float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The maximum of each bin of each region. A row of `rois` is an image's number, left, top, right and bottom. An image that does not exist gives zeros.

    pooled_size: The rows and columns of bins.
    spatial_scale: From the regions' coordinates to the feature map's."""
ROIPooling = roi_pooling

def round(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Rounds to the nearest whole number, and halves away from zero."""

def rsqrt(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """1 / sqrt(data)."""

def scatter_add(data: NDArray, indices: IndicesLike, values: NDArray, axis: int = 0, mode: Literal['raise', 'clip', 'wrap', 'strict'] = 'strict', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """`data` with the slices of `values` added at `indices`, in a fixed order.

    axis: The axis that is indexed.
    mode: What an index outside the axis does. With strict, a negative one is outside."""

def scatter_nd(data: NDArray, indices: IndicesLike, shape: ShapeLike | None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Zeros, with `data` at [indices[0], indices[1], ...]. Where an index repeats, the last value stays, and each gets the gradient of that place.

    shape: The result's shape."""

def sequence_last(data: NDArray, sequence_length: IndicesLike | None = None, use_sequence_length: bool | int | None = None, axis: int = 0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Each sample's step at index length - 1, or its last.

    use_sequence_length: If set, it must say whether lengths are given.
    axis: The time axis."""
SequenceLast = sequence_last

def sequence_mask(data: NDArray, sequence_length: IndicesLike | None = None, use_sequence_length: bool | int | None = None, value: float = 0.0, axis: int = 0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Replaces the steps past each sample's length by a value.

    use_sequence_length: If set, it must say whether lengths are given.
    value: That value.
    axis: The time axis."""
SequenceMask = sequence_mask

def sequence_reverse(data: NDArray, sequence_length: IndicesLike | None = None, use_sequence_length: bool | int | None = None, axis: int = 0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Reverses the steps of each sample, up to its length.

    use_sequence_length: If set, it must say whether lengths are given.
    axis: The time axis."""
SequenceReverse = sequence_reverse

def sgd_mom_update(weight: NDArray, grad: NDArray, mom: NDArray, lr: float, momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool | int = True, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The weight after a step of SGD with momentum. It updates `mom`.

    lr: The learning rate.
    momentum: The decay of `mom`.
    wd: The weight decay.
    rescale_grad: What the gradient is multiplied by first.
    clip_gradient: Limits each element, unless it is negative.
    lazy_update: Ignored: it concerns only sparse arrays."""

def sgd_update(weight: NDArray, grad: NDArray, lr: float, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool | int = True, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The weight after a step of SGD. To change the weight itself, pass it as `out`.

    lr: The learning rate.
    wd: The weight decay.
    rescale_grad: What the gradient is multiplied by first.
    clip_gradient: Limits each element, unless it is negative.
    lazy_update: Ignored: it concerns only sparse arrays."""

def sigmoid(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """1 / (1 + exp(-data))."""

def sign(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """-1, 0 or 1."""

def signsgd_update(weight: NDArray, grad: NDArray, lr: float, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The weight after a step of Signum without momentum.

    lr: The learning rate.
    wd: The weight decay.
    rescale_grad: What the gradient is multiplied by first.
    clip_gradient: Limits each element, unless it is negative."""

def signum_update(weight: NDArray, grad: NDArray, mom: NDArray, lr: float, momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, wd_lh: float = 0.0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The weight after a step of Signum. It updates `mom`.

    lr: The learning rate.
    momentum: The decay of `mom`.
    wd: The weight decay.
    rescale_grad: What the gradient is multiplied by first.
    clip_gradient: Limits each element, unless it is negative.
    wd_lh: A decay that stays out of the momentum."""

def silu(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """data * sigmoid(data)."""

def sin(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The sine, of radians."""

def sinh(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The hyperbolic sine."""

def slice(data: NDArray, begin: Sequence[SupportsIndex | None] | SupportsIndex | None, end: Sequence[SupportsIndex | None] | SupportsIndex | None, step: Sequence[SupportsIndex | None] | SupportsIndex | None = (), out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A view of begin:end:step along the first axes. As in Python, an entry may be None, and bounds beyond an axis stop at its end.

    begin: The first position on each axis.
    end: The position to stop before.
    step: The steps; all 1 if empty."""
crop = slice

def slice_axis(data: NDArray, axis: int, begin: int | None, end: int | None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A view of begin:end along one axis.

    axis: That axis.
    begin: The first position.
    end: The position to stop before."""

def slice_like(data: NDArray, shape_like: NDArray, axes: ShapeLike | None = (), out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A view of the start of `data`, with extents of `shape_like`.

    axes: The axes of `data` that are cut; all if empty."""

def softmax(data: NDArray, axis: int = -1, temperature: float | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """exp(data), scaled to sum to 1 along an axis.

    axis: The axis that is normalised.
    temperature: Divides the data first."""

def softplus(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """log(1 + exp(data))."""
softrelu = softplus

def softsign(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """data / (1 + abs(data))."""

def sort(data: NDArray, axis: int | None = -1, is_ascend: bool | int = True, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The elements in order along an axis.

    axis: The axis; if None the data is flattened.
    is_ascend: Puts the smallest first."""

def spatial_crop(data: NDArray, crop_like: NDArray | None = None, offset: ShapeLike | None = (), h_w: ShapeLike | None = (), center_crop: bool | int = False, num_args: int | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A view of a part of each image, as large as crop_like's images or as h_w says.

    offset: Where it starts on each spatial axis; 0 if empty.
    h_w: Its extents, if there is no crop_like.
    center_crop: Takes the middle, whatever offset says.
    num_args: It changes nothing."""
Crop = spatial_crop

def split(data: NDArray, num_outputs: int, axis: int = 1, squeeze_axis: bool | int = False, out: NDArray | Sequence[NDArray] | None = None, name: str | None = None) -> Any:
    """Views of equal parts along an axis.

    num_outputs: The number of parts.
    axis: The axis that is divided.
    squeeze_axis: Drops that axis from each part."""
SliceChannel = split

def sqrt(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The square root."""

def square(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """data * data."""

def squeeze(data: NDArray, axis: ShapeLike | None = (), out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A view without some axes of extent 1.

    axis: The axes to drop; all of extent 1 if empty."""

def stack(*data: NDArray | Sequence[NDArray], axis: int = 0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Joins arrays of one shape along a new axis.

    axis: Its place in the result."""

def std(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, ddof: float = 0.0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The standard deviation over some axes.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead.
    ddof: Taken from the count to make the divisor."""

def stop_gradient(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A copy of data through which no gradient flows."""
BlockGrad = stop_gradient

def subtract(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs - rhs."""
broadcast_sub = subtract
broadcast_minus = subtract
elemwise_sub = subtract

def sum(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The sum over some axes. Integers and bool give int64.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead."""
sum_axis = sum

def swapaxes(data: NDArray, dim1: int = 0, dim2: int = 0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A view with two axes exchanged.

    dim1: One axis.
    dim2: The other."""
SwapAxis = swapaxes

def take(a: NDArray, indices: IndicesLike, axis: int = 0, mode: Literal['raise', 'clip', 'wrap', 'strict'] = 'strict', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The slices of `a` at `indices`, whose axes take the place of `axis`.

    axis: The axis that is indexed.
    mode: What an index outside the axis does. With strict, a negative one is outside."""

def tan(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The tangent, of radians."""

def tanh(data: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The hyperbolic tangent."""

def tile(data: NDArray, reps: ShapeLike | None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Repeats the whole array along each axis.

    reps: The counts, for the last axes."""

def topk(data: NDArray, axis: int | None = -1, k: int = 1, ret_typ: Literal['indices', 'value', 'mask', 'both'] = 'indices', is_ascend: bool | int = False, dtype: DTypeLike = 'int64', out: NDArray | Sequence[NDArray] | None = None, name: str | None = None) -> Any:
    """The k largest elements along an axis, in order.

    axis: The axis; if None the data is flattened.
    k: How many; all if below 1.
    ret_typ: What is returned.
    is_ascend: Takes the smallest.
    dtype: That of the positions."""

def transpose(data: NDArray, axes: ShapeLike | None = (), out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A view with the axes in another order.

    axes: The input's axes in their new order; reversed if empty."""

def tril(data: NDArray, k: int = 0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A copy with zeros above a diagonal of the last two axes.

    k: The last diagonal that is kept, counted up from the main one."""

def triu(data: NDArray, k: int = 0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """A copy with zeros below a diagonal of the last two axes.

    k: The last diagonal that is kept, counted up from the main one."""

def trunc(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Rounds towards zero."""
fix = trunc

def upsampling(*data: NDArray | Sequence[NDArray], scale: int, num_filter: int = 0, sample_type: Literal['nearest', 'bilinear'] | None = None, multi_input_mode: Literal['concat', 'sum'] = 'concat', workspace: int = 512, num_args: int | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Enlarges one to three spatial axes by a whole factor.

    scale: The factor of each spatial extent.
    num_filter: For bilinear: the number of channels, or 0.
    sample_type: Repeats each element, or deconvolves each channel with the second input.
    multi_input_mode: For nearest: joins several inputs along the channels, or adds them.
    workspace: It changes nothing.
    num_args: It changes nothing."""
UpSampling = upsampling

def var(data: NDArray, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, ddof: float = 0.0, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The variance over some axes.

    axis: The axes to reduce; all if empty.
    keepdims: Leaves them in place, with extent 1.
    exclude: Reduces the other axes instead.
    ddof: Taken from the count to make the divisor."""

def weigh(lhs: NDArray | float, rhs: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """lhs * rhs, but 0 where either is 0, even if the other is infinite or NaN."""

def where(condition: NDArray, x: NDArray | float, y: NDArray | float, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """x where the condition is nonzero, else y."""

def zeros(shape: ShapeLike | None = (), ctx: Context | None = None, dtype: DTypeLike = 'float32', out: NDArray | None = None, name: str | None = None) -> NDArray:
    """An array of zeros.

    shape: The result's shape.
    ctx: The result's context.
    dtype: The result's dtype."""

def zeros_like(data: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """Zeros with the shape, context and dtype of `data`."""

class _Methods:
    def abs(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def adaptive_avg_pooling(self, output_size: ShapeLike | None = (), out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def all(self, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def any(self, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def arccos(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def arccosh(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def arcsin(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def arcsinh(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def arctan(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def arctanh(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def argmax(self, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def argmin(self, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def argsort(self, axis: int | None = -1, is_ascend: bool | int = True, dtype: DTypeLike = 'int64', out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def box_nms(self, overlap_thresh: float = 0.5, valid_thresh: float = 0.0, topk: int = -1, coord_start: int = 2, score_index: int = 1, id_index: int = -1, background_id: int = -1, force_suppress: bool | int = False, in_format: Literal['corner', 'center'] = 'corner', out_format: Literal['corner', 'center'] = 'corner', out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def broadcast_axis(self, axis: ShapeLike | None = (), size: ShapeLike | None = (), out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def broadcast_to(self, shape: ShapeLike | None, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def cbrt(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def ceil(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def clip(self, a_min: float, a_max: float, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def copy(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def cos(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def cosh(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def cumsum(self, axis: int | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def degrees(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def diag(self, k: int = 0, axis1: int = 0, axis2: int = 1, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def div_scalar(self, scalar: float, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def dot(self, rhs: NDArray, transpose_a: bool | int = False, transpose_b: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def erf(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def exp(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def expm1(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def flip(self, axis: ShapeLike | None = (), out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def floor(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def gelu(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def isfinite(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def isinf(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def isnan(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def leaky_relu(self, slope: float = 0.25, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def log(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def log10(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def log1p(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def log2(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def log_softmax(self, axis: int = -1, temperature: float | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def logical_not(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def logsumexp(self, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def lrn(self, alpha: float = 0.0001, beta: float = 0.75, knorm: float = 2.0, nsize: int | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def max(self, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def min(self, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def multibox_prior(self, sizes: Sequence[float | None] | float | None = (1.0,), ratios: Sequence[float | None] | float | None = (1.0,), clip: bool | int = False, steps: Sequence[float | None] | float | None = (-1.0, -1.0), offsets: Sequence[float | None] | float | None = (0.5, 0.5), out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def nanprod(self, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def nansum(self, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def negative(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def norm(self, ord: int = 2, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def one_hot(self, depth: int, on_value: float = 1.0, off_value: float = 0.0, dtype: DTypeLike = 'float32', out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def ones_like(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def pad(self, mode: Literal['constant', 'edge', 'reflect'] = 'constant', pad_width: ShapeLike | None = None, constant_value: float = 0.0, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def pick(self, index: IndicesLike, axis: int = -1, keepdims: bool | int = False, mode: Literal['raise', 'clip', 'wrap', 'strict'] = 'strict', out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def pooling(self, kernel: ShapeLike | None = (), pool_type: Literal['max', 'avg', 'sum', 'lp'] = 'max', global_pool: bool | int = False, cudnn_off: bool | int = False, pooling_convention: Literal['valid', 'full', 'same'] = 'valid', stride: ShapeLike | None = (), pad: ShapeLike | None = (), p_value: int | None = None, count_include_pad: bool | int | None = None, layout: str | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def prod(self, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def radians(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def rcbrt(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def reciprocal(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def relu(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def repeat(self, repeats: int, axis: int | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def reshape_like(self, rhs: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def rint(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def round(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def rsqrt(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def sigmoid(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def sign(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def silu(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def sin(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def sinh(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def slice(self, begin: Sequence[SupportsIndex | None] | SupportsIndex | None, end: Sequence[SupportsIndex | None] | SupportsIndex | None, step: Sequence[SupportsIndex | None] | SupportsIndex | None = (), out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def slice_axis(self, axis: int, begin: int | None, end: int | None, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def slice_like(self, shape_like: NDArray, axes: ShapeLike | None = (), out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def softmax(self, axis: int = -1, temperature: float | None = None, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def softplus(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def softsign(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def sort(self, axis: int | None = -1, is_ascend: bool | int = True, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def split(self, num_outputs: int, axis: int = 1, squeeze_axis: bool | int = False, out: NDArray | Sequence[NDArray] | None = None, name: str | None = None) -> Any: ...
    def sqrt(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def square(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def sum(self, axis: ShapeLike | None = (), keepdims: bool | int = False, exclude: bool | int = False, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def swapaxes(self, dim1: int = 0, dim2: int = 0, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def take(self, indices: IndicesLike, axis: int = 0, mode: Literal['raise', 'clip', 'wrap', 'strict'] = 'strict', out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def tan(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def tanh(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def tile(self, reps: ShapeLike | None, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def topk(self, axis: int | None = -1, k: int = 1, ret_typ: Literal['indices', 'value', 'mask', 'both'] = 'indices', is_ascend: bool | int = False, dtype: DTypeLike = 'int64', out: NDArray | Sequence[NDArray] | None = None, name: str | None = None) -> Any: ...
    def tril(self, k: int = 0, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def triu(self, k: int = 0, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def trunc(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...
    def zeros_like(self, out: NDArray | None = None, name: str | None = None) -> NDArray: ...

__all__ = ['LeakyReLU', 'abs', 'activation', 'Activation', 'adam_update', 'adaptive_avg_pooling', 'AdaptiveAvgPooling2D', 'add', 'broadcast_add', 'broadcast_plus', 'elemwise_add', 'add_n', 'ElementWiseSum', 'all', 'any', 'arccos', 'arccosh', 'arcsin', 'arcsinh', 'arctan', 'arctanh', 'argmax', 'argmin', 'argsort', 'assign', 'batch_dot', 'batch_norm', 'BatchNorm', 'bilinear_resize', 'BilinearResize2D', 'boolean_mask', 'box_nms', 'box_non_maximum_suppression', 'broadcast_axis', 'broadcast_axes', 'broadcast_div', 'elemwise_div', 'broadcast_to', 'cast', 'Cast', 'cbrt', 'ceil', 'clip', 'concat', 'Concat', 'convolution', 'Convolution', 'copy', 'identity', 'copyto', 'cos', 'cosh', 'cross_entropy', 'ctc_align', 'ctc_greedy_decode', 'ctc_loss', 'CTCLoss', 'ctc_loss_and_grad', 'ctc_merge_tokens', 'ctc_merge_words', 'ctc_posteriors', 'cumsum', 'deconvolution', 'Deconvolution', 'degrees', 'diag', 'div_scalar', 'divide', 'true_divide', 'dot', 'dropout', 'Dropout', 'embedding', 'Embedding', 'equal', 'broadcast_equal', 'erf', 'exp', 'expand_dims', 'expm1', 'eye', 'flatten', 'Flatten', 'flip', 'reverse', 'floor', 'floor_divide', 'ftml_update', 'ftrl_update', 'full_like', 'fully_connected', 'FullyConnected', 'gather', 'gather_nd', 'gelu', 'greater', 'broadcast_greater', 'greater_equal', 'broadcast_greater_equal', 'group_norm', 'GroupNorm', 'instance_norm', 'InstanceNorm', 'isclose', 'isfinite', 'isinf', 'isnan', 'l2_normalization', 'L2Normalization', 'layer_norm', 'LayerNorm', 'leaky_relu', 'less', 'lesser', 'broadcast_lesser', 'less_equal', 'lesser_equal', 'broadcast_lesser_equal', 'linspace', 'log', 'log10', 'log1p', 'log2', 'log_softmax', 'logical_and', 'broadcast_logical_and', 'logical_not', 'logical_or', 'broadcast_logical_or', 'logical_xor', 'broadcast_logical_xor', 'logsumexp', 'lrn', 'LRN', 'matmul', 'max', 'max_axis', 'maximum', 'broadcast_maximum', 'mean', 'min', 'min_axis', 'minimum', 'broadcast_minimum', 'mod', 'modulo', 'broadcast_mod', 'multibox_detection', 'MultiBoxDetection', 'multibox_prior', 'MultiBoxPrior', 'multibox_target', 'MultiBoxTarget', 'multiply', 'broadcast_mul', 'elemwise_mul', 'nag_mom_update', 'nanprod', 'nansum', 'negative', 'norm', 'not_equal', 'broadcast_not_equal', 'one_hot', 'ones', 'ones_like', 'pad', 'Pad', 'pick', 'pooling', 'Pooling', 'power', 'broadcast_power', 'prod', 'radians', 'random_bernoulli', 'random_gamma', 'sample_gamma', 'random_normal', 'normal', 'random_permutation', 'random_randint', 'random_uniform', 'uniform', 'rcbrt', 'reciprocal', 'relu', 'repeat', 'reshape', 'Reshape', 'rint', 'rmsprop_update', 'rmspropalex_update', 'rnn', 'RNN', 'roi_align', 'ROIAlign', 'roi_pooling', 'ROIPooling', 'round', 'rsqrt', 'scatter_add', 'scatter_nd', 'sequence_last', 'SequenceLast', 'sequence_mask', 'SequenceMask', 'sequence_reverse', 'SequenceReverse', 'sgd_mom_update', 'sgd_update', 'sigmoid', 'sign', 'signsgd_update', 'signum_update', 'silu', 'sin', 'sinh', 'slice', 'crop', 'slice_axis', 'slice_like', 'softplus', 'softrelu', 'softsign', 'sort', 'spatial_crop', 'Crop', 'split', 'SliceChannel', 'sqrt', 'square', 'squeeze', 'stack', 'std', 'stop_gradient', 'BlockGrad', 'subtract', 'broadcast_sub', 'broadcast_minus', 'elemwise_sub', 'sum', 'sum_axis', 'swapaxes', 'SwapAxis', 'take', 'tan', 'tanh', 'tile', 'topk', 'transpose', 'tril', 'triu', 'trunc', 'fix', 'upsampling', 'UpSampling', 'var', 'weigh', 'where', 'zeros_like']
