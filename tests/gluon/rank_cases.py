"""What each rank does in test_distributed.py: `rank_cases.py DEVICE FOLDER CASE...`."""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from training_tools import Model, give_gradients, make_parameters, values

import ndrt as mx
from ndrt import distributed, gluon

CTX = mx.Context(sys.argv[1])
FOLDER = Path(sys.argv[2])
RANK = int(os.environ["PMIX_RANK"])
SIZE = int(os.environ.get("OMPI_COMM_WORLD_SIZE") or os.environ["SLURM_STEP_NUM_TASKS"])


def report(text):
    with (FOLDER / f"rank{RANK}").open("a") as file:
        print(text, file=file)


def arrays_are_summed_and_broadcast():
    assert (distributed.rank(), distributed.size(), distributed.local_rank()) == (RANK, SIZE, RANK)
    dtypes = ["float32", "float64", "float16", "bfloat16", "int8", "uint8", "int16", "int32", "int64", "uint64"]

    def make(factor):
        small = [mx.nd.arange(6, ctx=CTX).reshape(2, 3) * factor for _ in dtypes]
        # The large one starts in one bucket, fills another, and ends in a third.
        large = mx.nd.arange(9_000_000, ctx=CTX) % 1001 * factor
        others = [large, mx.nd.zeros((0, 2), CTX), (small[0] + 0).T[::-1], small[0].copyto(mx.cpu())]
        return [array.astype(dtype) for array, dtype in zip(small, dtypes, strict=True)] + others

    def check(arrays, factor):
        for got, expected in zip(arrays, make(factor), strict=True):
            assert np.array_equal(values(got), values(expected))

    arrays = make(RANK + 1)
    distributed.allreduce(arrays)
    check(arrays, SIZE * (SIZE + 1) // 2)
    arrays = make(RANK + 1)
    distributed.broadcast(arrays, root=SIZE - 1)
    check(arrays, SIZE)
    distributed.barrier()


def each_rank_has_a_host_to_itself():
    def bytes_received():
        return int(Path("/proc/net/dev").read_text().partition("wire:")[2].split()[0])

    assert (distributed.rank(), distributed.size(), distributed.local_rank()) == (RANK, SIZE, 0)
    before = bytes_received()
    distributed.barrier()
    total = mx.nd.ones(1_000_000, CTX)
    distributed.allreduce(total)
    assert np.all(values(total) == SIZE)
    assert bytes_received() - before >= 4_000_000


def the_ranks_match_one_process_on_the_whole_batch():
    batches = np.random.default_rng(0).normal(size=(6, 9, 5))

    def train(seed, share, kvstore):
        mx.random.seed(seed)
        model = Model(CTX)
        trainer = gluon.Trainer(model.params, "sgd", {"learning_rate": 0.05, "momentum": 0.9}, kvstore)
        for batch in batches:
            model.backward(mx.nd.array(share(batch), CTX))
            trainer.step(len(share(batch)))
        return model.weights()

    # Each rank starts from other weights, and their shares of a batch differ in size.
    together = train(RANK, lambda batch: batch[RANK::SIZE], "device")
    np.testing.assert_allclose(together, train(0, lambda batch: batch, None), atol=1e-5)
    first = mx.nd.array(together, dtype="float64")
    distributed.broadcast(first)
    assert values(first).tobytes() == together.tobytes()


def a_resumed_run_has_the_same_bits():
    mx.random.seed(RANK)
    model = Model(CTX, dtype="bfloat16")
    trainer = gluon.Trainer(model.params, "adam", {"learning_rate": 0.05, "multi_precision": True})
    model.train(trainer, 3)
    trainer.save_checkpoint(FOLDER / "run")
    expected = model.train(trainer, 3)
    model = Model(CTX, dtype="bfloat16")
    trainer = gluon.Trainer(model.params, "adam")
    trainer.load_checkpoint(FOLDER / "run")
    assert model.train(trainer, 3).tobytes() == expected.tobytes()


def other_rules_keep_the_ranks_alike():
    batches = np.random.default_rng(0).normal(size=(3, 9, 5))

    def train(rule, share, kvstore):
        mx.random.seed(0)
        model = Model(CTX)
        trainer = gluon.Trainer(model.params, rule, {"learning_rate": 0.01}, kvstore)
        mx.random.seed(RANK)
        for batch in batches:
            model.backward(mx.nd.array(share(batch), CTX))
            trainer.step(len(share(batch)))
        return model.weights()

    for rule in ["lamb", "nadam", "dcasgd", "sgld"]:
        together = train(rule, lambda batch: batch[RANK::SIZE], "device")
        first = mx.nd.array(together, dtype="float64")
        distributed.broadcast(first)
        assert values(first).tobytes() == together.tobytes()
        if rule != "sgld" or RANK == 0:
            np.testing.assert_allclose(together, train(rule, lambda batch: batch, None), atol=1e-5)


def steps():
    model = Model(CTX)
    trainer = gluon.Trainer(model.params, "adam", {"lr_scheduler": mx.lr_scheduler.CosineScheduler(99)})
    for _ in range(int(os.environ["STEPS"])):
        model.backward(mx.nd.ones((1 + RANK, 5), CTX))
        trainer.step(1 + RANK)


def ranks_may_have_fresh_gradients_of_different_parameters():
    params = make_parameters([(1,)] * SIZE, CTX)
    trainer = gluon.Trainer(params, "sgd", {"learning_rate": SIZE})
    before = np.array([values(p.data()) for p in params])
    give_gradients([params[RANK]], [[1 + RANK]])
    trainer.step(1, ignore_stale_grad=True)
    np.testing.assert_allclose((before - [values(p.data()) for p in params]).ravel(), range(1, SIZE + 1), rtol=1e-6)


def nccl_is_loaded():
    assert "libnccl" in Path("/proc/self/maps").read_text()


def differences_are_errors_on_every_rank():
    with pytest.raises(ValueError, match=r'rank 0 has parameter "p0" \(shape \(2,\).*rank 1 has .*shape \(3,\)'):
        gluon.Trainer(make_parameters([(2 + RANK,)], CTX), "sgd")
    with pytest.raises(ValueError, match='rank 0 has nothing more, rank 1 has parameter "p1"'):
        gluon.Trainer(make_parameters([(2,)] * (1 + RANK), CTX), "sgd")
    with pytest.raises(ValueError, match="rank 0 has learning_rate 1, rank 1 has learning_rate 2"):
        gluon.Trainer(make_parameters([(2,)], CTX), "sgd", {"learning_rate": 1 + RANK})
    with pytest.raises(ValueError, match="rank 0 has a call to barrier, rank 1 has a call to allreduce"):
        distributed.allreduce(mx.nd.ones(1)) if RANK else distributed.barrier()
    with pytest.raises(mx.Error, match="expected a root from 0 to 1, got 2"):
        distributed.broadcast(mx.nd.ones(1), 2 * RANK)
    with pytest.raises(mx.Error, match="allreduce: arrays 0 and 1 share memory"):
        distributed.allreduce([x := mx.nd.ones(1), x if RANK else x.copy()])


def a_failure_on_one_rank_reaches_all_and_training_goes_on():
    params = make_parameters([(1,), (1,)], CTX)
    trainer = gluon.Trainer(params, "sgd", {"learning_rate": 1})
    for p in params:
        p.set_data([10 * RANK])
    give_gradients(params[: 1 + RANK], [np.ones(1)] * (1 + RANK))
    with pytest.raises(mx.Error, match=("rank 0 failed: " if RANK else "^") + "step: no backward .* 'p1'"):
        trainer.step(1)
    trainer.step(1, ignore_stale_grad=True)
    assert [values(p.data())[0] for p in params] == [-1, -0.5]

    # One rank's schedule fails while the update is being planned.
    rates = iter([1, -1 if RANK else 1])
    trainer.optimizer.lr_scheduler = lambda update: next(rates, 1)
    give_gradients(params, [np.ones(1)] * 2)
    with pytest.raises(mx.Error, match="learning rate of -1"):
        trainer.update(1)
    trainer.step(1)
    assert [values(p.data())[0] for p in params] == [-2, -1.5]

    with pytest.raises(mx.Error, match="nowhere"):
        trainer.save_checkpoint(FOLDER / "nowhere" / "run")
    trainer.save_checkpoint(FOLDER / "run0")
    params[0].set_data([7])
    with pytest.raises(mx.Error, match="run1"):
        trainer.load_checkpoint(FOLDER / f"run{RANK}")
    assert values(params[0].data()) == [7]


def children_do_not_take_a_ranks_place():
    distributed.barrier()
    code = "import ndrt; print(ndrt.distributed.size())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"
    if (child := os.fork()) == 0:
        with pytest.raises(mx.Error, match="is a fork of rank"):
            distributed.barrier()
        ctypes.CDLL(None).exit(0)
    assert os.waitpid(child, 0)[1] == 0
    distributed.barrier()


def report_two_barriers():
    for _ in range(2):
        try:
            distributed.barrier()
        except mx.Error as error:
            report(error)


def a_save_from_one_ranks_schedule_fails_on_all_and_leaves_them_in_step():
    params = make_parameters([(2,)], CTX)
    trainer = gluon.Trainer(params, "sgd")
    trainer.optimizer.lr_scheduler = lambda _: (RANK == 0 and trainer.save_checkpoint(FOLDER / "early")) or 1
    give_gradients(params, [np.ones(2)])
    with pytest.raises(mx.Error, match="save_checkpoint: it needs all ranks"):
        trainer.step(1)
    trainer.optimizer.lr_scheduler = None
    trainer.step(1)
    assert trainer.optimizer.num_update == 1


def rank_0_outlives(leave):
    distributed.barrier()
    if RANK == 1:
        leave()
    report_two_barriers()


def one_exits():
    rank_0_outlives(sys.exit)


def one_raises():
    rank_0_outlives(lambda: 1 / 0)


def one_is_killed():
    rank_0_outlives(lambda: os.kill(os.getpid(), 9))


def one_fails_before_it_joins():
    sys.exit(3) if RANK == 1 else distributed.barrier()


def one_exits_before_it_joins():
    if RANK == 1:
        (FOLDER / "gone").touch()
        os._exit(0)
    # mpirun ends the job itself if it sees that exit after another rank has started MPI.
    while not (FOLDER / "gone").exists():
        time.sleep(0.1)
    time.sleep(2)
    distributed.set_timeout(0.5)
    report_two_barriers()


def one_is_stuck():
    distributed.barrier()
    distributed.set_timeout(0.5 if RANK == 0 else 600)
    rank_0_outlives(lambda: time.sleep(600))


def the_program_owns_mpi():
    mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
    assert mpi.MPI_Init(None, None) == 0
    rank_0_outlives(lambda: sys.exit(mpi.MPI_Finalize()))
    assert mpi.MPI_Finalize() == 0


def nccl_is_missing():
    with pytest.raises(mx.error.DeviceError, match=r"need NCCL 2\.13 or later.*pip install"):
        distributed.allreduce(mx.nd.ones(1, CTX))
    distributed.allreduce(mx.nd.ones(1, mx.cpu()))


def two_ranks_cannot_share_a_gpu():
    with pytest.raises(mx.error.DeviceError, match=r"(?s)NCCL failed.*a GPU of its own"):
        distributed.allreduce(mx.nd.ones(1, CTX))
    distributed.barrier()


def a_rank_that_drew_other_deferred_weights_is_left_out_of_the_first_step():
    def first_step(seed, kvstore, x, in_two_calls=False):
        net = gluon.nn.Dense(1, use_bias=False, prefix="net_")
        net.initialize(ctx=CTX)
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1}, kvstore)
        mx.random.seed(seed)
        with mx.autograd.record():
            loss = net(mx.nd.array(x, CTX)) ** 2
        loss.backward()
        if in_two_calls:
            trainer.allreduce_grads()
        (trainer.update if in_two_calls else trainer.step)(len(x))
        return values(net.weight.data())

    batches = [[1, rank + 2] for rank in range(SIZE)]
    for in_two_calls in False, True:
        found = [first_step(seed, "device", [batches[RANK]], in_two_calls) for seed in (RANK, 0)]
        np.testing.assert_allclose(found, [first_step(0, None, x) for x in (batches[:1], batches)], rtol=1e-5)


def looked_up_step(table, trainer, index):
    with mx.autograd.record():
        loss = mx.nd.take(table.data(), mx.nd.array([index], CTX)) ** 2
    loss.backward()
    trainer.step(1)


def a_bad_index_on_one_rank_skips_the_step_on_all():
    def train(*indices):
        (table,) = make_parameters([(4, 3)], CTX)
        trainer = gluon.Trainer([table], "adam", {"lr_scheduler": mx.lr_scheduler.CosineScheduler(9, base_lr=0.1)})
        for index in indices:
            looked_up_step(table, trainer, index)
            if index in (2, 99):
                with pytest.raises(mx.Error, match="index 99" if RANK else "another rank"):
                    table.grad().wait_to_read()
        return values(table.data()).tolist(), trainer.optimizer.num_update

    assert train(RANK, 99 if RANK else 2, 3) == train(RANK, 3)


def a_failure_of_nccl_ends_the_wait_and_keeps_the_weights():
    (table,) = make_parameters([(4, 3)], CTX)
    trainer = gluon.Trainer([table], "adam")
    looked_up_step(table, trainer, 0)
    before = values(table.data())
    distributed.barrier()
    (FOLDER / "broken").touch()
    looked_up_step(table, trainer, 1)
    with pytest.raises(mx.error.DeviceError, match=r"NCCL failed.*a rank has gone"):
        table.grad().asnumpy()
    assert np.array_equal(values(table.data()), before)
    with pytest.raises(mx.error.DeviceError, match="NCCL failed"):
        looked_up_step(table, trainer, 1)


for case in sys.argv[3:]:
    globals()[case]()
    report(case)
