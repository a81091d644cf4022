"""io.PrefetchingIter."""

import threading

import numpy as np
import pytest

import ndrt as mx


def counting(count, start=0):
    return mx.io.NDArrayIter(np.arange(count) + start, -np.arange(count), batch_size=2)


def test_batches_are_joined_and_a_reset_starts_again():
    both = mx.io.PrefetchingIter([counting(3), counting(3, 10)], rename_data=[{"data": "a"}, {"data": "b"}])
    assert (both.batch_size, both.provide_data) == (2, [("a", (2,)), ("b", (2,))])
    next(both)
    for _ in range(2):
        both.reset()
        found = [([x.tolist() for x in batch.data + batch.label], batch.pad) for batch in both]
        assert found == [([[0, 1], [10, 11], [0, -1], [0, -1]], 0), ([[2, 0], [12, 10], [-2, 0], [-2, 0]], 1)]
        assert not list(both)


@pytest.mark.parametrize("count", [3, 6])
def test_iterators_of_other_lengths_are_refused(count):
    with pytest.raises(ValueError, match="one length"):
        list(mx.io.PrefetchingIter([counting(4), counting(count)]))


def test_it_reads_ahead_and_an_error_reaches_the_caller():
    was_asked = threading.Event()

    class Failing(mx.io.DataIter):
        provide_data = (("data", (1,)),)

        def next(self):
            was_asked.set()
            raise KeyError("no such sample")

    batches = mx.io.PrefetchingIter(Failing())
    assert was_asked.wait(60)
    with pytest.raises(KeyError, match="no such sample"):
        next(batches)
