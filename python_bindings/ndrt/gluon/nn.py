"""Layers. An input size of 0 is taken from the first input."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .. import _lacks, error
from .._core import NDArray
from .._dtypes import DTypeLike
from .block import Block, HybridBlock, _indices
from .parameter import InitLike, Parameter, ParameterDict, _initializer

__all__ = [
    "Activation",
    "Block",
    "Dense",
    "Dropout",
    "Embedding",
    "Flatten",
    "HybridBlock",
    "HybridSequential",
    "LayerNorm",
    "Sequential",
]


class _Stack(Block):
    def add(self, *blocks: Block) -> None:
        for block in blocks:
            self.register_child(block)

    def _run(self, x: Any) -> Any:
        for block in self._children.values():
            x = block(x)
        return x

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        """A child, or for a slice a new stack of the same children."""
        if not isinstance(key, slice):
            return list(self)[key]
        part = type(self)(prefix=self.prefix)
        part.add(*list(self)[key])
        return part


class Sequential(_Stack):
    """Runs its children one after another."""

    def forward(self, x: Any) -> Any:
        return self._run(x)


class HybridSequential(_Stack, HybridBlock):
    """Runs its children one after another."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self._run(x)


class _Layer(HybridBlock):
    """The library runs it, unless a subclass has a hybrid_forward of its own."""

    def __init__(self, prefix: str | None, params: ParameterDict | None, **arguments: Any) -> None:
        self._arguments = {
            name: _initializer(value) if name.endswith("_initializer") else value for name, value in arguments.items()
        }
        super().__init__(prefix, params)

    def _run(self, x: Any) -> Any:
        return self._native.forward(x)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self.hybrid_forward.__module__ == __name__:
            return self._run(*args, **kwargs)
        return super().forward(*args, **kwargs)

    def hybrid_forward(self, F: Any, x: NDArray, /, *args: Any, **kwargs: Any) -> Any:
        return self._run(x)


class Activation(_Layer):
    """One of "relu", "sigmoid", "tanh", "softrelu" and "softsign"."""

    _kind = "Activation"

    def __init__(self, activation: str, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params, activation=activation)

    def _alias(self) -> str:
        return str(self._arguments["activation"])


class Dense(_Layer):
    """x times the transpose of `weight`, plus `bias`. With `flatten`, all axes after the first are joined first."""

    _kind = "Dense"
    weight: Parameter
    bias: Parameter | Any = None

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: DTypeLike = None,
        weight_initializer: InitLike = None,
        bias_initializer: InitLike = "zeros",
        in_units: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(
            prefix,
            params,
            units=units,
            use_bias=use_bias,
            flatten=flatten,
            dtype=dtype,
            weight_initializer=weight_initializer,
            bias_initializer=bias_initializer,
            in_units=in_units,
        )
        # It stays in Python, where it may be replaced or given hooks.
        with self.name_scope():
            self.act: Block | None = None if activation is None else Activation(activation, prefix=f"{activation}_")

    def _activated(self, x: NDArray) -> Any:
        return x if self.act is None else self.act(x)

    def _run(self, x: Any) -> Any:
        return self._activated(self._native.forward(x))

    def hybrid_forward(self, F: Any, x: NDArray, /, weight: NDArray, bias: NDArray | None = None) -> Any:
        return self._activated(F.FullyConnected(x, weight, bias, flatten=bool(self._arguments["flatten"])))

    def __repr__(self) -> str:
        text = super().__repr__()
        return text if self.act is None else f"{text.removesuffix('linear)')}{self.act!r})"


class Dropout(_Layer):
    """While training, zeroes elements with probability `rate`. One draw serves a whole line along each of `axes`."""

    _kind = "Dropout"

    def __init__(
        self, rate: float, axes: Sequence[int] = (), prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        super().__init__(prefix, params, rate=rate, axes=axes)


class Embedding(_Layer):
    """Turns indices into vectors. They may be on the host, and one outside the table is an error."""

    _kind = "Embedding"
    weight: Parameter

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = None,
        weight_initializer: InitLike = None,
        sparse_grad: bool = False,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        if sparse_grad:
            raise error.ValueError("Embedding: ndrt lacks sparse arrays, so sparse_grad must be False")
        super().__init__(
            prefix,
            params,
            input_dim=input_dim,
            output_dim=output_dim,
            dtype=dtype,
            weight_initializer=weight_initializer,
        )

    def _run(self, x: Any) -> Any:
        return self._native.forward(_indices(x, self, "x"))

    def hybrid_forward(self, F: Any, x: NDArray, /, weight: NDArray) -> Any:
        return F.Embedding(x, weight)


class LayerNorm(_Layer):
    """Gives each line along `axis` mean 0 and variance 1. `scale` and `center` say if gamma and beta are trained."""

    _kind = "LayerNorm"
    gamma: Parameter
    beta: Parameter

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: InitLike = "zeros",
        gamma_initializer: InitLike = "ones",
        in_channels: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(
            prefix,
            params,
            axis=axis,
            epsilon=epsilon,
            center=center,
            scale=scale,
            beta_initializer=beta_initializer,
            gamma_initializer=gamma_initializer,
            in_channels=in_channels,
        )

    def hybrid_forward(self, F: Any, x: NDArray, /, gamma: NDArray, beta: NDArray) -> Any:
        return F.LayerNorm(x, gamma, beta, self._arguments["axis"], self._arguments["epsilon"])


class Flatten(_Layer):
    """Keeps the first axis and joins the rest."""

    _kind = "Flatten"

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise _lacks.no_attribute(__name__, name)
