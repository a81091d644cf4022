from functools import partial

import ndrt as mx
from ndrt import nd

from .inputs import variants, with_gradients


def cases():
    def compute(make, mode, dtype, samples):
        units, gates = 20, {"rnn_tanh": 1, "gru": 3, "lstm": 4}[mode]
        weights = make.of(make.random.normal(size=2 * gates * units * (5 + units + 2)) / 4, dtype)
        options = {"state_size": units, "mode": mode, "bidirectional": True}
        lengths = nd.array(make.random.integers(1, 4, samples), mx.cpu(), "int32")
        layer = partial(nd.rnn, sequence_length=lengths, **options)
        return with_gradients(make, layer, make.draw((3, samples, 5), dtype), weights)

    modes = ["rnn_tanh", "gru", "lstm"]
    # On an H100: tiles of 4 samples, tiles of 16, and a launch for each step.
    yield from variants(compute, modes, ["float32"], [5, 300, 9000])
    yield from variants(compute, modes, ["float64"], [5])
