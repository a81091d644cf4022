"""Block and HybridBlock. Names, the tree of parameters and files are the library's; calls go through Python."""

from __future__ import annotations

import contextlib
import itertools
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from .. import _core, _files, error, nd
from .._core import NDArray
from .._dtypes import DTypeLike
from . import _shapes
from .parameter import Contexts, InitLike, Parameter, ParameterDict, Rename, _deepcopy_unrecorded, _load_options, _wrap

__all__ = ["Block", "HookHandle", "HybridBlock"]

_Self = TypeVar("_Self", bound="Block")
_Hook = Callable[..., Any]


class HookHandle:
    """Takes a hook off again, by `detach()` or at the end of a `with`."""

    def __init__(self, hooks: dict[HookHandle, _Hook], hook: _Hook) -> None:
        self._hooks = hooks
        hooks[self] = hook

    def detach(self) -> None:
        self._hooks.pop(self, None)

    def __enter__(self) -> HookHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()


def _leaves(value: Any) -> Iterator[Any]:
    """What is in nested lists, tuples and dicts."""
    if isinstance(value, list | tuple | dict):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _leaves(entry)
    else:
        yield value


def _context_of(inputs: Any) -> _core.Context | None:
    return next((leaf.context for leaf in _leaves(inputs) if isinstance(leaf, NDArray)), None)


def _input(value: Any, role: str) -> NDArray:
    if not isinstance(value, NDArray):
        raise error.TypeError(
            f"{role} must be an NDArray (convert other values with nd.array), got {type(value).__name__}"
        )
    return value


def _indices(value: Any, block: Block, role: str) -> NDArray:
    """Labels, lengths and indices may come from the host anyway, so a list will do."""
    if isinstance(value, NDArray):
        return value
    from .. import _numpy

    return _numpy.to_indices(value, type(block).__name__, role)


class Block:
    """A part of a network. Derive from it, assign blocks and parameters to attributes, and define `forward`.

    `prefix` replaces the automatic one, such as "dense0_". `params` is another block's, to share its parameters.
    """

    # A built-in layer sets these before it calls __init__: the library's type, and its arguments.
    _kind = "Block"
    _arguments: Mapping[str, Any] = {}

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        if not isinstance(prefix, str | None) or not isinstance(params, ParameterDict | None):
            raise error.TypeError(
                "expected a string as `prefix` and another block's `params` as `params`, "
                f"got {type(prefix).__name__} and {type(params).__name__}"
            )
        self._make_native(prefix, params)
        self._children: dict[str, Block] = {}
        self._reg_params: dict[str, Parameter] = {}
        self._forward_pre_hooks: dict[HookHandle, _Hook] = {}
        self._forward_hooks: dict[HookHandle, _Hook] = {}
        for name, native in self._native.registered():
            # "l0_i2h_bias" was made with the argument i2h_bias_initializer.
            init = self._arguments[f"{name.split('_', 1)[-1]}_initializer"]
            setattr(self, name, _wrap(native, {"init": init, "allow_deferred_init": True}))
        shared = self._native.shared()
        if params is None and shared is not None:
            params = ParameterDict._around(shared)
        self._params = ParameterDict._around(self._native.params(), params)

    def _make_native(self, prefix: str | None, params: ParameterDict | None) -> None:
        options = _core.blocks.BlockOptions(prefix, None if params is None else params._native, self._alias())
        self._native: _core.blocks.Block = getattr(_core.blocks, self._kind)(dict(self._arguments), options)
        self._native.set_type_name(type(self).__name__)

    def _alias(self) -> str:
        """What the automatic prefix begins with."""
        return type(self).__name__.lower()

    def __setattr__(self, name: str, value: Any) -> None:
        existing = vars(self).get(name)
        for kind in (Block, Parameter):
            if isinstance(existing, kind) and not isinstance(value, kind):
                raise error.TypeError(f"'{name}' holds a {kind.__name__}, so it cannot become {type(value).__name__}")
            if isinstance(value, kind) and "_native" not in vars(self):
                raise error.Error(f"call super().__init__() before you assign a {kind.__name__} to '{name}'")
        if isinstance(value, Block):
            self.register_child(value, name)
        elif isinstance(value, Parameter):
            self._native.register_parameter(name, value._native)
            self._reg_params[name] = value
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if isinstance(vars(self).get(name), Block | Parameter):
            raise error.TypeError(f"'{name}' is registered, so it cannot be deleted; assign another in its place")
        super().__delattr__(name)

    @property
    def prefix(self) -> str:
        return self._native.prefix

    @property
    def name(self) -> str:
        """The prefix without its last underscore."""
        return self._native.name

    @property
    def params(self) -> ParameterDict:
        """Its own parameters, without its children's."""
        return self._params

    @contextlib.contextmanager
    def name_scope(self) -> Iterator[None]:
        """Blocks that this thread makes inside the `with` get this one's prefix in front of theirs."""
        with contextlib.closing(self._native.open_scope()):
            yield

    def register_child(self, block: Block, name: str | None = None) -> None:
        """For a block that is not an attribute. Files know it by `name`, by default its position."""
        if not isinstance(block, Block):
            raise error.TypeError(f"expected a Block, such as nn.Dense(10), got {block!r}")
        if name is None:
            name = next(free for free in map(str, itertools.count(len(self._children))) if free not in self._children)
        self._native.register_child(name, block._native)
        self._children[name] = block

    def collect_params(self, select: str | re.Pattern[str] | None = None) -> ParameterDict:
        """Its parameters and then its children's. `select` is a regular expression for the start of a full name."""
        self._warn_of_unregistered_blocks()
        everything = ParameterDict._around(self._native.collect_params())
        if not select:
            return everything
        # Python's own expressions, which have more syntax than the library's.
        selected = ParameterDict(everything.prefix)
        selected.update({name: parameter for name, parameter in everything.items() if re.match(select, name)})
        return selected

    def _warn_of_unregistered_blocks(self) -> None:
        children = set(map(id, self._children.values()))
        for name, value in vars(self).items():
            if any(isinstance(leaf, Block) and id(leaf) not in children for leaf in _leaves(value)):
                message = f"{type(self).__name__}.{name} holds blocks that will not be initialized, trained or saved"
                warnings.warn(f"{message}; put them in an nn.Sequential, or call register_child", stacklevel=3)
        for child in self._children.values():
            child._warn_of_unregistered_blocks()

    def initialize(
        self, init: InitLike = None, ctx: Contexts = None, verbose: bool = False, force_reinit: bool = False
    ) -> None:
        """`init` serves the parameters that have none of their own. Its default is Uniform(0.07)."""
        self.collect_params().initialize(init, ctx, verbose, force_reinit)

    def reset_ctx(self, ctx: Contexts) -> None:
        self.collect_params().reset_ctx(ctx)

    def cast(self, dtype: DTypeLike) -> None:
        """Casts its children, each by its own `cast`, and then its parameters. If it raises, none has changed."""
        blocks: list[Block] = []
        self.apply(blocks.append)
        with contextlib.ExitStack() as undo:
            for block in blocks:
                for parameter in [*block._params.values(), *block._reg_params.values()]:
                    undo.callback(parameter._native.restorer())
            for child in self._children.values():
                child.cast(dtype)
            for parameter in [*self._params.values(), *self._reg_params.values()]:
                parameter.cast(dtype)
            undo.pop_all()

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Changes nothing, since every block runs eagerly."""
        for child in self._children.values():
            child.hybridize(active, **kwargs)

    def apply(self: _Self, fn: Callable[[Block], object]) -> _Self:
        """Calls `fn` on every block below this one, and then on this one."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def save_parameters(self, filename: _files.Target, deduplicate: bool = False) -> None:
        """Under the structural names of MXNet 1.9.1, such as "0.weight", which hold no prefix."""
        self._warn_of_unregistered_blocks()
        with _files.path_to_write(filename) as path:
            self._native.save_parameters(path, bool(deduplicate))

    def load_parameters(
        self,
        filename: _files.Source,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        restore_prefix: str = "",
        rename: Rename = None,
    ) -> None:
        """All or nothing. It takes structural names of any MXNet version, and full names with or without its prefix.

        `rename` turns a name in the file into the one to use, or into None to leave that array out.
        """
        options = _load_options(ctx, allow_missing, ignore_extra, restore_prefix, cast_dtype, dtype_source, rename)
        self._native.load_parameters(_files.open_native(filename), options)

    def save_params(self, filename: _files.Target) -> None:
        """MXNet's older form: full names, less this block's prefix."""
        self.collect_params().save(filename, strip_prefix=self.prefix)

    load_params = load_parameters

    def register_forward_pre_hook(self, hook: _Hook) -> HookHandle:
        """Calls `hook(block, inputs)` before each forward."""
        return HookHandle(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: _Hook) -> HookHandle:
        """Calls `hook(block, inputs, output)` after each forward."""
        return HookHandle(self._forward_hooks, hook)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for hook in [*self._forward_pre_hooks.values()]:
            hook(self, args)
        output = self.forward(*args, **kwargs)
        for hook in [*self._forward_hooks.values()]:
            hook(self, args, output)
        return output

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def __repr__(self) -> str:
        if self._kind != "Block":
            return self._native.describe()
        children = [(name, repr(child)) for name, child in self._children.items()]
        return _core.blocks.describe_children(type(self).__name__, children)

    __deepcopy__ = _deepcopy_unrecorded

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": (self.prefix, *self._native.scope_state())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # With names that no open scope shares, since these parameters are about to be replaced.
        self._make_native("", ParameterDict("unpickled/"))
        prefix, has_scope, counters = state["_native"]
        shared = None if self._params._shared is None else self._params._shared._native
        registered = [(name, parameter._native) for name, parameter in self._reg_params.items()]
        self._native.restore(prefix, has_scope, counters, self._params._native, shared, registered)
        for name, child in self._children.items():
            self._native.register_child(name, child._native)


class HybridBlock(Block):
    """Define `hybrid_forward(F, x, ...)`. `F` is `ndrt.nd`, and each parameter attribute comes as a keyword."""

    def hybrid_forward(self, F: Any, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define hybrid_forward")

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if not self._reg_params:
            return self.hybrid_forward(nd, *args, **kwargs)
        ctx = _context_of((args, kwargs))
        try:
            arrays = self._arrays_on(ctx)
        except error.DeferredInitializationError:
            self.infer_shape(*args, **kwargs)
            arrays = self._arrays_on(ctx)
        return self.hybrid_forward(nd, *args, **kwargs, **arrays)

    def _arrays_on(self, ctx: _core.Context | None) -> dict[str, NDArray]:
        return {name: parameter._native.data(ctx) for name, parameter in self._reg_params.items()}

    def infer_shape(self, *args: Any, **kwargs: Any) -> None:
        """Completes the shapes of its own parameters for these inputs.

        This one finds those that go straight to F.FullyConnected or F.LayerNorm. For others, override it.
        """
        ctx = _context_of((args, kwargs))
        _shapes.infer(self._reg_params, ctx, lambda F, arrays: self.hybrid_forward(F, *args, **kwargs, **arrays))

    def export(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("there is no export: ndrt lacks symbols and modules; use save_parameters")
