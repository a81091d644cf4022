"""Clipping gradients, and splitting batches."""

import math
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, overload

from .. import _core, _lacks
from .._core import NDArray
from .parameter import Contexts, _contexts, _to_array

__all__ = ["check_sha1", "clip_global_norm", "download", "split_and_load", "split_data"]


@overload
def clip_global_norm(arrays: Iterable[NDArray], max_norm: float, check_isfinite: Literal[True] = True) -> float: ...
@overload
def clip_global_norm(arrays: Iterable[NDArray], max_norm: float, check_isfinite: Literal[False]) -> NDArray: ...
def clip_global_norm(arrays: Iterable[NDArray], max_norm: float, check_isfinite: bool = True) -> float | NDArray:
    """Scales arrays in place so that the norm of all their elements is at most `max_norm`, and returns what it was.

    If the norm is not finite, they stay as they are. `check_isfinite` waits for it, warns if so, and returns a float.
    Without it the result is an array, and nothing waits for the GPU.
    """
    norm = _core.training.clip_global_norm(list(arrays), max_norm)
    if not check_isfinite:
        return norm
    value = float(norm)
    if not math.isfinite(value):
        warnings.warn(f"clip_global_norm: the norm is {value}, so nothing was clipped", stacklevel=2)
    return value


def split_data(data: NDArray, num_slice: int, batch_axis: int = 0, even_split: bool = True) -> list[NDArray]:
    """Views of the slices of a batch. Without `even_split`, the first ones may be longer by one."""
    return _core.training.split_data(data, num_slice, batch_axis, bool(even_split))


def split_and_load(data: Any, ctx_list: Contexts, batch_axis: int = 0, even_split: bool = True) -> list[NDArray]:
    """A slice of a batch on each of the contexts."""
    return _core.training.split_and_load(_to_array(data), _contexts(ctx_list), batch_axis, bool(even_split))


if TYPE_CHECKING:
    from ._download import check_sha1, download
else:

    def __getattr__(name: str) -> object:
        """These are imported on first use, since Python's HTTP modules take longer to import than ndrt."""
        if name not in ("check_sha1", "download"):
            _lacks.refuse(__name__, name)
        from . import _download

        return getattr(_download, name)
