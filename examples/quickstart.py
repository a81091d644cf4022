"""The main job: initialize, print, take a CTC gradient, save, reload, and print once more as Python exits."""

import atexit
import sys

import ndrt as mx
from ndrt import autograd, gluon, nd

ctx = mx.Context.best()  # gpu(0) if one is usable, else cpu()
params = gluon.ParameterDict("ocr_")
weight = params.get("weight", shape=(28, 64))
bias = params.get("bias", shape=(28,), init="zeros")
params.initialize(mx.init.Xavier(), ctx)
print(f"== Initialized on {ctx}\n{params}\n{params.summary()}")

frames = nd.random.normal(shape=(2, 50, 64), ctx=ctx)  # Batch, time, feature.
with autograd.record():
    logits = frames @ weight.data().T + bias.data()
    loss = nd.ctc_loss(logits.transpose(1, 0, 2), [[3, 1, 4], [1, 5, 0]], data_lengths=[50, 31])
loss.backward()
print(f"\n== CTC loss, for 50 and 31 frames{loss}\n\n== Gradient of ocr_weight{weight.grad()}")

file = sys.argv[1] if len(sys.argv) > 1 else "ocr.params"
params.save(file)
print(f"\n== Saved {file}")
weight.data()[:] = 0  # So that what is printed last can only have come from the file.
params.load(file)
atexit.register(lambda: print(f"\n== Reloaded, and printed during shutdown\n{params.summary()}{weight.data()}"))
