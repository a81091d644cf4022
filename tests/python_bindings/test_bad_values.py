"""A bad index or label is an error of the results that it spoiled, and of nothing else."""

import contextlib
import threading
import warnings

import numpy as np
import pytest

import ndrt as mx
from ndrt import gluon, nd


@pytest.fixture
def on_gpu(gpu):
    with mx.gpu():
        yield mx.gpu()
    mx.waitall()


@pytest.fixture
def torch(on_gpu):
    return pytest.importorskip("torch")


@contextlib.contextmanager
def never_waits(torch):
    """Holds the GPU up, and checks that it is still busy at the end. Loading a kernel waits, so warm up first."""
    torch.cuda._sleep(1_500_000_000)
    yield
    assert not torch.cuda.default_stream().query()


def bad_take(dtype="int32"):
    return nd.take(nd.array([10, 20, 30], dtype=dtype), nd.array([1, 99], dtype="int32"))


def raises():
    return pytest.raises(mx.error.IndexError, match="index 99")


@pytest.mark.parametrize("op", [nd.take, nd.pick, lambda x, i, **mode: nd.scatter_add(x, i, x, **mode)])
def test_a_negative_index_needs_a_mode(ctx, op):
    x, indices = nd.array([[10, 20], [30, 40]], ctx), nd.array([1, -1], ctx)
    with pytest.raises(mx.error.IndexError, match="index -1"):
        op(x, indices).asnumpy()
    for mode, meant in ("raise", 1), ("wrap", 1), ("clip", 0):
        np.testing.assert_array_equal(op(x, indices, mode=mode).asnumpy(), op(x, nd.array([1, meant], ctx)).asnumpy())
    assert x[indices].asnumpy().tolist() == [[30, 40], [30, 40]]


@pytest.mark.parametrize("key", [([1], [99]), ([0, 99], [1, 1]), ([0, 1, 99],), (slice(None), [0, 99])])
def test_a_subscript_with_a_bad_index_writes_nothing_and_reads_no_other_element(ctx, key):
    x = nd.arange(12, ctx=ctx).reshape(3, 4)
    key = tuple(each if isinstance(each, slice) else nd.array(each, ctx, "int32") for each in key)

    def write():
        x[key] = 7
        x.wait_to_read()

    with raises():
        write()
    assert x.asnumpy().ravel().tolist() == list(range(12))
    with raises():
        x[key].asnumpy()
    if ctx != mx.cpu():
        assert "nan" in str(x[key])
        with raises():
            mx.waitall()


def test_what_is_computed_on_another_stream_raises_at_every_read(torch):
    with mx.stream(torch.cuda.Stream()):
        y = bad_take()
    with mx.stream(torch.cuda.Stream()):
        z = y + 1
    for array in z, z, y, z.sum(), nd.concat(z, z, dim=0) > 0:
        with raises():
            array.asnumpy()


def test_another_threads_arrays_are_not_blamed(on_gpu, tmp_path):
    guilty, innocent, seen = bad_take(), nd.ones(3), []
    thread = threading.Thread(target=lambda: seen.append((innocent * 2).asnumpy().tolist()))
    thread.start()
    thread.join()
    assert seen == [[2, 2, 2]]
    nd.save(tmp_path / "innocent.params", {"w": innocent})
    with raises():
        mx.waitall()
    with raises():
        nd.save(tmp_path / "innocent.params", {"w": guilty})
    assert nd.load(tmp_path / "innocent.params")["w"].asnumpy().tolist() == [1, 1, 1]


def test_an_export_waits_for_its_check_only_if_no_nan_would_show(torch):
    def exports():
        yield bad_take()
        yield bad_take().astype("float32")
        yield bad_take("float32") > 0
        yield nd.scatter_add(nd.zeros(3), nd.array([99]), nd.ones(1))

    for _ in range(2):
        torch.cuda._sleep(100_000_000)
        for array in exports():
            with raises():
                torch.from_dlpack(array)
    x, integers, bad = nd.ones(3), nd.ones(3, dtype="int32"), nd.array([1, 99], dtype="int32")
    nd.take(x, nd.array([0]))
    with never_waits(torch):
        torch.from_dlpack(nd.take(integers, nd.array([0], mx.cpu())))
        spoiled = nd.take(x, bad)
        tensor = torch.from_dlpack(spoiled)
    assert tensor.isnan().tolist() == [False, True]
    with raises():
        torch.from_dlpack(spoiled)


def test_every_gradient_of_a_spoiled_loss_is_spoiled(on_gpu):
    w = nd.ones(2)
    w.attach_grad()
    with mx.autograd.record():
        loss = w + bad_take("float32")
    loss.backward()
    with raises():
        w.grad.asnumpy()
    with mx.autograd.record():
        loss = w * 3
    loss.backward()
    assert w.grad.asnumpy().tolist() == [3, 3]


class Classifier:
    def __init__(self, optimizer, dtype="float32"):
        mx.random.seed(0)
        self.net = gluon.nn.Dense(4, in_units=3, dtype=dtype, prefix="net_")
        self.net.initialize()
        schedule = mx.lr_scheduler.CosineScheduler(20, base_lr=0.1)
        settings = {"lr_scheduler": schedule, "wd": 0.01, "multi_precision": True}
        self.trainer = gluon.Trainer(self.net.collect_params(), optimizer, settings)
        self.x = mx.random.normal(shape=(2, 3), dtype=dtype)
        self.labels = {True: nd.array([1, 2]), False: nd.array([1, 99])}

    def step(self, is_good):
        with mx.autograd.record():
            loss = gluon.loss.SoftmaxCrossEntropyLoss()(self.net(self.x), self.labels[is_good])
        loss.backward()
        gluon.utils.clip_global_norm([p.grad() for p in self.net.collect_params().values()], 1, check_isfinite=False)
        self.trainer.step(2)
        return loss

    def checkpoint(self, folder):
        mx.random.seed(0)
        self.trainer.save_checkpoint(folder / "run.params")
        return (folder / "run.params").read_bytes()


@pytest.mark.parametrize("good_steps", [0, 2])
@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw", "rmsprop", "nadam", "ftrl", "lamb", "dcasgd"])
def test_a_step_on_a_bad_label_changes_nothing(ctx, optimizer, good_steps, tmp_path):
    with ctx:
        model = Classifier(optimizer)
    for _ in range(good_steps):
        model.step(True)
    before = model.checkpoint(tmp_path)
    with raises():
        model.step(False).asnumpy()
    assert model.trainer.optimizer.num_update == good_steps
    assert model.checkpoint(tmp_path) == before
    mx.waitall()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("optimizer", ["adam", "adamw", "rmsprop", "adamax", "nadam", "ftml", "lamb"])
def test_steps_that_are_queued_behind_a_skipped_one_are_as_if_it_had_never_been(
    torch, optimizer, dtype, tmp_path, capfd
):
    pattern = [False, True, False, False, True, True]
    model, reference = Classifier(optimizer, dtype), Classifier(optimizer, dtype)
    for _ in range(sum(pattern)):
        reference.step(True)
    with never_waits(torch):
        for is_good in pattern:
            model.step(is_good)
    assert model.checkpoint(tmp_path) == reference.checkpoint(tmp_path)
    assert capfd.readouterr().err.count("a step changed nothing") == 1
    with raises():
        mx.waitall()


def test_the_drop_in_warns_only_of_its_own_bad_labels(torch):
    from ndrt.torch import ctc_loss

    ours = nd.ctc_loss(nd.zeros((4, 1, 3)), nd.array([[99]]))
    torch.cuda.synchronize()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ctc_loss(torch.zeros(4, 1, 3, device="cuda"), torch.tensor([[1]]), (4,), (1,))
    with pytest.raises(mx.error.ValueError, match="label 99"):
        ours.asnumpy()
