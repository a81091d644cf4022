"""Beam search by its definition, in float64, and the small models that its tests share."""

import itertools
import math
from collections import defaultdict

import numpy as np
from arpa_files import sentence_score, to_arpa

from ndrt.decoding import LanguageModel

LN10 = math.log(10)


def log_softmax(logits):
    logits = np.asarray(logits, np.float64)
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


def enumerate_paths(logits, blank):
    """{labels: log-probability}, from every path."""
    log_probs = log_softmax(logits)
    totals = defaultdict(float)
    for path in itertools.product(range(log_probs.shape[1]), repeat=len(log_probs)):
        labels = tuple(label for label, _ in itertools.groupby(path) if label != blank)
        totals[labels] += math.exp(sum(log_probs[frame, label] for frame, label in enumerate(path)))
    return {labels: math.log(total) for labels, total in totals.items()}


def prefix_search(logits, blank, width, margin, floor, bonus=lambda labels: 0):
    """{labels: log-probability} of the last beam."""
    beam = {(): (0.0, -math.inf)}
    for row in log_softmax(logits):
        following = defaultdict(lambda: [-math.inf, -math.inf])
        for labels, (in_blank, in_label) in beam.items():
            total = np.logaddexp(in_blank, in_label)
            for label in {*np.flatnonzero(row >= floor).tolist(), int(row.argmax())}:
                repeats = labels[-1:] == (label,)
                moves = (
                    [(labels, 0, total)] if label == blank else [((*labels, label), 1, in_blank if repeats else total)]
                )
                for target, end, before in moves + [(labels, 1, in_label)] * repeats:
                    following[target][end] = np.logaddexp(following[target][end], before + row[label])
        ranks = {labels: np.logaddexp(*ends) + bonus(labels) for labels, ends in following.items()}
        best = sorted((labels for labels in ranks if ranks[labels] > -math.inf), key=ranks.get, reverse=True)[:width]
        beam = {labels: following[labels] for labels in best if ranks[labels] >= ranks[best[0]] - margin}
    return {labels: np.logaddexp(*ends) for labels, ends in beam.items()}


class SmallModel:
    """A trigram model of these words, with random entries."""

    def __init__(self, folder, words, seed=0):
        random = np.random.default_rng(seed)
        self.ngrams = {}
        for order, share in enumerate([1, 0.6, 0.4], 1):
            for ngram in itertools.product(["<s>", "</s>", "<unk>", *words], repeat=order):
                fits = "<s>" not in ngram[1:] and "</s>" not in ngram[:-1] and (order < 3 or ngram[:-1] in self.ngrams)
                if fits and random.random() < share:
                    self.ngrams[ngram] = (-random.integers(8, 200) / 64, -random.integers(0, 50) / 64)
        self.ngrams = {ngram: (own, backoff * (len(ngram) < 3)) for ngram, (own, backoff) in self.ngrams.items()}
        self.path = folder / f"model{seed}.arpa"
        self.path.write_text(to_arpa(self.ngrams, 3), encoding="utf-8")
        self.model = LanguageModel.load(self.path)

    def score(self, words, bos=True, eos=True):
        return LN10 * sentence_score(self.ngrams, 3, " ".join(words), bos, eos)

    def unknown(self, words):
        return sum((word,) not in self.ngrams for word in words)


def speech_like(seed, frames, classes, blank=0, noise=2.0):
    """Logits with one strong class a frame, which is mostly the blank."""
    random = np.random.default_rng(seed)
    logits = noise * random.normal(size=(frames, classes))
    strong = np.where(random.random(frames) < 0.5, blank, random.integers(0, classes, frames))
    logits[np.arange(frames), strong] += 4 * noise
    return logits.astype(np.float32)


def spell(tokens, *frames, strength=12.0):
    """Logits whose frames are tokens, or dicts of tokens and their probabilities."""
    logits = np.full((len(frames), len(tokens)), -strength, np.float32)
    for row, frame in zip(logits, frames, strict=True):
        for token, probability in ({frame: 1} if isinstance(frame, str) else frame).items():
            row[tokens.index(token)] = math.log(probability)
    return logits


def everything(hypotheses):
    """For comparing bits."""
    parts = ["text", "labels", "score", "ctc_score", "lm_score", "unknown_score", "hotword_score", "word_count"]
    return [
        ([getattr(one, part) for part in parts], [(w.text, w.start, w.end, w.confidence) for w in one.words])
        for one in hypotheses
    ]
