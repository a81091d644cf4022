"""Exported models on the CPU, beside ONNX Runtime and MXNet. Each has its own process, and they take turns."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

import models_gpu
import ndrt
import ndrt.onnx
import networks
import timing

DATA = Path(os.environ.get("NDRT_TEST_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
ROUNDS = 3
SECONDS = 0.25
"""Of a runtime's turn."""
LARGER_BATCH = 8


class Case(NamedTuple):
    title: str
    request: dict[str, Any]
    """What a worker loads."""
    expected: list[Any]


class Worker:
    def __init__(self, name: str, library: str, python: str = sys.executable, **variables: str) -> None:
        self.name = name
        threads = str(ndrt.num_threads())
        environment = {key: value for key, value in os.environ.items() if key != "MXNET_SUBGRAPH_BACKEND"}
        # MXNet logs each file that it reads.
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._process = subprocess.Popen(
            [python, Path(__file__).with_name("models_worker.py"), library, threads],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            env=environment | {"OMP_NUM_THREADS": threads} | variables,
        )
        self._read()

    def close(self) -> None:
        self._process.communicate()
        self._log.close()

    def load(self, case: Case) -> dict[str, Any]:
        """The seconds to the first result, the process's peak bytes, and whether the result is right."""
        results = Path(case.request["inputs"]).with_name("results.npz")
        answer = self._ask(case=case.request, results=str(results))
        with np.load(results) as found:
            is_right = all(
                result.shape == expected.shape and abs(result - expected).max() <= 1e-4 * abs(expected).max()
                for result, expected in zip(found.values(), case.expected, strict=True)
            )
        if not is_right and self.name != "MXNet, fused":
            raise RuntimeError(f"{self.name} gives a wrong result for {case.title}")
        return answer | {"is_right": is_right}

    def time(self) -> float:
        # The threads of the runtime before go on spinning for a while.
        time.sleep(0.1)
        return float(self._ask(seconds=SECONDS)["seconds"])

    def _ask(self, **request: Any) -> dict[str, Any]:
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._read()

    def _read(self) -> dict[str, Any]:
        assert self._process.stdout
        if answer := self._process.stdout.readline():
            return dict(json.loads(answer))
        self._log.seek(0)
        raise RuntimeError(f"the process of {self.name} has ended:\n{self._log.read()}")


@contextlib.contextmanager
def started_workers() -> Iterator[list[Worker]]:
    workers = [Worker("ndrt", "ndrt"), Worker("ONNX Runtime", "onnxruntime")]
    if python := os.environ.get("NDRT_MXNET_PYTHON"):
        workers.append(Worker("MXNet", "mxnet", python, MXNET_SUBGRAPH_BACKEND="NONE"))
        workers.append(Worker("MXNet, fused", "mxnet", python))
    try:
        yield workers
    finally:
        for worker in workers:
            worker.close()


def make_case(title: str, files: tuple[Path, Path], data: Any, expected: list[Any], folder: Path) -> Case:
    """Of a training graph, it takes the outputs that need no labels, which come first."""
    outputs = ndrt.Model.load(*files, ctx=ndrt.cpu()).output_names
    stem = folder / f"{title}-{len(data)}"
    request = {"symbol": str(files[0]), "params": str(files[1]), "onnx": f"{stem}.onnx", "inputs": f"{stem}.npz"}
    model = ndrt.Model.load(*files, ctx=ndrt.cpu(), outputs=outputs)
    ndrt.onnx.export(model, request["onnx"], {"data": data.shape})
    np.savez(request["inputs"], data=data)
    return Case(f"{title}, batch {len(data)}", request | {"outputs": outputs}, expected[: len(outputs)])


def imagenet_cases(batch: int, folder: Path) -> Iterator[Case]:
    data = networks.images(batch)
    for title, make in networks.NETWORKS.items():
        network = make()
        (folder / title).mkdir(exist_ok=True)
        with torch.no_grad():
            expected = network.in_pytorch()(torch.from_numpy(data)).numpy()
        yield make_case(title, network.save(folder / title), data, [expected], folder)


def real_cases(folder: Path) -> Iterator[Case]:
    for path in sorted(DATA.glob("models/*/io.npz")):
        arrays = np.load(path)
        expected = [arrays[name] for name in sorted(arrays) if name.startswith("out:")]
        files = path.with_name("model-symbol.json"), path.with_name("model-0000.params")
        yield make_case(path.parent.name, files, arrays["in:data"], expected, folder)


def race(workers: list[Worker], case: Case) -> dict[str, float]:
    """Seconds by runtime. MXNet's are those of the faster executor that is right."""
    runners = [worker for worker in workers if worker.load(case)["is_right"]]
    rounds = [[worker.time() for worker in runners] for _ in range(ROUNDS)]
    times: dict[str, float] = {}
    for worker, column in zip(runners, zip(*rounds, strict=True), strict=True):
        runtime = worker.name.partition(",")[0]
        times[runtime] = min(statistics.median(column), times.get(runtime, np.inf))
    return times


def print_times(workers: list[Worker], cases: list[Case]) -> None:
    peers = [worker.name for worker in workers[1:3]]
    timing.print_header("Milliseconds", "ndrt", *peers, *(f"Speed-up over {peer}" for peer in peers))
    speedups = []
    for case in cases:
        times = race(workers, case)
        speedups.append([times[peer] / times["ndrt"] for peer in peers])
        milliseconds = [f"{1e3 * seconds:.3g}" if seconds < 1 else f"{1e3 * seconds:.0f}" for seconds in times.values()]
        timing.print_row([case.title, *milliseconds, *(f"{ratio:.2f}x" for ratio in speedups[-1])])
    for title, summarize in ("Geometric mean", statistics.geometric_mean), ("Least", min):
        ratios = [f"{summarize(column):.2f}x" for column in zip(*speedups, strict=True)]
        timing.print_row([title, *[""] * (1 + len(peers)), *ratios])
    print()


def print_first_results(case: Case) -> None:
    """From files in the page cache, in a new process that has imported its runtime."""
    rounds = []
    for _ in range(ROUNDS):
        with started_workers() as workers:
            rounds.append([worker.load(case) for worker in workers])
    timing.print_header(case.title, "Version", "Seconds to load and give a first result", "Peak MB of the process")
    for worker, answers in zip(workers, zip(*rounds, strict=True), strict=True):
        seconds, peak = (statistics.median(answer[key] for answer in answers) for key in ("seconds", "peak"))
        timing.print_row([worker.name, answers[0]["version"], f"{seconds:.2f}", f"{peak / 1e6:.0f}"])


def run(device: str, options: timing.Options) -> None:
    if device == "cuda":
        models_gpu.run(options)
        return
    if "NDRT_MXNET_PYTHON" not in os.environ:
        print("MXNet is left out: NDRT_MXNET_PYTHON is not set.\n")
    if not (DATA / "models").is_dir():
        print("The real models are left out: NDRT_TEST_DATA has none.\n")
    with tempfile.TemporaryDirectory() as name:
        cases = [*imagenet_cases(1, Path(name)), *real_cases(Path(name))]
        with started_workers() as workers:
            print_times(workers, cases)
            print_times(workers, list(imagenet_cases(LARGER_BATCH, Path(name))))
        print_first_results(cases[0])
