# Written by `./dev generate`, from the records.

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from ndrt._core import Context, NDArray
from ndrt._dtypes import DTypeLike
from ndrt._signatures import IndicesLike, ShapeLike
from ndrt.gluon.parameter import InitLike, Parameter, ParameterDict
from ndrt.gluon._layer import Layer

class Activation(Layer):
    """A function of each element.

    activation: relu, sigmoid, tanh, softrelu or softsign."""
    def __init__(self, activation: str, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class AvgPool1D(Layer):
    """The mean of each window.

    pool_size: The window's extent on each spatial axis, or one number for all.
    strides: The distance between windows. By default `pool_size`.
    padding: How far windows may reach past both ends of each axis.
    layout: The channels may be last, as in NHWC.
    ceil_mode: Adds a window for what is left over at the end of an axis.
    count_include_pad: Whether the padding counts in the divisor."""
    def __init__(self, pool_size: ShapeLike | None = (2,), strides: ShapeLike | None = None, padding: ShapeLike | None = (0,), layout: str = 'NCW', ceil_mode: bool | int = False, count_include_pad: bool | int = True, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class AvgPool2D(Layer):
    """The mean of each window.

    pool_size: The window's extent on each spatial axis, or one number for all.
    strides: The distance between windows. By default `pool_size`.
    padding: How far windows may reach past both ends of each axis.
    ceil_mode: Adds a window for what is left over at the end of an axis.
    layout: The channels may be last, as in NHWC.
    count_include_pad: Whether the padding counts in the divisor."""
    def __init__(self, pool_size: ShapeLike | None = (2, 2), strides: ShapeLike | None = None, padding: ShapeLike | None = (0,), ceil_mode: bool | int = False, layout: str = 'NCHW', count_include_pad: bool | int = True, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class AvgPool3D(Layer):
    """The mean of each window.

    pool_size: The window's extent on each spatial axis, or one number for all.
    strides: The distance between windows. By default `pool_size`.
    padding: How far windows may reach past both ends of each axis.
    ceil_mode: Adds a window for what is left over at the end of an axis.
    layout: The channels may be last, as in NHWC.
    count_include_pad: Whether the padding counts in the divisor."""
    def __init__(self, pool_size: ShapeLike | None = (2, 2, 2), strides: ShapeLike | None = None, padding: ShapeLike | None = (0,), ceil_mode: bool | int = False, layout: str = 'NCDHW', count_include_pad: bool | int = True, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class BatchNorm(Layer):
    """Standardizes each channel, then applies `gamma` and `beta`. While training it uses the batch's mean and variance, and updates `running_mean` and `running_var`. Otherwise it uses those.

    axis: That of the channels, along which `gamma` and `beta` lie.
    momentum: The share of a running statistic that an update keeps.
    epsilon: Added to the variance.
    center: Whether `beta` is trained.
    scale: Without it, `gamma` counts as 1 and is not trained.
    use_global_stats: Behaves in training as in inference.
    beta_initializer: For that parameter. None leaves it to `initialize`.
    gamma_initializer: For that parameter. None leaves it to `initialize`.
    running_mean_initializer: For that parameter. None leaves it to `initialize`.
    running_variance_initializer: For that parameter. None leaves it to `initialize`.
    in_channels: The extent of `axis`. 0 takes it from the first call."""
    gamma: Parameter
    beta: Parameter
    running_mean: Parameter
    running_var: Parameter
    def __init__(self, axis: int = 1, momentum: float = 0.9, epsilon: float = 1e-05, center: bool | int = True, scale: bool | int = True, use_global_stats: bool | int = False, beta_initializer: InitLike = 'zeros', gamma_initializer: InitLike = 'ones', running_mean_initializer: InitLike = 'zeros', running_variance_initializer: InitLike = 'ones', in_channels: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class BatchNormReLU(Layer):
    """A BatchNorm, and then relu.

    axis: That of the channels, along which `gamma` and `beta` lie.
    momentum: The share of a running statistic that an update keeps.
    epsilon: Added to the variance.
    center: Whether `beta` is trained.
    scale: Without it, `gamma` counts as 1 and is not trained.
    use_global_stats: Behaves in training as in inference.
    beta_initializer: For that parameter. None leaves it to `initialize`.
    gamma_initializer: For that parameter. None leaves it to `initialize`.
    running_mean_initializer: For that parameter. None leaves it to `initialize`.
    running_variance_initializer: For that parameter. None leaves it to `initialize`.
    in_channels: The extent of `axis`. 0 takes it from the first call."""
    gamma: Parameter
    beta: Parameter
    running_mean: Parameter
    running_var: Parameter
    def __init__(self, axis: int = 1, momentum: float = 0.9, epsilon: float = 1e-05, center: bool | int = True, scale: bool | int = True, use_global_stats: bool | int = False, beta_initializer: InitLike = 'zeros', gamma_initializer: InitLike = 'ones', running_mean_initializer: InitLike = 'zeros', running_variance_initializer: InitLike = 'ones', in_channels: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class Conv1D(Layer):
    """Correlates its input with `weight`, of shape (channels, in_channels / groups, kernel).

    channels: The number of channels in the result.
    kernel_size: For each spatial axis, or one number for all.
    strides: The distance between windows.
    padding: Zeros at both ends of each axis. A transpose cuts as much off.
    dilation: The distance between the kernel's elements.
    groups: Each group of filters sees only its own share of the channels.
    layout: With the channels last, as in NHWC, they are last in `weight` too.
    activation: That of the child `act`, which follows the convolution.
    use_bias: Without it, `bias` is None.
    weight_initializer: For that parameter. None leaves it to `initialize`.
    bias_initializer: For that parameter. None leaves it to `initialize`.
    in_channels: Those of the input. 0 takes them from the first call."""
    weight: Parameter
    bias: Parameter
    def __init__(self, channels: int, kernel_size: ShapeLike | None, strides: ShapeLike | None = (1,), padding: ShapeLike | None = (0,), dilation: ShapeLike | None = (1,), groups: int = 1, layout: str = 'NCW', activation: str | None = None, use_bias: bool | int = True, weight_initializer: InitLike = None, bias_initializer: InitLike = 'zeros', in_channels: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class Conv1DTranspose(Layer):
    """The transpose of a convolution, whose `weight` has shape (in_channels, channels / groups, kernel).

    channels: The number of channels in the result.
    kernel_size: For each spatial axis, or one number for all.
    strides: The distance between windows.
    padding: Zeros at both ends of each axis. A transpose cuts as much off.
    output_padding: Added to the end of each axis. Less than the stride.
    dilation: The distance between the kernel's elements.
    groups: Each group of filters sees only its own share of the channels.
    layout: With the channels last, as in NHWC, they are last in `weight` too.
    activation: That of the child `act`, which follows the convolution.
    use_bias: Without it, `bias` is None.
    weight_initializer: For that parameter. None leaves it to `initialize`.
    bias_initializer: For that parameter. None leaves it to `initialize`.
    in_channels: Those of the input. 0 takes them from the first call."""
    weight: Parameter
    bias: Parameter
    def __init__(self, channels: int, kernel_size: ShapeLike | None, strides: ShapeLike | None = (1,), padding: ShapeLike | None = (0,), output_padding: ShapeLike | None = (0,), dilation: ShapeLike | None = (1,), groups: int = 1, layout: str = 'NCW', activation: str | None = None, use_bias: bool | int = True, weight_initializer: InitLike = None, bias_initializer: InitLike = 'zeros', in_channels: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class Conv2D(Layer):
    """Correlates its input with `weight`, of shape (channels, in_channels / groups, kernel).

    channels: The number of channels in the result.
    kernel_size: For each spatial axis, or one number for all.
    strides: The distance between windows.
    padding: Zeros at both ends of each axis. A transpose cuts as much off.
    dilation: The distance between the kernel's elements.
    groups: Each group of filters sees only its own share of the channels.
    layout: With the channels last, as in NHWC, they are last in `weight` too.
    activation: That of the child `act`, which follows the convolution.
    use_bias: Without it, `bias` is None.
    weight_initializer: For that parameter. None leaves it to `initialize`.
    bias_initializer: For that parameter. None leaves it to `initialize`.
    in_channels: Those of the input. 0 takes them from the first call."""
    weight: Parameter
    bias: Parameter
    def __init__(self, channels: int, kernel_size: ShapeLike | None, strides: ShapeLike | None = (1, 1), padding: ShapeLike | None = (0, 0), dilation: ShapeLike | None = (1, 1), groups: int = 1, layout: str = 'NCHW', activation: str | None = None, use_bias: bool | int = True, weight_initializer: InitLike = None, bias_initializer: InitLike = 'zeros', in_channels: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class Conv2DTranspose(Layer):
    """The transpose of a convolution, whose `weight` has shape (in_channels, channels / groups, kernel).

    channels: The number of channels in the result.
    kernel_size: For each spatial axis, or one number for all.
    strides: The distance between windows.
    padding: Zeros at both ends of each axis. A transpose cuts as much off.
    output_padding: Added to the end of each axis. Less than the stride.
    dilation: The distance between the kernel's elements.
    groups: Each group of filters sees only its own share of the channels.
    layout: With the channels last, as in NHWC, they are last in `weight` too.
    activation: That of the child `act`, which follows the convolution.
    use_bias: Without it, `bias` is None.
    weight_initializer: For that parameter. None leaves it to `initialize`.
    bias_initializer: For that parameter. None leaves it to `initialize`.
    in_channels: Those of the input. 0 takes them from the first call."""
    weight: Parameter
    bias: Parameter
    def __init__(self, channels: int, kernel_size: ShapeLike | None, strides: ShapeLike | None = (1, 1), padding: ShapeLike | None = (0, 0), output_padding: ShapeLike | None = (0, 0), dilation: ShapeLike | None = (1, 1), groups: int = 1, layout: str = 'NCHW', activation: str | None = None, use_bias: bool | int = True, weight_initializer: InitLike = None, bias_initializer: InitLike = 'zeros', in_channels: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class Conv3D(Layer):
    """Correlates its input with `weight`, of shape (channels, in_channels / groups, kernel).

    channels: The number of channels in the result.
    kernel_size: For each spatial axis, or one number for all.
    strides: The distance between windows.
    padding: Zeros at both ends of each axis. A transpose cuts as much off.
    dilation: The distance between the kernel's elements.
    groups: Each group of filters sees only its own share of the channels.
    layout: With the channels last, as in NHWC, they are last in `weight` too.
    activation: That of the child `act`, which follows the convolution.
    use_bias: Without it, `bias` is None.
    weight_initializer: For that parameter. None leaves it to `initialize`.
    bias_initializer: For that parameter. None leaves it to `initialize`.
    in_channels: Those of the input. 0 takes them from the first call."""
    weight: Parameter
    bias: Parameter
    def __init__(self, channels: int, kernel_size: ShapeLike | None, strides: ShapeLike | None = (1, 1, 1), padding: ShapeLike | None = (0, 0, 0), dilation: ShapeLike | None = (1, 1, 1), groups: int = 1, layout: str = 'NCDHW', activation: str | None = None, use_bias: bool | int = True, weight_initializer: InitLike = None, bias_initializer: InitLike = 'zeros', in_channels: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class Conv3DTranspose(Layer):
    """The transpose of a convolution, whose `weight` has shape (in_channels, channels / groups, kernel).

    channels: The number of channels in the result.
    kernel_size: For each spatial axis, or one number for all.
    strides: The distance between windows.
    padding: Zeros at both ends of each axis. A transpose cuts as much off.
    output_padding: Added to the end of each axis. Less than the stride.
    dilation: The distance between the kernel's elements.
    groups: Each group of filters sees only its own share of the channels.
    layout: With the channels last, as in NHWC, they are last in `weight` too.
    activation: That of the child `act`, which follows the convolution.
    use_bias: Without it, `bias` is None.
    weight_initializer: For that parameter. None leaves it to `initialize`.
    bias_initializer: For that parameter. None leaves it to `initialize`.
    in_channels: Those of the input. 0 takes them from the first call."""
    weight: Parameter
    bias: Parameter
    def __init__(self, channels: int, kernel_size: ShapeLike | None, strides: ShapeLike | None = (1, 1, 1), padding: ShapeLike | None = (0, 0, 0), output_padding: ShapeLike | None = (0, 0, 0), dilation: ShapeLike | None = (1, 1, 1), groups: int = 1, layout: str = 'NCDHW', activation: str | None = None, use_bias: bool | int = True, weight_initializer: InitLike = None, bias_initializer: InitLike = 'zeros', in_channels: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class Dense(Layer):
    """x times the transpose of `weight`, plus `bias`.

    units: The number of outputs.
    activation: That of the child `act`, which follows the product.
    use_bias: Without it, `bias` is None.
    flatten: Joins all axes after the first. Otherwise it acts on the last alone.
    dtype: By default float32, or that of the parameters which it shares.
    weight_initializer: For that parameter. None leaves it to `initialize`.
    bias_initializer: For that parameter. None leaves it to `initialize`.
    in_units: The number of inputs. 0 takes it from the first call."""
    weight: Parameter
    bias: Parameter
    def __init__(self, units: int, activation: str | None = None, use_bias: bool | int = True, flatten: bool | int = True, dtype: DTypeLike | None = None, weight_initializer: InitLike = None, bias_initializer: InitLike = 'zeros', in_units: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class Dropout(Layer):
    """While training, zeroes some elements, and divides the rest by 1 - `rate`.

    rate: The probability of a zero.
    axes: One draw serves a whole line along each of these."""
    def __init__(self, rate: float, axes: ShapeLike | None = (), prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class ELU(Layer):
    """x where it is positive, and `alpha` * (exp(x) - 1) elsewhere.

    alpha: How far below 0 it can go."""
    def __init__(self, alpha: float = 1.0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class Embedding(Layer):
    """The rows of `weight` at indices, which may be on the host. One outside the table is an error.

    input_dim: The number of rows.
    output_dim: The length of a row.
    dtype: By default float32, or that of the parameters which it shares.
    weight_initializer: For that parameter. None leaves it to `initialize`.
    sparse_grad: Only a hint: the gradient is dense."""
    weight: Parameter
    def __init__(self, input_dim: int, output_dim: int, dtype: DTypeLike | None = None, weight_initializer: InitLike = None, sparse_grad: bool | int = False, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class Flatten(Layer):
    """Keeps the first axis and joins the rest."""
    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class GELU(Layer):
    """x times the normal distribution function of x."""
    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class GlobalAvgPool1D(Layer):
    """The mean of each channel. The spatial axes stay, with extent 1.

    layout: The channels may be last, as in NHWC."""
    def __init__(self, layout: str = 'NCW', prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class GlobalAvgPool2D(Layer):
    """The mean of each channel. The spatial axes stay, with extent 1.

    layout: The channels may be last, as in NHWC."""
    def __init__(self, layout: str = 'NCHW', prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class GlobalAvgPool3D(Layer):
    """The mean of each channel. The spatial axes stay, with extent 1.

    layout: The channels may be last, as in NHWC."""
    def __init__(self, layout: str = 'NCDHW', prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class GlobalMaxPool1D(Layer):
    """The highest element of each channel. The spatial axes stay, with extent 1.

    layout: The channels may be last, as in NHWC."""
    def __init__(self, layout: str = 'NCW', prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class GlobalMaxPool2D(Layer):
    """The highest element of each channel. The spatial axes stay, with extent 1.

    layout: The channels may be last, as in NHWC."""
    def __init__(self, layout: str = 'NCHW', prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class GlobalMaxPool3D(Layer):
    """The highest element of each channel. The spatial axes stay, with extent 1.

    layout: The channels may be last, as in NHWC."""
    def __init__(self, layout: str = 'NCDHW', prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class GroupNorm(Layer):
    """Gives each group of channels of each sample mean 0 and variance 1. `gamma` and `beta` have an entry for each group.

    num_groups: It divides the extent of axis 1.
    epsilon: Added to the variance.
    center: Whether `beta` is trained.
    scale: Whether `gamma` is trained.
    beta_initializer: For that parameter. None leaves it to `initialize`.
    gamma_initializer: For that parameter. None leaves it to `initialize`."""
    gamma: Parameter
    beta: Parameter
    def __init__(self, num_groups: int = 1, epsilon: float = 1e-05, center: bool | int = True, scale: bool | int = True, beta_initializer: InitLike = 'zeros', gamma_initializer: InitLike = 'ones', prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class InstanceNorm(Layer):
    """Gives each channel of each sample mean 0 and variance 1, then applies `gamma` and `beta`.

    axis: That of the channels, along which `gamma` and `beta` lie.
    epsilon: Added to the variance.
    center: Whether `beta` is trained.
    scale: Whether `gamma` is trained.
    beta_initializer: For that parameter. None leaves it to `initialize`.
    gamma_initializer: For that parameter. None leaves it to `initialize`.
    in_channels: The extent of `axis`. 0 takes it from the first call."""
    gamma: Parameter
    beta: Parameter
    def __init__(self, axis: int = 1, epsilon: float = 1e-05, center: bool | int = True, scale: bool | int = False, beta_initializer: InitLike = 'zeros', gamma_initializer: InitLike = 'ones', in_channels: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class LayerNorm(Layer):
    """Gives each line along `axis` mean 0 and variance 1, then multiplies by `gamma` and adds `beta`.

    axis: That of the channels, along which `gamma` and `beta` lie.
    epsilon: Added to the variance.
    center: Whether `beta` is trained.
    scale: Whether `gamma` is trained.
    beta_initializer: For that parameter. None leaves it to `initialize`.
    gamma_initializer: For that parameter. None leaves it to `initialize`.
    in_channels: The extent of `axis`. 0 takes it from the first call."""
    gamma: Parameter
    beta: Parameter
    def __init__(self, axis: int = -1, epsilon: float = 1e-05, center: bool | int = True, scale: bool | int = True, beta_initializer: InitLike = 'zeros', gamma_initializer: InitLike = 'ones', in_channels: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class LeakyReLU(Layer):
    """x where it is positive, and `alpha` times x elsewhere.

    alpha: The slope below 0."""
    def __init__(self, alpha: float, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class MaxPool1D(Layer):
    """The highest element of each window.

    pool_size: The window's extent on each spatial axis, or one number for all.
    strides: The distance between windows. By default `pool_size`.
    padding: How far windows may reach past both ends of each axis.
    layout: The channels may be last, as in NHWC.
    ceil_mode: Adds a window for what is left over at the end of an axis."""
    def __init__(self, pool_size: ShapeLike | None = (2,), strides: ShapeLike | None = None, padding: ShapeLike | None = (0,), layout: str = 'NCW', ceil_mode: bool | int = False, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class MaxPool2D(Layer):
    """The highest element of each window.

    pool_size: The window's extent on each spatial axis, or one number for all.
    strides: The distance between windows. By default `pool_size`.
    padding: How far windows may reach past both ends of each axis.
    layout: The channels may be last, as in NHWC.
    ceil_mode: Adds a window for what is left over at the end of an axis."""
    def __init__(self, pool_size: ShapeLike | None = (2, 2), strides: ShapeLike | None = None, padding: ShapeLike | None = (0,), layout: str = 'NCHW', ceil_mode: bool | int = False, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class MaxPool3D(Layer):
    """The highest element of each window.

    pool_size: The window's extent on each spatial axis, or one number for all.
    strides: The distance between windows. By default `pool_size`.
    padding: How far windows may reach past both ends of each axis.
    ceil_mode: Adds a window for what is left over at the end of an axis.
    layout: The channels may be last, as in NHWC."""
    def __init__(self, pool_size: ShapeLike | None = (2, 2, 2), strides: ShapeLike | None = None, padding: ShapeLike | None = (0,), ceil_mode: bool | int = False, layout: str = 'NCDHW', prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class PReLU(Layer):
    """A LeakyReLU whose slopes are the parameter `alpha`.

    alpha_initializer: For that parameter. None leaves it to `initialize`.
    in_channels: 1 for a single slope, or the extent of axis 1."""
    alpha: Parameter
    def __init__(self, alpha_initializer: InitLike = '["constant", {"value": 0.25}]', in_channels: int = 1, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class ReflectionPad2D(Layer):
    """Extends images of shape (N, C, H, W) by their mirror images.

    padding: On each side of an image, or before and after each of the axes."""
    def __init__(self, padding: ShapeLike | None = (0,), prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class SELU(Layer):
    """An ELU that is scaled to keep mean 0 and variance 1."""
    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class Swish(Layer):
    """x * sigmoid(`beta` * x).

    beta: The steepness of the gate."""
    def __init__(self, beta: float = 1.0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

__all__ = ['Activation', 'AvgPool1D', 'AvgPool2D', 'AvgPool3D', 'BatchNorm', 'BatchNormReLU', 'Conv1D', 'Conv1DTranspose', 'Conv2D', 'Conv2DTranspose', 'Conv3D', 'Conv3DTranspose', 'Dense', 'Dropout', 'ELU', 'Embedding', 'Flatten', 'GELU', 'GlobalAvgPool1D', 'GlobalAvgPool2D', 'GlobalAvgPool3D', 'GlobalMaxPool1D', 'GlobalMaxPool2D', 'GlobalMaxPool3D', 'GroupNorm', 'InstanceNorm', 'LayerNorm', 'LeakyReLU', 'MaxPool1D', 'MaxPool2D', 'MaxPool3D', 'PReLU', 'ReflectionPad2D', 'SELU', 'Swish']
