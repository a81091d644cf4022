"""Worker processes between two passes, and whether their copy of the dataset is out of date."""

import collections
import contextlib
import gc
import hashlib
import itertools
import pickle
import types
from typing import Any

from ._batching import Batchify
from ._workers import Processes

# These bound the time that a pass spends on looking, whatever the dataset's size.
_MOST_ENTRIES, _MOST_PARTS = 100, 5000
_CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque)


def _parts_of(whole: Any) -> list[Any]:
    """What it refers to, but for modules, classes and globals, which lead to the whole program."""
    kind = type(whole)
    if kind in _CONTAINERS:
        return [len(whole), *itertools.islice(whole.values() if kind is dict else whole, _MOST_ENTRIES)]
    if kind is types.FunctionType:
        return [whole.__closure__]
    return [] if issubclass(kind, type | types.ModuleType | IdleWorkers) else gc.get_referents(whole)


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in (int, float, str) and a == b)


class Snapshot:
    """Enough of a dataset to notice that an attribute was set or a list resized, and all of a batchify_fn."""

    def __init__(self, dataset: Any, batchify: Batchify) -> None:
        self._parts, seen = [dataset, batchify], set()
        for part in itertools.islice(self._parts, _MOST_PARTS):
            if id(part) not in seen:
                seen.add(id(part))
                self._parts += _parts_of(part)[:_MOST_PARTS]
        # MXNet pickles a batchify_fn for each batch, so scripts may count on any change to one being seen.
        digest = hashlib.sha256()
        with contextlib.suppress(Exception):
            pickle.dump(batchify, types.SimpleNamespace(write=digest.update), protocol=4)
        self._digest = digest.digest()

    def matches(self, other: "Snapshot") -> bool:
        is_alike = (self._digest, len(self._parts)) == (other._digest, len(other._parts))
        return is_alike and all(map(_is_same, self._parts, other._parts))


class IdleWorkers:
    """A loader's one spare set. A pass takes it away, so that passes at the same time never share workers."""

    def __init__(self) -> None:
        # Its `append` and `pop` are atomic, and workers that are pushed out end, as all do when they are dropped.
        self._kept: collections.deque[tuple[Processes, Snapshot]] = collections.deque(maxlen=1)

    def __reduce__(self) -> tuple[Any, ...]:
        return IdleWorkers, ()

    def keep(self, workers: Processes, forked_at: Snapshot) -> None:
        self._kept.append((workers, forked_at))

    def take(self, now: Snapshot) -> Processes | None:
        try:
            workers, forked_at = self._kept.pop()
        except IndexError:
            return None
        if forked_at.matches(now) and workers.restart():
            return workers
        workers.close()
        return None
