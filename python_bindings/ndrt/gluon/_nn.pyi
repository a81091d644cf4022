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

class Embedding(Layer):
    """The rows of `weight` at indices, which may be on the host. One outside the table is an error.

    input_dim: The number of rows.
    output_dim: The length of a row.
    dtype: By default float32, or that of the parameters which it shares.
    weight_initializer: For that parameter. None leaves it to `initialize`.
    sparse_grad: It must be false."""
    weight: Parameter
    def __init__(self, input_dim: int, output_dim: int, dtype: DTypeLike | None = None, weight_initializer: InitLike = None, sparse_grad: bool | int = False, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class Flatten(Layer):
    """Keeps the first axis and joins the rest."""
    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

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

__all__ = ['Activation', 'Dense', 'Dropout', 'Embedding', 'Flatten', 'InstanceNorm', 'LayerNorm']
