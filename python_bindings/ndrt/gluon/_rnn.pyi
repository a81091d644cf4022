# Written by `./dev generate`, from the records.

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from ndrt._core import Context, NDArray
from ndrt._dtypes import DTypeLike
from ndrt._signatures import IndicesLike, ShapeLike
from ndrt.gluon.parameter import InitLike, Parameter, ParameterDict
from ndrt.gluon.rnn import _LayerCell
from ndrt.gluon.rnn import _Recurrent

class GRU(_Recurrent):
    """GRU layers, with the gates r, z, n. The states are [h].

    hidden_size: The units of each direction.
    num_layers: How many layers there are.
    layout: TNC or NTC, for the input and the output.
    dropout: Between layers, while training.
    bidirectional: Each layer also runs backwards.
    input_size: 0 takes it from the first call.
    i2h_weight_initializer: For that parameter. None leaves it to `initialize`.
    h2h_weight_initializer: For that parameter. None leaves it to `initialize`.
    i2h_bias_initializer: For that parameter. None leaves it to `initialize`.
    h2h_bias_initializer: For that parameter. None leaves it to `initialize`.
    dtype: By default float32, or that of the parameters which it shares.
    use_sequence_length: A call without `sequence_length` is an error."""
    l0_i2h_weight: Parameter
    l0_h2h_weight: Parameter
    l0_i2h_bias: Parameter
    l0_h2h_bias: Parameter
    def __init__(self, hidden_size: int, num_layers: int = 1, layout: str = 'TNC', dropout: float = 0.0, bidirectional: bool | int = False, input_size: int = 0, i2h_weight_initializer: InitLike = None, h2h_weight_initializer: InitLike = None, i2h_bias_initializer: InitLike = 'zeros', h2h_bias_initializer: InitLike = 'zeros', dtype: DTypeLike | None = None, use_sequence_length: bool | int = False, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class LSTM(_Recurrent):
    """LSTM layers, with the gates i, f, g, o. The states are [h, c].

    hidden_size: The units of each direction.
    num_layers: How many layers there are.
    layout: TNC or NTC, for the input and the output.
    dropout: Between layers, while training.
    bidirectional: Each layer also runs backwards.
    input_size: 0 takes it from the first call.
    i2h_weight_initializer: For that parameter. None leaves it to `initialize`.
    h2h_weight_initializer: For that parameter. None leaves it to `initialize`.
    i2h_bias_initializer: For that parameter. None leaves it to `initialize`.
    h2h_bias_initializer: For that parameter. None leaves it to `initialize`.
    projection_size: If set, `h2r_weight` takes each h to this size.
    h2r_weight_initializer: For that parameter. None leaves it to `initialize`.
    state_clip_min: The least that c may be, at each step.
    state_clip_max: The most. Give both bounds or neither.
    state_clip_nan: The clip turns a NaN into `state_clip_min`.
    dtype: By default float32, or that of the parameters which it shares.
    use_sequence_length: A call without `sequence_length` is an error."""
    l0_i2h_weight: Parameter
    l0_h2h_weight: Parameter
    l0_i2h_bias: Parameter
    l0_h2h_bias: Parameter
    def __init__(self, hidden_size: int, num_layers: int = 1, layout: str = 'TNC', dropout: float = 0.0, bidirectional: bool | int = False, input_size: int = 0, i2h_weight_initializer: InitLike = None, h2h_weight_initializer: InitLike = None, i2h_bias_initializer: InitLike = 'zeros', h2h_bias_initializer: InitLike = 'zeros', projection_size: int | None = None, h2r_weight_initializer: InitLike = None, state_clip_min: float | None = None, state_clip_max: float | None = None, state_clip_nan: bool | int = False, dtype: DTypeLike | None = None, use_sequence_length: bool | int = False, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class RNN(_Recurrent):
    """Elman layers. The states are [h].

    hidden_size: The units of each direction.
    num_layers: How many layers there are.
    activation: relu or tanh.
    layout: TNC or NTC, for the input and the output.
    dropout: Between layers, while training.
    bidirectional: Each layer also runs backwards.
    i2h_weight_initializer: For that parameter. None leaves it to `initialize`.
    h2h_weight_initializer: For that parameter. None leaves it to `initialize`.
    i2h_bias_initializer: For that parameter. None leaves it to `initialize`.
    h2h_bias_initializer: For that parameter. None leaves it to `initialize`.
    input_size: 0 takes it from the first call.
    dtype: By default float32, or that of the parameters which it shares.
    use_sequence_length: A call without `sequence_length` is an error."""
    l0_i2h_weight: Parameter
    l0_h2h_weight: Parameter
    l0_i2h_bias: Parameter
    l0_h2h_bias: Parameter
    def __init__(self, hidden_size: int, num_layers: int = 1, activation: str = 'relu', layout: str = 'TNC', dropout: float = 0.0, bidirectional: bool | int = False, i2h_weight_initializer: InitLike = None, h2h_weight_initializer: InitLike = None, i2h_bias_initializer: InitLike = 'zeros', h2h_bias_initializer: InitLike = 'zeros', input_size: int = 0, dtype: DTypeLike | None = None, use_sequence_length: bool | int = False, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class GRUCell(_LayerCell):
    """One step of a GRU, with the gates r, z, n. The states are [h].

    hidden_size: The number of units.
    i2h_weight_initializer: For that parameter. None leaves it to `initialize`.
    h2h_weight_initializer: For that parameter. None leaves it to `initialize`.
    i2h_bias_initializer: For that parameter. None leaves it to `initialize`.
    h2h_bias_initializer: For that parameter. None leaves it to `initialize`.
    input_size: 0 takes it from the first call."""
    i2h_weight: Parameter
    h2h_weight: Parameter
    i2h_bias: Parameter
    h2h_bias: Parameter
    def __init__(self, hidden_size: int, i2h_weight_initializer: InitLike = None, h2h_weight_initializer: InitLike = None, i2h_bias_initializer: InitLike = 'zeros', h2h_bias_initializer: InitLike = 'zeros', input_size: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

class LSTMCell(_LayerCell):
    """One step of an LSTM, with the gates i, f, g, o. The states are [h, c].

    hidden_size: The number of units.
    i2h_weight_initializer: For that parameter. None leaves it to `initialize`.
    h2h_weight_initializer: For that parameter. None leaves it to `initialize`.
    i2h_bias_initializer: For that parameter. None leaves it to `initialize`.
    h2h_bias_initializer: For that parameter. None leaves it to `initialize`.
    input_size: 0 takes it from the first call.
    activation: That of the new state.
    recurrent_activation: That of the gates i, f and o."""
    i2h_weight: Parameter
    h2h_weight: Parameter
    i2h_bias: Parameter
    h2h_bias: Parameter
    def __init__(self, hidden_size: int, i2h_weight_initializer: InitLike = None, h2h_weight_initializer: InitLike = None, i2h_bias_initializer: InitLike = 'zeros', h2h_bias_initializer: InitLike = 'zeros', input_size: int = 0, prefix: str | None = None, params: ParameterDict | None = None, activation: Literal['relu', 'sigmoid', 'tanh', 'softrelu', 'softsign'] = 'tanh', recurrent_activation: Literal['relu', 'sigmoid', 'tanh', 'softrelu', 'softsign'] = 'sigmoid') -> None: ...

class RNNCell(_LayerCell):
    """One step of an Elman layer. The states are [h].

    hidden_size: The number of units.
    activation: That of the new state.
    i2h_weight_initializer: For that parameter. None leaves it to `initialize`.
    h2h_weight_initializer: For that parameter. None leaves it to `initialize`.
    i2h_bias_initializer: For that parameter. None leaves it to `initialize`.
    h2h_bias_initializer: For that parameter. None leaves it to `initialize`.
    input_size: 0 takes it from the first call."""
    i2h_weight: Parameter
    h2h_weight: Parameter
    i2h_bias: Parameter
    h2h_bias: Parameter
    def __init__(self, hidden_size: int, activation: Literal['relu', 'sigmoid', 'tanh', 'softrelu', 'softsign'] = 'tanh', i2h_weight_initializer: InitLike = None, h2h_weight_initializer: InitLike = None, i2h_bias_initializer: InitLike = 'zeros', h2h_bias_initializer: InitLike = 'zeros', input_size: int = 0, prefix: str | None = None, params: ParameterDict | None = None) -> None: ...

__all__ = ['GRU', 'LSTM', 'RNN', 'GRUCell', 'LSTMCell', 'RNNCell']
