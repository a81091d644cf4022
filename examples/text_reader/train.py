"""Trains a convolutional and recurrent text reader with CTC, on lines that it draws itself. Usage: train.py [SEED]

It writes reader-symbol.json, reader-0000.params, alphabet.txt and lines.params, which read_lines.cpp takes.
With the import of `mxnet` in place of `ndrt`, it runs on MXNet.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from handwriting import ALPHABET, draw_line

import ndrt as mx

gluon, nn = mx.gluon, mx.gluon.nn

SEED = int(sys.argv[1]) if sys.argv[1:] else 0
STEPS, BATCH, RATE = 1000, 16, 0.008
BLANK = len(ALPHABET)


class Lines(gluon.data.Dataset):
    def __init__(self, count: int, seed: int) -> None:
        self.count, self.seed = count, seed

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return draw_line(np.random.default_rng([self.seed, index]))


def text_of(classes: np.ndarray) -> str:
    return "".join(ALPHABET[int(each)] for each in classes if 0 <= each < BLANK)


ctx = mx.gpu() if mx.context.num_gpus() else mx.cpu()
mx.random.seed(SEED)

net = nn.HybridSequential()
with net.name_scope():
    for channels, pool in (16, 2), (32, 2), (48, (2, 1)):
        net.add(nn.Conv2D(channels, 3, padding=1, use_bias=False), nn.MaxPool2D(pool))
        net.add(nn.BatchNorm(), nn.Activation("relu"))
    # Each column of the feature maps becomes a frame: (lines, frames, features).
    net.add(nn.HybridLambda(lambda F, x: F.swapaxes(F.reshape(x, (0, -3, 0)), 1, 2)))
    net.add(gluon.rnn.GRU(32, layout="NTC", bidirectional=True), nn.Dense(BLANK + 1, flatten=False))
net.initialize(mx.init.Xavier(), ctx=ctx)
net.hybridize()

ctc = gluon.loss.CTCLoss()
schedule = mx.lr_scheduler.CosineScheduler(STEPS, base_lr=RATE)
trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": RATE, "lr_scheduler": schedule})
for step, (images, labels) in enumerate(gluon.data.DataLoader(Lines(STEPS * BATCH, 2 * SEED), BATCH), 1):
    with mx.autograd.record():
        loss = ctc(net(images.as_in_context(ctx)), labels.as_in_context(ctx))
    loss.backward()
    trainer.step(BATCH)
    if step % 100 == 0:
        print(f"step {step}: loss {loss.mean().asscalar():.3f}")

images, labels = next(iter(gluon.data.DataLoader(Lines(1000, 2 * SEED + 1), 1000)))
frames = net(images.as_in_context(ctx)).argmax(axis=2).asnumpy()
texts = [text_of(np.array([best for best, _ in itertools.groupby(line)])) for line in frames]
right = np.mean([text == text_of(label) for text, label in zip(texts, labels.asnumpy(), strict=True)])
print(f"{right:.1%} of {len(texts)} fresh lines are read without a mistake; their text is in lines.txt")

net.export("reader")
mx.nd.save("lines.params", {"data": images})
Path("alphabet.txt").write_text(ALPHABET)
Path("lines.txt").write_text("".join(f"{text}\n" for text in texts))
