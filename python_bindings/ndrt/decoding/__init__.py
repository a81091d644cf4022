"""CTC beam search and language models. docs/decoding.md gives the rules."""

from .._core import Hypothesis, LanguageModel, TimedWord
from ._pyctcdecode import BeamSearchDecoderCTC, OutputBeam, build_ctcdecoder
from ._scorers import WordScorer
from ._search import BeamSearch, SearchOptions, Stream

__all__ = [
    "BeamSearch",
    "BeamSearchDecoderCTC",
    "Hypothesis",
    "LanguageModel",
    "OutputBeam",
    "SearchOptions",
    "Stream",
    "TimedWord",
    "WordScorer",
    "build_ctcdecoder",
]
