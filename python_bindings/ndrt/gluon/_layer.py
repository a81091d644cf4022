"""The base of the built-in layers and losses, whose classes are made from the library's records."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar

from .. import _core, _records
from .._signatures import Argument
from ._noted_call import note_call
from ._trial import Trial
from .block import _BLOCK_KEY, HybridBlock
from .parameter import _initializer, _wrap


class Layer(HybridBlock):
    """The library runs it, on its own parameters or on those that a subclass passes to `hybrid_forward`."""

    _record: ClassVar[_core.blocks.LayerRecord]
    _takes_activation: ClassVar[bool]
    _native_layer: _core.blocks.Layer
    act: Any  # Only in a layer that takes an `activation`. It may be replaced, or given hooks.

    def _configure(self, options: dict[str, Any], **block: Any) -> None:
        # Parameters keep Python's initializers, so the library's layer is not given them.
        plain = _without_initializers(options)
        inits = {name: _initializer(options[name]) for name in options.keys() - plain.keys()}
        self._native_layer = layer = _core.blocks.Layer(self._record, plain)
        super().__init__(**block)
        if (activation := layer.activation) is not None:
            from . import nn

            with self.name_scope():
                self.act = nn.Activation(activation, prefix=f"{activation}_") if activation else None
        for entry in layer.parameters:
            if entry.present:
                setattr(self, entry.name, _wrap(entry.make(self._params._native, inits[entry.init_option])))
        self._params.update(self._reg_params)
        self._bind_layer()

    def _bind_layer(self) -> None:
        parameters = [(name, parameter._native) for name, parameter in self._reg_params.items()]
        self._native_layer.bind(type(self).__name__, self._native.name, parameters)

    def _alias(self) -> str:
        return self._native_layer.alias or super()._alias()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        overridden = getattr(self.hybrid_forward, "__func__", None) is not Layer.hybrid_forward
        if overridden or type(self).infer_shape is not HybridBlock.infer_shape:
            output = super().forward(*args, **kwargs)
        else:
            output = self._native_layer.run(args, kwargs)
            output = self.act(output) if self._takes_activation and self.act is not None else output
        if self._notes_next_call and type(self).forward is Layer.forward:
            note_call(self, args, kwargs)
        return output

    def hybrid_forward(self, F: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Takes the inputs, and then the parameters' arrays."""
        layer = self._native_layer
        output = F.call(layer.run_on, *args, **kwargs) if isinstance(F, Trial) else layer.run_on(*args, **kwargs)
        return self.act(output) if self._takes_activation and self.act is not None else output

    def __repr__(self) -> str:
        return self._native_layer.describe(repr(self.act) if self._takes_activation and self.act is not None else "")

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state[_BLOCK_KEY]["arguments"] = _without_initializers(state.pop("_native_layer").options)
        return state

    def _restore_block(self, block: dict[str, Any]) -> None:
        super()._restore_block(block)
        self._native_layer = _core.blocks.Layer(self._record, _without_initializers(block["arguments"]))
        self._bind_layer()


def _without_initializers(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if not name.endswith("_initializer")}


def define_layers(namespace: dict[str, Any], records: Iterable[_core.blocks.LayerRecord], base: type[Layer]) -> None:
    def members(constructor: Any) -> list[str]:
        return [f"{entry.name}: Parameter" for entry in constructor.record.with_defaults().parameters]

    tail = Argument("prefix", "str | None", "None"), Argument("params", "ParameterDict | None", "None")
    for made in _records.define_classes(namespace, records, base, tail, members):
        layer = made._record.with_defaults()
        made._takes_activation = layer.activation is not None
        for entry in layer.parameters:
            setattr(made, entry.name, None)  # What a layer without that parameter has.
