"""Initializers, which give a parameter its first values on its own device."""

from typing import Any

from . import _core, error
from ._core import NDArray

__all__ = ["Constant", "Initializer", "Normal", "One", "Uniform", "Xavier", "Zero", "create"]


class Initializer:
    """Derive from it, and write every element of the array in `_init_weight`."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _init_weight(self, name: str, arr: NDArray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight(self, name, arr)")

    def __call__(self, desc: str, arr: NDArray) -> None:
        """Fills `arr`, whatever its name `desc` is."""
        self._init_weight(desc, arr)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in getattr(self, "_kwargs", {}).items())
        return f"{type(self).__name__}({arguments})"


class _Drawn(Initializer):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        vars(self).update(kwargs)
        self._fill()  # Refuses bad arguments now.

    def _fill(self) -> _core.Fill:
        raise NotImplementedError

    def _init_weight(self, name: str, arr: NDArray) -> None:
        self._fill()(name, arr)


class Xavier(_Drawn):
    """With s = sqrt(magnitude / factor): "uniform" on [-s, s), or "gaussian" with deviation s.

    The factor is the fan "in", the fan "out" or their "avg". It needs two axes, so give a bias its own initializer.
    """

    rnd_type: str
    factor_type: str
    magnitude: float

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)

    def _fill(self) -> _core.Fill:
        return _core.xavier(self.rnd_type, self.factor_type, self.magnitude)


class Uniform(_Drawn):
    """On [-scale, scale)."""

    scale: float

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)

    def _fill(self) -> _core.Fill:
        return _core.uniform(self.scale)


class Normal(_Drawn):
    """With mean 0 and standard deviation `sigma`."""

    sigma: float

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)

    def _fill(self) -> _core.Fill:
        return _core.normal(self.sigma)


class Constant(Initializer):
    """A number, or values that broadcast to the parameter."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: NDArray) -> None:
        try:
            arr[...] = self.value
        except error.Error as cause:
            raise type(cause)(f"cannot initialize '{name}': {cause}") from None


class Zero(Constant):
    def __init__(self) -> None:
        super().__init__(0)
        self._kwargs = {}


class One(Constant):
    def __init__(self) -> None:
        super().__init__(1)
        self._kwargs = {}


_BY_NAME: dict[str, type[Initializer]] = {kind.__name__.lower(): kind for kind in (Normal, One, Uniform, Xavier, Zero)}
_BY_NAME |= {"ones": One, "zeros": Zero}


def create(init: Initializer | str) -> Initializer:
    """`init` itself, or the initializer of that name with its defaults."""
    if isinstance(init, Initializer):
        return init
    if not isinstance(init, str):
        raise error.TypeError(f"expected an Initializer or its name, such as init.Xavier(), got {init!r}")
    if init.lower() not in _BY_NAME:
        raise error.ValueError(f"there is no initializer '{init}'; there are {', '.join(sorted(_BY_NAME))}")
    return _BY_NAME[init.lower()]()
