"""pyctcdecode's interface, on our search."""

from __future__ import annotations

import functools
import importlib.util
import math
import os
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from .. import error
from .._core import Context, Hypothesis, LanguageModel
from . import _folder
from ._scorers import WordScorer
from ._search import BeamSearch, SearchOptions, as_array, as_texts, tokens_of

_WORD_MARK, _UNKNOWN_MARK = "\N{LOWER ONE EIGHTH BLOCK}", "\N{DOUBLE QUESTION MARK}"
_KENLM_BINARY = b"mmap lm "


class OutputBeam(NamedTuple):
    text: str
    last_lm_state: tuple[str, ...] | None
    """The words that the model remembers, to give as `lm_start_state`. None without a model."""
    text_frames: list[tuple[str, tuple[int, int]]]
    logit_score: float
    lm_score: float
    """The whole score, with `logit_score` in it."""


def _normalised(labels: list[str]) -> list[str]:
    """With "" for the blank, which is added at the end if no label stands for it."""
    if len(set(labels)) != len(labels):
        repeated = next(label for label in labels if labels.count(label) > 1)
        raise error.ValueError(f"build_ctcdecoder: the label {repeated!r} occurs twice")
    marks_joins = any(label.startswith("##") for label in labels)
    are_pieces = marks_joins or any(label.startswith(_WORD_MARK) for label in labels)

    def normalise(label: str) -> str:
        if re.fullmatch(r"[<\[]pad[>\]]", label, re.IGNORECASE):
            return ""
        if re.fullmatch(r"[<\[]unk[>\]]", label, re.IGNORECASE):
            return _WORD_MARK + _UNKNOWN_MARK + _WORD_MARK if are_pieces else _UNKNOWN_MARK
        if not marks_joins or label in ("", _WORD_MARK) or re.fullmatch(r"[<\[].+[>\]]", label):
            return label
        return label[2:] if label.startswith("##") else _WORD_MARK + label

    labels = [normalise(label) for label in labels]
    if "|" in labels and " " not in labels and not are_pieces:
        labels[labels.index("|")] = " "
    if "" not in labels and "_" in labels and not are_pieces:
        labels[labels.index("_")] = ""
    return labels if "" in labels else [*labels, ""]


def _read_model(path: str | os.PathLike[str]) -> LanguageModel | WordScorer:
    """Without the kenlm package, our reader explains what to do about a KenLM binary."""
    if Path(path).is_file() and importlib.util.find_spec("kenlm"):
        with Path(path).open("rb") as file:
            if file.read(len(_KENLM_BINARY)) == _KENLM_BINARY:
                return WordScorer.from_kenlm(path)
    return LanguageModel.load(path)


def _log_add(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


def _beams_of(hypotheses: list[Hypothesis], beam_prune_logp: float) -> list[OutputBeam]:
    """Label sequences that spell one text, as with a doubled space, are one beam."""
    beams: dict[str, OutputBeam] = {}
    for found in hypotheses:
        if beam := beams.get(found.text):
            logit_score, lm_score = _log_add(beam.logit_score, found.ctc_score), _log_add(beam.lm_score, found.score)
            beams[found.text] = beam._replace(logit_score=logit_score, lm_score=lm_score)
        else:
            frames = [(word.text, (word.start, word.end)) for word in found.words]
            beams[found.text] = OutputBeam(found.text, None, frames, found.ctc_score, found.score)
    best, *rest = sorted(beams.values(), key=lambda beam: -beam.lm_score)
    return [best, *(beam for beam in rest if beam.lm_score >= best.lm_score + beam_prune_logp)]


class BeamSearchDecoderCTC:
    """What `build_ctcdecoder` gives. Logits are (T, C): logits, log-probabilities or probabilities.

    A batch runs on ndrt's threads, or on the GPU that holds it. Only that of a KenLM binary runs in a `pool`.
    """

    def __init__(
        self, tokens: list[str], model: LanguageModel | WordScorer | None, unigrams: Iterable[str] | None
    ) -> None:
        """`tokens` have "" for the blank."""
        self._letters = "".join(
            sorted({c for token in tokens if not re.fullmatch(r"[<\[].+[>\]]", token) for c in token})
        )
        self._model = model
        self._weights: SearchOptions = {}
        self._search = BeamSearch(
            tokens, model, blank=tokens.index(""), known_words=None if model is None else unigrams
        )

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> None:
        """Changes those that are given. They apply only with a language model."""
        if alpha is not None:
            self._weights["alpha"] = alpha
        if beta is not None and self._model is not None:
            self._weights["beta"] = beta
        if unk_score_offset is not None:
            self._weights["unknown_penalty"] = unk_score_offset
        if lm_score_boundary is not None:
            self._weights["sentence_marks"] = bool(lm_score_boundary)

    def cleanup(self) -> None:
        """Does nothing: the model is freed with its decoder."""

    @classmethod
    def clear_class_models(cls) -> None:
        """Does nothing, as `cleanup`."""

    def save_to_dir(self, filepath: str | os.PathLike[str]) -> None:
        """In pyctcdecode's layout. A model that ndrt read is written as safetensors, which only ndrt loads."""
        parts = self._search._parts
        are_pieces = any(token.startswith(_WORD_MARK) for token in parts.tokens)
        _folder.write(Path(filepath), parts.tokens, are_pieces, self._model, parts.known_words, self._weights)

    @classmethod
    def load_from_dir(
        cls, filepath: str | os.PathLike[str], unigram_encoding: str | None = None
    ) -> BeamSearchDecoderCTC:
        """From what `save_to_dir` wrote, here or in pyctcdecode."""
        found = _folder.read(Path(filepath), unigram_encoding)
        tokens = as_texts(found.labels, "the labels")
        if "" not in tokens:
            raise error.ValueError(f'load_from_dir: the labels in {filepath} lack the blank, which is ""')
        decoder = cls(tokens, None if found.model is None else _read_model(found.model), found.unigrams)
        decoder._weights = found.weights
        return decoder

    @classmethod
    def load_from_hf_hub(cls, model_id: str, cache_dir: str | None = None, **kwargs: Any) -> BeamSearchDecoderCTC:
        """`load_from_dir` on a model of the Hugging Face Hub. Keywords go to `huggingface_hub.snapshot_download`."""
        hub = importlib.import_module("huggingface_hub")
        kwargs.setdefault("allow_patterns", _folder.PATTERNS)
        return cls.load_from_dir(hub.snapshot_download(model_id, cache_dir=cache_dir, **kwargs))

    def decode(
        self,
        logits: Any,
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = 10.0,
        lm_start_state: tuple[str, ...] | None = None,
    ) -> str:
        """The best text."""
        options = self._options(beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight)
        options.update({"prune_history": True, "word_times": False, "previous_words": _words_in(lm_start_state)})
        return self._search.decode(logits, **options)[0].text

    def decode_batch(
        self,
        pool: Any,
        logits_list: Any,
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = 10.0,
    ) -> list[str]:
        """`decode` for each array of a list, or each sample of an (N, T, C) array."""
        options = self._options(beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight)
        options.update({"prune_history": True, "word_times": False})
        return [hypotheses[0].text for hypotheses in self._run(pool, logits_list, options)]

    def decode_beams(
        self,
        logits: Any,
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = 10.0,
        lm_start_state: tuple[str, ...] | None = None,
    ) -> list[OutputBeam]:
        """The last beam, best first."""
        before = _words_in(lm_start_state)
        options = self._options(beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight)
        options.update({"prune_history": bool(prune_history), "n_best": beam_width, "previous_words": before})
        beams = _beams_of(self._search.decode(logits, **options), beam_prune_logp)
        if self._model is None:
            return beams
        kept = max(self._model.order - 1, 1)
        return [
            beam._replace(last_lm_state=(*before, *(word for word, _ in beam.text_frames))[-kept:]) for beam in beams
        ]

    def decode_beams_batch(
        self,
        pool: Any,
        logits_list: Any,
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = 10.0,
    ) -> list[list[tuple[str, list[tuple[str, tuple[int, int]]], float, float]]]:
        """`decode_beams` for a batch. As in pyctcdecode, these beams lack `last_lm_state`."""
        options = self._options(beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight)
        options.update({"prune_history": bool(prune_history), "n_best": beam_width})
        return [
            [(beam.text, beam.text_frames, beam.logit_score, beam.lm_score) for beam in _beams_of(own, beam_prune_logp)]
            for own in self._run(pool, logits_list, options)
        ]

    def _options(
        self, width: int, prune_logp: float, min_logp: float, hotwords: Iterable[str] | None, weight: float
    ) -> SearchOptions:
        words = " ".join(as_texts(hotwords, "hotwords")).split()  # Each word of a phrase scores by itself.
        if words and not any(set(word).issubset(self._letters) for word in words):
            warnings.warn(f"the labels can spell none of the hotwords, such as {words[0]!r}", stacklevel=3)
            words = []
        return {
            **self._weights,
            "beam_width": width,
            "beam_margin": -prune_logp,
            "token_floor": min_logp,
            "hotwords": words,
            "hotword_weight": weight,
            "detect_probabilities": True,
        }

    def _run(self, pool: Any, logits_list: Any, options: SearchOptions) -> list[list[Hypothesis]]:
        if pool is not None and isinstance(self._model, WordScorer):
            # Its calls hold the GIL, so only processes can share the work.
            utterances = [as_array(logits).copyto(Context("cpu")) for logits in logits_list]
            return list(pool.map(functools.partial(self._search.decode, **options), utterances))
        if getattr(logits_list, "ndim", None) == 3:
            return self._search.decode_batch(as_array(logits_list).swapaxes(0, 1), **options)
        return self._search.decode_batch(list(logits_list), **options)


def _words_in(lm_start_state: object) -> tuple[str, ...]:
    if not isinstance(lm_start_state, tuple | list | None):
        raise error.TypeError(f"expected a beam's last_lm_state as lm_start_state, got {lm_start_state!r}")
    return tuple(lm_start_state or ())


def build_ctcdecoder(
    labels: Iterable[str],
    kenlm_model_path: str | os.PathLike[str] | None = None,
    unigrams: Iterable[str] | None = None,
    alpha: float = 0.5,
    beta: float = 1.5,
    unk_score_offset: float = -10.0,
    lm_score_boundary: bool = True,
) -> BeamSearchDecoderCTC:
    """A decoder with pyctcdecode's arguments, and its conventions for labels.

    The model is an ARPA file, plain or gzipped, or what `LanguageModel.save` wrote. A KenLM binary needs the kenlm
    package, and is searched on one thread of the CPU.
    """
    tokens = _normalised(tokens_of(labels))
    decoder = BeamSearchDecoderCTC(
        tokens, None if kenlm_model_path is None else _read_model(kenlm_model_path), unigrams
    )
    decoder.reset_params(alpha, beta, unk_score_offset, lm_score_boundary)
    return decoder
