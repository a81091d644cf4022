"""Models of words other than ours."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from typing import Any, NamedTuple


class WordScorer(NamedTuple):
    """Any model of words, in place of a `LanguageModel`.

    `score(history, word)` gives a base-10 logarithm, or that and whether the word is unknown. `history` is a list of
    the last `order - 1` words, with "<s>" before the first, and "</s>" is scored last. Answers are cached.
    """

    score: Callable[[list[str], str], float | tuple[float, bool]]
    order: int

    @classmethod
    def from_kenlm(cls, model: Any) -> WordScorer:
        """From a `kenlm.Model`, or the path of a file that the kenlm package reads."""
        kenlm = importlib.import_module("kenlm")
        if isinstance(model, str | os.PathLike):
            model = kenlm.Model(os.fspath(model))

        def score(history: list[str], word: str) -> tuple[float, bool]:
            state, following = kenlm.State(), kenlm.State()
            starts = history[:1] == ["<s>"]
            (model.BeginSentenceWrite if starts else model.NullContextWrite)(state)
            for earlier in history[starts:]:
                model.BaseScore(state, earlier, following)
                state, following = following, state
            return model.BaseScore(state, word, following), word not in model

        return cls(score, model.order)

    def _answer(self, history: list[str], word: str) -> tuple[float, bool]:
        answer = self.score(history, word)
        return (float(answer[0]), bool(answer[1])) if isinstance(answer, tuple) else (float(answer), False)
