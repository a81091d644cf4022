"""A small convolutional GAN: two networks, two trainers and a custom metric."""

import toy_data

import ndrt as mx
from ndrt import autograd, gluon, init, nd
from ndrt.gluon import nn


class Seeded(init.Initializer):
    def _init_weight(self, name, data):
        data[:] = toy_data.weights(data.shape)


generator, critic = nn.Sequential(), nn.Sequential()
generator.add(nn.Conv2DTranspose(4, 3, 1, 0, use_bias=False), nn.BatchNorm(), nn.Activation("relu"))
generator.add(nn.Conv2DTranspose(1, 4, 2, 1), nn.Activation("tanh"))
critic.add(nn.Conv2D(4, 4, 2, 1), nn.LeakyReLU(0.2), nn.Conv2D(1, 3))
trainers = []
for net in (generator, critic):
    net.initialize(Seeded())
    trainers.append(gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.01, "beta1": 0.5, "epsilon": 1e-4}))

loss_of = gluon.loss.SigmoidBCELoss()
metric = mx.metric.CustomMetric(lambda label, pred: ((pred.ravel() > 0) == label.ravel()).mean())
real = nd.array(toy_data.pictures(6)[0][:, :6, :6]).transpose((0, 3, 1, 2)) / 128 - 1
ones, zeros = nd.ones(6), nd.zeros(6)
for step in range(4):
    noise = nd.array(toy_data.normal(6, 5, 1, 1, seed=step))
    with autograd.record():
        fake = generator(noise)
        on_real, on_fake = critic(real).reshape((-1, 1)), critic(fake.detach()).reshape((-1, 1))
        critic_loss = loss_of(on_real, ones) + loss_of(on_fake, zeros)
        critic_loss.backward()
    metric.update([ones, zeros], [on_real, on_fake])
    trainers[1].step(6)
    with autograd.record():
        generator_loss = loss_of(critic(fake).reshape((-1, 1)), ones)
        generator_loss.backward()
    trainers[0].step(6)
    print(f"{critic_loss.mean().asscalar():f} {generator_loss.mean().asscalar():f} {metric.get()[1]:f}")
