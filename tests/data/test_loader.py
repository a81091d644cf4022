"""Datasets, samplers and DataLoader, with every kind of worker."""

import collections
import ctypes
import itertools
import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import ndrt as mx
from ndrt.gluon import data as gdata
from ndrt.gluon.data.vision import transforms

PROCESSES, THREADS = {"num_workers": 2}, {"num_workers": 2, "thread_pool": True}
every_way = pytest.mark.parametrize("workers", [{}, PROCESSES, THREADS], ids=["none", "processes", "threads"])
Pair = collections.namedtuple("Pair", ["values", "text"])


def numbers(count, fn=None):
    dataset = gdata.SimpleDataset(range(count))
    return dataset if fn is None else dataset.transform(fn)


def as_lists(batch):
    return batch.tolist() if isinstance(batch, mx.NDArray) else [as_lists(part) for part in batch]


@pytest.fixture(autouse=True)
def _leaves_nothing_behind():
    def batch_files():
        return [
            path for path in Path("/proc/self/fd").iterdir() if path.exists() and "ndrt-batch" in str(path.resolve())
        ]

    yield
    assert not multiprocessing.active_children()
    assert not batch_files()


def test_parts_of_a_dataset():
    dataset = numbers(10)
    assert [list(dataset.shard(4, index)) for index in range(4)] == [[0, 1, 2], [3, 4, 5], [6, 7], [8, 9]]
    assert list(dataset.filter(lambda x: x % 3 == 0).take(3)) == [0, 3, 6]
    assert len(dataset.take(None)) == len(dataset.take(99)) == 10
    assert list(dataset.sample(gdata.SequentialSampler(3, 5))) == [5, 6, 7]
    for rollover, indices in [(True, [0, 3, 6, 1, 4, 2, 5]), (False, [0, 3, 6])]:
        sampler = mx.gluon.contrib.data.IntervalSampler(7, 3, rollover)
        assert (list(dataset.sample(sampler)), len(sampler)) == (indices, len(indices))
    pairs = gdata.ArrayDataset([1, 2], ["a", "b"])
    assert list(pairs.transform(lambda x, y: x * y)) == ["a", "bb"]
    assert list(pickle.loads(pickle.dumps(pairs.transform_first(float)))) == [(1.0, "a"), (2.0, "b")]
    counter = itertools.count()
    stored = dataset.take(2).transform_first(lambda _: next(counter), lazy=False)
    assert list(stored) == list(stored) == [0, 1]
    with pytest.raises(IndexError):
        list(dataset.transform(lambda x: [][x]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gdata.ArrayDataset([1], [1, 2]), "one length"),
        (lambda: numbers(3).shard(2, 2), "index from 0"),
        (lambda: gdata.DataLoader(numbers(3)), "batch_size or"),
        (lambda: gdata.DataLoader(numbers(3), 0), "1 or more"),
        (lambda: gdata.DataLoader(numbers(3), 2, last_batch="pad"), "rollover"),
        (lambda: gdata.DataLoader(numbers(3), 2, True, [0]), "not both"),
        (lambda: gdata.DataLoader(numbers(3), 2, batch_sampler=[[0]]), "excludes"),
        (lambda: list(gdata.DataLoader([np.ones(1), np.ones(2)], 2)), "one shape"),
        (lambda: list(gdata.DataLoader([mx.nd.ones(1), mx.nd.ones(2)], 2)), "one shape"),
        (lambda: list(gdata.DataLoader(["a", "b"], 2)), "batchify_fn"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(mx.Error, match=message):
        make()


@every_way
@pytest.mark.parametrize(
    ("mode", "passes"),
    [
        ("keep", [[[0, 1, 2], [3, 4]]] * 2),
        ("discard", [[[0, 1, 2]]] * 2),
        ("rollover", [[[0, 1, 2]], [[3, 4, 0], [1, 2, 3]], [[4, 0, 1], [2, 3, 4]]]),
    ],
)
def test_the_last_batch(workers, mode, passes):
    loader = gdata.DataLoader(numbers(5), 3, last_batch=mode, **workers)
    assert [(len(loader), as_lists(loader)) for _ in passes] == [(len(batches), batches) for batches in passes]
    assert list(gdata.DataLoader(numbers(0), 3, True, last_batch=mode, **workers)) == []


@every_way
def test_rows_of_arrays_are_gathered_as_their_samples_would_be_stacked(workers):
    values = np.arange(60).reshape(3, 10, 2).swapaxes(0, 1)
    columns = [values, values.astype(">f4"), mx.nd.array(values, dtype="bfloat16"), mx.nd.arange(10), values[:, :0] > 0]
    dataset = gdata.ArrayDataset(*columns).shard(2, 1).filter(lambda sample: sample[3] != 7)
    gathered, stacked = (
        list(gdata.DataLoader(each, 3, sampler=[2, -1, 0, 0], **workers))
        for each in (dataset, dataset.transform(lambda *sample: sample))
    )
    assert gathered[0][3].tolist() == [8, 9, 5]
    for a, b in zip(itertools.chain(*gathered), itertools.chain(*stacked), strict=True):
        assert (a.dtype, a.shape, a.tolist(), a.is_dense) == (b.dtype, b.shape, b.tolist(), True)

    class Doubled(gdata.ArrayDataset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)

    assert as_lists(gdata.DataLoader(Doubled(np.arange(3)), 3, **workers)) == [[0, 2, 4]]


@pytest.mark.parametrize("convert", [np.asarray, mx.nd.from_numpy])
def test_large_samples_arrive_stacked(convert):
    values = np.arange(5 * 2**14, dtype=np.int32).reshape(5, 2**7, 2**7).swapaxes(1, 2)
    plain = gdata.ArrayDataset(convert(values))
    for dataset in (plain, plain.transform(lambda x: x)):
        (batch,) = gdata.DataLoader(dataset, 3, sampler=[4, 0, -2], **PROCESSES)
        np.testing.assert_array_equal(batch.asnumpy(), values[[4, 0, -2]], strict=True)
    with pytest.raises(ValueError, match="one shape"):
        list(gdata.DataLoader([convert(values), convert(values[1:])], 2, **PROCESSES))


@every_way
def test_a_batch_may_be_anything_and_is_the_callers_to_keep(workers):
    def batchify(samples):
        return {"pair": Pair(mx.nd.arange(6).reshape(2, 3).T + samples[0], "é"), "view": mx.nd.arange(4)[::-2]}

    batches = list(gdata.DataLoader(numbers(20), 1, batchify_fn=batchify, pin_memory=True, **workers))
    for number, batch in enumerate(batches):
        assert batch["pair"].values.tolist() == (np.arange(6).reshape(2, 3).T + number).tolist()
        assert (batch["pair"].text, batch["view"].tolist()) == ("é", [3, 1])
        batch["view"][:] = 0
    (batch,) = gdata.DataLoader([{"a": 1, "b": (0.5, True)}] * 2, 2, **workers)
    assert [array.dtype for array in (batch["a"], *batch["b"])] == [np.int64, np.float64, np.bool_]


def random_run(seed, with_globals=True, between=lambda: None, **workers):
    augment = transforms.Compose(
        [transforms.RandomResizedCrop(2), transforms.RandomColorJitter(0.5), transforms.RandomFlipLeftRight()]
    )
    picture = mx.nd.arange(192, dtype="uint8").reshape(8, 8, 3)

    def sample(index):
        time.sleep(os.urandom(1)[0] * 4e-6)
        others = (np.random.rand(), random.random()) if with_globals else ()
        return index, augment(picture), mx.nd.random.normal(), *others

    mx.random.seed(seed)
    loader = gdata.DataLoader(numbers(14, sample), 3, shuffle=True, **workers)
    return [[(between(), as_lists(batch))[1] for batch in loader] for _ in range(2)]


def test_a_seed_fixes_a_run_whatever_the_workers():
    expected = random_run(1)
    for workers in [{"num_workers": 1, "prefetch": 0}, {"num_workers": 3}, {"num_workers": 2, "prefetch": 9}]:
        assert random_run(1, **workers) == expected
    assert random_run(1, between=lambda: (mx.nd.random.uniform(), np.random.rand(), random.random())) == expected
    assert random_run(1, False, **THREADS) == random_run(1, False)
    other = random_run(2)
    for column in range(5):
        values = [str(batch[column]) for batches in expected + other for batch in batches if len(batch[0]) == 3]
        assert len(set(values)) >= len(values) - (column == 0)
    assert sorted(index for batch in expected[0] for index in batch[0]) == list(range(14))


def test_workers_compute_on_one_thread_each():
    for workers in (PROCESSES, THREADS):
        assert as_lists(gdata.DataLoader(numbers(2, lambda _: mx.num_threads()), 1, **workers)) == [[1], [1]]


@every_way
def test_loading_leaves_the_programs_own_draws_alone(workers):
    def draws(loader):
        for seed in (mx.random.seed, np.random.seed, random.seed):
            seed(5)
        return [(mx.nd.random.uniform().item(), np.random.randn(), random.random()) for _ in loader]

    dataset = numbers(4, lambda _: mx.nd.random.uniform() + (0 if workers is THREADS else np.random.randn()))
    assert draws(gdata.DataLoader(dataset, 1, True, **workers)) == draws(range(4))


def test_a_checkpoint_resumes_the_shuffling(tmp_path):
    net = mx.gluon.nn.Dense(1, in_units=1)
    net.initialize()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd")
    loader = gdata.DataLoader(numbers(20), 20, shuffle=True)
    first = as_lists(loader)
    trainer.save_checkpoint(tmp_path / "run")
    second = as_lists(loader)
    mx.random.seed(99)
    trainer.load_checkpoint(tmp_path / "run")
    assert as_lists(loader) == second != first


@every_way
def test_an_exception_comes_in_its_batchs_place(workers):
    batches = iter(gdata.DataLoader(numbers(9, lambda index: 1 / (index - 4)), 2, **workers))
    assert as_lists([next(batches), next(batches)]) == [[-1 / 4, -1 / 3], [-1 / 2, -1]]
    with pytest.raises(ZeroDivisionError) as caught:
        next(batches)
    assert workers is not PROCESSES or "1 / (index - 4)" in str(caught.value.__cause__)
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(gdata.DataLoader(numbers(3, lambda _: next(iter([]))), 2, **workers))


class TwoArguments(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def throw(exception):
    raise exception


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by signal 9"),
        (lambda: os._exit(0), "exited with status 0"),
        (lambda: sys.exit(3), "exited with status 3"),
        (lambda: throw(TwoArguments("this", "that")), "TwoArguments: this and that"),
        (lambda: throw(ValueError(threading.Lock())), "ValueError: <unlocked"),
    ],
)
def test_a_workers_end_reaches_the_caller(failure, message):
    loader = gdata.DataLoader(numbers(9, lambda index: failure() if index == 5 else index), 2, **PROCESSES)
    with pytest.raises(mx.Error, match=message):
        list(loader)


@pytest.mark.parametrize("workers", [PROCESSES, THREADS], ids=["processes", "threads"])
def test_a_worker_that_hangs_times_out(workers):
    released = threading.Event()
    with pytest.raises(TimeoutError, match=r"in 0\.05 s"):
        list(gdata.DataLoader(numbers(2, lambda _: released.wait(60)), 1, timeout=0.05, **workers))
    released.set()


def worker_ids():
    return {child.pid for child in multiprocessing.active_children()}


def test_workers_last_as_long_as_their_loader():
    loader = gdata.DataLoader(numbers(6, lambda _: os.getpid()), 1, shuffle=True, **PROCESSES)
    list(loader)
    kept = worker_ids()
    assert len(kept) == 2
    for batches in (loader, itertools.islice(loader, 6), loader):
        assert {batch.item() for batch in batches} <= kept == worker_ids()
    assert len(list(zip(loader, loader, strict=True))) == 6
    assert len(worker_ids()) == 2
    del loader, batches
    assert not worker_ids()


def test_the_next_pass_works_whatever_became_of_the_last(tmp_path):
    def sample(index):
        if index == 3 and (tmp_path / "raise").exists():
            raise KeyError(index)
        if index == 3 and (tmp_path / "exit").exists():
            os._exit(1)
        return index

    loader, expected = gdata.DataLoader(numbers(9, sample), 1, **PROCESSES), [[index] for index in range(9)]
    assert as_lists(loader) == expected
    for failure, kind in [("raise", KeyError), ("exit", mx.Error)]:
        (tmp_path / failure).touch()
        with pytest.raises(kind):
            list(loader)
        (tmp_path / failure).unlink()
        assert as_lists(loader) == expected
    next(iter(loader))
    assert as_lists(loader) == expected
    idle = multiprocessing.active_children()[0]
    idle.kill()
    idle.join()
    assert as_lists(loader) == expected


class Shift:
    def __init__(self):
        self.by, self.table = 0, np.zeros(1, int)

    def __call__(self, values):
        return mx.nd.array(values) + self.by + int(self.table[0])


@every_way
def test_a_pass_sees_what_was_changed_before_it(workers):
    values, offset, transform, batchify = list(range(200)), 0, Shift(), Shift()
    dataset = gdata.SimpleDataset(values).transform(lambda x: [x + offset]).transform_first(transform)
    loader = gdata.DataLoader(dataset, batch_sampler=[[0], [-1]], batchify_fn=lambda x: x[0], **workers)
    assert as_lists(loader) == [[0], [199]]
    transform.by = 1
    assert as_lists(loader) == [[1], [200]]
    offset = 2
    assert as_lists(loader) == [[3], [202]]
    values.append(500)
    assert as_lists(loader) == [[3], [503]]
    values.reverse()
    assert as_lists(loader) == [[503], [3]]
    steps = transforms.Compose([transform])
    loader = gdata.DataLoader(gdata.SimpleDataset([[0]]).transform(steps), 1, **workers)
    assert as_lists(loader) == [[[1]]]
    transform.by = 2
    assert as_lists(loader) == [[[2]]]
    steps.add(transforms.Compose([transform]))
    assert as_lists(loader) == [[[4]]]
    loader = gdata.DataLoader(range(2), 2, batchify_fn=batchify, **workers)
    assert as_lists(loader) == [[0, 1]]
    batchify.table[0] = 5
    assert as_lists(loader) == as_lists(pickle.loads(pickle.dumps(loader))) == [[5, 6]]


def test_workers_end_with_a_pass_that_is_abandoned():
    loader = gdata.DataLoader(numbers(4), batch_sampler=itertools.repeat([1, 2]), **PROCESSES)
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    first, second = iter(loader), iter(loader)
    assert as_lists([next(first), next(second)]) == [[1, 2]] * 2
    assert len(multiprocessing.active_children()) == 4
    del first
    assert len(multiprocessing.active_children()) == 2
    assert as_lists(itertools.islice(second, 20)) == [[1, 2]] * 20
    second.shutdown()
    assert len(list(Path("/proc/self/fd").iterdir())) <= descriptors


def test_a_forked_child_leaves_its_parents_workers_alone():
    batches = iter(gdata.DataLoader(numbers(30), 1, **PROCESSES))
    next(batches)

    def go_on():
        with pytest.raises(mx.Error, match="forked child"):
            next(batches)

    child = multiprocessing.get_context("fork").Process(target=go_on)
    child.start()
    child.join()
    assert child.exitcode == 0
    assert as_lists(batches) == [[index] for index in range(1, 30)]


def test_a_forked_child_has_workers_of_its_own():
    loader = gdata.DataLoader(numbers(2, lambda _: os.getppid()), 1, **PROCESSES)

    def check():
        assert as_lists(loader) == [[os.getpid()]] * 2

    check()
    kept, child = worker_ids(), multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join()
    check()
    assert (child.exitcode, worker_ids()) == (0, kept)


def test_workers_compute_after_the_parent_has_used_its_threads_and_its_device(ctx):
    square = mx.nd.ones((300, 300))
    with ctx, mx.autograd.record():
        assert (mx.nd.dot(square, square).as_in_context(ctx) + 1).max().item() == 301
        dataset = numbers(4, lambda index: mx.nd.dot(square, mx.nd.full((300, 300), index)).max())
        assert as_lists(gdata.DataLoader(dataset, 2, **PROCESSES)) == [[[0], [300]], [[600], [900]]]


PROGRAM = """
import multiprocessing, sys, time
from ndrt.gluon.data import DataLoader
idle = DataLoader(range(4), 1, num_workers=2)
list(idle)
batches = iter(DataLoader(range(10**6), 1, num_workers=2))
next(batches)
print(*(child.pid for child in multiprocessing.active_children()), flush=True)
try:
    while sys.argv[1] != "exit":
        next(batches)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize("end", ["exit", "interrupt", "kill"])
def test_workers_end_quietly_with_their_program(end):
    command = [sys.executable, "-c", "import signal; signal.signal(2, signal.default_int_handler)" + PROGRAM, end]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as program:
        workers = list(map(int, program.stdout.readline().split()))
        assert len(workers) == 4
        if end == "interrupt":
            time.sleep(0.2)
            for process in [*workers, program.pid]:
                os.kill(process, signal.SIGINT)
        elif end == "kill":
            program.kill()
        # The workers hold the pipes too, so these end only when they have.
        assert program.communicate(timeout=60) == ("interrupted\n" * (end == "interrupt"), "")


@every_way
def test_pinned_batches_have_the_context_of_their_device(workers):
    for number in (0, 1):
        (batch,) = gdata.DataLoader(np.arange(3), 3, pin_memory=True, pin_device_id=number, **workers)
        assert (batch.context, batch.tolist()) == (mx.cpu_pinned(number), [0, 1, 2])


@every_way
def test_batches_for_a_gpu_are_pinned(gpu, workers):
    def is_pinned(array):
        kind, address = ctypes.c_int(), ctypes.c_void_p(np.from_dlpack(array).ctypes.data)
        status = ctypes.CDLL("libcuda.so.1").cuPointerGetAttribute(ctypes.byref(kind), 2, address)
        return (status, kind.value) == (0, 1)

    values = np.arange(12 * 200_000, dtype=np.float32).reshape(12, -1)
    loader = gdata.DataLoader(gdata.ArrayDataset(values, np.arange(12)), 5, pin_memory=True, **workers)
    for _ in range(2):
        batches = list(loader)
        on_gpu = [x.as_in_context(mx.gpu()) for x, _ in batches]
        assert all(is_pinned(array) and array.context == mx.cpu() for batch in batches for array in batch)
        np.testing.assert_array_equal(mx.nd.concat(*on_gpu, dim=0).asnumpy(), values)
    assert not is_pinned(next(iter(gdata.DataLoader(values, 5, **workers))))


def test_a_worker_that_meets_an_array_on_a_gpu_says_why_it_cannot_use_it(gpu):
    values = mx.nd.ones((4, 2), mx.gpu())
    assert as_lists(gdata.DataLoader(values, 4, **THREADS)) == [[[1, 1]] * 4]
    with pytest.raises(mx.Error, match="fork"):
        list(gdata.DataLoader(values, 4, **PROCESSES))


@every_way
def test_single_elements_of_arrays_make_a_column_and_numbers_a_vector(workers):
    labels = mx.nd.array([1, 2, 3])
    for dataset in (labels, list(labels), gdata.SimpleDataset(labels).take(3), numbers(3, labels.__getitem__)):
        assert as_lists(list(gdata.DataLoader(dataset, 2, **workers))) == [[[1], [2]], [[3]]]
    assert as_lists(list(gdata.DataLoader(gdata.ArrayDataset(labels), 2, **workers))) == [[1, 2], [3]]
