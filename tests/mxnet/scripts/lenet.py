"""LeNet with image transforms, saved and loaded again."""

import toy_data

import ndrt as mx
from ndrt import autograd, gluon, init, nd
from ndrt.gluon import nn
from ndrt.gluon.data.vision import transforms

ctx = mx.current_context()


class Seeded(init.Initializer):
    def _init_weight(self, name, data):
        data[:] = toy_data.weights(data.shape)


def lenet():
    net = nn.HybridSequential()
    net.add(
        nn.Conv2D(channels=4, kernel_size=3, padding=1, activation="tanh"),
        nn.MaxPool2D(pool_size=2, strides=2),
        nn.Conv2D(channels=6, kernel_size=3, activation="sigmoid"),
        nn.AvgPool2D(2),
        nn.Flatten(),
        nn.Dense(10, activation="tanh"),
        nn.Dense(3),
    )
    return net


images, labels = toy_data.pictures(24)
prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.3, 0.25)])
dataset = gluon.data.ArrayDataset(nd.array(images, mx.cpu(), "uint8"), labels).transform_first(prepare)

net = lenet()
net.initialize(init=Seeded(), ctx=ctx)
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.3})
for epoch in range(3):
    total, correct = 0.0, 0.0
    for data, label in gluon.data.DataLoader(dataset, batch_size=6):
        x, y = data.as_in_context(ctx), label.as_in_context(ctx)
        with autograd.record():
            output = net(x)
            loss = gluon.loss.SoftmaxCELoss()(output, y)
        loss.backward()
        trainer.step(6)
        total += loss.mean().asscalar()
        correct += (output.argmax(axis=1) == y.astype("float32")).mean().asscalar()
    print(f"epoch {epoch}: loss {total / 4:f}, accuracy {correct / 4:f}")

net.save_parameters("lenet.params")
again = lenet()
again.load_parameters("lenet.params", ctx=ctx)
print(*(f"{score:f}" for score in again(x)[0].asnumpy()))
