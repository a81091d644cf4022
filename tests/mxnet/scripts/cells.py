"""Classifying sequences of several lengths with stacked, residual and bidirectional cells."""

import toy_data

from ndrt import autograd, gluon, init, nd
from ndrt.gluon import nn, rnn


class Seeded(init.Initializer):
    def _init_weight(self, name, data):
        data[:] = toy_data.weights(data.shape)


class Classifier(gluon.Block):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.both_ways = rnn.BidirectionalCell(rnn.GRUCell(3), rnn.RNNCell(3))
            self.stack = rnn.SequentialRNNCell()
            self.stack.add(rnn.LSTMCell(6))
            self.stack.add(rnn.DropoutCell(0.0))
            self.stack.add(rnn.ResidualCell(rnn.GRUCell(6)))
            self.output = nn.Dense(1)

    def forward(self, x, lengths):
        x, _ = self.both_ways.unroll(5, x, layout="NTC", merge_outputs=True, valid_length=lengths)
        steps, states = self.stack.unroll(5, x, layout="NTC", merge_outputs=False)
        return self.output(nd.concat(nd.add_n(*steps), states[1], dim=1))


x, lengths = nd.array(toy_data.normal(6, 5, 2)), nd.array([5, 3, 4, 1, 5, 2])
y = x[:, 0, 0] > 0
net = Classifier()
net.initialize(Seeded())
trainer = gluon.Trainer(net.collect_params(), "adadelta", {"rho": 0.9, "epsilon": 1e-3})
for step in range(5):
    with autograd.record():
        loss = gluon.loss.SigmoidBinaryCrossEntropyLoss()(net(x, lengths), y)
    loss.backward()
    trainer.step(6)
    print(f"step {step}: loss {nd.mean(loss).asscalar():f}")
