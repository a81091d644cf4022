"""A ResNet-18's training step at batch 64, as an ordinary Gluon script beside eager PyTorch.

Both compute in float32 without TF32, and give the same bits on every run. The data is on the device.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import ndrt as mx
import timing
from ndrt import gluon
from ndrt.gluon import nn
from training import our_megabytes, torch_megabytes

BATCH, SIDE, CLASSES = 64, 224, 1000
BLOCKS = [(64, 64), (64, 64), (64, 128), (128, 128), (128, 256), (256, 256), (256, 512), (512, 512)]
RATE, MOMENTUM, DECAY = 0.01, 0.9, 1e-4
LAYOUTS = {"PyTorch": torch.contiguous_format, "PyTorch, channels last": torch.channels_last}


class Training(NamedTuple):
    step: Callable[[], Any]
    """It returns the loss."""
    weights: Callable[[], list[torch.Tensor]]


class Residual(nn.HybridBlock):
    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        stride = channels // inputs
        self.body, self.shortcut = nn.HybridSequential(), nn.HybridSequential()
        self.body.add(nn.Conv2D(channels, 3, stride, 1, use_bias=False), nn.BatchNorm(), nn.Activation("relu"))
        self.body.add(nn.Conv2D(channels, 3, 1, 1, use_bias=False), nn.BatchNorm())
        if stride > 1:
            self.shortcut.add(nn.Conv2D(channels, 1, stride, use_bias=False), nn.BatchNorm())

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.relu(self.body(x) + self.shortcut(x))


class TorchResidual(torch.nn.Module):  # type: ignore[misc]
    """In place where it can be, as torchvision's is."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        stride = channels // inputs
        first, second = normalized(inputs, channels, 3, stride), normalized(channels, channels, 3, 1)
        self.body = torch.nn.Sequential(*first, torch.nn.ReLU(inplace=True), *second)
        self.shortcut = torch.nn.Sequential(*(normalized(inputs, channels, 1, stride) if stride > 1 else []))

    def forward(self, x: torch.Tensor) -> Any:
        return self.body(x).add_(self.shortcut(x)).relu_()


def normalized(inputs: int, channels: int, size: int, stride: int) -> list[torch.nn.Module]:
    return [torch.nn.Conv2d(inputs, channels, size, stride, size // 2, bias=False), torch.nn.BatchNorm2d(channels)]


def torch_resnet() -> torch.nn.Module:
    torch.manual_seed(0)
    stem = [*normalized(3, 64, 7, 2), torch.nn.ReLU(inplace=True), torch.nn.MaxPool2d(3, 2, 1)]
    head = [torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(512, CLASSES)]
    return torch.nn.Sequential(*stem, *(TorchResidual(*sizes) for sizes in BLOCKS), *head)


def torch_training(net: torch.nn.Module, batch: list[torch.Tensor], device: str, layout: Any) -> Training:
    """`net` and `batch` are on the host, and stay as they are."""
    with torch.device("meta"):
        own = torch_resnet()
    own.to_empty(device=device).to(memory_format=layout).load_state_dict(net.state_dict())
    images, labels = batch[0].to(device, copy=True, memory_format=layout), batch[1].to(device, copy=True)
    sgd = torch.optim.SGD(own.parameters(), RATE, MOMENTUM, weight_decay=DECAY, fused=True)

    def step() -> Any:
        sgd.zero_grad()
        loss = functional.cross_entropy(own(images), labels)
        loss.backward()
        sgd.step()
        return loss.detach()

    return Training(step, lambda: [weight.detach().cpu() for weight in own.parameters()])


def our_training(twin: torch.nn.Module, batch: list[torch.Tensor], device: str) -> Training:
    ctx = mx.gpu() if device == "cuda" else mx.cpu()
    net = nn.HybridSequential()
    net.add(nn.Conv2D(64, 7, 2, 3, use_bias=False), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(3, 2, 1))
    net.add(*(Residual(*sizes) for sizes in BLOCKS), nn.GlobalAvgPool2D(), nn.Dense(CLASSES))
    net.initialize(ctx=ctx)
    trained = [parameter for parameter in net.collect_params().values() if parameter.grad_req != "null"]
    for ours, theirs in zip(trained, twin.parameters(), strict=True):
        ours.set_data(mx.from_dlpack(theirs.detach()))
    images, labels = (mx.from_dlpack(tensor).copyto(ctx) for tensor in batch)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": RATE, "momentum": MOMENTUM, "wd": DECAY})
    cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()

    def step() -> Any:
        with mx.autograd.record():
            loss = cross_entropy(net(images), labels)
        loss.backward()
        trainer.step(len(labels))
        return loss.mean()

    return Training(step, lambda: [torch.from_numpy(parameter.data().asnumpy()) for parameter in trained])


def start(make: Callable[[], Training], measure: Any, device: str) -> tuple[Training, list[float], float]:
    """After two steps, of which the second has all of the optimizer's state: their losses, and the peak in MB."""
    made: list[Training] = []
    losses: list[float] = []

    def action() -> None:
        made.append(make())
        losses.extend(made[0].step().item() for _ in range(2))

    megabytes = measure(action, device)
    return made[0], losses, megabytes


def check_updates(before: torch.nn.Module, ours: Training, theirs: Training) -> None:
    # Rounding flips a few ReLUs, so gradients agree as a whole and not in each element.
    for first, found, wanted in zip(before.parameters(), ours.weights(), theirs.weights(), strict=True):
        gap = (found - wanted).norm() / (wanted - first.detach()).norm()
        assert gap < 0.1, f"the update of a weight of shape {tuple(first.shape)} is off by {gap:.1%}"


def milliseconds(step: Callable[[], Any], device: str) -> float:
    """Of one in a row of steps, as in a training loop."""
    count = 10 if device == "cuda" else 1
    began = time.perf_counter()
    for _ in range(count):
        loss = step()
    loss.item()
    return 1e3 * (time.perf_counter() - began) / count


def run(device: str, _options: timing.Options, samples: int = BATCH, rounds: int = 3) -> None:
    net = torch_resnet()
    batch = [torch.randn(samples, 3, SIDE, SIDE), torch.randint(CLASSES, (samples,))]
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, deterministic=True, allow_tf32=False):
        # cuDNN's engines are timed beforehand, since the trials' workspaces would count as PyTorch's memory.
        for layout in LAYOUTS.values() if device == "cuda" else ():
            torch_training(net, batch, device, layout).step()
        started = [start(partial(our_training, net, batch, device), our_megabytes, device)]
        for layout in LAYOUTS.values():
            started.append(start(partial(torch_training, net, batch, device, layout), torch_megabytes, device))
        trainings, losses, megabytes = zip(*started, strict=True)
        for training, found in zip(trainings[1:], losses[1:], strict=True):
            torch.testing.assert_close(losses[0], found, rtol=1e-3, atol=0)
            check_updates(net, trainings[0], training)
        # In turns, so that a slow spell of the machine reaches them all.
        times = [[milliseconds(training.step, device) for training in trainings] for _ in range(rounds)]
    ours, *theirs = (statistics.median(column) for column in zip(*times, strict=True))
    timing.print_header(f"ResNet-18's step, batch {samples}", "ndrt", *LAYOUTS, "Over the best PyTorch")
    timing.print_row(["Milliseconds", *(f"{time:.1f}" for time in (ours, *theirs)), f"**{min(theirs) / ours:.2f}x**"])
    timing.print_row(["Peak MB", *(f"{peak:.0f}" for peak in megabytes), f"{megabytes[0] / min(megabytes[1:]):.2f}x"])
