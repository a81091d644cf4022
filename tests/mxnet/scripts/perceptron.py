"""A multilayer perceptron, fed by a DataLoader and judged by metrics."""

import numpy as np
import toy_data

import ndrt as mx
from ndrt import autograd, gluon, init
from ndrt.gluon import nn

ctx = mx.context.current_context()


class Seeded(init.Initializer):
    def _init_weight(self, name, data):
        data[:] = toy_data.weights(data.shape)


def transform(image, label):
    return image.astype(np.float32) / 255, label.astype(np.float32)


images, labels = toy_data.pictures(36)
dataset = gluon.data.ArrayDataset(mx.nd.array(images, mx.cpu(), "uint8"), labels).transform(transform)
batches = gluon.data.DataLoader(dataset, batch_size=8, last_batch="keep")

net = nn.Sequential()
with net.name_scope():
    net.add(nn.Dense(16, activation="relu"), nn.Dense(8), nn.LeakyReLU(0.1), nn.Dense(3))
net.collect_params().initialize(Seeded(), ctx=ctx)
loss_of = gluon.loss.SoftmaxCrossEntropyLoss()
trainer = gluon.Trainer(net.collect_params(), "nag", {"learning_rate": 0.05, "momentum": 0.8, "wd": 1e-3})
metric = mx.metric.create([mx.metric.Accuracy(), mx.metric.TopKAccuracy(2), mx.metric.CrossEntropy()])

for epoch in range(3):
    metric.reset()
    for data, label in batches:
        x, y = data.as_in_context(ctx), label.as_in_context(ctx)
        with autograd.record():
            output = net(x)
            loss = loss_of(output, y)
        loss.backward()
        trainer.step(x.shape[0])
        metric.update([y], [output.softmax()])
    print(epoch, *(f"{name} {value:f}" for name, value in metric.get_name_value()))
