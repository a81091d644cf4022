"""ndrt.torch's alignment: failed samples, wildcards, and tokens and words."""

import dataclasses
import math

import pytest
import torch
from torchaudio import functional as theirs

from ndrt.torch import TokenSpan, WordSpan, forced_align, greedy_decode, merge_tokens, merge_words


@pytest.fixture
def log_probs(device):
    logits = torch.randn(3, 20, 5, generator=torch.Generator().manual_seed(0))
    return logits.log_softmax(2).to(device.replace("gpu", "cuda"))


def assert_same_spans(found, expected):
    assert [dataclasses.astuple(span) for span in found] == [
        pytest.approx(dataclasses.astuple(x), 1e-5) for x in expected
    ]
    assert [len(span) for span in found] == [len(span) for span in expected]


def test_an_impossible_sample_does_not_fail_its_batch(log_probs):
    targets = torch.tensor([[1, 1, 2]] * 3)
    log_probs[2, 4, 1] = math.nan
    with pytest.warns(RuntimeWarning, match=r"sample 1 has too few frames.* \[1, 2\]") as caught:
        paths, scores = forced_align(log_probs, targets, (20, 3, 20))
    assert caught[0].filename == __file__
    torch.testing.assert_close((paths[:1], scores[:1]), forced_align(log_probs[:1], targets[:1]))
    assert paths[1:].tolist() == [[0] * 20] * 2
    assert scores[1].isneginf().all()
    assert scores[2].isnan().all()
    with pytest.raises(ValueError, match="sample 0 has too few frames"):
        forced_align(log_probs[:1], targets[:1], (3,))
    assert forced_align(log_probs[:1], targets[:1], (3,), strict=False)[1].isneginf().all()


def test_a_wildcard_and_the_spans_are_torchaudios(log_probs):
    targets = torch.tensor([[5, 1, 2, 5, 3, 3]] * 3)
    paths, scores = forced_align(log_probs, targets, wildcard=5)
    for own, path, score in zip(log_probs.cpu(), paths, scores, strict=True):
        expected = theirs.forced_align(torch.cat([own, torch.zeros(20, 1)], 1)[None], targets[:1])
        torch.testing.assert_close((path.cpu()[None], score.cpu()[None]), expected)
        for blank in (0, 3):
            assert_same_spans(merge_tokens(path, score.exp(), blank), theirs.merge_tokens(path, score.exp(), blank))


def test_greedy_decoding_merges_the_best_classes(log_probs):
    highest, best = log_probs.max(2)
    lengths = [20, 7, 0]
    expected = [merge_tokens(best[n, :used], highest[n, :used].exp(), 4) for n, used in enumerate(lengths)]
    logits = (log_probs + 3).requires_grad_()
    for found in (greedy_decode(log_probs, lengths, 4), greedy_decode(logits, torch.tensor(lengths), 4, True)):
        for pair in zip(found, expected, strict=True):
            assert_same_spans(*pair)
    assert greedy_decode(log_probs[:0]) == []


def test_tokens_merge_into_words():
    spans = merge_tokens(torch.tensor([2, 2, 2, 0, 3, 1, 0, 2]), torch.tensor([0.5, 0.25, 0.75, 9, 1, 0, 9, 0.125]))
    assert spans == [TokenSpan(2, 0, 3, 0.5), TokenSpan(3, 4, 5, 1), TokenSpan(1, 5, 6, 0), TokenSpan(2, 7, 8, 0.125)]
    assert merge_words(spans, separator=1) == [WordSpan([2, 3], 0, 5, 0.625), WordSpan([2], 7, 8, 0.125)]
    assert merge_words(spans, word_lengths=[1, 3]) == [WordSpan([2], 0, 3, 0.5), WordSpan([3, 1, 2], 4, 8, 0.375)]
    assert merge_words([], separator=1) == []
    for options, cause in [({}, "either"), ({"word_lengths": [1, 2]}, "4 tokens"), ({"word_lengths": [0, 4]}, "of 0")]:
        with pytest.raises(ValueError, match=cause):
            merge_words(spans, **options)
    with pytest.raises(ValueError, match="one sample's"):
        merge_tokens(torch.zeros(1, 3), torch.zeros(1, 3))


@pytest.mark.parametrize("convert", [torch.tensor, lambda x: torch.tensor(x).numpy(), lambda x: list(torch.tensor(x))])
def test_word_lengths_may_be_of_any_kind_of_integer(convert):
    spans = [TokenSpan(token, token, token + 1, 1.0) for token in (1, 2, 3)]
    assert [word.tokens for word in merge_words(spans, word_lengths=convert([1, 2]))] == [[1], [2, 3]]


def test_a_path_holds_a_blank_that_the_targets_type_cannot():
    log_probs = (9 * torch.eye(301)[[300, 1, 300]]).log_softmax(1)[None]
    assert forced_align(log_probs, torch.tensor([[1]], dtype=torch.uint8), blank=300)[0].tolist() == [[300, 1, 300]]
    with pytest.raises(TypeError, match="as tensors, got Tensor and list"):
        forced_align(log_probs, [[1]], blank=300)


def test_greedy_decoding_takes_nan_as_argmax_does(log_probs):
    log_probs[0, 3], log_probs[0, 7, 2:] = math.nan, math.nan
    expected = log_probs[0].argmax(1).unique_consecutive()
    assert [span.token for span in greedy_decode(log_probs)[0]] == expected[expected != 0].tolist()
