"""Runs every_kernel.py under CUPTI, and prints what differs and each kernel of the library that was not launched."""

import ctypes
import importlib.util
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import every_kernel

import ndrt as mx

DRIVER_API = 1


class CallbackData(ctypes.Structure):
    """The start of CUpti_CallbackData."""

    _fields_ = (
        ("site", ctypes.c_int),
        ("function_name", ctypes.c_char_p),
        ("parameters", ctypes.c_void_p),
        ("result", ctypes.c_void_p),
        ("symbol_name", ctypes.c_char_p),
    )


launched = set()


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint32, ctypes.POINTER(CallbackData))
def on_driver_call(_user_data, _domain, _id, call):
    if call[0].function_name.startswith((b"cuLaunchKernel", b"cuLaunchCooperativeKernel")):
        launched.add(call[0].symbol_name)


def open_cupti():
    """The one that PyTorch's wheel depends on, or else the toolkit's."""
    wheels = importlib.util.find_spec("nvidia")
    folders = wheels.submodule_search_locations if wheels else []
    found = (path for folder in folders for path in Path(folder).glob("*/lib/libcupti.so.13"))
    return ctypes.CDLL(str(next(found, "libcupti.so.13")))


def compiled_kernels(library):
    """The library registers each kernel with CUDA by its mangled name, which stripping leaves in place."""
    with tempfile.NamedTemporaryFile() as constants:
        subprocess.run(["objcopy", "-O", "binary", "--only-section=.rodata", library, constants.name], check=True)
        return set(re.findall(rb"_ZN4ndrt\w+_kernel\w+", Path(constants.name).read_bytes()))


if __name__ == "__main__":
    cupti, subscriber = open_cupti(), ctypes.c_void_p()
    assert cupti.cuptiSubscribe(ctypes.byref(subscriber), on_driver_call, None) == 0
    assert cupti.cuptiEnableDomain(1, subscriber, DRIVER_API) == 0
    failures = every_kernel.run(mx.gpu())
    cupti.cuptiUnsubscribe(subscriber)
    compiled = compiled_kernels(sys.argv[1])
    print(*failures, *(f"not launched: {name.decode()}" for name in sorted(compiled - launched)), sep="\n")
    print(f"launched {len(compiled & launched)} of {len(compiled)}")
