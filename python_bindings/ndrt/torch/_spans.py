"""Tokens and words with their times, as Python's objects."""

import dataclasses
import itertools
import operator
from collections.abc import Iterable, Sequence

from torch import Tensor

from .. import error, nd
from .._core import Context, NDArray
from ._align import borrowed
from ._loss import Lengths, beside


@dataclasses.dataclass
class TokenSpan:
    """As torchaudio's: a class, its first frame, the one after its last, and its mean score."""

    token: int
    start: int
    end: int
    score: float

    def __len__(self) -> int:
        return self.end - self.start


@dataclasses.dataclass
class WordSpan:
    """A word's classes, its first frame, the one after its last, and the mean score of the frames that emit it."""

    tokens: list[int]
    start: int
    end: int
    score: float

    def __len__(self) -> int:
        return self.end - self.start


def _listed(results: Sequence[NDArray]) -> list[list[TokenSpan]]:
    labels, lengths, spans, scores = results
    counts = lengths.tolist()
    columns = (x[:, : max(counts, default=0)].tolist() for x in (labels, spans[:, :, 0], spans[:, :, 1], scores))
    return [list(map(TokenSpan, own[:count], *rest)) for count, own, *rest in zip(counts, *columns, strict=True)]


def merge_tokens(tokens: Tensor, scores: Tensor, blank: int = 0) -> list[TokenSpan]:
    """`torchaudio.functional.merge_tokens`: the runs of one path (T,) that are not blank, with their mean scores."""
    if tokens.dim() != 1 or tokens.shape != scores.shape:
        shapes = f"{tuple(tokens.shape)} and {tuple(scores.shape)}"
        raise error.ValueError(f"merge_tokens: expected one sample's tokens and scores, both (T,); got {shapes}")
    with borrowed(scores.cpu()[None], tokens.cpu()[None]) as (frame_scores, path):
        return _listed(nd.ctc_merge_tokens(path, frame_scores, blank=blank))[0]


def greedy_decode(
    log_probs: Tensor, input_lengths: Lengths | None = None, blank: int = 0, from_logits: bool = False
) -> list[list[TokenSpan]]:
    """Each frame's likeliest class with repeats and blanks dropped, for each sample of `log_probs` (N, T, C).

    A token's score is its mean probability.
    """
    if log_probs.dim() != 3:
        raise error.ValueError(f"greedy_decode: expected log_probs (N, T, C), got {tuple(log_probs.shape)}")
    frames = None if input_lengths is None else beside(input_lengths, log_probs)
    with borrowed(log_probs.transpose(0, 1), frames) as (data, lengths):
        return _listed(nd.ctc_greedy_decode(data, lengths, blank=blank, times=True, log_probs=not from_logits))


def merge_words(
    spans: Sequence[TokenSpan], separator: int | None = None, word_lengths: Iterable[int] | None = None
) -> list[WordSpan]:
    """Joins one sample's tokens into words: at the class `separator`, or by each word's number of tokens."""
    if (separator is None) == (word_lengths is None):
        raise error.ValueError("merge_words: give either the separator's class or word_lengths")
    counts = [] if word_lengths is None else list(map(operator.index, word_lengths))
    if word_lengths is not None and (sum(counts) != len(spans) or min(counts, default=1) < 1):
        raise error.ValueError(
            f"merge_words: expected word_lengths of 1 or more that add up to the {len(spans)} tokens, "
            f"got a sum of {sum(counts)} and a least of {min(counts, default=0)}"
        )
    if not spans:
        return []
    tokens = [span.token for span in spans]
    firsts = set(itertools.accumulate(counts))
    positions, lengths, frames, scores = nd.ctc_merge_words(
        [tokens],
        [[[span.start, span.end] for span in spans]],
        nd.array([[span.score for span in spans]], Context("cpu"), "float64"),
        [[int(position in firsts) for position in range(len(spans))]],
        separator=separator,
    )
    words = zip(*(x[0, : int(lengths.item())].tolist() for x in (positions, frames, scores)), strict=True)
    return [WordSpan(tokens[first:last], start, end, score) for (first, last), (start, end), score in words]
