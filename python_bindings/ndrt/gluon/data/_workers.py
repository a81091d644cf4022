"""The processes or threads that make batches. `submit` asks for a batch, and `take` waits for the oldest."""

import collections
import concurrent.futures
import contextlib
import gc
import mmap
import multiprocessing
import os
import pickle
import select
import signal
import struct
import time
import traceback
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ... import _batch_random, _core, autograd, error
from ..._core import Context, NDArray
from ._batching import BatchMaker
from ._transport import Allocate, Slot

# A pipe passes so few bytes on in one piece, however many processes write and read.
_NUMBER = struct.Struct("q")
# How long a worker may take to finish its batch, and to let go of any lock, before it is killed.
_GRACE_SECONDS = 1


class WorkerTimeout(error.Error, TimeoutError, multiprocessing.TimeoutError):
    """No batch came in time."""


class WorkerTraceback(Exception):
    """The cause of an exception that was raised in another process: where that was."""


class _Failure(NamedTuple):
    pickled: bytes
    text: str

    @staticmethod
    def of(exception: Exception) -> "_Failure":
        text = "".join(traceback.format_exception(exception))
        with contextlib.suppress(Exception):
            return _Failure(pickle.dumps(exception), text)
        return _Failure(b"", text)

    def exception(self) -> Exception:
        try:
            exception: Exception = pickle.loads(self.pickled)
        except Exception:
            return error.Error(f"a DataLoader's worker failed:\n{self.text}")
        exception.__cause__ = WorkerTraceback(f"in a DataLoader's worker\n{self.text}")
        return exception


def _wait(timeout: float, attempt: Callable[[float], bool]) -> None:
    """In short steps that are counted, so that time spent stopped, as after Ctrl-Z, is not."""
    left = timeout
    while not attempt(min(left, 1)):
        left -= 1
        if left <= 0:
            raise WorkerTimeout(f"no batch came from the DataLoader's workers in {timeout} s; give it a longer timeout")


class Threads:
    def __init__(self, make: BatchMaker, count: int, finish: Callable[[Any], Any]) -> None:
        self._make = lambda seed, indices: finish(make(seed, indices))
        self._pool = concurrent.futures.ThreadPoolExecutor(count, "DataLoader", _core.data.make_thread_serial)
        self._pending: collections.deque[concurrent.futures.Future[Any]] = collections.deque()

    def submit(self, seed: int, indices: Sequence[Any]) -> None:
        self._pending.append(self._pool.submit(self._make, seed, indices))

    def take(self, timeout: float) -> Any:
        _wait(timeout, lambda seconds: bool(concurrent.futures.wait([self._pending[0]], seconds).done))
        return self._pending.popleft().result()

    def close(self) -> None:
        self._pool.shutdown(wait=not self._pending, cancel_futures=True)


# The ends that tasks are written to. No child keeps one, so its pipe ends, and its workers do, if the parent dies.
_task_writers: set[int] = set()


def _close_task_writers() -> None:
    while _task_writers:
        os.close(_task_writers.pop())


os.register_at_fork(after_in_child=_close_task_writers)


def _end(processes: list[Any], stop: mmap.mmap, tasks: int) -> None:
    try:
        stop[0] = 1
        for _ in processes:
            os.write(tasks, _NUMBER.pack(-1))
        deadline = time.monotonic() + _GRACE_SECONDS
        for process in processes:
            process.join(max(deadline - time.monotonic(), 0))
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()
            process.close()


def _close_in(owner: int, resources: contextlib.ExitStack) -> None:
    """A forked child has a copy of every loader, whose workers are not its own."""
    if os.getpid() == owner:
        resources.close()


def _on_cpu(shape: tuple[int, ...], dtype: str) -> NDArray:
    return _core.empty(shape, Context("cpu"), dtype)


class Processes:
    """Forked, so they have a copy of the dataset without pickling it. Whichever is free takes the next batch.

    A batch's seed and indices, and then the batch, lie in a slot. Only its number goes through a pipe, so no write
    blocks.
    """

    def __init__(self, make: BatchMaker, count: int, in_flight: int, allocate: Allocate | None) -> None:
        self._make, self._allocate, self._owner = make, allocate or _on_cpu, os.getpid()
        self._count, self._submitted, self._taken = min(count, in_flight), 0, 0
        self._done: set[int] = set()
        self._processes: list[Any] = []
        resources = contextlib.ExitStack()
        self.close = weakref.finalize(self, _close_in, self._owner, resources)
        try:
            self._open(resources, in_flight)
        except BaseException:
            self.close()
            raise

    def _open(self, resources: contextlib.ExitStack, in_flight: int) -> None:
        def pipe() -> tuple[int, int]:
            ends = os.pipe()
            for end in ends:
                resources.callback(os.close, end)
            return ends

        self._slots = [resources.enter_context(contextlib.closing(Slot())) for _ in range(in_flight)]
        (self._tasks_out, self._tasks_in), (self._replies_out, self._replies_in) = pipe(), pipe()
        _task_writers.add(self._tasks_in)
        resources.callback(_task_writers.discard, self._tasks_in)
        self._stop = resources.enter_context(mmap.mmap(-1, 1))
        resources.callback(_end, self._processes, self._stop, self._tasks_in)
        self._poll = select.poll()
        self._poll.register(self._replies_out, select.POLLIN)

    def _fork(self) -> None:
        # A child must not see Ctrl-C before it ignores it. On a stream of their own, the forks are not counted, so
        # the seeds of later passes do not depend on their number.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with _batch_random.own_stream(0):
                process = multiprocessing.get_context("fork").Process(target=self._serve, args=(mask,), daemon=True)
                process.start()
                self._processes.append(process)
                self._poll.register(process.sentinel, select.POLLIN)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _serve(self, mask: set[Any]) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        # The parent's objects are not the child's to finalise, and visiting them would copy their pages.
        gc.freeze()
        _core.set_num_threads(1)
        self._make.enter_worker()
        with Context("cpu"), autograd.pause():
            while (message := os.read(self._tasks_out, _NUMBER.size)) and not self._stop[0]:
                (number,) = _NUMBER.unpack(message)
                slot = self._slots[number % len(self._slots)]
                try:
                    slot.put(self._make(*slot.get(_on_cpu)))
                except Exception as exception:
                    slot.put(_Failure.of(exception))
                os.write(self._replies_in, message)

    def restart(self) -> bool:
        """Begins another pass, once every batch has been taken. False if they are a parent's, or one has died."""
        self._submitted = self._taken = 0
        return os.getpid() == self._owner and self.close.alive and not self._poll.poll(0)

    def submit(self, seed: int, indices: Sequence[Any]) -> None:
        self._check_owner()
        self._slots[self._submitted % len(self._slots)].put((seed, indices))
        os.write(self._tasks_in, _NUMBER.pack(self._submitted))
        self._submitted += 1

    def _check_owner(self) -> None:
        if os.getpid() != self._owner:
            raise error.Error("a forked child cannot go on with its parent's pass over a DataLoader; start a new one")
        if not self.close.alive:
            raise error.Error("the DataLoader's workers have been stopped, since Python is exiting")

    def _receive(self, seconds: float) -> bool:
        """Whether the oldest batch came in that time."""
        deadline = time.monotonic() + seconds
        while self._taken not in self._done:
            ready = {file for file, _ in self._poll.poll(1e3 * max(deadline - time.monotonic(), 0))}
            if not ready:
                return False
            if self._replies_out in ready:
                replies = os.read(self._replies_out, _NUMBER.size * len(self._slots))
                self._done.update(number for (number,) in _NUMBER.iter_unpack(replies))
            for process in self._processes:
                if process.sentinel in ready:
                    process.join()
                    raise error.Error(f"a DataLoader's worker, process {process.pid}, {_fate(process.exitcode)}")
        return True

    def take(self, timeout: float) -> Any:
        self._check_owner()
        # All now, so that they have the same dataset. The first are at work while the rest are forked.
        while len(self._processes) < self._count:
            self._fork()
        _wait(timeout, self._receive)
        self._done.remove(self._taken)
        batch = self._slots[self._taken % len(self._slots)].get(self._allocate)
        self._taken += 1
        if isinstance(batch, _Failure):
            raise batch.exception()
        return batch


def _fate(code: int | None) -> str:
    if code is None or code >= 0:
        return f"exited with status {code}"
    hint = ", as happens when memory runs out" if -code == signal.SIGKILL else ""
    return f"was killed by signal {-code} ({signal.strsignal(-code)}){hint}"
