"""The fused recurrent op against PyTorch in float64, at sizes that reach each of its kernels."""

import numpy as np
import pytest
import torch

import ndrt as mx
from ndrt import nd

MODULES = {
    "rnn_relu": lambda *sizes, **options: torch.nn.RNN(*sizes, nonlinearity="relu", **options),
    "rnn_tanh": torch.nn.RNN,
    "lstm": torch.nn.LSTM,
    "gru": torch.nn.GRU,
}

# The largest error, as a share of an array's largest element.
BOUNDS = {"float64": 1e-12, "float32": 1e-5, "float16": 2e-3, "bfloat16": 1.6e-2}


def flat(module, of=lambda parameter: parameter):
    ordered = sorted(module.named_parameters(), key=lambda entry: entry[0].startswith("bias"))
    return torch.cat([of(parameter).flatten() for _, parameter in ordered])


def compare(ctx, mode, steps, samples, units, layers=1, bidirectional=True, lengths_on=None, dtype="float32"):
    torch.manual_seed(0)
    module = MODULES[mode](5, units, layers, bidirectional=bidirectional, dtype=getattr(torch, dtype)).double()

    def draw(shape):
        return torch.randn(shape, dtype=getattr(torch, dtype)).double()

    state_shape = (layers * (1 + bidirectional), samples, units)
    shapes = [(steps, samples, 5), *[state_shape] * (1 + (mode == "lstm"))]
    data, *states = inputs = [draw(shape).requires_grad_() for shape in shapes]
    lengths = torch.randint(1, steps + 1, (samples,)) if lengths_on else torch.full((samples,), steps)
    packed = torch.nn.utils.rnn.pack_padded_sequence(data, lengths, enforce_sorted=False)
    output, last = module(packed, tuple(states) if mode == "lstm" else states[0])
    expected = [torch.nn.utils.rnn.pad_packed_sequence(output, total_length=steps)[0]]
    expected += last if mode == "lstm" else [last]
    heads = [draw(result.shape) for result in expected]
    torch.autograd.backward(expected, heads)
    expected += [data.grad, flat(module, lambda parameter: parameter.grad), *(state.grad for state in states)]

    def ours(tensor):
        return nd.array(tensor.detach().numpy(), ctx, dtype)

    spoiled = data.masked_fill((torch.arange(steps)[:, None] >= lengths)[..., None], torch.nan)
    inputs = [ours(tensor) for tensor in (spoiled, flat(module), *states)]
    for array in inputs:
        array.attach_grad()
    options = {"state_size": units, "num_layers": layers, "mode": mode, "bidirectional": bidirectional}
    if lengths_on:
        options["sequence_length"] = nd.array(lengths.numpy(), lengths_on, "int32")
    with mx.autograd.record():
        results = nd.RNN(*inputs, **options, state_outputs=True)
    mx.autograd.backward(list(results), [ours(head) for head in heads])
    for found, wanted in zip([*results, *(array.grad for array in inputs)], expected, strict=True):
        assert found.dtype.__name__ == dtype
        bound = BOUNDS[dtype] * max(1, wanted.abs().max().item())
        np.testing.assert_allclose(found.astype("float64").asnumpy(), wanted.detach().numpy(), rtol=0, atol=bound)
    assert (nd.RNN(*inputs, **options) == results[0]).min().item(), "unrecorded"


@pytest.mark.parametrize("mode", MODULES)
@pytest.mark.parametrize("lengths", [None, "host", "device"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_stack_matches_pytorch(ctx, mode, lengths, dtype):
    lengths_on = {None: None, "host": mx.cpu(), "device": ctx}[lengths]
    compare(ctx, mode, 9, 13, 37, layers=2, lengths_on=lengths_on, dtype=dtype)


@pytest.mark.parametrize("mode", ["rnn_tanh", "lstm", "gru"])
@pytest.mark.parametrize("lengths", [None, "host", "device"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_stack_of_halves_matches_pytorch(ctx, mode, lengths, dtype):
    lengths_on = {None: None, "host": mx.cpu(), "device": ctx}[lengths]
    compare(ctx, mode, 9, 13, 37, layers=2, lengths_on=lengths_on, dtype=dtype)


@pytest.mark.parametrize("mode", ["rnn_tanh", "lstm", "gru"])
@pytest.mark.parametrize(
    ("steps", "samples", "units", "bidirectional"),
    [(1, 1, 1, False), (60, 32, 128, True), (5, 31, 512, True), (4, 19, 530, False), (3, 5000, 20, True)],
)
def test_any_size_matches_pytorch(ctx, mode, steps, samples, units, bidirectional):
    compare(ctx, mode, steps, samples, units, bidirectional=bidirectional, lengths_on=ctx)


# On an H100: the resident scan, groups of 8 and of 32 samples, teams that are partly filled, split tiles,
# and a launch for each step.
@pytest.mark.parametrize("mode", ["rnn_tanh", "lstm", "gru"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize(
    ("steps", "samples", "units"), [(4, 9, 267), (4, 3, 801), (4, 37, 397), (4, 60, 515), (2, 40001, 9)]
)
def test_any_tiling_matches_pytorch(ctx, mode, dtype, steps, samples, units):
    compare(ctx, mode, steps, samples, units, lengths_on=ctx, dtype=dtype)


# The last has more tiles than an H100 has multiprocessors.
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("steps", "samples", "bidirectional"), [(1, 2, False), (6, 2, False), (12, 9, True)])
def test_weights_too_large_to_stay_in_a_gpus_shared_memory(ctx, dtype, steps, samples, bidirectional):
    compare(ctx, "lstm", steps, samples, 1100, bidirectional=bidirectional, lengths_on=mx.cpu(), dtype=dtype)


@pytest.mark.parametrize("lengths", ["host", "device"])
def test_teams_of_short_samples_that_stop_early(ctx, lengths):
    compare(ctx, "gru", 12, 1300, 150, lengths_on=mx.cpu() if lengths == "host" else ctx)


# Each way to scan on an H100.
PATHS = [(2, 8), (20, 520), (40000, 8)]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(("samples", "units"), PATHS)
def test_the_cell_of_a_half_type_gathers_steps_too_small_for_that_type(ctx, dtype, samples, units):
    steps, candidate = 16, 2**-11
    parameters = np.zeros(4 * units * (1 + units + 2))
    parameters[-4 * units :] = np.repeat([30, 30, candidate, 0], units)
    zeros, ones = nd.zeros((1, samples, units), ctx, dtype), nd.ones((1, samples, units), ctx, dtype)
    data = nd.zeros((steps, samples, 1), ctx, dtype)
    cell = nd.RNN(data, nd.array(parameters, ctx, dtype), zeros, ones, state_size=units, state_outputs=True)[2]
    assert (cell.astype("float32").asnumpy() == 1 + steps * candidate).all()


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(("samples", "units"), PATHS)
def test_samples_with_nan_or_without_steps_leave_the_others_alone(ctx, dtype, samples, units):
    random = np.random.default_rng(0)
    values, lengths = random.normal(size=(3, samples + 1, 2)), np.full(samples + 1, 3)
    parameters = nd.array(random.normal(size=4 * units * (2 + units + 2)) / units, ctx, dtype)

    def run():
        data, state = nd.array(values, ctx, dtype), nd.ones((1, samples + 1, units), ctx, dtype)
        state.attach_grad()
        options = {"state_size": units, "sequence_length": nd.array(lengths, ctx, "int32"), "state_outputs": True}
        with mx.autograd.record():
            output, last, _ = nd.RNN(data, parameters, state, **options)
        mx.autograd.backward([output, last])
        return last[0].asnumpy(), state.grad[0].asnumpy()

    plain = run()
    values[0, 0], lengths[1] = np.nan, 0
    for before, after in zip(plain, run(), strict=True):
        assert np.isnan(after[0]).all()
        assert (after[1] == 1).all()
        assert np.array_equal(after[2:], before[2:])


def small_lstm(ctx, **options):
    mx.random.seed(1)
    data, parameters = nd.random.normal(shape=(4, 3, 2), ctx=ctx), nd.random.normal(shape=(96,), ctx=ctx)
    return nd.RNN(data, parameters, **{"state_size": 2, "num_layers": 2, **options})


def test_a_sample_without_steps_keeps_its_state(ctx):
    state = nd.ones((2, 3, 2), ctx)
    output, h, c = small_lstm(ctx, state=state, sequence_length=nd.array([4, 0, 2], ctx), state_outputs=True)
    assert (output[:, 1].abs().max().item(), h[:, 1].min().item(), c[:, 1].abs().max().item()) == (0, 1, 0)


# With 5 threads, the last two share out the weights, and not the samples.
@pytest.mark.parametrize(("steps", "samples", "units"), [(40, 21, 64), (5, 2, 200), (3, 13, 400)])
def test_the_number_of_threads_changes_no_bit_of_the_scan(steps, samples, units):
    before, results = mx.num_threads(), []
    data = nd.random.normal(shape=(steps, samples, 8))
    parameters = nd.random.normal(scale=0.1, shape=(4 * units * (units + 10),))
    # OpenBLAS rounds differently on other numbers of threads, so the product with the inputs is made exact.
    data, parameters = nd.round(data * 4) / 4, nd.round(parameters * 64) / 64
    for threads in (1, 5):
        mx.set_num_threads(threads)
        results.append(nd.RNN(data, parameters, state_size=units).asnumpy())
    mx.set_num_threads(before)
    assert np.array_equal(*results)


def test_dropout_acts_between_layers_and_only_in_training(ctx):
    plain = small_lstm(ctx).asnumpy()
    assert np.array_equal(small_lstm(ctx, p=0.5).asnumpy(), plain)
    with mx.autograd.train_mode():
        dropped, silenced = small_lstm(ctx, p=0.5).asnumpy(), small_lstm(ctx, p=1).asnumpy()
    assert dropped.all()
    assert not np.array_equal(dropped, plain)
    assert np.array_equal(silenced[:, 0], silenced[:, 1]), "the top layer sees no input"


def test_bad_arguments_are_named(ctx):
    for options, message in [
        ({"state_size": 3}, r"rnn: expected a vector of 180 parameters .* got shape \(96,\)"),
        ({"state": nd.zeros((1, 3, 2), ctx)}, r"state of shape \(2, 3, 2\)"),
        ({"sequence_length": nd.ones(2, ctx)}, "a length for each of 3 samples"),
        ({"sequence_length": nd.array([1, 5, 2], ctx)}, "rnn: length 5 of sample 1 is not a whole number from 0 to 4"),
        ({"sequence_length": nd.array([1, 2, 1.5], mx.cpu())}, "length 1.5 of sample 2"),
        ({"use_sequence_length": True}, "sequence_length is missing"),
        ({"p": 2}, "dropout from 0 to 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            small_lstm(ctx, **options).asnumpy()
    assert np.isfinite(small_lstm(ctx).asnumpy()).all()
