"""Training on several contexts, by hand and with a Trainer. CPU contexts stand in for further GPUs."""

import toy_data

import ndrt as mx
from ndrt import autograd, gluon, init, nd
from ndrt.gluon import nn


class Seeded(init.Initializer):
    def _init_weight(self, name, data):
        data[:] = toy_data.weights(data.shape)


contexts = [mx.current_context(), mx.cpu(1), mx.cpu(2)]
images, labels = toy_data.pictures(12)
xs = gluon.utils.split_and_load(nd.array(images).flatten() / 255, contexts)
ys = gluon.utils.split_and_load(labels, contexts)
loss_of = gluon.loss.SoftmaxCrossEntropyLoss()

copies = [nd.array(toy_data.weights((3, 144)), ctx=ctx) for ctx in contexts]
for weight in copies:
    weight.attach_grad()
for step in range(3):
    with autograd.record():
        losses = [loss_of(nd.dot(x, w, transpose_b=True), y) for x, y, w in zip(xs, ys, copies, strict=True)]
    for loss in losses:
        loss.backward()
    for weight in copies[1:]:
        copies[0].grad[:] += weight.grad.copyto(contexts[0])
    for weight in copies[1:]:
        copies[0].grad.copyto(weight.grad)
    for weight in copies:
        weight -= 0.01 * weight.grad
    nd.waitall()
    print(step, *(f"{loss.sum().asscalar():f}" for loss in losses))

net = nn.Sequential()
net.add(nn.Dense(8, use_bias=False), nn.BatchNorm(), nn.Activation("tanh"), nn.Dense(3))
net.initialize(Seeded(), ctx=contexts)
trainer = gluon.Trainer(net.collect_params(), "adagrad", {"learning_rate": 0.02, "eps": 1e-3}, kvstore="local")
metric = mx.metric.Accuracy()
for step in range(3):
    with autograd.record():
        outputs = [net(x) for x in xs]
        losses = [loss_of(output, y) for output, y in zip(outputs, ys, strict=True)]
    autograd.backward(losses)
    trainer.step(12)
    metric.update(ys, outputs)
    print(step, *(f"{loss.sum().asscalar():f}" for loss in losses), f"{metric.get()[1]:f}")
print(f"{net[1].running_mean.data(contexts[0]).sum().asscalar():f}")
