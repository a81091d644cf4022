"""A residual network with BatchNorm and a schedule, exported and imported."""

import toy_data

import ndrt as mx
from ndrt import autograd, gluon, init, nd
from ndrt.gluon import nn

ctx = mx.current_context()


class Seeded(init.Initializer):
    def _init_weight(self, name, data):
        data[:] = toy_data.weights(data.shape)


class Residual(nn.HybridBlock):
    def __init__(self, channels, **kwargs):
        super().__init__(**kwargs)
        self.conv, self.norm = nn.Conv2D(channels, 3, padding=1, use_bias=False), nn.BatchNorm()

    def hybrid_forward(self, F, x):
        return F.relu(self.norm(self.conv(x)) + x)


net = nn.HybridSequential()
with net.name_scope():
    net.add(nn.Conv2D(4, 3, strides=2, use_bias=False), nn.BatchNorm(momentum=0.5), nn.Activation("relu"))
    net.add(Residual(4), nn.GlobalAvgPool2D(), nn.Dense(3))
net.initialize(Seeded(), ctx)
net.hybridize(static_alloc=True)

images, labels = toy_data.pictures(12)
x, y = nd.array(images).transpose((0, 3, 1, 2)) / 255, nd.array(labels)
schedule = mx.lr_scheduler.FactorScheduler(step=2, factor=0.5)
trainer = gluon.Trainer(net.collect_params(), mx.optimizer.SGD(learning_rate=0.2, momentum=0.9, lr_scheduler=schedule))
for step in range(5):
    with autograd.record():
        loss = gluon.loss.SoftmaxCrossEntropyLoss()(net(x), y)
    loss.backward()
    trainer.step(len(x))
    print(f"step {step}: rate {trainer.learning_rate:f}, loss {loss.mean().asscalar():f}")
print(*(f"{mean:f}" for mean in net[1].running_mean.data().asnumpy()))

net.export("residual", epoch=5)
deployed = gluon.nn.SymbolBlock.imports("residual-symbol.json", ["data"], "residual-0005.params", ctx=ctx)
print(*(f"{score:f}" for score in deployed(x[:2]).asnumpy().ravel()))
