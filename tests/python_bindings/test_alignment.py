"""Alignment of long labels, wildcards, and spans of tokens and words."""

import itertools
import math

import numpy as np
import pytest

import ndrt as mx
from ndrt import nd


def best_path(scores, label):
    """Viterbi's method with every back-pointer, in float64. The blank is 0, and a tie goes to the shortest move."""
    classes = np.zeros(2 * len(label) + 1, int)
    classes[1::2] = label
    skip = np.where(classes != np.append([0, 0], classes)[:-2], 0, -math.inf)
    states = np.full(len(classes) + 2, -math.inf)
    states[2] = 0
    moves = []
    for row in scores.astype(np.float64):
        stay, step, jump = states[2:], states[1:-1], states[:-2] + skip
        near = np.maximum(stay, step)
        moves.append(np.where(jump > near, np.int8(2), step > stay))
        states[2:] = np.maximum(near, jump) + row[classes]
    if max(states[-2:]) == -math.inf:
        return [-1] * len(scores)
    state, path = len(classes) - 1 - int(states[-2] >= states[-1]), []
    for move in reversed(moves):
        path.append(classes[state])
        state -= int(move[state])
    return path[::-1]


def random_batch(frames, samples, classes, length, levels=None):
    """With few levels, most choices are ties."""
    random = np.random.default_rng(frames + length)
    shape = (frames, samples, classes)
    data = -random.integers(0, levels, shape) / 4 if levels else random.normal(size=shape)
    return data.astype(np.float32), random.integers(1, classes, (samples, length))


@pytest.mark.parametrize("levels", [1, 3, None])
@pytest.mark.parametrize(
    ("frames", "classes", "length"),
    [(9, 4, 3), (128, 5, 400), (129, 5, 400), (513, 9, 382), (512, 9, 383), (700, 600, 450), (2521, 29, 2047),
     (2521, 29, 2048), (4100, 29, 3300)],
)  # fmt: skip
def test_the_path_is_that_of_a_full_table_ties_included(ctx, frames, classes, length, levels):
    data, labels = random_batch(frames, 4, classes, length, levels)
    used = [frames, frames - 1, frames // 2, min(frames, 504)]
    lengths = [length, length // 3, length, min(length, frames // 9)]
    paths = nd.ctc_align(nd.array(data, ctx), labels, used, lengths, log_probs=True)[0].asnumpy()
    for n in range(4):
        expected = best_path(data[: used[n], n], labels[n, : lengths[n]])
        assert paths[n].tolist() == expected + [-1] * (frames - used[n])


@pytest.mark.parametrize("spare", [-1, 0, 1, 5])
def test_a_long_label_that_barely_fits(ctx, spare):
    labels = np.random.default_rng(0).integers(1, 9, 2200)
    frames = len(labels) + int((labels[1:] == labels[:-1]).sum()) + spare
    data = random_batch(frames, 1, 9, 0, 3)[0]
    path = nd.ctc_align(nd.array(data, ctx), labels[None], log_probs=True)[0].tolist()[0]
    assert path == best_path(data[:, 0], labels)
    assert (path[0] < 0) == (spare < 0)


def test_segments_of_several_sweeps_on_any_number_of_threads():
    data, labels = random_batch(36_001, 1, 7, 390, 4)
    assert nd.ctc_align(nd.array(data), labels, log_probs=True)[0].tolist() == [best_path(data[:, 0], labels[0])]
    data, labels = random_batch(12_000, 1, 7, 9_000, 4)
    threads, paths = mx.num_threads(), []
    try:
        for count in (1, 3):
            mx.set_num_threads(count)
            paths.append(nd.ctc_align(nd.array(data), labels)[0].tolist())
    finally:
        mx.set_num_threads(threads)
    assert paths[0] == paths[1]
    assert min(paths[0][0]) == 0


def test_a_gpu_walks_a_segment_that_is_wider_than_a_block(gpu):
    data, labels = random_batch(570_000, 1, 7, 2300, 4)
    # The label is said in the last but one segment, whose path then crosses from block to block.
    data[:567_000, :, 1:] -= 9
    data[567_000:, :, 0] -= 9
    on_gpu, on_cpu = (nd.ctc_align(nd.array(data, mx.Context(name)), labels, log_probs=True) for name in (gpu, "cpu"))
    assert np.array_equal(on_gpu[0].asnumpy(), on_cpu[0].asnumpy())
    assert np.array_equal(on_gpu[2].asnumpy(), on_cpu[2].asnumpy())


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_long_logits_of_any_type_and_strides_with_masks_and_nan(ctx, dtype):
    data, labels = random_batch(2700, 3, 29, 2100, 16)
    data[::7, :, 3] = -math.inf
    data[2000, 1, 5] = math.nan
    strided = nd.array(data.T[::-1].copy(), ctx).astype(dtype)[::-1].T
    path, _, spans, _, score = (x.asnumpy() for x in nd.ctc_align(strided, labels))
    for n in (0, 2):
        assert path[n].tolist() == best_path(data[:, n] - data[:, n].max(1, keepdims=True), labels[n])
        assert np.array_equal(path[n, spans[n, :, 0]], labels[n])
    assert np.isnan(score).tolist() == [False, True, False]


def test_memory_grows_with_the_label_and_not_with_its_square(ctx):
    data, labels = random_batch(36_000, 1, 5, 6000)
    data = nd.array(data, ctx)
    mx.context.reset_peak_memory(ctx)
    before = mx.context.memory_stats(ctx).in_use
    assert nd.ctc_align(data, labels)[4].item() > -math.inf
    assert mx.context.memory_stats(ctx).peak_in_use - before < 4600 * 6000 + 2e6


@pytest.mark.parametrize(("frames", "classes", "length"), [(30, 5, 8), (30, 50, 8), (2700, 9, 2100), (600, 700, 400)])
def test_a_wildcard_is_a_class_of_probability_one(ctx, frames, classes, length):
    data, labels = random_batch(frames, 2, classes, length)
    data = data.astype(np.float64)
    log_probs = data - np.logaddexp.reduce(data, axis=2, keepdims=True)
    labels[:, [0, 3, 4, -1]] = classes
    with_star = np.concatenate([log_probs, np.zeros((frames, 2, 1))], axis=2)
    expected = nd.ctc_align(nd.array(with_star, ctx, "float64"), labels, log_probs=True)
    found = nd.ctc_align(nd.array(log_probs, ctx, "float64"), labels, log_probs=True, wildcard=classes)
    assert [x.tolist() for x in found] == [x.tolist() for x in expected]
    with_star[:, :, -1] = -5  # Its own column is not looked at.
    found = nd.ctc_align(nd.array(with_star, ctx, "float64"), labels, log_probs=True, wildcard=classes)
    assert found[0].tolist() == expected[0].tolist()
    from_logits = nd.ctc_align(nd.array(data, ctx, "float64"), labels, wildcard=classes)
    np.testing.assert_allclose(from_logits[4].asnumpy(), expected[4].asnumpy(), rtol=1e-12)


def test_mistakes_with_a_wildcard_are_named(ctx):
    data = nd.zeros((4, 1, 3), ctx)
    for labels, wildcard, cause in [(1, 4, "from 0 to 3"), (1, -1, "from 0 to 3"), (1, 0, "is the blank"),
                                    (3, None, "label 3"), (3, 2, "label 3"), (4, 3, "label 4")]:  # fmt: skip
        with pytest.raises(ValueError, match=cause):
            nd.ctc_align(data, [[labels]], wildcard=wildcard)
    assert nd.ctc_align(data, [[3]], blank_label="last", wildcard=3)[0].tolist() == [[3] * 4]
    assert nd.ctc_align(data - math.inf, [[3]], wildcard=3)[4].item() == -math.inf


def runs_of(path, scores, blank):
    runs = [list(frames) for _, frames in itertools.groupby(range(len(path)), lambda frame: path[frame])]
    return [(path[r[0]], r[0], r[-1] + 1, np.mean(scores[r])) for r in runs if path[r[0]] not in (blank, -1)]


def assert_tokens(results, expected, padding):
    labels, lengths, spans, scores = (x.asnumpy() for x in results)
    assert lengths.tolist() == [len(runs) for runs in expected]
    for n, runs in enumerate(expected):
        padded = runs + [(padding, -1, -1, 0)] * (labels.shape[1] - len(runs))
        np.testing.assert_allclose(np.column_stack([labels[n], spans[n], scores[n]]), padded, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("options", "blank", "padding"), [({}, 0, 0), ({"blank": 2}, 2, -1)])
def test_greedy_decoding_gives_times_and_mean_probabilities(ctx, dtype, options, blank, padding):
    logits = (random_batch(600, 3, 3, 0)[0] + 100).astype(dtype)
    best, used = logits.argmax(2).T, [600, 256, 0]
    highest = (1 / np.exp(logits - logits.max(2, keepdims=True).astype(np.float64)).sum(2)).T
    expected = [runs_of(best[n, : used[n]], highest[n], blank) for n in range(3)]
    data = nd.array(logits, ctx, dtype)
    assert_tokens(nd.ctc_greedy_decode(data, used, times=True, **options), expected, padding)
    halved = data.astype("float64").log_softmax(axis=2) - math.log(2)
    expected = [[(*run[:3], run[3] / 2) for run in runs] for runs in expected]
    assert_tokens(nd.ctc_greedy_decode(halved, used, times=True, log_probs=True, **options), expected, padding)
    assert nd.ctc_greedy_decode(data[:0], times=True)[2].shape == (3, 0, 2)


def test_merging_a_path_gives_back_its_labels_and_spans(ctx):
    data, labels = random_batch(30, 3, 4, 9)
    path, frame_scores, spans, label_scores, _ = nd.ctc_align(nd.array(data, ctx), labels, [30, 22, 2])
    merged = nd.ctc_merge_tokens(path, frame_scores.exp())
    assert_tokens(
        merged, [runs_of(p, np.exp(s), 0) for p, s in zip(path.asnumpy(), frame_scores.asnumpy(), strict=True)], 0
    )
    assert merged[2][:, :9].tolist() == spans.tolist()
    np.testing.assert_allclose(merged[3][:, :9].asnumpy(), label_scores.asnumpy(), rtol=1e-5)
    with pytest.raises(ValueError, match=r"class 0\.5 of sample 0, at frame 1"):
        nd.ctc_merge_tokens(nd.array([[1, 0.5]], ctx), nd.ones((1, 2), ctx))[0].asnumpy()
    with pytest.raises(ValueError, match="of one shape"):
        nd.ctc_merge_tokens(path, frame_scores[:, 1:])


def test_words_end_at_separators_and_before_starts(ctx):
    labels = nd.array([[1, 2, 3, 1, 1, 4, 2], [2, 2, 0, 0, 0, 0, 0]], ctx)
    spans = nd.array([[[0, 1], [1, 4], [5, 6], [6, 7], [8, 9], [9, 10], [12, 13]], [[-1, -1]] * 7], ctx)
    scores = nd.array([[0, 0.5, 1, 0, 0, 0.25, 0.75], [0] * 7], ctx)

    def words(*starts, **options):
        positions, lengths, frames, means = (
            x.tolist() for x in nd.ctc_merge_words(labels, spans, scores, *starts, **options)
        )
        found = list(zip(positions[0], frames[0], means[0], strict=True))
        assert (lengths[1], found[lengths[0] :]) == (0, [([-1, -1], [-1, -1], 0)] * (7 - lengths[0]))
        return found[: lengths[0]]

    assert words(separator=1) == [([1, 3], [1, 6], 0.625), ([5, 7], [9, 13], 0.5)]
    assert words(labels == 2, separator=1) == [
        ([1, 3], [1, 6], 0.625),
        ([5, 6], [9, 10], 0.25),
        ([6, 7], [12, 13], 0.75),
    ]
    assert [word[0] for word in words(labels == 3)] == [[0, 2], [2, 7]]
    with pytest.raises(ValueError, match="separator"):
        words()
    with pytest.raises(ValueError, match="word_starts of the labels' shape"):
        words(labels[:1])
