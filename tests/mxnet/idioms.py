"""MXNet's ways to run an exported model, as a family of programs.py."""

import sys
import tempfile
from pathlib import Path

import numpy as np

# MXNet's Python has only this folder on its path.
sys.path.append(str(Path(__file__).parents[1] / "support"))
import small_model

# In these, sym, args and states are a checkpoint's, and x has five images.
PROGRAMS = [
    "shapes(sym)",
    "shapes(sym.get_internals())",
    "shapes(mx.sym.Group([sym.get_internals()['flat_output'], sym.get_internals()[3]]))",
    "[module().predict(x), module().predict(x[:2, :, 1:])]",
    "[module().predict(mx.io.NDArrayIter(x, batch_size=2))]",
    "[module().predict(mx.io.NDArrayIter(x, batch_size=2, last_batch_handle='discard'))]",
    "module().predict(mx.io.NDArrayIter(x, batch_size=3), merge_batches=False)[1]",
    "module('flat_output').predict(mx.io.NDArrayIter(x, batch_size=2), 1, always_output_list=True)",
    "[batch.label[0] for batch in mx.io.NDArrayIter(x, np.arange(5), 3)]",
    "next(mx.io.NDArrayIter({'b': np.arange(2), 'a': np.arange(2) + 5}, batch_size=5)).data",
    "[mx.model.FeedForward.load(prefix, 3, ctx, numpy_batch_size=2).predict(x.asnumpy())]",
    "[imported()(x, mx.nd.zeros(5))]",
    "fine_tune(train_mode=False)",
    "fine_tune(train_mode=True)",
]


def run(mx, source):
    ctx = mx.current_context()
    sym = mx.sym.load_json(small_model.CLASSIFIER)
    args = {name: mx.nd.array(array) for name, array in small_model.PARAMETERS.items()}
    states = {name: args.pop(name) for name in sym.list_auxiliary_states()}
    x = mx.nd.array(small_model.images(5))

    def shapes(symbol):
        groups = symbol.infer_shape(data=x.shape)
        return [np.array([extent for shape in group for extent in (*shape, -1)]) for group in groups]

    def module(output="fc_output"):
        made = mx.mod.Module(sym.get_internals()[output], label_names=None, context=ctx)
        made.bind([("data", x.shape)], for_training=False)
        made.set_params(args, states)
        return made

    def imported():
        return mx.gluon.SymbolBlock.imports(f"{prefix}-symbol.json", ["data", "softmax_label"], file, ctx)

    def fine_tune(train_mode):
        net = mx.gluon.SymbolBlock(sym.get_internals()["fc_output"], mx.sym.var("data"))
        net.load_parameters(file, ctx)
        with mx.autograd.record(train_mode):
            loss = net(x).square().sum()
        loss.backward(train_mode=train_mode)
        return [loss, *(p.data() if p.grad_req == "null" else p.grad() for p in net.collect_params().values())]

    with tempfile.TemporaryDirectory() as folder:
        prefix, file = f"{folder}/net", f"{folder}/net-0003.params"
        mx.model.save_checkpoint(prefix, 3, sym, args, states)
        return eval(source, {"np": np, **locals()})
