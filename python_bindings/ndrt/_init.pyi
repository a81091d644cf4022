# Written by `./dev generate`, from the records.

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from ndrt._core import Context, NDArray
from ndrt._dtypes import DTypeLike
from ndrt._signatures import IndicesLike, ShapeLike
from ndrt.gluon.parameter import InitLike, Parameter, ParameterDict
from ndrt.init import _FromRecord

class Bilinear(_FromRecord):
    """The kernel of a bilinear upsampling, over the last two of four axes."""
    def __init__(self) -> None: ...

class LSTMBias(_FromRecord):
    """Zeros, but for an LSTM's forget gate: the second quarter.

    forget_bias: The forget gate's value."""
    forget_bias: float
    def __init__(self, forget_bias: float = 1.0) -> None: ...

class MSRAPrelu(_FromRecord):
    """A gaussian Xavier with magnitude 2 / (1 + slope ** 2).

    factor_type: The factor is the fan in, the fan out, or their average.
    slope: That of the PReLU, below 0."""
    factor_type: str
    slope: float
    def __init__(self, factor_type: str = 'avg', slope: float = 0.25) -> None: ...

class Normal(_FromRecord):
    """Gaussian, with mean 0.

    sigma: The standard deviation."""
    sigma: float
    def __init__(self, sigma: float = 0.01) -> None: ...

class One(_FromRecord):
    """Ones."""
    def __init__(self) -> None: ...

class Orthogonal(_FromRecord):
    """A random matrix, of the first axis by the rest, whose rows or columns are orthonormal.

    scale: Multiplies the matrix.
    rand_type: How it is first drawn."""
    scale: float
    rand_type: str
    def __init__(self, scale: float = 1.414, rand_type: str = 'uniform') -> None: ...

class Uniform(_FromRecord):
    """On [-scale, scale).

    scale: The bound."""
    scale: float
    def __init__(self, scale: float = 0.07) -> None: ...

class Xavier(_FromRecord):
    """Draws at the scale s = sqrt(magnitude / factor). It needs two axes, so give a bias its own initializer.

    rnd_type: On [-s, s), or with deviation s.
    factor_type: The factor is the fan in, the fan out, or their average.
    magnitude: The numerator."""
    rnd_type: str
    factor_type: str
    magnitude: float
    def __init__(self, rnd_type: str = 'uniform', factor_type: str = 'avg', magnitude: float = 3) -> None: ...

class Zero(_FromRecord):
    """Zeros."""
    def __init__(self) -> None: ...

__all__ = ['Bilinear', 'LSTMBias', 'MSRAPrelu', 'Normal', 'One', 'Orthogonal', 'Uniform', 'Xavier', 'Zero']
