"""Linear regression from scratch, with a head gradient and a hand-written update."""

import toy_data

from ndrt import autograd, nd

features = nd.array(toy_data.normal(40, 3))
labels = 2 * features[:, 0] - 3.4 * features[:, 1] + 4.2 + 0.01 * nd.array(toy_data.normal(40))
w, b = nd.array(toy_data.weights((3, 1))), nd.zeros(shape=(1,))
for param in (w, b):
    param.attach_grad()


def squared_loss(x, y):
    return (nd.dot(x, w) + b - y.reshape((-1, 1))) ** 2 / 2


for epoch in range(4):
    for start in range(0, 40, 10):
        rows = nd.array([(7 * i) % 40 for i in range(start, start + 10)])
        with autograd.record():
            loss = squared_loss(features.take(rows), labels.take(rows))
        loss.backward(nd.ones(10) / 10)
        for param in (w, b):
            param[:] = param - 0.2 * param.grad
    print(f"epoch {epoch}, loss {squared_loss(features, labels).mean().asnumpy()[0]:f}")
print(f"w {w.norm().asscalar():f}, b {b.sum()[0].asscalar():f}")
