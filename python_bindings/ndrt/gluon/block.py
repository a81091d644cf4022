"""Block and HybridBlock. They hold their children and parameters; the library names, collects, saves and loads."""

from __future__ import annotations

import contextlib
import itertools
import re
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from .. import _core, _files, _lacks, autograd, error, nd
from .._core import NDArray
from .._dtypes import DTypeLike
from ._noted_call import note_call
from ._trial import complete_shapes
from .parameter import Contexts, InitLike, Parameter, ParameterDict, Rename, _deepcopy_unrecorded, _load_options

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

    def __getstate__(self) -> dict[str, Any]:
        return {"hooks": self._hooks}

    def __setstate__(self, state: dict[str, Any]) -> None:
        (self._hooks,) = state.values()  # ndrt 0.1 had another key.


def _leaves(value: Any) -> Iterator[Any]:
    """What is in nested lists, tuples and dicts."""
    if isinstance(value, list | tuple | dict):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _leaves(entry)
    else:
        yield value


def _context_of(inputs: Any) -> _core.Context | None:
    return next((leaf.context for leaf in _leaves(inputs) if isinstance(leaf, NDArray)), None)


# A pickle has a block's attributes, and under a key that no attribute can have, what ndrt keeps of it.
_BLOCK_KEY = "ndrt.block"
_PICKLED = {
    "params": "_params",
    "children": "_children",
    "parameters": "_reg_params",
    "forward_pre_hooks": "_forward_pre_hooks",
    "forward_hooks": "_forward_hooks",
}


def _migrate(state: dict[str, Any]) -> dict[str, Any]:
    """ndrt 0.1 pickled a block's private attributes."""
    block = dict(zip(("prefix", "has_scope", "counters"), state.pop("_native"), strict=True))
    block |= {key: state.pop(name) for key, name in _PICKLED.items()}
    return {_BLOCK_KEY: block | {"arguments": state.pop("_arguments", {})}, **state}


class Block:
    """A part of a network. Derive from it, assign blocks and parameters to attributes, and define `forward`.

    `prefix` replaces the automatic one, such as "dense0_". `params` is another block's, to share its parameters.
    """

    _native_layer: Any = None
    _notes_next_call = False
    _noted_call: Any = None
    """What a HybridBlock's inputs were like, for `export`."""

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        if not isinstance(prefix, str | None) or not isinstance(params, ParameterDict | None):
            raise error.TypeError(
                "expected a string as `prefix` and another block's `params` as `params`, "
                f"got {type(prefix).__name__} and {type(params).__name__}"
            )
        self._native = _core.blocks.Names(self._alias(), prefix, None if params is None else params._native)
        self._children: dict[str, Block] = {}
        self._reg_params: dict[str, Parameter] = {}
        self._forward_pre_hooks: dict[HookHandle, _Hook] = {}
        self._forward_hooks: dict[HookHandle, _Hook] = {}
        if params is None and self._native.shared is not None:
            params = ParameterDict._around(self._native.shared)
        self._params = ParameterDict._around(self._native.params, params)

    def _native_tree(self, name: str = "") -> _core.blocks.Tree:
        parameters = [(key, parameter._native) for key, parameter in self._reg_params.items()]
        children = [child._native_tree(key) for key, child in self._children.items()]
        return _core.blocks.Tree(name, self._native, parameters, children, self._native_layer)

    def _all_blocks(self) -> Iterator[Block]:
        yield self
        for child in self._children.values():
            yield from child._all_blocks()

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
        elif isinstance(value, Parameter) and self._reg_params.setdefault(name, value) is not value:
            raise error.ValueError(
                f"block '{self.name}' has another parameter as '{name}'; to share parameters, make it with `params`"
            )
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
        self._native.open_scope()
        try:
            yield
        finally:
            self._native.close_scope()

    def register_child(self, block: Block, name: str | None = None) -> None:
        """For a block that is not an attribute. Files know it by `name`, by default its position."""
        if not isinstance(block, Block):
            raise error.TypeError(f"expected a Block, such as nn.Dense(10), got {block!r}")
        if name is None:
            name = next(free for free in map(str, itertools.count(len(self._children))) if free not in self._children)
        if any(part is self for part in block._all_blocks()):
            raise error.ValueError(f"block '{self.name}' cannot be a part of itself")
        self._children[str(name)] = block

    def collect_params(self, select: str | re.Pattern[str] | None = None) -> ParameterDict:
        """Its parameters and then its children's. `select` is a regular expression for the start of a full name."""
        self._warn_of_unregistered_blocks()
        everything = ParameterDict._around(self._native_tree().collect_params())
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

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """By their names in a file. Programs that move weights between nets call MXNet's."""
        start = f"{prefix}." if prefix else ""
        entries = () if self._native_layer is None else self._native_layer.parameters
        saved = {entry.name: entry.saved_name for entry in entries}
        found = {start + saved.get(name, name): parameter for name, parameter in self._reg_params.items()}
        for name, child in self._children.items():
            found |= child._collect_params_with_prefix(start + name)
        return found

    def initialize(
        self, init: InitLike = None, ctx: Contexts = None, verbose: bool = False, force_reinit: bool = False
    ) -> None:
        """`init` serves the parameters that have none of their own. Its default is Uniform(0.07)."""
        self.collect_params().initialize(init, ctx, verbose, force_reinit)

    def reset_ctx(self, ctx: Contexts) -> None:
        self.collect_params().reset_ctx(ctx)

    def cast(self, dtype: DTypeLike) -> None:
        """Casts its children, each by its own `cast`, and then its parameters. If it raises, none has changed."""
        with contextlib.ExitStack() as undo:
            for block in self._all_blocks():
                for parameter in [*block._params.values(), *block._reg_params.values()]:
                    undo.callback(parameter._native.restorer())
            for child in self._children.values():
                child.cast(dtype)
            for parameter in [*self._params.values(), *self._reg_params.values()]:
                parameter.cast(dtype)
            undo.pop_all()

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Blocks run eagerly all the same. `ndrt.Model.trace` makes a planned copy of one."""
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
            self._native_tree().save_parameters(path, bool(deduplicate))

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
        self._native_tree().load_parameters(_files.open_native(filename), options)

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

    @contextlib.contextmanager
    def _without_hooks(self) -> Iterator[None]:
        """Keeps a run that the user did not ask for from the hooks of all its blocks."""
        with contextlib.ExitStack() as undo:
            for block in self._all_blocks():
                for name in ("_forward_pre_hooks", "_forward_hooks"):
                    undo.callback(setattr, block, name, getattr(block, name))
                    setattr(block, name, {})
            yield

    def summary(self, *inputs: Any) -> None:
        """Runs the block, and prints each layer's output shape and number of parameters."""
        from ._summary import summarize

        print(summarize(self, inputs))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if args and type(args[0]) is not NDArray and type(args[0]).__module__ == "ndrt.symbol":
            return self._call_on_symbols(*args, **kwargs)
        for hook in [*self._forward_pre_hooks.values()]:
            hook(self, args)
        output = self.forward(*args, **kwargs)
        if self._notes_next_call:
            note_call(self, args, kwargs)
        for hook in [*self._forward_hooks.values()]:
            hook(self, args, output)
        return output

    def _call_on_symbols(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def __repr__(self) -> str:
        children = [(name, repr(child)) for name, child in self._children.items()]
        return _core.blocks.describe_children(type(self).__name__, children)

    __deepcopy__ = _deepcopy_unrecorded

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in ("_notes_next_call", "_noted_call")}
        names = state.pop("_native")
        block = {"prefix": names.prefix, "has_scope": names.has_scope, "counters": names.counters}
        return {_BLOCK_KEY: block | {key: state.pop(name) for key, name in _PICKLED.items()}, **state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state if _BLOCK_KEY in state else _migrate(dict(state)))
        self._restore_block(vars(self).pop(_BLOCK_KEY))

    def _restore_block(self, block: dict[str, Any]) -> None:
        vars(self).update({name: block[key] for key, name in _PICKLED.items()})
        shared = None if self._params._shared is None else self._params._shared._native
        state = _core.blocks.State(block["prefix"], block["has_scope"], block["counters"], self._params._native, shared)
        self._native = _core.blocks.Names(state)


class HybridBlock(Block):
    """Define `hybrid_forward(F, x, ...)`. `F` is `ndrt.nd`, and each parameter attribute comes as a keyword."""

    _notes_next_call = True

    def hybrid_forward(self, F: Any, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define hybrid_forward")

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        ctx = args[0].context if args and type(args[0]) is NDArray else _context_of((args, kwargs))
        current = _core.current_context()
        # F.zeros and the like make their arrays where the input is, unless that may be a GPU's indices on the host.
        if ctx is not None and ctx != current and (ctx.device_type, current.device_type) != ("cpu", "gpu"):
            with ctx:
                return HybridBlock.forward(self, *args, **kwargs)
        try:
            arrays = self._arrays_on(ctx) if self._reg_params else {}
        except error.DeferredInitializationError:
            is_overridden = getattr(self.infer_shape, "__func__", None) is not HybridBlock.infer_shape
            (self.infer_shape if is_overridden else self._infer_own_shapes)(*args, **kwargs)
            arrays = self._arrays_on(ctx)
        output = self.hybrid_forward(nd, *args, **kwargs, **arrays)
        # Scripts also call this directly. An override may pass on other arguments than it takes.
        if self._notes_next_call and type(self).forward is HybridBlock.forward:
            note_call(self, args, kwargs)
        return output

    def _arrays_on(self, ctx: _core.Context | None) -> dict[str, NDArray]:
        return {name: parameter._native.data(ctx) for name, parameter in self._reg_params.items()}

    def _infer_own_shapes(self, *args: Any, **kwargs: Any) -> None:
        complete_shapes(self._reg_params, _context_of((args, kwargs)), self.hybrid_forward, args, kwargs)

    def infer_shape(self, *args: Any, **kwargs: Any) -> None:
        """Completes the shapes of its parameters and its children's for these inputs.

        This one finds those that go straight to an op as its parameters. For others, override it.
        """
        self._infer_own_shapes(*args, **kwargs)
        if not all(parameter._native.is_initialized for parameter in self.collect_params().values()):
            with self._without_hooks(), autograd.pause():
                _core.with_placeholders(lambda: self.forward(*args, **kwargs))

    def hybridize(self, active: bool = True, *args: Any, **kwargs: Any) -> None:
        """It runs eagerly all the same. `export` will write what it does with inputs like those of its next call."""
        self._notes_next_call = True
        super().hybridize(active, **kwargs)

    def cast(self, dtype: DTypeLike) -> None:
        super().cast(dtype)
        self._notes_next_call, self._noted_call = True, None

    def export(self, path: _files.Path, epoch: int = 0, remove_amp_cast: bool = True) -> None:
        """Writes PATH-symbol.json and PATH-0000.params. The block must have run, which shows what its inputs are.

        In the files they are named data, or data0, data1 and so on.
        """
        from ._export import export

        export(self, path, epoch)

    def _call_on_symbols(self, *args: Any, **kwargs: Any) -> Any:
        from ._export import symbols_of

        return symbols_of(self, (args, kwargs))


def _getattr_of(module: str) -> Callable[[str], object]:
    """For the modules that have SymbolBlock. It is imported on first use, to keep `import ndrt` quick."""

    def find(name: str) -> object:
        if name != "SymbolBlock":
            _lacks.refuse(module, name)
        from ._symbol_block import SymbolBlock

        return SymbolBlock

    return find


if not TYPE_CHECKING:
    __getattr__ = _getattr_of(__name__)
