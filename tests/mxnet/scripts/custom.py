"""A layer, a gradient, an op, a loss and an optimizer of one's own."""

import toy_data

import ndrt as mx
from ndrt import autograd, gluon, init, nd
from ndrt.gluon import nn


class Seeded(init.Initializer):
    def _init_weight(self, name, data):
        data[:] = toy_data.weights(data.shape)


class Sigmoid(autograd.Function):
    def forward(self, x):
        y = 1 / (1 + nd.exp(-x))
        self.save_for_backward(y)
        return y

    def backward(self, dy):
        (y,) = self.saved_tensors
        return dy * y * (1 - y)


class Cube(mx.operator.CustomOp):
    def __init__(self, factor):
        self.factor = factor

    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], nd.array(self.factor * in_data[0].asnumpy() ** 3))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], 3 * self.factor * in_data[0] ** 2 * out_grad[0])


@mx.operator.register("cube")
class CubeProp(mx.operator.CustomOpProp):
    def __init__(self, factor):
        super().__init__(need_top_grad=True)
        self.factor = float(factor)

    def create_operator(self, ctx, in_shapes, in_dtypes):
        return Cube(self.factor)


class ScaledDense(gluon.HybridBlock):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.weight = self.params.get("weight", shape=(units, 0), allow_deferred_init=True)
        self.scale = self.params.get("scale", shape=(1,), init=init.Constant(2), differentiable=False)

    def hybrid_forward(self, F, x, weight, scale):
        x = F.broadcast_div(F.broadcast_sub(x, F.min(x)), F.max(x) - F.min(x))
        return F.broadcast_mul(F.FullyConnected(x, weight, num_hidden=self.weight.shape[0], no_bias=True), scale)


class LogCosh(gluon.loss.Loss):
    def __init__(self, weight=None, batch_axis=0, **kwargs):
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F, pred, label):
        return F.mean(F.log(F.cosh(pred - label.reshape_like(pred))), axis=self._batch_axis, exclude=True)


class Averaged(mx.optimizer.Optimizer):
    def create_state(self, index, weight):
        return nd.zeros(weight.shape, weight.context)

    def update(self, index, weight, grad, state):
        self._update_count(index)
        state[:] = 0.7 * state + 0.3 * (grad * self.rescale_grad + self._get_wd(index) * weight)
        weight[:] -= self._get_lr(index) * state


net = nn.Sequential()
net.add(
    ScaledDense(5),
    nn.Lambda(lambda x: Sigmoid()(x)),
)
net.add(nn.Lambda(lambda x: nd.Custom(x, factor=2.5, op_type="cube")), nn.HybridLambda("softsign"), nn.Dense(1))
net.initialize(Seeded())
x = nd.array(toy_data.normal(10, 4))
y = nd.sin(x.sum(axis=1))
trainer = gluon.Trainer(net.collect_params(), Averaged(learning_rate=1.0, wd=0.01))
for step in range(5):
    with autograd.record():
        loss = LogCosh()(net(x), y)
    loss.backward()
    trainer.step(10)
    print(f"step {step}: loss {loss.mean().asscalar():f}, weights {net[0].weight.data().norm().asscalar():f}")
