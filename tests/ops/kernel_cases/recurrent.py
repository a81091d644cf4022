from functools import partial

import ndrt as mx
from ndrt import nd

from .inputs import variants, with_gradients


def cases():
    def compute(make, mode, dtype, sizes):
        samples, units = sizes
        gates = {"rnn_tanh": 1, "gru": 3, "lstm": 4}[mode]
        weights = make.of(make.random.normal(size=2 * gates * units * (5 + units + 2)) / units**0.5, dtype)
        options = {"state_size": units, "mode": mode, "bidirectional": True}
        lengths = nd.array(make.random.integers(1, 4, samples), mx.cpu(), "int32")
        layer = partial(nd.rnn, sequence_length=lengths, **options)
        results = with_gradients(make, layer, make.draw((3, samples, 5), dtype), weights)
        if dtype in ("float32", "float64") and units <= 20 and samples <= 500:
            return results
        # Among very many sums, some cancel down to their terms' rounding, which differs between the devices.
        # test_rnn_op.py bounds the errors of them all.
        return [result[:, :: 1 + samples // 200] for result in results[:2]]

    modes = ["rnn_tanh", "gru", "lstm"]
    tuned = ["float32", "float16", "bfloat16"]
    # On an H100: the resident scan with tiles of 4 samples and of 16,
    yield from variants(compute, modes, tuned, [(5, 20)])
    yield from variants(compute, modes, ["float32"], [(500, 20)])
    # the tiled scan with groups of 8 and of 32,
    yield from variants(compute, modes, tuned, [(20, 521)])
    yield from variants(compute, ["gru", "lstm"], tuned, [(60, 515)])
    # and a launch for each step.
    yield from variants(compute, ["gru"], tuned, [(40000, 8)])
    yield from variants(compute, modes, ["float64"], [(5, 20)])
