import ndrt as mx
from ndrt import gluon, nd

from .inputs import LONG, variants


def cases():
    def compute(make, name, options, is_checked=False):
        weight = gluon.Parameter("weight", shape=(LONG,))
        weight.initialize(mx.init.Constant(make.draw((LONG,), "float32")), make.ctx)
        with mx.autograd.record():
            loss = nd.square(weight.data()[make.indices((LONG,), 0, LONG)] if is_checked else weight.data())
        loss.backward()
        norm = gluon.utils.clip_global_norm([weight.grad()], 100, check_isfinite=False)
        gluon.Trainer([weight], name, {"learning_rate": 0.5, **options}).step(1)
        return [weight.data(), norm.astype("float32")]

    yield from variants(compute, ["sgd"], [{}, {"momentum": 0.9}])
    yield from variants(compute, ["rmsprop"], [{"epsilon": 0.1}, {"epsilon": 0.1, "centered": True}])
    others = ["nag", "adagrad", "adadelta", "adamax", "nadam", "signum", "ftrl", "ftml", "lamb"]
    yield from variants(compute, others, [{}])
    yield from variants(compute, ["adam"], [{}], [False, True])
