"""exit_matrix.py DEVICE SITUATION ENDING PLUGIN [torch]. See test_exit_matrix.py."""

import atexit
import os
import signal
import sys
import threading

device, situation, ending, plugin, *inside_torch = sys.argv[1:]
if inside_torch:
    import torch

    torch.ones(3, device=device.replace("gpu", "cuda")).sum().item()

import ndrt as mx  # noqa: E402
from ndrt import nd  # noqa: E402


class Holder:
    def __init__(self, name, array):
        self.name, self.array = name, array

    def __del__(self, write=os.write):
        write(1, f"{self.name}:{self.array}\n".encode())


def keep_launching(running):
    x = nd.ones((256, 256), ctx)
    while True:
        (x * 1).sum().item()
        running.set()


def leave_to_ctrl_c():
    """The signal comes while this thread is in and out of ndrt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    while True:
        (nd.ones((256, 256), mx.cpu() if situation in ("fault", "queued") else ctx) * 2).sum().item()


ctx = mx.Context(device)
atexit.register(lambda: Holder("early handler", sevens))
sevens = nd.full(3, 7, ctx)
if situation == "threads":
    for running in (threading.Event(), threading.Event()):
        threading.Thread(target=keep_launching, args=[running], daemon=True).start()
        running.wait()
elif situation in ("queued", "fault"):
    mx.load_plugin(plugin)
    sevens = nd.wild(sevens) if situation == "fault" else nd.slow_sevens(sevens)

# In another module, since Python never clears the globals of one that a daemon thread is running.
sys.holder = Holder("global", sevens)
sys.local = threading.local()
sys.local.holder = Holder("thread-local", sevens)
atexit.register(lambda: Holder("late handler", sevens))

if ending == "exit":
    sys.exit(3)
if ending == "exception":
    raise KeyError("uncaught")
if ending == "interrupt":
    leave_to_ctrl_c()
