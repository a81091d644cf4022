"""Initializers, which give a parameter its first values on its own device."""

import json
import math
import numbers
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from . import _core, autograd, error, nd
from ._core import NDArray

__all__ = [
    "Bilinear",
    "Constant",
    "InitDesc",
    "Initializer",
    "LSTMBias",
    "Load",
    "MSRAPrelu",
    "Mixed",
    "Normal",
    "One",
    "Orthogonal",
    "Uniform",
    "Xavier",
    "Zero",
    "create",
    "register",
]


class InitDesc(str):
    """A parameter's name, as MXNet passes it to an initializer. A plain string does as well."""

    attrs: dict[str, Any]
    global_init: "Initializer | None"

    def __new__(
        cls, name: str, attrs: dict[str, Any] | None = None, global_init: "Initializer | None" = None
    ) -> "InitDesc":
        self = super().__new__(cls, name)
        self.attrs, self.global_init = attrs or {}, global_init
        return self


def _to_json(name: str, arguments: dict[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if not hasattr(value, "tolist"):
            raise error.TypeError(f"initializer '{name}': JSON cannot hold {type(value).__name__}")
        return value.tolist()

    return json.dumps([name.lower(), arguments], default=plain)


class Initializer:
    """Derive from it, and write into the array in `_init_weight`. In a parameter, what is not written is 0."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _init_weight(self, name: str, arr: NDArray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight(self, name, arr)")

    def __call__(self, desc: str, arr: NDArray) -> None:
        """Fills `arr`, whatever its name `desc` is."""
        self._init_weight(desc, arr)

    def _current_kwargs(self) -> dict[str, Any]:
        return getattr(self, "_kwargs", {})

    def dumps(self) -> str:
        """The JSON form, which `create` reads: the class's name and the arguments given to this `__init__`."""
        return _to_json(type(self).__name__, self._current_kwargs())

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self._current_kwargs().items())
        return f"{type(self).__name__}({arguments})"


_BY_NAME: dict[str, type[Initializer]] = {}
_Class = TypeVar("_Class", bound=type[Initializer])


def register(klass: _Class) -> _Class:
    """A decorator that lets `create`, and any `init` argument, find a class by its name or JSON form."""
    _BY_NAME[klass.__name__.lower()] = klass
    return klass


class _Drawn(Initializer):
    """One of the library's. Its arguments are attributes, which may be changed."""

    def __init__(self, kind: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        vars(self).update(kwargs)
        self._kind, self._names = kind, list(kwargs)
        self._fill()  # Refuses bad arguments now.

    def _current_kwargs(self) -> dict[str, Any]:
        return {name: getattr(self, name) if name in self._names else given for name, given in self._kwargs.items()}

    def _fill(self) -> _core.Fill:
        arguments = {name: getattr(self, name) for name in self._names}
        for name, value in arguments.items():
            if isinstance(value, numbers.Real) and not math.isfinite(value):  # JSON cannot carry it.
                raise error.ValueError(f"{type(self).__name__}: expected a finite {name}, got {value}")
        return _core.create_initializer(_to_json(self._kind, arguments))

    def _init_weight(self, name: str, arr: NDArray) -> None:
        self._fill()(name, arr)


@register
class Xavier(_Drawn):
    """With s = sqrt(magnitude / factor): "uniform" on [-s, s), or "gaussian" with deviation s.

    The factor is the fan "in", the fan "out" or their "avg". It needs two axes, so give a bias its own initializer.
    """

    rnd_type: str
    factor_type: str
    magnitude: float

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        super().__init__("xavier", rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)


@register
class Uniform(_Drawn):
    """On [-scale, scale)."""

    scale: float

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__("uniform", scale=scale)


@register
class Normal(_Drawn):
    """With mean 0 and standard deviation `sigma`."""

    sigma: float

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__("normal", sigma=sigma)


@register
class MSRAPrelu(_Drawn):
    """A gaussian Xavier with magnitude 2 / (1 + slope ** 2)."""

    factor_type: str
    slope: float

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("msraprelu", factor_type=factor_type, slope=slope)


@register
class Orthogonal(_Drawn):
    """`scale` times a random matrix, of the first axis by the rest, whose rows or columns are orthonormal."""

    scale: float
    rand_type: str

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        super().__init__("orthogonal", scale=scale, rand_type=rand_type)


@register
class LSTMBias(_Drawn):
    """Zeros, but for an LSTM's forget gate: the second quarter."""

    forget_bias: float

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__("lstmbias", forget_bias=forget_bias)


@register
class Bilinear(_Drawn):
    """The kernel of a bilinear upsampling, over the last two of four axes."""

    def __init__(self) -> None:
        super().__init__("bilinear")


@register
class Constant(Initializer):
    """A number, or values that broadcast to the parameter."""

    def __init__(self, value: Any) -> None:
        if not isinstance(value, int | float) and autograd.is_recording():
            _unconverted(value, "float64")._refuse_if_recorded("the value of an initializer")
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: NDArray) -> None:
        try:
            is_number = isinstance(self.value, int | float)
            _core.require_fit(self.value if is_number else _unconverted(self.value, arr._dtype_name), arr, name)
            arr[...] = self.value
        except error.Error as cause:
            raise type(cause)(f"cannot initialize '{name}': {cause}") from None


@register
class Zero(Constant):
    def __init__(self) -> None:
        super().__init__(0)
        self._kwargs = {}


@register
class One(Constant):
    def __init__(self) -> None:
        super().__init__(1)
        self._kwargs = {}


_BY_NAME |= {"ones": One, "zeros": Zero}


class _Choosing(Initializer):
    def dumps(self) -> str:
        raise error.Error(f"dumps: {type(self).__name__} has no JSON form")


class Mixed(_Choosing):
    """The initializer of the first regular expression that matches at the start of the parameter's name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Initializer | str]) -> None:
        super().__init__(patterns=patterns, initializers=initializers)
        if len(patterns) != len(initializers):
            raise error.ValueError(f"Mixed: expected an initializer for each of {len(patterns)} patterns")
        # Python's own expressions, which have more syntax than the library's.
        self.map = [(re.compile(pattern), create(init)) for pattern, init in zip(patterns, initializers, strict=True)]

    def _init_weight(self, name: str, arr: NDArray) -> None:
        for pattern, init in self.map:
            if pattern.match(name):
                return init(name, arr)
        raise error.ValueError(f"cannot initialize '{name}': no pattern of Mixed matches; end its patterns with '.*'")


def _unconverted(values: Any, dtype: str) -> NDArray:
    """In the dtype that they have, so that the library sees what `dtype` would lose."""
    if isinstance(values, NDArray):
        return values
    from . import _numpy

    found = _numpy._as_numpy(values, None, "array")
    own = found.dtype.name if found.dtype.kind in "biuf" and found.itemsize <= 8 else "float64"
    # NumPy would round a list with numbers on both sides of 2**63.
    if dtype == "uint64" and own == "float64" and isinstance(values, list | tuple):
        own = dtype
    return nd.array(values, _core.Context("cpu"), own)


class Load(_Choosing):
    """Copies the array of the parameter's name, with or without "arg:" or "aux:". Others go to `default_init`."""

    def __init__(
        self,
        param: Mapping[str, NDArray] | str | os.PathLike[str],
        default_init: Initializer | str | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__()
        arrays = nd.ArrayFile(param)._load_all_but_foreign() if isinstance(param, str | os.PathLike) else param
        if not isinstance(arrays, Mapping):
            raise error.TypeError(f"Load: expected arrays with names, got {type(arrays).__name__}")
        self._arguments = dict(arrays), None if default_init is None else create(default_init)
        self._fill = _core.load_initializer(*self._arguments)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        self._fill(name, arr)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments


def create(init: Initializer | str, *args: Any, **kwargs: Any) -> Initializer:
    """`init` itself, or the initializer of that name in any letter case, or of that JSON form."""
    if isinstance(init, Initializer):
        return init
    if not isinstance(init, str):
        raise error.TypeError(f"expected an Initializer or its name, such as init.Xavier(), got {init!r}")
    if init.startswith("["):
        try:
            name, given = json.loads(init)
            init, kwargs = str(name), {**given, **kwargs}
        except (ValueError, TypeError, RecursionError):
            example = Uniform().dumps()
            raise error.ValueError(f"expected an initializer such as {example}, got {init[:200]}") from None
    if init.lower() not in _BY_NAME:
        raise error.ValueError(f"there is no initializer '{init}'; there are {', '.join(sorted(_BY_NAME))}")
    return _BY_NAME[init.lower()](*args, **kwargs)
