"""pyctcdecode's interface, on our search."""

from __future__ import annotations

import importlib.util
import math
import os
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from .. import error
from .._core import Hypothesis, LanguageModel
from ._scorers import WordScorer
from ._search import BeamSearch, SearchOptions, as_array, as_texts

_WORD_MARK, _UNKNOWN_MARK = "\N{LOWER ONE EIGHTH BLOCK}", "\N{DOUBLE QUESTION MARK}"
_KENLM_BINARY = b"mmap lm "


class OutputBeam(NamedTuple):
    text: str
    last_lm_state: None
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

    A `pool` is not used, since a batch runs on ndrt's threads, or on the GPU that holds it.
    """

    def __init__(
        self, labels: Iterable[str], model: LanguageModel | WordScorer | None, unigrams: Iterable[str] | None
    ) -> None:
        tokens = _normalised(as_texts(list(labels), "the labels"))
        self._letters = set("".join(token for token in tokens if not re.fullmatch(r"[<\[].+[>\]]", token)))
        self._has_model = model is not None
        self._weights: SearchOptions = {}
        self._search = BeamSearch(
            tokens, model, blank=tokens.index(""), known_words=unigrams if self._has_model else None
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
        if beta is not None and self._has_model:
            self._weights["beta"] = beta
        if unk_score_offset is not None:
            self._weights["unknown_penalty"] = unk_score_offset
        if lm_score_boundary is not None:
            self._weights["sentence_marks"] = bool(lm_score_boundary)

    def cleanup(self) -> None:
        """Does nothing: the model is freed with its decoder."""

    def decode(
        self,
        logits: Any,
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = 10.0,
        lm_start_state: None = None,
    ) -> str:
        """The best text."""
        _refuse_state(lm_start_state)
        return self.decode_batch(None, [logits], beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight)[
            0
        ]

    def decode_batch(
        self,
        pool: object,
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
        return [hypotheses[0].text for hypotheses in self._run(logits_list, options)]

    def decode_beams(
        self,
        logits: Any,
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = 10.0,
        lm_start_state: None = None,
    ) -> list[OutputBeam]:
        """The last beam, best first."""
        _refuse_state(lm_start_state)
        options = self._options(beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight)
        options.update({"prune_history": bool(prune_history), "n_best": beam_width})
        return _beams_of(self._run([logits], options)[0], beam_prune_logp)

    def decode_beams_batch(
        self,
        pool: object,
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
            for own in self._run(logits_list, options)
        ]

    def _options(
        self, width: int, prune_logp: float, min_logp: float, hotwords: Iterable[str] | None, weight: float
    ) -> SearchOptions:
        words = " ".join(as_texts(hotwords, "hotwords")).split()  # Each word of a phrase scores by itself.
        if words and not any(self._letters.issuperset(word) for word in words):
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

    def _run(self, logits_list: Any, options: SearchOptions) -> list[list[Hypothesis]]:
        if getattr(logits_list, "ndim", None) == 3:
            return self._search.decode_batch(as_array(logits_list).swapaxes(0, 1), **options)
        return self._search.decode_batch(list(logits_list), **options)


def _refuse_state(lm_start_state: object) -> None:
    if lm_start_state is not None:
        raise error.ValueError("lm_start_state must be None. To decode in chunks, use BeamSearch.stream")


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
    decoder = BeamSearchDecoderCTC(
        labels, None if kenlm_model_path is None else _read_model(kenlm_model_path), unigrams
    )
    decoder.reset_params(alpha, beta, unk_score_offset, lm_score_boundary)
    return decoder
