"""The search against its definition."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from beam_reference import LN10, SmallModel, enumerate_paths, everything, prefix_search, speech_like, spell

import ndrt as mx
from ndrt import nd
from ndrt.decoding import BeamSearch, WordScorer

UNPRUNED = {"beam_width": 10**9, "beam_margin": math.inf, "token_floor": -math.inf, "n_best": 10**9}
LETTERS = ["_", " ", "a", "b"]
MORE_LETTERS = [*LETTERS, "c", "d", "e"]


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    return SmallModel(tmp_path_factory.mktemp("words"), ["a", "b", "ab", "aba", "bb"])


def logits_of(seed, frames, classes):
    return np.random.default_rng(seed).normal(size=(frames, classes)).astype(np.float32)


def assert_close(found, expected):
    assert [one.labels for one in found] == [one.labels for one in expected]
    assert [one.score for one in found] == pytest.approx([one.score for one in expected], abs=1e-3)


def test_equal_sequences_merge_by_sum(ctx):
    best, second = BeamSearch("_a").decode(nd.array(np.log([[0.6, 0.4]] * 2), ctx), n_best=5)
    assert (best.text, second.text) == ("a", "")
    assert (math.exp(best.score), math.exp(second.score)) == pytest.approx((0.64, 0.36))


@pytest.mark.parametrize(("frames", "classes", "blank"), [(0, 3, 0), (1, 1, 0), (4, 3, 1), (5, 4, 0), (7, 3, 2)])
def test_unpruned_search_is_enumeration_and_the_loss(ctx, frames, classes, blank):
    logits = nd.array(logits_of(frames, frames, classes), ctx)
    found = BeamSearch("abcd"[:classes], blank=blank).decode(logits, **UNPRUNED)
    expected = enumerate_paths(logits.asnumpy(), blank)
    assert [tuple(one.labels) for one in found] == sorted(expected, key=expected.get, reverse=True)
    assert {tuple(one.labels): one.score for one in found} == pytest.approx(expected, abs=1e-5)
    labels = nd.array([one.labels + [-1] * (frames + 1 - len(one.labels)) for one in found], ctx)
    losses = nd.ctc_loss(nd.stack(*[logits] * len(found), axis=1), labels, blank=blank)
    np.testing.assert_allclose([one.ctc_score for one in found], -losses.asnumpy(), atol=1e-5)


@pytest.mark.parametrize(
    ("width", "margin", "floor"), [(1, 10, -5), (3, 50, -50), (8, 3, -4), (33, 9, -9), (150, 12, -50), (5, 10, 0)]
)
def test_pruning_follows_its_three_rules(ctx, width, margin, floor):
    for seed, logits in enumerate([logits_of(0, 30, 3), logits_of(1, 25, 3), speech_like(2, 25, 7)]):
        search = BeamSearch("abcdefg"[: logits.shape[1]], blank=seed, beam_width=width, n_best=width)
        found = search.decode(nd.array(logits, ctx), beam_margin=margin, token_floor=floor)
        expected = prefix_search(logits, seed, width, margin, floor)
        assert len(found) == len(expected)
        assert {tuple(one.labels): one.score for one in found} == pytest.approx(expected, abs=1e-4)


def test_a_prefix_that_is_pruned_and_found_again_still_merges(ctx):
    search = BeamSearch("_ab", beam_width=4, n_best=4, token_floor=-50)
    batch = [logits_of(seed, 14, 3) * 1.5 for seed in range(60)]
    for logits, found in zip(batch, search.decode_batch([nd.array(x, ctx) for x in batch]), strict=True):
        expected = prefix_search(logits, 0, 4, 10, -50)
        assert {tuple(one.labels): one.score for one in found} == pytest.approx(expected, abs=1e-4)


def test_ties_go_by_the_labels_from_the_end(ctx):
    found = BeamSearch("_abc").decode(nd.zeros((2, 4), ctx), **UNPRUNED)
    assert [one.text for one in found] == ["a", "b", "c", "", "ba", "ca", "ab", "cb", "ac", "bc"]


@pytest.mark.parametrize("marks", [True, False])
@pytest.mark.parametrize(
    "tokens", [LETTERS, ["<pad>", "|", "a", "b"], ["", "▁a", "b", "▁", "ba"], ["[PAD]", "a", "##b", "ab", "##a"]]
)
def test_each_part_of_the_score(ctx, words, tokens, marks):
    def words_of(labels):
        pieces = [tokens[label] for label in labels]
        if "##b" in tokens:
            return " ".join(["", *pieces]).replace(" ##", "").split()
        return "".join(pieces).replace("|", " ").replace("▁", " ").split()

    logits = logits_of(3, 5, len(tokens))
    hotwords = ["ab", "a a", "a  a b", "ab", "bab", " "]
    weights = {"alpha": 0.7, "beta": 0.4, "unknown_penalty": -2, "hotword_weight": 1.25, "sentence_marks": marks}
    found = BeamSearch(tokens, words.model, hotwords=hotwords, **weights).decode(nd.array(logits, ctx), **UNPRUNED)
    acoustic = enumerate_paths(logits, 0)
    assert sorted(tuple(one.labels) for one in found) == sorted(acoustic)
    assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)
    for one in found:
        said = words_of(one.labels)
        phrases = [["ab"], ["a", "a"], ["a", "a", "b"], ["bab"]]
        matches = sum(said[i : i + len(phrase)] == phrase for phrase in phrases for i in range(len(said)))
        model, unknown = words.score(said, marks, marks), -2 * LN10 * words.unknown(said)
        parts = (acoustic[tuple(one.labels)], model, unknown, len(said), 1.25 * matches)
        assert (one.text, [word.text for word in one.words]) == (" ".join(said), said)
        assert (one.ctc_score, one.lm_score, one.unknown_score, one.word_count, one.hotword_score) == pytest.approx(
            parts, abs=1e-4
        )
        assert one.score == pytest.approx(np.dot(parts, [1, 0.7, 0.7, 0.4, 1]), abs=1e-4)


def test_a_model_of_tokens_scores_each_token(ctx, tmp_path):
    tokens, model = ["", "你", "好", "吗", "们"], SmallModel(tmp_path, ["你", "好", "吗"])
    search = BeamSearch(tokens, model.path, unit="token", alpha=0.6, beta=0.3, unknown_penalty=-1)
    logits = speech_like(4, 30, 5)

    def bonus(labels, eos=False):
        said = [tokens[label] for label in labels]
        return 0.6 * (model.score(said, eos=eos) - LN10 * model.unknown(said)) + 0.3 * len(said)

    found = search.decode(nd.array(logits, ctx), beam_width=6, n_best=6)
    beam = prefix_search(logits, 0, 6, 10, -5, bonus)
    expected = {labels: score + bonus(labels, eos=True) for labels, score in beam.items()}
    assert {tuple(one.labels): one.score for one in found} == pytest.approx(expected, abs=1e-4)
    assert [word.text for word in found[0].words] == list(found[0].text)
    (best,) = search.decode(nd.array(spell(tokens, *"你好你好你"), ctx), hotwords=["你好你"], hotword_weight=2)
    assert (best.text, best.hotword_score) == ("你好你好你", 4)


@pytest.mark.parametrize(("separator", "count"), [("<space>", 3), ("c", 2)])
def test_a_model_of_tokens_scores_the_separator_if_it_has_one(ctx, tmp_path, separator, count):
    model = SmallModel(tmp_path, ["a", "b", separator])
    (best,) = BeamSearch(LETTERS, model.model, unit="token").decode(nd.array(spell(LETTERS, *"a b"), ctx))
    assert (best.text, best.word_count) == ("a b", count)
    assert best.lm_score == pytest.approx(model.score(["a", separator, "b"] if count == 3 else ["a", "b"]))


def test_words_that_are_not_listed_count_as_unknown(ctx, words):
    (best,) = BeamSearch(LETTERS, words.model, known_words=["a"]).decode(nd.array(spell(LETTERS, *"a ab"), ctx))
    assert (best.lm_score, best.unknown_score) == pytest.approx((words.score(["a", "ab"]), -10 * LN10))


def test_partial_credit_keeps_a_hotword_in_a_narrow_beam_and_is_not_scored(ctx):
    search = BeamSearch(MORE_LETTERS, beam_width=1, hotwords=["bcd"])
    start = [{"a": 0.9, "b": 0.1}, "c"]
    (whole,) = search.decode(nd.array(spell(MORE_LETTERS, *start, "d"), ctx))
    (part,) = search.decode(nd.array(spell(MORE_LETTERS, *start), ctx))
    assert (whole.text, whole.hotword_score) == ("bcd", 10)
    assert (part.text, part.hotword_score, part.score) == ("bc", 0, part.ctc_score)


def test_history_pruning_drops_what_cannot_win(ctx, words):
    search = BeamSearch(LETTERS, words.model, n_best=10)
    logits = nd.array(spell(LETTERS, {"a": 0.6, "b": 0.4}, *" ab ab ab"), ctx)
    whole = search.decode(logits)
    assert len(whole) == 2
    assert everything(search.decode(logits, prune_history=True)) == everything(whole[:1])


@pytest.mark.parametrize("options", [{}, {"token_floor": -math.inf}])
def test_times_and_confidences_are_those_of_ctc_align(ctx, options):
    tokens = [" ", "a", "b", "_", "c", "d"]
    for seed in range(4):
        logits = nd.array(speech_like(seed, 300, 6, blank=3), ctx)
        for one in BeamSearch(tokens, blank=-3).decode(logits, beam_width=8, n_best=3, **options):
            _, _, spans, means, _ = (
                x.asnumpy()[0] for x in nd.ctc_align(logits[:, None], nd.array([one.labels]), blank=3)
            )
            letters = [i for i, label in enumerate(one.labels) if label != 0]
            for word in one.words:
                own, letters = letters[: len(word.text)], letters[len(word.text) :]
                assert (word.start, word.end) == (spans[own[0], 0], spans[own[-1], 1])
                assert word.confidence == pytest.approx(np.average(means[own], weights=np.diff(spans[own])[:, 0]), 1e-4)
            assert one.words
            assert not letters


def test_batches_chunks_and_threads_give_the_same_bits(ctx, words):
    search = BeamSearch(MORE_LETTERS, words.model, beam_width=12, n_best=4, hotwords=["cab", "e d"])
    lengths = [200, 0, 1, 173, 90]
    batch = nd.array(np.stack([speech_like(seed, 200, 7) for seed in range(5)], axis=1), ctx)
    each = [batch[:length, sample] for sample, length in enumerate(lengths)]
    alone = [everything(search.decode(logits)) for logits in each]
    before = mx.num_threads()
    for threads in (1, 3, before):
        mx.set_num_threads(threads)
        assert list(map(everything, search.decode_batch(batch, lengths))) == alone
    assert list(map(everything, search.decode_batch(each))) == alone
    with ThreadPoolExecutor(3) as pool:
        assert list(map(everything, pool.map(search.decode, each))) == alone
    assert search.decode_batch([]) == search.decode_batch(batch[:, :0]) == []
    for size in (1, 7, 200):
        stream = search.stream()
        for end in range(size, 200 + size, size):
            stream.feed(each[0][end - size : end])
            stream.feed(each[1])
            assert everything(stream.hypotheses()) == everything(search.decode(each[0][:end].copyto(mx.cpu())))


def test_a_long_stream_keeps_its_text_and_its_digits():
    unit = spell(MORE_LETTERS, {"a": 0.6, "b": 0.3, "c": 0.1}, "_", "d", "_", "_", "_", " ", strength=40)
    stream = BeamSearch(MORE_LETTERS).stream(beam_width=30)
    for _ in range(20):
        stream.feed(np.tile(unit, (100, 1)))
    (best,) = stream.hypotheses()
    assert best.text == " ".join(["ad"] * 2000)
    assert best.score == pytest.approx(2000 * math.log(0.6), abs=1e-3)
    assert [(word.start, word.end) for word in best.words] == [(7 * i, 7 * i + 3) for i in range(2000)]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_any_strides_and_floating_type(ctx, dtype):
    search = BeamSearch(MORE_LETTERS, n_best=3)
    stored = nd.array(speech_like(5, 14, 3 * 60).reshape(14, 3, 60), ctx).astype(dtype)
    view = stored.transpose((2, 1, 0))[::-1, :, ::2]
    expected = search.decode_batch(view.astype("float32"))
    assert list(map(everything, search.decode_batch(view))) == list(map(everything, expected))


@pytest.mark.parametrize(("bad", "score"), [(math.nan, math.nan), (math.inf, math.nan), (None, -math.inf)])
def test_a_bad_frame_spoils_only_its_sample(ctx, bad, score):
    search = BeamSearch(MORE_LETTERS, n_best=2)
    logits = np.stack([speech_like(seed, 20, 7) for seed in range(3)], axis=1)
    logits[:, :, 6] = -np.inf
    clean = search.decode_batch(nd.array(logits, ctx), [20, 20, 9])
    logits[9, 1:, 4 if bad else slice(None)] = bad or -np.inf
    first, (spoiled,), last = search.decode_batch(nd.array(logits, ctx), [20, 20, 9])
    assert (everything(first), everything(last)) == (everything(clean[0]), everything(clean[2]))
    assert (spoiled.text, spoiled.words, spoiled.score) == ("", [], pytest.approx(score, nan_ok=True))


def test_probabilities_are_detected_on_request(ctx):
    search = BeamSearch(MORE_LETTERS, n_best=3)
    logits = nd.array(speech_like(6, 30, 7), ctx)
    found, expected = search.decode(nd.softmax(logits), detect_probabilities=True), search.decode(logits)
    assert_close(found, expected)
    assert [w.confidence for w in found[0].words] == pytest.approx([w.confidence for w in expected[0].words], 1e-4)


@pytest.mark.parametrize("marks", [True, False])
@pytest.mark.parametrize("tokens", [LETTERS, ["", "▁a", "b", "▁b▁"]])
def test_a_callback_scores_as_the_model_that_it_wraps(ctx, words, tokens, marks):
    def score(history, word):
        assert len(history) <= 2
        bos = history[:1] == ["<s>"]
        said = history[bos:]
        after = words.score(said, bos, True) if word == "</s>" else words.score([*said, word], bos, False)
        return (after - words.score(said, bos, False)) / LN10, word not in words.model

    options = {"sentence_marks": marks, "n_best": 20, "beam_width": 200, "beam_margin": math.inf}
    frames = [*tokens[1:] * 60, *[dict.fromkeys(tokens, 0.25)] * 3]
    logits = nd.array(spell(tokens, *frames), ctx)
    expected = BeamSearch(tokens, words.model, **options).decode(logits)
    for known_words in (None, ["a", "b", "ab", "aba", "bb"]):
        found = BeamSearch(tokens, WordScorer(score, 3), known_words=known_words, **options).decode(logits)
        assert [one.score for one in found] == pytest.approx([one.score for one in expected], abs=1e-3)


def test_a_callbacks_failure_reaches_the_caller():
    logits = spell(LETTERS, *"a b")
    with pytest.raises(ZeroDivisionError):
        BeamSearch(LETTERS, WordScorer(lambda *_: 1 / 0, 2)).decode_batch([logits] * 200)
    with pytest.raises(ValueError, match='the scorer gave nan for "a"'):
        BeamSearch(LETTERS, WordScorer(lambda *_: math.nan, 2)).decode(logits)
    assert BeamSearch(LETTERS, WordScorer(lambda *_: -math.inf, 2)).decode(logits)[0].text == "a b"


@pytest.mark.parametrize("width", [2, 16, 100, 300])
@pytest.mark.parametrize("prune_history", [False, True])
def test_the_devices_agree(gpu, words, width, prune_history):
    search = BeamSearch(MORE_LETTERS, words.model, beam_width=width, hotwords=["cab"], prune_history=prune_history)
    batch = nd.array(np.stack([speech_like(seed, 60, 7) for seed in range(6)], axis=1), mx.cpu())
    for pair in zip(search.decode_batch(batch.copyto(mx.Context(gpu))), search.decode_batch(batch), strict=True):
        assert_close(*pair)


def test_many_classes(ctx):
    logits = speech_like(7, 12, 1500, blank=1499, noise=1.2)
    search = BeamSearch([f"▁{i}" for i in range(1500)], blank=-1, beam_width=5, n_best=5, token_floor=-5.5)
    found = {tuple(one.labels): one.score for one in search.decode(nd.array(logits, ctx))}
    assert found == pytest.approx(prefix_search(logits, 1499, 5, 10, -5.5), abs=1e-4)


def test_mistakes_are_named(words):
    search, logits = BeamSearch(LETTERS), np.zeros((5, 4), np.float32)
    mistakes = {
        "have 3 classes, but the vocabulary has 4 tokens": lambda: search.decode(logits[:, :3]),
        r"of shape \(frames, classes\)": lambda: search.stream().feed(logits[0]),
        "floating type": lambda: search.decode(logits.astype(int)),
        "expected 1 lengths": lambda: search.decode_batch(logits[:, None], [1, 2]),
        "length of sample 0 is 6": lambda: search.decode_batch(logits[:, None], [6]),
        "length of sample 0 is 1.5": lambda: search.decode_batch(logits[:, None], [1.5]),
        "beam_width must be 1 or more": lambda: search.decode(logits, beam_width=0),
        "beam_width cannot be 2.5": lambda: search.decode(logits, beam_width=2.5),
        "beam_margin must be 0 or more": lambda: search.decode(logits, beam_margin=-10),
        "token_floor is a logarithm": lambda: search.decode(logits, token_floor=0.01),
        "alpha must be": lambda: search.decode(logits, alpha=math.nan),
        "no option 'beam'": lambda: search.decode(logits, beam=3),
        "list of strings": lambda: search.decode(logits, hotwords="ab"),
        "none of the hotwords": lambda: search.decode(logits, hotwords=["AB"]),
        "the blank is class 4": lambda: BeamSearch(LETTERS, blank=4),
        "the separator": lambda: BeamSearch(LETTERS, separator="|"),
        "each once": lambda: BeamSearch({"_": 0, "a": 2}),
        "tokens are in upper case and the words in lower": lambda: BeamSearch(["<pad>", "<b>", *"AB|"], words.model),
        "only 0 of the language model's 5 words.*script": lambda: BeamSearch("_ αβ", words.model),
        "the tokens themselves": lambda: BeamSearch(["", "▁a", "▁b"], words.model, unit="token"),
        "needs an n-gram model": lambda: BeamSearch(LETTERS, unit="token"),
        "none of the known words": lambda: BeamSearch(LETTERS, words.model, known_words=["A"]),
    }
    for message, action in mistakes.items():
        with pytest.raises(mx.Error, match=message):
            action()
