"""Initializers, which give a parameter its first values on its own device."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from . import _core, _records, autograd, error, nd
from ._core import NDArray

__all__ = ["Constant", "InitDesc", "Initializer", "Load", "Mixed", "create", "register"]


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


def _to_list(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise error.TypeError(f"dumps: JSON cannot hold {type(value).__name__}")
    return value.tolist()


def _are_equal(a: Any, b: Any) -> bool:
    """`==`, for arguments that may be or hold arrays."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_are_equal(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_are_equal, a, b))
    if a is not b and (hasattr(a, "tolist") or hasattr(b, "tolist")):
        return bool((a.tolist() if hasattr(a, "tolist") else a) == (b.tolist() if hasattr(b, "tolist") else b))
    return a is b or bool(a == b)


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
        return json.dumps([type(self).__name__.lower(), self._current_kwargs()], default=_to_list)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self._current_kwargs().items())
        return f"{type(self).__name__}({arguments})"

    def __eq__(self, other: object) -> bool:
        """Of one class, with equal arguments and attributes."""
        if not isinstance(other, Initializer):
            return NotImplemented
        return type(self) is type(other) and _are_equal(self.__getstate__(), other.__getstate__())

    def __hash__(self) -> int:
        return hash(type(self))

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name not in ("_kwargs", "_native")}
        return {"the arguments": self._current_kwargs(), **attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "the arguments" in state:
            self._kwargs = vars(self).pop("the arguments")
        elif isinstance(self, _FromRecord):  # Version 0.1 pickled all attributes, with these private ones.
            vars(self).pop("_kind", None)
            vars(self).pop("_names", None)


_BY_NAME: dict[str, type[Initializer]] = {}
_Class = TypeVar("_Class", bound=type[Initializer])


def register(klass: _Class) -> _Class:
    """A decorator that lets `create`, and any `init` argument, find a class by its name or JSON form."""
    _BY_NAME[klass.__name__.lower()] = klass
    return klass


class _FromRecord(Initializer):
    """The base of the classes that are made from the library's records. Their arguments are attributes."""

    _record: ClassVar[_core.InitializerRecord]

    def _configure(self, options: dict[str, Any]) -> None:
        super().__init__(**options)
        vars(self).update(options)
        self._record.create(options)  # Refuses bad arguments now.

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name, *_ in self._record.fields}

    def _current_kwargs(self) -> dict[str, Any]:
        current = self._arguments()
        return {name: current.get(name, given) for name, given in self._kwargs.items()}

    def _init_weight(self, name: str, arr: NDArray) -> None:
        self._record.create(self._arguments())(name or "", arr)


@register
class Constant(Initializer):
    """A number, or values that broadcast to the parameter."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value
        if autograd.is_recording():
            self._fill("float64")  # Refuses a tracked array now.

    def _fill(self, dtype: str) -> _core.Fill:
        is_number = isinstance(self.value, int | float)
        return _core.constant_initializer(self.value if is_number else _unconverted(self.value, dtype))

    def _init_weight(self, name: str, arr: NDArray) -> None:
        self._fill(arr._dtype_name)(name or "", arr)


class _Choosing(Initializer):
    _native: _core.Fill

    def _init_weight(self, name: str, arr: NDArray) -> None:
        self._native(name, arr)

    def dumps(self) -> str:
        return self._native.dumps()


class Mixed(_Choosing):
    """The initializer of the first regular expression that matches at the start of the parameter's name."""

    def __init__(self, patterns: Sequence[str | re.Pattern[str]], initializers: Sequence[Initializer | str]) -> None:
        super().__init__(patterns=list(patterns), initializers=list(initializers))
        self._native = _core.mixed_initializer(list(map(_pattern_text, patterns)), list(map(create, initializers)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "map"})  # Version 0.1 had it.
        Mixed.__init__(self, **self._kwargs)


def _pattern_text(pattern: str | re.Pattern[str]) -> str:
    if isinstance(pattern, str):
        return pattern
    flags = "".join(letter for letter in "imsx" if re.compile(pattern).flags & re.RegexFlag[letter.upper()])
    return f"(?{flags}){pattern.pattern}"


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
        self._native = _core.load_initializer(*self._arguments)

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
            example = create("uniform").dumps()
            raise error.ValueError(f"expected an initializer such as {example}, got {init[:200]}") from None
    if init.lower() not in _BY_NAME:
        raise error.ValueError(f"there is no initializer '{init}'; there are {', '.join(sorted(_BY_NAME))}")
    return _BY_NAME[init.lower()](*args, **kwargs)


if TYPE_CHECKING:
    from ._init import *  # noqa: F403
else:
    for _class in _records.define_classes(
        globals(), _core.list_initializers(), _FromRecord, members=_records.field_members
    ):
        _BY_NAME[_class._record.alias or _class.__name__.lower()] = register(_class)
