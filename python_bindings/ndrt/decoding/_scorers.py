"""Models of words other than ours."""

from __future__ import annotations

import importlib
import os
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class KenlmScore:
    """Scores words with a `kenlm.Model`. A pickle holds only the path of its file."""

    def __init__(self, model: Any) -> None:
        self._kenlm = importlib.import_module("kenlm")
        self.model = self._kenlm.Model(os.fspath(model)) if isinstance(model, str | os.PathLike) else model
        self.path = Path(os.fsdecode(model.path if model is self.model else model)).absolute()
        _open_scores[self.path] = self

    def __call__(self, history: list[str], word: str) -> tuple[float, bool]:
        state, following = self._kenlm.State(), self._kenlm.State()
        starts = history[:1] == ["<s>"]
        (self.model.BeginSentenceWrite if starts else self.model.NullContextWrite)(state)
        for earlier in history[starts:]:
            self.model.BaseScore(state, earlier, following)
            state, following = following, state
        return self.model.BaseScore(state, word, following), word not in self.model

    def __reduce__(self) -> tuple[Any, ...]:
        return reopen_kenlm, (self.path,)


_open_scores: weakref.WeakValueDictionary[Path, KenlmScore] = weakref.WeakValueDictionary()


def reopen_kenlm(path: Path) -> KenlmScore:
    """Pickles name this function. A forked worker has its parent's model already."""
    return _open_scores.get(path) or KenlmScore(path)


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
        score = KenlmScore(model)
        return cls(score, score.model.order)

    def _answer(self, history: list[str], word: str) -> tuple[float, bool]:
        answer = self.score(history, word)
        return (float(answer[0]), bool(answer[1])) if isinstance(answer, tuple) else (float(answer), False)
