"""The sampler that MXNet keeps apart from `gluon.data`."""

import functools
from collections.abc import Iterator

from ... import _lacks, error
from ..data import Sampler

__all__ = ["IntervalSampler"]
__path__: list[str] = []  # So that the modules that ndrt lacks can be imported.


class IntervalSampler(Sampler):
    """Every `interval`th index from 0. With `rollover`, then those from 1, from 2, and so on."""

    def __init__(self, length: int, interval: int, rollover: bool = True) -> None:
        if not 0 < interval <= length:
            raise error.ValueError(f"IntervalSampler: expected an interval from 1 to {length}, got {interval}")
        self._runs = [range(start, length, interval) for start in range(interval if rollover else 1)]

    def __iter__(self) -> Iterator[int]:
        return (index for run in self._runs for index in run)

    def __len__(self) -> int:
        return sum(map(len, self._runs))


__getattr__ = functools.partial(_lacks.refuse, __name__)
