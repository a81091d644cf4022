"""Beam search on any library's arrays."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict

from .. import _core, _numpy, error, nd
from .._core import Context, Hypothesis, LanguageModel, NDArray
from .._dlpack import from_dlpack
from ._scorers import WordScorer

if TYPE_CHECKING:
    from typing_extensions import Unpack


class SearchOptions(TypedDict, total=False):
    """The keywords of a search, which docs/decoding.md describes."""

    beam_width: int
    beam_margin: float
    token_floor: float
    prune_history: bool
    n_best: int
    alpha: float
    beta: float | None
    unknown_penalty: float
    sentence_marks: bool
    hotwords: Iterable[str] | None
    hotword_weight: float
    word_times: bool
    detect_probabilities: bool
    previous_words: Iterable[str] | None


_LISTS = ("hotwords", "previous_words")


def as_array(values: Any, role: str = "emissions") -> NDArray:
    """On the same memory, wherever that can be."""
    if isinstance(values, NDArray):
        return values
    if isinstance(values, _numpy.NUMPY_ARRAY):
        return _numpy.source_of_copy(values)
    if hasattr(values, "__dlpack__"):
        # DLPack would lose the sign that a view of PyTorch's keeps aside.
        return from_dlpack(values.detach().resolve_neg() if hasattr(values, "resolve_neg") else values)
    if isinstance(values, list | tuple):
        return nd.array(values, Context("cpu"), "float64")
    raise error.TypeError(f"BeamSearch: expected {role} as an array, got {type(values).__name__}")


def _as_arrays(utterances: Sequence[Any]) -> list[NDArray]:
    """PyTorch's GPU tensors come over as one, since each would cost a wait for its stream."""
    torch = sys.modules.get("torch")
    if torch and len(utterances) > 1 and all(isinstance(own, torch.Tensor) and own.is_cuda for own in utterances):
        # If they do not fit together, the search has the better message.
        with contextlib.suppress(RuntimeError), torch.no_grad():
            whole = as_array(torch.cat(utterances))
            ends = itertools.accumulate((own.shape[0] for own in utterances), initial=0)
            return [whole[begin:end] for begin, end in itertools.pairwise(ends)]
    return [as_array(utterance) for utterance in utterances]


def as_texts(given: Iterable[str] | None, role: str) -> list[str]:
    if isinstance(given, str):
        raise error.TypeError(f"BeamSearch: expected {role} as a list of strings, got the string {given!r}")
    if role == "hotwords" and isinstance(given, Mapping):
        raise error.TypeError("BeamSearch: expected hotwords as a list, got a mapping. All have one hotword_weight")
    texts = [] if given is None else list(given)
    if not set(map(type, texts)) <= {str}:
        for text in texts:
            if not isinstance(text, str):
                raise error.TypeError(f"BeamSearch: expected {role} as strings, got {text!r}")
    return texts


def tokens_of(tokens: Iterable[str] | Mapping[str, int]) -> list[str]:
    if isinstance(tokens, set | frozenset):
        raise error.TypeError("BeamSearch: expected the tokens in the order of their classes, but a set has no order")
    if not isinstance(tokens, Mapping):
        return as_texts(list(tokens), "the tokens")
    if sorted(tokens.values()) != list(range(len(tokens))):
        raise error.ValueError(f"BeamSearch: the tokens' classes must be 0 to {len(tokens) - 1}, each once")
    return as_texts(sorted(tokens, key=tokens.__getitem__), "the tokens")


def _options_of(keywords: Mapping[str, Any]) -> _core.SearchOptions:
    options = _core.SearchOptions()
    for name, given in keywords.items():
        if name not in SearchOptions.__annotations__:
            known = ", ".join(SearchOptions.__annotations__)
            raise error.TypeError(f"BeamSearch: there is no option {name!r}. The options are {known}")
        value = as_texts(given, name) if name in _LISTS else given
        try:
            setattr(options, name, value)
        except TypeError:
            raise error.TypeError(f"BeamSearch: {name} cannot be {given!r}") from None
    return options


class _Parts(NamedTuple):
    """What a search is made of. Pickles hold these, in this order."""

    tokens: list[str]
    model: LanguageModel | WordScorer | None
    blank: int
    separator: str | None
    unit: str
    known_words: list[str]

    def build(self) -> _core.BeamSearch:
        scorer = self.model if isinstance(self.model, WordScorer) else None
        return _core.BeamSearch(
            self.tokens,
            self.blank,
            self.separator,
            self.model if isinstance(self.model, LanguageModel) else None,
            self.unit == "token",
            scorer._answer if scorer else None,
            scorer.order if scorer else 0,
            self.known_words,
        )


class Stream:
    """One utterance whose frames come in chunks. `BeamSearch.stream` makes one."""

    def __init__(self, stream: _core.DecodingStream) -> None:
        self._stream = stream
        self._lock = threading.Lock()

    def feed(self, emissions: Any) -> None:
        """Takes the next frames, (T, C)."""
        with self._lock:
            self._stream.feed(as_array(emissions))

    def hypotheses(self) -> list[Hypothesis]:
        """What `BeamSearch.decode` gives for the frames so far. More may follow."""
        with self._lock:
            return self._stream.hypotheses()


class BeamSearch:
    """CTC prefix beam search. Threads may share one, and a pickle holds its model.

    `tokens` has the text of each class, or maps each text to its class. `language_model` may be a path. With
    `unit="token"` its entries are tokens. If there are `known_words`, all others count as unknown. `options` are the
    defaults of each search.
    """

    def __init__(
        self,
        tokens: Iterable[str] | Mapping[str, int],
        language_model: LanguageModel | WordScorer | str | os.PathLike[str] | None = None,
        *,
        blank: int = 0,
        separator: str | None = None,
        unit: Literal["word", "token"] = "word",
        known_words: Iterable[str] | None = None,
        **options: Unpack[SearchOptions],
    ) -> None:
        if unit not in ("word", "token"):
            raise error.ValueError(f"BeamSearch: expected the unit 'word' or 'token', got {unit!r}")
        if not hasattr(blank, "__index__"):
            raise error.TypeError(f"BeamSearch: expected the blank as the number of its class, got {blank!r}")
        self._defaults: dict[str, Any] = {**options}
        self._defaults |= {name: as_texts(self._defaults[name], name) for name in _LISTS if name in options}
        _options_of(self._defaults)
        if isinstance(language_model, str | os.PathLike):
            language_model = LanguageModel.load(language_model)
        if not isinstance(language_model, LanguageModel | WordScorer | None):
            kind = type(language_model).__name__
            raise error.TypeError(f"BeamSearch: expected a LanguageModel, a WordScorer or a path, got {kind}")
        self._parts = _Parts(
            tokens_of(tokens), language_model, blank, separator, unit, sorted(as_texts(known_words, "known_words"))
        )
        self._search = self._parts.build()

    def __getstate__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return tuple(self._parts), self._defaults

    def __setstate__(self, state: tuple[tuple[Any, ...], dict[str, Any]]) -> None:
        self._parts, self._defaults = _Parts(*state[0]), state[1]
        self._search = self._parts.build()

    def decode(self, emissions: Any, **options: Unpack[SearchOptions]) -> list[Hypothesis]:
        """The best hypotheses for (T, C) logits or log-probabilities, best first."""
        return self._search.decode_each([as_array(emissions)], _options_of(self._defaults | options))[0]

    def decode_batch(
        self, emissions: Any, lengths: Any = None, **options: Unpack[SearchOptions]
    ) -> list[list[Hypothesis]]:
        """`decode` for each sample of a (T, N, C) array with `lengths` (N,), or for each array of a list."""
        chosen = _options_of(self._defaults | options)
        if not isinstance(emissions, list | tuple):
            frames = None if lengths is None else as_array(lengths, "lengths")
            return self._search.decode_batch(as_array(emissions), frames, chosen)
        if lengths is not None:
            raise error.ValueError("BeamSearch: the arrays of a list have their own lengths")
        return self._search.decode_each(_as_arrays(emissions), chosen)

    def stream(self, **options: Unpack[SearchOptions]) -> Stream:
        return Stream(self._search.stream(_options_of(self._defaults | options)))
