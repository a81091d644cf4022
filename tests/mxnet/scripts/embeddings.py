"""Word vectors by skip-gram with negative samples, and each word's nearest neighbour."""

import numpy as np
import toy_data

import ndrt as mx
from ndrt import autograd, gluon, init, nd
from ndrt.gluon import nn

ctx = mx.current_context()


class Seeded(init.Initializer):
    def _init_weight(self, name, data):
        data[:] = toy_data.weights(data.shape)


words = sorted(set(toy_data.TEXT.split()))
text = np.array([words.index(word) for word in toy_data.TEXT.split()])
others = np.stack([text[:-2], text[2:], (text[1:-1] + 3) % len(words), (text[1:-1] + 7) % len(words)], axis=1)
batches = mx.io.NDArrayIter(text[1:-1].astype("float32"), others.astype("float32"), 16, last_batch_handle="discard")
label, mask = nd.tile(nd.array([[1, 1, 0, 0]]), (16, 1)), nd.array([[1, 1, 1, 0.5]])

centres, neighbours = nn.Embedding(len(words), 5), nn.Embedding(len(words), 5)
net = nn.Sequential()
net.add(centres, neighbours)
net.initialize(Seeded())
trainer = gluon.Trainer(net.collect_params(), "adamax", {"learning_rate": 0.05})
average = mx.metric.Loss()
for epoch in range(3):
    batches.reset()
    average.reset()
    for batch in batches:
        centre, context = batch.data[0].as_in_context(ctx), batch.label[0].as_in_context(ctx)
        with autograd.record():
            scores = nd.batch_dot(centres(centre).expand_dims(1), neighbours(context).swapaxes(1, 2))
            loss = gluon.loss.SigmoidBinaryCrossEntropyLoss()(scores.reshape(label.shape), label, mask)
        loss.backward()
        trainer.step(16)
        average.update(None, loss)
    print(f"epoch {epoch}: loss {average.get()[1]:f}")

vectors = centres.weight.data()
for word in ("fox", "dog"):
    vector = vectors[words.index(word)]
    cosines = nd.dot(vectors, vector) / (nd.sum(vectors * vectors, axis=1) * nd.sum(vector * vector)).sqrt()
    nearest = nd.topk(cosines, k=2, ret_typ="indices").asnumpy().astype("int32")[1]
    print(f"{word}: {words[nearest]}, cosine {cosines[nearest].asscalar():f}")
