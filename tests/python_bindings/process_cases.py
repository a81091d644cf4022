"""Programs that end badly in other libraries: process_cases.py CASE DEVICE [first|second], for PyTorch's import."""

import atexit
import ctypes
import os
import sys
import tempfile
import threading
import time
import warnings
import weakref

import numpy as np

case, device, *torch_order = sys.argv[1:]
if torch_order == ["first"]:
    import torch

import ndrt as mx  # noqa: E402
from ndrt import nd  # noqa: E402

if torch_order == ["second"]:
    import torch

libc = ctypes.CDLL(None)


def ones(ctx):
    """By way of PyTorch if it is loaded, so that both libraries have started CUDA."""
    if torch_order:
        return mx.from_dlpack(torch.empty(3, device=device.replace("gpu", "cuda"))).copyto(ctx).ones_like()
    return nd.ones(3, ctx)


def take_export(array):
    """Takes a capsule over as a native consumer does, and returns the struct and its deleter."""
    capsule = array.__dlpack__(max_version=(1, 0))
    api = ctypes.pythonapi
    api.PyCapsule_GetPointer.restype = ctypes.c_void_p
    managed = api.PyCapsule_GetPointer(ctypes.py_object(capsule), b"dltensor_versioned")
    api.PyCapsule_SetName(ctypes.py_object(capsule), None)
    return ctypes.c_void_p(managed), ctypes.c_void_p.from_address(managed + 16)


def print_and_return(ctx):
    global kept
    kept = ones(ctx)
    params = mx.gluon.ParameterDict("net_")
    params.get("weight", shape=(1024, 512))
    params.initialize(mx.init.Xavier(), ctx)
    print(params)


def finalisers(ctx):
    class Cycle:
        def __del__(self):
            os.write(1, f"__del__{self.array + 1}\n".encode())

    def export_of_python_memory():
        memory = np.ones(3)
        weakref.finalize(memory, os.write, 1, b"owner freed\n").atexit = False
        return take_export(nd.from_numpy(memory))

    global cycle, imported
    cycle = Cycle()
    cycle.array, cycle.itself = ones(ctx), cycle
    imported = mx.from_dlpack(torch.empty(3, device=device.replace("gpu", "cuda")) if torch_order else np.ones(3))
    atexit.register(lambda array: print(f"atexit{array}", flush=True), ones(ctx))
    for managed, deleter in (take_export(ones(ctx)), export_of_python_memory()):
        thread = ctypes.c_ulong()
        libc.pthread_create(ctypes.byref(thread), None, deleter, managed)
        libc.pthread_join(thread, None)
    for managed, deleter in (take_export(ones(ctx)), take_export(imported), export_of_python_memory()):
        getattr(libc, "__cxa_atexit")(deleter, managed, None)


def daemon_threads(ctx):
    class Same(mx.autograd.Function):
        def forward(self, x):
            return x

        def backward(self, grad):
            return grad

    def work(step):
        x = nd.ones((64, 64), ctx)
        x.attach_grad()
        step(x)
        started.release()
        while True:
            step(x)

    def differentiate(x):
        with mx.autograd.record():
            Same()(x).backward()

    class SlowIndex:
        def __index__(self):
            time.sleep(0.001)
            return 1

    started = threading.Semaphore(0)
    steps = [lambda x: (x * 2).sum().asnumpy(), lambda x: nd.array(range(9), ctx)[[1, 2]], differentiate]
    steps.append(lambda x: x[SlowIndex()])
    for step in steps:
        threading.Thread(target=work, args=[step], daemon=True).start()
        started.acquire()
    print(ones(ctx).sum().item())


def daemon_threads_drop_tensors(ctx):
    tensors = [mx.from_dlpack(torch.empty(3, device=device.replace("gpu", "cuda"))) for _ in range(20000)]

    def drop():
        while True:
            del tensors[-1:]
            other.wait_to_read()  # On a GPU, a later call runs the deleters.

    other = nd.ones(1, ctx)
    for _ in range(3):
        threading.Thread(target=drop, daemon=True).start()
    print("started")


def in_child(action):
    sys.stdout.flush()
    warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of any fork with threads.
    if os.fork() == 0:
        action()
        sys.exit()
    print("child:", os.wait()[1])


def fork_after_use(ctx):
    def child():
        arrays.clear()
        print(nd.ones((600, 600)).sum().item())
        try:
            print(nd.ones(3, ctx).sum().item())
        except mx.Error as error:
            print(error)

    arrays = [ones(ctx), nd.ones((600, 600)).exp()]
    in_child(child)
    print(arrays[0].sum().item())


def draws_in_forks(_ctx):
    """Each line has a draw of three children, each after one of its own child's, and then the parent's."""

    def draw():
        os.write(1, f"{nd.random.randint(0, 2**62, dtype='int64').item()} ".encode())

    def in_fork(*actions):
        if os.fork() == 0:
            for action in actions:
                action()
            os._exit(0)
        os.wait()

    warnings.simplefilter("ignore", DeprecationWarning)
    for seed in (None, 1, 1, 2):
        if seed is not None:
            mx.random.seed(seed)
        for _ in range(3):
            in_fork(lambda: in_fork(draw), draw)
        draw()
        os.write(1, b"\n")


def forks_after_resuming(_ctx):
    """A child's draw before a checkpoint, after it, after a load, after set_state, and after one with no forks."""

    def draw_in_fork():
        if os.fork() == 0:
            os.write(1, f"{nd.random.randint(0, 2**62, dtype='int64').item()} ".encode())
            os._exit(0)
        os.wait()

    warnings.simplefilter("ignore", DeprecationWarning)
    weight = mx.gluon.Parameter("weight", shape=(1,), init="ones")
    weight.initialize(ctx=mx.cpu())
    trainer = mx.gluon.Trainer([weight], "sgd")
    mx.random.seed(1)
    draw_in_fork()
    state = mx.random.get_state()
    with tempfile.NamedTemporaryFile() as file:
        trainer.save_checkpoint(file.name)
        draw_in_fork()
        trainer.load_checkpoint(file.name)
    draw_in_fork()
    for earlier in (state, (1, 0)):
        mx.random.set_state(earlier)
        draw_in_fork()


def count_then_fork(ctx):
    assert mx.num_gpus() > 0
    in_child(lambda: print(ones(ctx).sum().item()))


def long_work_lets_threads_run(ctx):
    # Python never takes the lock from a thread now, so the other runs only if ndrt gives it up.
    sys.setswitchinterval(1000)
    x, wake, ran = nd.ones((1000, 1000), ctx), threading.Event(), []
    for action in (lambda: x @ x, lambda: x**x, x.wait_to_read, x.exp, x.__repr__):
        thread = threading.Thread(target=lambda: ran.append(wake.wait()))
        thread.start()
        wake.set()
        print(any((action(), ran)[1] for _ in range(10**6)))
        thread.join()
        wake.clear()
        ran.clear()


globals()[case](mx.Context(device))
