"""Character models, from scratch and with an LSTM, whose states are carried from batch to batch with no detach."""

import math

import toy_data

from ndrt import autograd, gluon, init, nd
from ndrt.gluon import nn, rnn

letters = sorted(set(toy_data.TEXT))
size, hidden, steps = len(letters), 8, 6
text = nd.array([letters.index(letter) for letter in toy_data.TEXT[:148]]).reshape((4, -1))
batches = [(text[:, i : i + steps].T, text[:, i + 1 : i + steps + 1].T.reshape((-1,))) for i in range(0, 36, steps)]
loss_of = gluon.loss.SoftmaxCrossEntropyLoss()

params = [nd.array(toy_data.weights(shape)) for shape in [(size, hidden), (hidden, hidden), (hidden, size)]]
for param in params:
    param.attach_grad()
state = nd.zeros((4, hidden))
for x, y in batches:
    with autograd.record():
        outputs = []
        for column in x:
            state = nd.tanh(nd.dot(nd.one_hot(column, size), params[0]) + nd.dot(state, params[1]))
            outputs.append(nd.dot(state, params[2]))
        loss = loss_of(nd.concat(*outputs, dim=0), y).mean()
    loss.backward()
    norm = nd.array([0])
    for param in params:
        norm += (param.grad**2).sum()
    for param in params:
        param.grad[:] *= min(1, 0.3 / norm.sqrt().asscalar())
        param -= param.grad
    print(f"from scratch: loss {loss.asscalar():f}, norm {norm.sqrt().asscalar():f}")


class Seeded(init.Initializer):
    def _init_weight(self, name, data):
        data[:] = toy_data.weights(data.shape)


lstm, decoder = rnn.LSTM(hidden, num_layers=2, input_size=size), nn.Dense(size, in_units=hidden)
params = lstm.collect_params()
params.update(decoder.collect_params())
params.initialize(Seeded())
trainer = gluon.Trainer(params, "sgd", {"learning_rate": 2.0})
states = lstm.begin_state(func=nd.zeros, batch_size=4)
for x, y in batches:
    with autograd.record():
        output, states = lstm(nd.one_hot(x, size), states)
        loss = loss_of(decoder(output.reshape((-1, hidden))), y).mean()
    loss.backward()
    norm = gluon.utils.clip_global_norm([param.grad() for param in params.values()], 0.2)
    trainer.step(1)
    print(f"LSTM: perplexity {math.exp(loss.asscalar()):f}, norm {norm:f}")
