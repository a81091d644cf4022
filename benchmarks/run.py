"""Times ndrt beside PyTorch, and prints the tables of docs/performance.md."""

import argparse
import os
from pathlib import Path

import torch

import alignment
import ctc
import ctc_jax
import ctc_sweep
import data_loading
import decoding
import files
import fused
import language_model
import models
import op_table
import ops
import package
import resnet
import sentence_encoder
import small_op
import strided
import timing
import training

SUITES = {
    "ctc_jax": ctc_jax.run,  # Before any suite uses the profiler, which slows every later launch.
    "ctc": ctc.run,
    "ctc_sweep": ctc_sweep.run,
    "alignment": alignment.run,
    "decoding": decoding.run,
    "ops": ops.run,
    "fused": fused.run,
    "strided": strided.run,
    "small_op": small_op.run,
    "files": files.run,
    "data": data_loading.run,
    "language_model": language_model.run,
    "training": training.run,
    "resnet": resnet.run,
    "models": models.run,
    "sentence_encoder": sentence_encoder.run,
    "package": package.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--suite", choices=SUITES, action="append", help="default: all")
    parser.add_argument("--device", choices=["cpu", "cuda"], action="append", help="default: each that is present")
    parser.add_argument(
        "--threads", type=int, default=len(os.sched_getaffinity(0)), help="for ndrt and its peers alike"
    )
    parser.add_argument(
        "--no-compile", action="store_true", help="leave out torch.compile and Optax, which take a minute"
    )
    parser.add_argument("--chart", type=Path, help="where the ctc suite draws its chart: docs/ctc_speed.svg")
    parser.add_argument(
        "--op", choices=op_table.ENTRIES, action="append", metavar="OP", help="for the ops suite; default: all"
    )
    parser.add_argument("--seed", type=int, default=0, help="from which the ops suite draws its shapes")
    arguments = parser.parse_args()
    options = timing.Options(not arguments.no_compile, arguments.chart, arguments.op or (), arguments.seed)
    timing.use_threads(arguments.threads)
    for suite in arguments.suite or SUITES:
        for device in arguments.device or (["cuda", "cpu"] if torch.cuda.is_available() else ["cpu"]):
            print(f"\n## {suite}: {timing.describe_machine(device, arguments.threads)}\n")
            SUITES[suite](device, options)


if __name__ == "__main__":
    main()
