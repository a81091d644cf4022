"""Run by MXNet 1.9.1 in examples/mxnet_model, this makes the files that docs/tutorial_mxnet.md starts from."""

import mxnet as mx
import numpy as np

SIZE = 12
random = np.random.default_rng(0)
mx.random.seed(0)
np.random.seed(0)


def draw(kinds):
    """Noisy images of one stroke each: 0 is horizontal, 1 vertical and 2 diagonal."""
    images = random.normal(0, 0.1, (len(kinds), 1, SIZE, SIZE)).astype("float32")
    along = np.arange(SIZE)
    for image, kind in zip(images, kinds, strict=True):
        place = random.integers(1, SIZE - 1)
        image[0][[(place, along), (along, place), (along, (along + place) % SIZE)][kind]] += 1
    return images


net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=16, no_bias=True, name="conv")
net = mx.sym.Activation(mx.sym.BatchNorm(net, name="bn"), act_type="relu", name="relu")
net = mx.sym.Pooling(net, pool_type="max", global_pool=True, name="pool")
net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=3, name="fc"), name="softmax")

kinds = np.arange(600) % 3
module = mx.mod.Module(net)
batches = mx.io.NDArrayIter(draw(kinds), kinds, batch_size=30, shuffle=True)
module.fit(batches, initializer=mx.init.Xavier(), optimizer_params={"learning_rate": 0.1}, num_epoch=10)
module.save_checkpoint("strokes", 10)

images = draw(np.arange(3))
np.save("images.npy", images)
outputs = module.predict(mx.io.NDArrayIter(images, np.arange(3), batch_size=3))
np.savez("mxnet_outputs.npz", softmax_output=outputs.asnumpy())
