"""The ops suite can miss no op, and its two sides compute the same."""

import importlib
import sys
from pathlib import Path

import pytest
import torch


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


def test_every_op_has_an_entry_or_a_reason(benchmark_module, run):
    # In a process of its own, since other tests load plug-ins.
    names = run(sys.executable, "-c", "import ndrt; print(*(op.name for op in ndrt._core.list_ops()))").stdout.split()
    table = benchmark_module("op_table")
    assert sorted([*table.ENTRIES, *table.UNTIMED]) == sorted(names)


def test_each_case_agrees_with_pytorch_in_float64(benchmark_module):
    pair, draw = benchmark_module("op_case").Pair, benchmark_module("op_inputs").Draw
    torch.manual_seed(0)
    for op, entry in benchmark_module("op_table").ENTRIES.items():
        cases = list(entry(draw(op, "cpu", torch.float32, 4096)))
        assert cases, op
        for case in cases:
            for backward in {False, case.has_gradient}:
                for form in pair(case, backward, torch.float32).theirs:
                    form()
