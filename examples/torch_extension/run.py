"""Builds the extension, and hands it a transposed tensor. Its argument is the folder of ndrt's headers:

python run.py "$(python -m ndrt --include-dir)"
"""

import sys
from pathlib import Path

import torch
from torch.utils import cpp_extension

HERE = Path(__file__).parent
on_gpu = torch.cuda.is_available()
cpp_extension.load(
    "ndrt_example",
    [str(HERE / name) for name in ["binding.cpp", *(["add.cu"] if on_gpu else [])]],
    extra_include_paths=[sys.argv[1]],
    extra_cflags=["-std=c++20", *(["-DWITH_CUDA"] if on_gpu else [])],
    extra_cuda_cflags=["-std=c++20"],
    is_python_module=False,
)

device = "cuda" if on_gpu else "cpu"
transposed = torch.arange(6.0, device=device).reshape(2, 3).T
result = torch.ops.example.add(torch.full((3, 2), 10.0, device=device), transposed)
print(device, result.tolist())
