"""Each batch of a DataLoader has random numbers of its own, which are the same whoever makes it and whenever."""

import ctypes
import random
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from . import _core


class _Batch(threading.local):
    seed: int | None = None
    generator: random.Random | None = None


_batch = _Batch()
# The 624 words of a Mersenne Twister, and its position among them.
_MersenneState = ctypes.c_char * (4 * 625)


class own_stream:
    """Inside it, this thread draws from `seed` in `nd.random` and in ndrt's image functions."""

    def __init__(self, seed: int) -> None:
        self._seed, self._outer = seed, (_batch.seed, _batch.generator)

    def __enter__(self) -> None:
        _core.data.enter_random_stream(self._seed)
        _batch.seed, _batch.generator = self._seed, None

    def __exit__(self, *exception: object) -> None:
        _batch.seed, _batch.generator = self._outer
        _core.data.leave_random_stream()


def seed_globals(seed: int) -> None:
    """Seeds `random` and `numpy.random`, which all threads share, with other numbers than `python_random` has."""
    random.seed(seed | 1 << 64)
    np.random.seed(~seed & 0xFFFFFFFF)


def renew_numpy_generator() -> None:
    """For a forked child: the generator has a lock, which another of the parent's threads may have held."""
    set_bit_generator(type(get_bit_generator())(0))


def save_globals() -> Callable[[], None]:
    """Returns a function that puts those two back as they are now."""
    python_state, bits = random.getstate(), get_bit_generator()
    spare = {}
    # NumPy's get_state and set_state take longer than a small batch does, so the usual state is copied as bytes.
    if type(bits) is np.random.MT19937:
        memory = _MersenneState.from_address(bits.ctypes.state_address)
        saved, normal = memory.raw, np.random.standard_normal()

        def restore() -> None:
            random.setstate(python_state)
            set_bit_generator(bits)  # It drops any spare normal.
            memory.raw = saved

        if memory.raw != saved:
            return restore
        # Normals are drawn in pairs, and this was the second of one, which is kept outside the bytes.
        spare = {"has_gauss": 1, "gauss": normal}
    numpy_state: Any = {**np.random.get_state(legacy=False), **spare}

    def restore_slowly() -> None:
        random.setstate(python_state)
        np.random.set_state(numpy_state)

    return restore_slowly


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
