"""Each batch of a DataLoader has random numbers of its own, which are the same whoever makes it and whenever."""

import contextlib
import random
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _core


class _Batch(threading.local):
    seed: int | None = None
    generator: random.Random | None = None


_batch = _Batch()


@contextlib.contextmanager
def own_stream(seed: int) -> Iterator[None]:
    """Inside it, this thread draws from `seed` in `nd.random` and in ndrt's image functions."""
    outer = _batch.seed, _batch.generator
    _core.data.enter_random_stream(seed)
    try:
        _batch.seed, _batch.generator = seed, None
        yield
    finally:
        _batch.seed, _batch.generator = outer
        _core.data.leave_random_stream()


def seed_globals(seed: int) -> None:
    """Seeds `random` and `numpy.random`, which all threads share, with other numbers than `python_random` has."""
    random.seed(seed | 1 << 64)
    np.random.seed([seed & 0xFFFFFFFF, seed >> 32, 2])


@contextlib.contextmanager
def globals_restored() -> Iterator[None]:
    python_state = random.getstate()
    numpy_state: Any = np.random.get_state(legacy=False)
    if numpy_state["bit_generator"] == "MT19937":
        numpy_state["state"]["key"] = numpy_state["state"]["key"].tolist()  # NumPy reads a list five times as fast.
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def python_random() -> Any:
    """The batch's generator. Outside a loader, the module `random`, from which MXNet's image functions draw."""
    if _batch.seed is None:
        return random
    if _batch.generator is None:
        _batch.generator = random.Random(_batch.seed)
    return _batch.generator


def numpy_random() -> Any:
    """The same for those that draw from `numpy.random`."""
    return np.random if _batch.seed is None else np.random.default_rng(python_random().getrandbits(64))
