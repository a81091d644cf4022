"""Parameter and ParameterDict with Gluon's signatures. Their state and their rules are the library's."""

from __future__ import annotations

import builtins
import copy
import weakref
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from .. import _array, _core, _files, autograd, error, nd
from .. import init as initializers
from .._core import Context, NDArray
from .._dtypes import DTypeLike, type_named
from .._signatures import ShapeLike
from ..error import DeferredInitializationError
from ..init import Initializer

if TYPE_CHECKING:
    from ..symbol import Symbol

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict"]

Contexts = Context | Sequence[Context] | None
InitLike = Initializer | str | None
Rename = Callable[[str], str | None] | None

# One object for each of the library's parameters, by whichever dict or block it is reached.
_WRAPPERS: weakref.WeakValueDictionary[int, Parameter] = weakref.WeakValueDictionary()


def _deepcopy_unrecorded(original: Any, memo: dict[int, Any]) -> Any:
    """A copy of a model has parameters of its own, so it is clear that no gradient passes to the original."""
    clone = memo[id(original)] = object.__new__(type(original))
    with autograd.pause():
        clone.__setstate__(copy.deepcopy(original.__getstate__(), memo))
    return clone


def _contexts(ctx: Contexts) -> list[Context]:
    contexts: list[Any] = [] if ctx is None else list(ctx) if isinstance(ctx, list | tuple) else [ctx]
    if not all(isinstance(context, Context) for context in contexts):
        raise error.TypeError(f"expected a context or a list of them, such as ndrt.cpu(), got {ctx!r}")
    return contexts


def _initializer(init: InitLike) -> Initializer | None:
    return None if init is None else initializers.create(init)


def _to_array(values: Any, dtype: DTypeLike = None) -> NDArray:
    return values if isinstance(values, NDArray) else nd.array(values, Context("cpu"), dtype)


class _StorageTypeError(error.ValueError, AssertionError):
    """MXNet checks a storage type with an assertion."""


def _options(**arguments: Any) -> dict[str, Any]:
    """The arguments of a Parameter that are not None, as the library takes them."""
    kinds = {"grad_req": str, "init": _initializer, "lr_mult": float, "wd_mult": float}
    kinds |= {"allow_deferred_init": bool, "differentiable": bool, "dtype": lambda dtype: dtype}
    if arguments.get("grad_stype") == "row_sparse":  # Only a hint, like an Embedding's sparse_grad.
        del arguments["grad_stype"]
    for name in ("stype", "grad_stype"):
        if (stype := arguments.pop(name, None)) not in (None, "default"):
            raise _StorageTypeError(f"ndrt has no sparse arrays, so {name} must be 'default', not {stype!r}")
    if unknown := arguments.keys() - kinds.keys():
        raise error.TypeError(f"a Parameter has no argument '{min(unknown)}'; it has shape, {', '.join(sorted(kinds))}")
    return {name: kinds[name](value) for name, value in arguments.items() if value is not None}  # type: ignore[operator]


def _load_options(
    ctx: Contexts,
    allow_missing: bool,
    ignore_extra: bool,
    restore_prefix: str,
    cast_dtype: bool,
    dtype_source: str,
    rename: Rename,
) -> _core.LoadOptions:
    if rename is not None and not callable(rename):
        raise error.TypeError(f"expected a function from a name to a name as `rename`, got {type(rename).__name__}")
    flags = bool(allow_missing), bool(ignore_extra)
    return _core.LoadOptions(_contexts(ctx), *flags, restore_prefix, bool(cast_dtype), dtype_source, rename)


def _wrap(native: _core.Parameter) -> Parameter:
    return _WRAPPERS.get(native.identity) or Parameter.__new__(Parameter)._adopt(native)


def _native_setting(name: str) -> Any:
    """An attribute that the library holds and checks."""
    return property(lambda self: getattr(self._native, name), lambda self, value: setattr(self._native, name, value))


class _Copies(Sequence[NDArray]):
    """A parameter's arrays. Scripts assign a computed one, so that a network's gradient goes to what it came from."""

    def __init__(self, native: _core.Parameter) -> None:
        self._native = native

    def __len__(self) -> int:
        return len(self._native.list_ctx())

    def __getitem__(self, position: Any) -> Any:
        return self._native.list_data()[position]

    def __setitem__(self, position: int, array: NDArray) -> None:
        self._native.replace_copy(range(len(self))[position], array)


class Parameter:
    """A named array, with a copy and a gradient on each of its contexts. An extent of 0 in `shape` is unknown."""

    def __init__(
        self,
        name: str,
        grad_req: str = "write",
        shape: ShapeLike | None = None,
        dtype: DTypeLike = "float32",
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: InitLike = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        options = _options(**{key: value for key, value in locals().items() if key not in ("self", "name", "shape")})
        self._adopt(_core.ParameterDict("").get(name, shape, options))

    def _adopt(self, native: _core.Parameter) -> Parameter:
        self._native = native
        _WRAPPERS[native.identity] = self
        return self

    @property
    def name(self) -> str:
        return self._native.name

    @property
    def shape(self) -> tuple[int, ...] | Any:
        """None if the rank is unknown. Setting it fills in unknown extents, and ends a deferred initialization."""
        return self._native.shape

    @shape.setter
    def shape(self, shape: ShapeLike) -> None:
        self._native.set_shape(shape)

    @property
    def dtype(self) -> type:
        return type_named(self._native.dtype)

    grad_req: str = _native_setting("grad_req")
    lr_mult: float = _native_setting("lr_mult")
    wd_mult: float = _native_setting("wd_mult")

    @property
    def init(self) -> Initializer | None:
        init: Initializer | None = self._native.options["init"]
        return init

    @init.setter
    def init(self, init: InitLike) -> None:
        self._native.set_init(_initializer(init))

    def initialize(
        self, init: InitLike = None, ctx: Contexts = None, default_init: InitLike = None, force_reinit: bool = False
    ) -> None:
        """Uses `init`, else the parameter's own, else `default_init`, else Uniform(0.07)."""
        chosen = _initializer(init) or self.init or _initializer(default_init)
        self._native.initialize(chosen, _contexts(ctx), bool(force_reinit))

    def data(self, ctx: Context | None = None) -> NDArray:
        """The copy on `ctx`. Without one: the only copy, else the current context's."""
        return self._native.data(next(iter(_contexts(ctx)), None))

    def grad(self, ctx: Context | None = None) -> NDArray:
        return self._native.grad(next(iter(_contexts(ctx)), None))

    def list_data(self) -> list[NDArray]:
        return self._native.list_data()

    def list_grad(self) -> list[NDArray]:
        return self._native.list_grad()

    def list_ctx(self) -> list[Context]:
        return self._native.list_ctx()

    def set_data(self, data: Any) -> None:
        """Writes into every copy. It also gives a deferred parameter its shape and values."""
        self._native.set_data(initializers._unconverted(data, self._native.dtype))

    def _load_init(
        self, data: NDArray, ctx: Contexts = None, cast_dtype: bool = False, dtype_source: str = "current"
    ) -> None:
        """MXNet's tutorials call this to fill a SymbolBlock from a checkpoint."""
        alone = ParameterDict()
        alone.update({self.name: self})
        alone.load_dict({f"arg:{self.name}": data}, ctx, cast_dtype=cast_dtype, dtype_source=dtype_source)

    # MXNet's scripts use these four too.
    @property
    def _data(self) -> _Copies | None:
        return _Copies(self._native) if self._native.is_initialized else None

    @property
    def _grad(self) -> tuple[NDArray, ...] | None:
        return tuple(self.list_grad()) if self._native.is_initialized and self.grad_req != "null" else None

    def _reduce(self) -> NDArray:
        """The mean of the copies, on the CPU."""
        copies = [values.detach().copyto(Context("cpu")) for values in self.list_data()]
        return copies[0] if len(copies) == 1 else nd.stack(*copies).mean(0).astype(self.dtype)

    def _finish_deferred_init(self) -> None:
        """Setting the shape has done so, and this raises if it has not."""
        self.list_data()

    def var(self) -> Symbol:
        """A variable of this name."""
        from .. import symbol

        return symbol.var(self.name)

    def zero_grad(self) -> None:
        self._native.zero_grad()

    def reset_ctx(self, ctx: Contexts) -> None:
        """Moves the mean of the copies to other contexts, with new gradients."""
        self._native.reset_ctx(_contexts(ctx))

    def cast(self, dtype: DTypeLike) -> None:
        """Gives it another dtype, in new arrays with new gradients."""
        self._native.cast(dtype)

    def __repr__(self) -> str:
        return repr(self._native)

    __deepcopy__ = _deepcopy_unrecorded

    def __getstate__(self) -> dict[str, Any]:
        """Everything but the gradients."""
        try:
            contexts = [(context.device_type, context.device_id) for context in self.list_ctx()]
        except error.Error:
            contexts = []
        return {
            "name": self.name,
            "shape": self.shape,
            "options": self._native.options,
            "contexts": contexts,
            "values": self.list_data() if self._native.is_initialized else [],
            "deferred_init": self._native.deferred_init,
            "attributes": {name: value for name, value in vars(self).items() if name != "_native"},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state["attributes"])
        alone = _core.ParameterDict("")
        self._adopt(self._restore_native(alone, state))
        contexts = [_array.context_or_cpu(*context) for context in state["contexts"]]
        if state["values"]:
            # A load, unlike an initializer, takes an extent of 0 for what it is. It drops one "arg:".
            options = _load_options(contexts, False, False, "", False, "current", None)
            alone.load_dict({f"arg:{self.name}": state["values"][0]}, options)
            for values, context in zip(state["values"][1:], contexts[1:], strict=True):
                values.copyto(self.data(context))
        elif contexts:
            self.initialize(state["deferred_init"], contexts)

    def _restore_native(self, alone: _core.ParameterDict, state: dict[str, Any]) -> _core.Parameter:
        return alone.get(state["name"], state["shape"], state["options"])


class Constant(Parameter):
    """A parameter with a fixed value and no gradient. It still needs `initialize`."""

    def __init__(self, name: str, value: Any) -> None:
        self._adopt(_core.ParameterDict("").get_constant(name, _to_array(value)))
        self.value = self._native.constant_value
        self.init = initializers.Constant(self.value)

    def _restore_native(self, alone: _core.ParameterDict, state: dict[str, Any]) -> _core.Parameter:
        options = state["options"]
        native = alone.get_constant(state["name"], self.value.detach().astype(options["dtype"], copy=False))
        native.lr_mult, native.wd_mult = options["lr_mult"], options["wd_mult"]
        native.set_init(options["init"])
        return native


class ParameterDict:
    """Parameters by full name, in order. `get` reuses those of `shared`. A call that raises changes none of them."""

    _native: _core.ParameterDict

    def __init__(self, prefix: str = "", shared: ParameterDict | None = None) -> None:
        self._native = _core.ParameterDict(prefix) if shared is None else _core.ParameterDict(prefix, shared._native)
        self._shared = shared
        self._parameters: dict[str, Parameter] = {}

    @classmethod
    def _around(cls, native: _core.ParameterDict, shared: ParameterDict | None = None) -> ParameterDict:
        self = cls.__new__(cls)
        self._native = native
        self._shared = shared
        self._parameters = {parameter.name: _wrap(parameter) for parameter in native.parameters()}
        return self

    @property
    def prefix(self) -> str:
        return self._native.prefix

    @property
    def _params(self) -> Mapping[str, Parameter]:
        """MXNet's scripts read it."""
        return MappingProxyType(self._parameters)

    def __getitem__(self, name: str) -> Parameter:
        return self._parameters[self._native.at(name).name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __contains__(self, name: object) -> bool:
        return name in self._parameters

    def keys(self) -> KeysView[str]:
        return self._parameters.keys()

    def values(self) -> ValuesView[Parameter]:
        return self._parameters.values()

    def items(self) -> ItemsView[str, Parameter]:
        return self._parameters.items()

    def get(self, name: str, **kwargs: Any) -> Parameter:
        """The parameter named prefix + `name`, made with Parameter's arguments if it is new.

        An existing one gains the extents that it lacked, and must agree with whatever else is given.
        """
        shape = kwargs.pop("shape", None)
        native = self._native.get(name, shape, _options(**kwargs))
        return self._parameters.setdefault(native.name, _wrap(native))

    def get_constant(self, name: str, value: Any = None) -> Parameter:
        """The constant named prefix + `name`. A new one needs `value`."""
        native = self._native.find(self.prefix + name)
        if native is None and value is None:
            raise error.KeyError(f"there is no constant '{self.prefix + name}'; pass its value to make it")
        if native is not None and value is not None:
            self._native.get_constant(name, _to_array(value))  # Checks that they agree.
        parameter = Constant(self.prefix + name, value) if native is None else _wrap(native)
        self.update({parameter.name: parameter})
        return parameter

    def update(self, other: ParameterDict | Mapping[str, Parameter]) -> None:
        """Adds parameters under their own names. Two different ones of one name are an error."""
        added = _core.ParameterDict("")
        for parameter in other.values():
            if not isinstance(parameter, Parameter):
                raise error.TypeError(f"update: expected parameters, got {type(parameter).__name__}")
            added.add(parameter._native)
        self._native.update(added)
        self._parameters.update({parameter.name: parameter for parameter in other.values()})

    def initialize(
        self, init: InitLike = None, ctx: Contexts = None, verbose: bool = False, force_reinit: bool = False
    ) -> None:
        """`init` serves the parameters that have none of their own. Its default is Uniform(0.07)."""
        self._native.initialize(_initializer(init), _contexts(ctx), bool(force_reinit))
        if verbose:
            print(self.summary())

    def zero_grad(self) -> None:
        self._native.zero_grad()

    def reset_ctx(self, ctx: Contexts) -> None:
        self._native.reset_ctx(_contexts(ctx))

    def cast(self, dtype: DTypeLike) -> None:
        self._native.cast(dtype)

    def list_ctx(self) -> list[Context]:
        """Every context that some parameter is on."""
        return list(dict.fromkeys(context for parameter in self.values() for context in parameter.list_ctx()))

    def setattr(self, name: str, value: Any) -> None:
        """Sets an attribute, such as "grad_req" or "lr_mult", of every parameter."""
        for parameter in self.values():
            builtins.setattr(parameter, name, value)

    def save(self, filename: _files.Target, strip_prefix: str = "") -> None:
        """In the format that the extension names, as for `nd.save`. A save that fails leaves the old file whole."""
        with _files.path_to_write(filename) as path:
            self._native.save(path, strip_prefix)

    def load(
        self,
        filename: _files.Source,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        rename: Rename = None,
    ) -> None:
        """All or nothing. It needs no `initialize`, and fills in unknown extents.

        `rename` turns a name in the file into the one to use, or into None to leave that array out.
        """
        options = _load_options(ctx, allow_missing, ignore_extra, restore_prefix, cast_dtype, dtype_source, rename)
        self._native.load(_files.open_native(filename), options)

    def load_dict(
        self,
        param_dict: Mapping[str, NDArray],
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: str | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        rename: Rename = None,
    ) -> None:
        """`load` from arrays that are in memory. `filename` is not used."""
        options = _load_options(ctx, allow_missing, ignore_extra, restore_prefix, cast_dtype, dtype_source, rename)
        self._native.load_dict(dict(param_dict), options)

    def summary(self) -> str:
        """A table of each parameter's context, size, range, mean, deviation and count of NaNs and infinities."""
        return self._native.summary(False)

    def _repr_html_(self) -> str:
        return self._native.summary(True)

    def __repr__(self) -> str:
        return repr(self._native)

    def __getstate__(self) -> dict[str, Any]:
        return {"prefix": self.prefix, "shared": self._shared, "parameters": dict(self._parameters)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        ParameterDict.__init__(self, state["prefix"], state["shared"])
        self.update(state["parameters"])
