"""Beam search with a language model, beside ctc-beam-decoder, on real emissions."""

import functools
import importlib.util
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

import ndrt
import timing
from ndrt.decoding import BeamSearch, SearchOptions, build_ctcdecoder

DATA = Path(os.environ.get("NDRT_TEST_DATA", Path(__file__).resolve().parents[2] / "shared/data")) / "decoding"
BATCH = 256
PIECES = 1024


class Corpus:
    def __init__(self) -> None:
        self.tokens = (DATA / "tokens.txt").read_text().lower().split()
        self.transcripts = dict(line.split("\t") for line in (DATA / "transcripts.tsv").read_text().splitlines())
        hotwords = json.loads((DATA / "hotwords.json").read_text())
        self.hotwords = [hotwords[name]["hotwords"] for name in self.transcripts]
        self.ours = build_ctcdecoder(self.tokens, DATA / "en_us_3gram.arpa")
        peer = importlib.import_module("ctc_beam_decoder")
        self.peer = peer.BeamSearchDecoder(self.tokens, kenlm_model_path=DATA / "en_us_3gram.arpa")

    def emissions(self, noise: str) -> list[np.ndarray]:
        stored = np.load(DATA / f"emissions_{noise}.npz")
        return [stored[name].astype(np.float32) for name in self.transcripts]

    def errors(self, texts: Sequence[str]) -> int:
        return sum(word_errors(*pair) for pair in zip(texts, self.transcripts.values(), strict=False))


def word_errors(found: str, expected: str) -> int:
    row = list(range(len(expected.split()) + 1))
    for i, word in enumerate(found.split(), 1):
        above, row = row, [i]
        for j, other in enumerate(expected.split()):
            row.append(min(above[j] + (word != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def milliseconds(action: Callable[[], object]) -> float:
    """A search waits for its own results, on either device."""
    return timing.wall_time(action, "cpu", 0.1) / 1e3


def decode_all(decoder: Any, emissions: Sequence[np.ndarray], width: int, hotwords: Sequence[Any]) -> list[str]:
    return [decoder.decode(x, beam_width=width, hotwords=own) for x, own in zip(emissions, hotwords, strict=False)]


def on_one_thread(corpus: Corpus) -> None:
    timing.print_header("30 utterances, one thread", "Peer's errors", "ndrt's", "Peer, ms", "ndrt, ms", "Speed-up")
    for uses_hotwords in (False, True):
        for noise, width in (("clean", 16), ("clean", 100), ("noisy", 16), ("noisy", 100)):
            hotwords = corpus.hotwords if uses_hotwords else [None] * len(corpus.hotwords)
            runs = [
                functools.partial(decode_all, decoder, corpus.emissions(noise), width, hotwords)
                for decoder in (corpus.peer, corpus.ours)
            ]
            peer, ours = map(milliseconds, runs)
            title = f"{noise}, beam {width}" + ", hotwords" * uses_hotwords
            errors = [str(corpus.errors(run())) for run in runs]
            timing.print_row([title, *errors, f"{peer:.1f}", f"{ours:.1f}", f"{peer / ours:.1f}x"])


def by_length(corpus: Corpus) -> None:
    search = BeamSearch(corpus.tokens, DATA / "en_us_3gram.arpa", beam_width=16)
    timing.print_header("One utterance, beam 16", "Text, ms", "With word times, ms")
    for copies in (1, 10):
        logits = np.concatenate(corpus.emissions("noisy") * copies)
        times = [milliseconds(functools.partial(search.decode, logits, word_times=timed)) for timed in (False, True)]
        timing.print_row([f"{len(logits):,} frames", *(f"{time:.1f}" for time in times)])


def word_pieces(folder: Path) -> tuple[BeamSearch, np.ndarray, list[int]]:
    """A random bigram model, and logits of 40 ms frames in which a few pieces compete."""
    random = np.random.default_rng(0)
    tokens = ["<blank>", *("\N{LOWER ONE EIGHTH BLOCK}" * (i % 2) + f"p{i}" for i in range(1, PIECES))]
    unigrams = [f"{-random.uniform(2, 4):.3f}\t{word}\t-0.4\n" for word in ["<s>", "</s>", "<unk>", *tokens[1:]]]
    pairs = np.unique(random.integers(1, PIECES, (200_000, 2)), axis=0)
    bigrams = [f"{-random.uniform(1, 3):.3f}\t{tokens[a]} {tokens[b]}\n" for a, b in pairs]
    head = f"\\data\\\nngram 1={len(unigrams)}\nngram 2={len(bigrams)}\n"
    path = folder / "pieces.arpa"
    path.write_text("".join([head, "\n\\1-grams:\n", *unigrams, "\n\\2-grams:\n", *bigrams, "\n\\end\\\n"]), "utf-8")
    logits = 2 * random.standard_normal((250, 32, PIECES), np.float32)
    logits[:, :, 0] += np.where(random.random((250, 32)) < 0.7, 16, 6)
    np.put_along_axis(logits, random.integers(1, PIECES, (250, 32, 3)), random.uniform(7, 12, (250, 32, 3)), axis=2)
    logits = np.tile(logits.astype(np.float16), (1, BATCH // 32, 1))
    return BeamSearch(tokens, path, unit="token"), logits, random.integers(125, 251, BATCH).tolist()


def time_batch(
    title: str, search: BeamSearch, logits: np.ndarray, lengths: list[int], peer: float, device: str
) -> None:
    """The times include making the hypotheses, from emissions that are on the device already."""
    arrays = [torch.from_numpy(logits).to(place) for place in dict.fromkeys(["cpu", device])]
    for timed in (False, True):
        options: SearchOptions = {"beam_width": 16, "prune_history": True, "word_times": timed}
        runs = [functools.partial(search.decode_batch, array, lengths, **options) for array in arrays]
        texts = [[hypotheses[0].text for hypotheses in run()] for run in runs]
        assert np.mean([a == b for a, b in zip(texts[0], texts[-1], strict=True)]) > 0.95, "the devices disagree"
        times = [milliseconds(run) for run in runs]
        of_peer = [f"{peer:.0f}", f"{peer / times[-1]:.0f}x"] if peer else ["", ""]
        timing.print_row([title + ", word times" * timed, *(f"{time:.2f}" for time in times), *of_peer])


def in_batches(corpus: Corpus, device: str) -> None:
    titles = [f"ndrt on {ndrt.num_threads()} threads, ms", *["ndrt on the GPU, ms"] * (device == "cuda")]
    timing.print_header(f"{BATCH} utterances, beam 16", *titles, "Peer on one thread, ms", "Speed-up")
    search = BeamSearch(corpus.tokens, DATA / "en_us_3gram.arpa")
    for noise in ("clean", "noisy"):
        emissions = (corpus.emissions(noise) * BATCH)[:BATCH]
        padded = torch.nn.utils.rnn.pad_sequence([torch.from_numpy(x) for x in emissions]).numpy()
        peer = milliseconds(functools.partial(decode_all, corpus.peer, emissions, 16, [None] * BATCH))
        time_batch(f"{noise} characters", search, padded, [len(x) for x in emissions], peer, device)
    with tempfile.TemporaryDirectory() as folder:
        time_batch(f"{PIECES:,} random pieces", *word_pieces(Path(folder)), 0, device)


def run(device: str, _options: timing.Options) -> None:
    if not DATA.is_dir() or importlib.util.find_spec("ctc_beam_decoder") is None:
        print("Beam search is left out: it needs the package ctc-beam-decoder, and the emissions in NDRT_TEST_DATA.")
        return
    corpus = Corpus()
    if device == "cpu":
        on_one_thread(corpus)
        print()
        by_length(corpus)
        print()
    in_batches(corpus, device)
