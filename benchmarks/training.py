"""A recogniser's whole training step, and LSTMs alone: without TF32, and with the data on the device."""

import copy
import itertools
import statistics
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from torch.nn.utils import rnn

import ndrt as mx
import timing
from ndrt import gluon, nd

SAMPLES, FEATURES, CLASSES = 32, 80, 17
STEPS_FOR_MEMORY = 10000
# How far a result may be from PyTorch's in float32, as a share of its largest element.
TOLERANCES = {torch.float32: 1e-4, torch.float16: 3e-3, torch.bfloat16: 2e-2}


class Batch(NamedTuple):
    """Both lengths are on the host, where PyTorch needs them."""

    features: Any
    labels: Any
    lengths: Any
    label_lengths: Any

    def for_ndrt(self) -> "Batch":
        return Batch(*(mx.from_dlpack(tensor, copy=True) for tensor in self))


def draw_batch(device: str) -> Batch:
    """As long as one to five spoken digits are."""
    words = torch.randint(1, 6, (SAMPLES,))
    lengths = torch.stack([torch.randint(12, 32, (int(count),)).sum() for count in words])
    features = torch.randn(int(lengths.max()), SAMPLES, FEATURES, device=device)
    return Batch(features, torch.randint(1, CLASSES, (SAMPLES, 24), device=device), lengths, 5 * words - 1)


def copy_weights(block: gluon.Block, module: torch.nn.Module, device: str) -> None:
    block.initialize(mx.init.Zero(), mx.gpu() if device == "cuda" else mx.cpu())
    for ours, theirs in zip(block.collect_params().values(), module.parameters(), strict=True):
        ours.set_data(mx.from_dlpack(theirs.detach()))


def torch_lstm(inputs: int, units: int, layers: int, device: str, dtype: torch.dtype = torch.float32) -> Any:
    torch.manual_seed(0)
    return torch.nn.LSTM(inputs, units, layers, bidirectional=True, device=device, dtype=dtype)


def torch_recogniser(device: str) -> Any:
    return torch.nn.ModuleList([torch_lstm(FEATURES, 128, 2, device), torch.nn.Linear(256, CLASSES, device=device)])


def torch_trainer(device: str, packs: bool) -> Callable[[Batch], Any]:
    """Without packing, the reverse direction reads the padding: another function, but often a faster one."""
    lstm, head = net = torch_recogniser(device)
    adam = torch.optim.Adam(net.parameters(), 3e-3, fused=True)

    def step(batch: Batch) -> Any:
        if packs:
            packed = rnn.pack_padded_sequence(batch.features, batch.lengths, enforce_sorted=False)
            hidden = rnn.pad_packed_sequence(lstm(packed)[0])[0]
        else:
            hidden = lstm(batch.features)[0]
        loss = functional.ctc_loss(head(hidden).log_softmax(2), *batch[1:], reduction="sum") / SAMPLES
        adam.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), 5)
        adam.step()
        return loss.detach()

    return step


def our_trainer(device: str) -> Callable[[Batch], Any]:
    net = gluon.nn.Sequential()
    lstm = gluon.rnn.LSTM(128, 2, bidirectional=True, input_size=FEATURES, use_sequence_length=True)
    head = gluon.nn.Dense(CLASSES, flatten=False, in_units=256)
    net.add(lstm, head)
    copy_weights(net, torch_recogniser(device), device)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 3e-3})
    grads = [parameter.grad() for parameter in net.collect_params().values()]

    def step(batch: Batch) -> Any:
        with mx.autograd.record():
            logits = head(lstm(batch.features, None, batch.lengths))
            loss = nd.ctc_loss(logits, batch.labels, batch.lengths, batch.label_lengths).mean()
        loss.backward()
        gluon.utils.clip_global_norm(grads, 5, check_isfinite=False)
        trainer.step(1)
        return loss

    return step


def our_megabytes(action: timing.Action, device: str) -> float:
    """The peak of an action that makes its own weights and data."""
    context = mx.gpu() if device == "cuda" else mx.cpu()
    mx.context.reset_peak_memory(context)
    before = mx.context.memory_stats(context).in_use
    action()
    return (mx.context.memory_stats(context).peak_in_use - before) / 1e6


def torch_megabytes(action: timing.Action, device: str) -> float:
    if device == "cuda":
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        action()
        return float(torch.cuda.max_memory_allocated() - before) / 1e6
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        action()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return float(max(itertools.accumulate(event.nbytes() for event in events if event.name() == "[memory]"))) / 1e6


def in_turns(actions: Sequence[timing.Action], device: str) -> list[float]:
    """Milliseconds. In turns, so that a slow spell of the machine reaches them all."""
    rounds = [[timing.wall_time(action, device, 0) / 1e3 for action in actions] for _ in range(3)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def run_recogniser(device: str) -> None:
    torch.manual_seed(1)
    batches = [draw_batch(device) for _ in range(4)]

    def prepare(library: str) -> Callable[[], list[Any]]:
        step = our_trainer(device) if library == "ndrt" else torch_trainer(device, library == "packed")
        own = [batch.for_ndrt() if library == "ndrt" else Batch(*map(torch.clone, batch)) for batch in batches]
        return lambda: [step(batch) for batch in own]

    epochs = [prepare(library) for library in ("ndrt", "packed", "padded")]
    # Later losses agree only if the gradients and the updates do.
    torch.testing.assert_close(*([loss.item() for loss in epoch()] for epoch in epochs[:2]), rtol=2e-3, atol=0)
    ours, *theirs = (time / len(batches) for time in in_turns(epochs, device))
    megabytes = [our_megabytes(lambda: prepare("ndrt")(), device)]
    megabytes += [torch_megabytes(lambda: prepare("packed")(), device)]
    megabytes += [torch_megabytes(lambda: prepare("padded")(), device)]
    timing.print_header("The recogniser's step", "ndrt", "PyTorch, packed", "PyTorch, padded", "Over the best PyTorch")
    timing.print_row(["Milliseconds", *(f"{time:.2f}" for time in (ours, *theirs)), f"**{min(theirs) / ours:.1f}x**"])
    timing.print_row(["Peak MB", *(f"{peak:.0f}" for peak in megabytes), f"{megabytes[0] / min(megabytes[1:]):.2f}x"])


def run_lstm(device: str, units: int, layers: int, samples: int = SAMPLES, dtype: torch.dtype = torch.float32) -> None:
    name = str(dtype).removeprefix("torch.")
    module = torch_lstm(40, units, layers, device, dtype)
    block = gluon.rnn.LSTM(units, layers, bidirectional=True, input_size=40, dtype=name)
    copy_weights(block, module, device)
    data, head = (torch.randn(200, samples, width, device=device, dtype=dtype) for width in (40, 2 * units))
    our_data, our_head = mx.from_dlpack(data), mx.from_dlpack(head)

    def ours() -> Any:
        with mx.autograd.record():
            output = block(our_data)
        output.backward(our_head)
        return output

    def theirs(lstm: Any = module, data: Any = data, head: Any = head) -> list[Any]:
        output = lstm(data)[0]
        return [output.detach(), *torch.autograd.grad(output, list(lstm.parameters()), head)]

    found = [ours().detach(), *(parameter.grad() for parameter in block.collect_params().values())]
    for array, wanted in zip(found, theirs(copy.deepcopy(module).float(), data.float(), head.float()), strict=True):
        bound = TOLERANCES[dtype] * wanted.abs().max()
        torch.testing.assert_close(torch.from_dlpack(array).float(), wanted, rtol=0, atol=bound)
    our_time, their_time = in_turns([ours, theirs], device)
    times = [f"{our_time:.2f}", f"{their_time:.2f}", f"**{their_time / our_time:.2f}x**"]
    timing.print_row([f"{layers} layers of {units}, N {samples}, {name}", *times])


def run_long(device: str) -> None:
    step = our_trainer(device)
    batches = [draw_batch(device) for _ in range(50)]
    reserved = []
    for number in range(1, STEPS_FOR_MEMORY + 1):
        # Up to a quarter of the samples is left out, so that few steps have the same shapes.
        features, *rest = batches[number % len(batches)]
        kept = torch.randperm(SAMPLES)[: SAMPLES - number % 9]
        frames = int(rest[1][kept].max())
        step(Batch(features[:frames, kept], *(tensor[kept] for tensor in rest)).for_ndrt())
        if number in (100, 1000, STEPS_FOR_MEMORY):
            stats = mx.context.memory_stats(mx.gpu())
            reserved.append(f"{(stats.in_use + stats.cached) / 1e6:.0f} MB after {number}")
    print(f"\nOver steps of varying shapes, ndrt held {', '.join(reserved)}.")


def run(device: str, _options: timing.Options) -> None:
    torch.backends.cudnn.allow_tf32 = False
    run_recogniser(device)
    print()
    timing.print_header("The LSTM, forward and backward", "ndrt, ms", "PyTorch, ms", "Speed-up")
    run_lstm(device, 128, 2)
    if device == "cuda":
        run_lstm(device, 512, 3)
        for dtype in TOLERANCES:
            run_lstm(device, 1024, 2, 64, dtype)
        mx.gpu().empty_cache()
        run_long(device)
