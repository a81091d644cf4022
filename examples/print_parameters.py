"""Prints a network's parameters just before the program ends, while the device is still drawing them."""

import ndrt as mx
from ndrt import gluon

net = gluon.nn.Sequential()
with net.name_scope():
    net.add(gluon.rnn.LSTM(3, 1))
net.collect_params().initialize(mx.init.Xavier(), ctx=mx.gpu() if mx.num_gpus() else mx.cpu())
print(net.collect_params())
