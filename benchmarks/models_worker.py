"""One runtime of the models suite, in a process of its own, which may be MXNet's Python. It needs only NumPy.

The arguments are the runtime and the threads. Each line of input is a request, and gets one line of JSON. An empty
one comes first, once the runtime is imported.
"""

import importlib
import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Inputs = dict[str, Any]
Predict = Callable[[], list[Any]]
"""From NumPy's arrays to NumPy's arrays, for each runtime alike."""


def in_ndrt(ndrt: Any, case: dict[str, Any], inputs: Inputs, _threads: int) -> Predict:
    model = ndrt.Model.load(case["symbol"], case["params"], ctx=ndrt.cpu(), outputs=case["outputs"])
    return lambda: [output.asnumpy() for output in model(**inputs)]


def in_onnxruntime(ort: Any, case: dict[str, Any], inputs: Inputs, threads: int) -> Predict:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = ort.InferenceSession(case["onnx"], options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, inputs)


def in_mxnet(mx: Any, case: dict[str, Any], inputs: Inputs, _threads: int) -> Predict:
    inner = mx.sym.load(case["symbol"]).get_internals()
    symbol = mx.sym.Group([inner[name] for name in case["outputs"]])
    executor = symbol.simple_bind(mx.cpu(), grad_req="null", **{name: x.shape for name, x in inputs.items()})
    arrays = executor.arg_dict | executor.aux_dict
    for key, values in mx.nd.load(case["params"]).items():
        name = re.sub("^(arg|aux):", "", key)
        if name in arrays:
            arrays[name][:] = values
    return lambda: [output.asnumpy() for output in executor.forward(is_train=False, **inputs)]


def time_calls(predict: Predict, seconds: float) -> float:
    predict()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        predict()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main(runtime: str, threads: int) -> None:
    library = importlib.import_module(runtime)
    load = {"ndrt": in_ndrt, "onnxruntime": in_onnxruntime, "mxnet": in_mxnet}[runtime]
    print("{}", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        if "case" in request:
            inputs = dict(np.load(request["case"]["inputs"]))
            start = time.perf_counter()
            predict = load(library, request["case"], inputs, threads)
            outputs = predict()
            answer = {"seconds": time.perf_counter() - start, "peak": peak_bytes(), "version": library.__version__}
            np.savez(request["results"], *outputs)
        else:
            answer = {"seconds": time_calls(predict, request["seconds"])}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
