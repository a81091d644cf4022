"""The small checks and helpers that scripts take from `mxnet.test_utils`.

It has no `__all__`, since scripts rely on `import *` for `mx`, `np` and `NDArray` too.
"""

import contextlib
import io
import itertools
import os
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray as NumpyArray

import ndrt as mx

from . import _core, _lacks
from ._array import context_or_cpu
from ._core import Context, NDArray
from ._dtypes import DTypeLike
from .util import use_np as use_np

__path__: list[str] = []  # So that the helpers that ndrt lacks can be imported.

_MOST_GPUS = 64
# The default rtol and atol. Other dtypes are compared exactly.
_TOLERANCES = {"bfloat16": (1e-2, 1e-1), "float16": (1e-2, 1e-1), "float32": (1e-4, 1e-3), "float64": (1e-5, 1e-20)}


def list_gpus() -> list[int]:
    """The numbers of the GPUs that this build can use."""
    usable = (number for number in range(_MOST_GPUS) if context_or_cpu("gpu", number).device_type == "gpu")
    return list(itertools.islice(usable, mx.num_gpus()))


def default_context() -> Context:
    return mx.current_context()


def set_default_context(ctx: Context) -> None:
    """For this thread, until the innermost `with ctx:` ends."""
    _core.set_current_context(ctx)


def default_dtype() -> type:
    return np.float32


def _values(array: Any) -> NumpyArray[Any]:
    return array.asnumpy() if isinstance(array, NDArray) else np.asarray(array)


def _tolerances(a: Any, b: Any, rtol: float | None, atol: float | None) -> dict[str, Any]:
    dtypes = [x._dtype_name if isinstance(x, NDArray) else np.asarray(x).dtype.name for x in (a, b)]
    relative, absolute = max(_TOLERANCES.get(dtype, (0, 0)) for dtype in dtypes)
    return {"rtol": relative if rtol is None else rtol, "atol": absolute if atol is None else atol}


def same(a: Any, b: Any) -> bool:
    """Whether the shapes and the values are equal."""
    return np.array_equal(_values(a), _values(b))


def almost_equal(
    a: Any,
    b: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    """Whether |a - b| <= atol + rtol |b| everywhere. The defaults suit the coarser of the two dtypes."""
    if not use_broadcast and np.shape(a) != np.shape(b):
        raise AssertionError(f"the shapes differ: {np.shape(a)} and {np.shape(b)}")
    return np.allclose(_values(a), _values(b), equal_nan=equal_nan, **_tolerances(a, b, rtol, atol))


def assert_almost_equal(
    a: Any,
    b: Any,
    rtol: float | None = None,
    atol: float | None = None,
    names: tuple[str, str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: object = None,
) -> None:
    """Raises AssertionError unless `almost_equal`. NumPy chooses how many `mismatches` to show."""
    if not almost_equal(a, b, rtol, atol, equal_nan, use_broadcast):
        left, right = np.broadcast_arrays(_values(a), _values(b))
        title = f"{names[0]} and {names[1]} differ"
        np.testing.assert_allclose(left, right, equal_nan=equal_nan, err_msg=title, **_tolerances(a, b, rtol, atol))
        raise AssertionError(title)


def assert_allclose(a: Any, b: Any, rtol: float = 1e-7, atol: float = 0, equal_nan: bool = True) -> None:
    assert_almost_equal(a, b, rtol, atol, equal_nan=equal_nan)


def assert_exception(f: Callable[..., object], exception_type: type[Exception], *args: Any, **kwargs: Any) -> None:
    """Raises AssertionError unless the call raises that exception."""
    with np.testing.assert_raises(exception_type):
        f(*args, **kwargs)


def np_reduce(dat: Any, axis: int | Sequence[int] | None, keepdims: bool, numpy_reduce_func: Callable[..., Any]) -> Any:
    """A reduction of NumPy's over several axes, one after another."""
    axes = sorted(range(dat.ndim) if axis is None else np.atleast_1d(axis) % dat.ndim)
    for each in reversed(axes):
        dat = numpy_reduce_func(dat, axis=each)
    return np.expand_dims(dat, axes) if keepdims else dat


def rand_shape_nd(num_dim: int, dim: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    return tuple(np.random.randint(0 if allow_zero_size else 1, dim + 1, num_dim).tolist())


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    return rand_shape_nd(1, dim0, allow_zero_size) + rand_shape_nd(1, dim1, allow_zero_size)


def rand_shape_3d(dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    return rand_shape_2d(dim0, dim1, allow_zero_size) + rand_shape_nd(1, dim2, allow_zero_size)


def random_arrays(*shapes: Sequence[int]) -> Any:
    """NumPy's standard normal draws as float32: an array for one shape, else a list."""
    arrays = [np.asarray(np.random.standard_normal(shape), np.float32) for shape in shapes]
    return arrays[0] if len(arrays) == 1 else arrays


def random_sample(population: Sequence[Any], k: int) -> list[Any]:
    return random.sample(population, k)


def rand_ndarray(
    shape: Sequence[int], stype: str = "default", *, dtype: DTypeLike = None, ctx: Context | None = None
) -> NDArray:
    return mx.nd.array(random_arrays(shape), ctx, dtype).tostype(stype)


def _set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextlib.contextmanager
def environment(name: str | Mapping[str, str | None], value: str | None = None) -> Iterator[None]:
    """Sets one variable, or a dict of them, inside a `with`. None unsets one."""
    variables = {name: value} if isinstance(name, str) else name
    before = {each: os.environ.get(each) for each in variables}
    _set_variables(variables)
    try:
        yield
    finally:
        _set_variables(before)


@contextlib.contextmanager
def discard_stderr() -> Iterator[None]:
    """Drops what Python writes there."""
    with contextlib.redirect_stderr(io.StringIO()):
        yield


def download(
    url: str, fname: str | None = None, dirname: str | None = None, overwrite: bool = False, retries: int = 5
) -> str:
    """`gluon.utils.download`, to `fname` in `dirname`. Returns that path."""
    path = Path(dirname or "", fname or url.rpartition("/")[2])
    if overwrite or not path.exists():
        mx.gluon.utils.download(url, str(path), overwrite, retries=retries)
    return str(path)


def get_mnist() -> dict[str, NumpyArray[Any]]:
    """`train_data`, `train_label`, `test_data` and `test_label`, from the four files in the current folder.

    It downloads those that are missing. Images are float32 from 0 to 1, of shape (N, 1, 28, 28).
    """
    arrays = {}
    for part in ("train", "test"):
        images, labels = mx.gluon.data.vision.MNIST(".", train=part == "train")[:]
        arrays[f"{part}_data"] = images.asnumpy().transpose(0, 3, 1, 2).astype(np.float32) / 255
        arrays[f"{part}_label"] = labels.astype(np.int8)
    return arrays


def __getattr__(name: str) -> object:
    _lacks.refuse(__name__, name)
