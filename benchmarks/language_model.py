"""Loading language models of 10 million n-grams from the page cache, beside KenLM."""

import importlib.util
import itertools
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import timing
from ndrt.decoding import LanguageModel

WORDS = 200_000
ROUNDS = 3
# The order, the words of text that give 10 million n-grams, and whether lines are sorted as lmplz or as SRILM does.
MODELS = [(3, 6_100_000, False), (5, 2_700_000, True)]

# Each load is the first in a new process, on one thread. The memory is what the load adds to the process's peak.
PROGRAM = """
import re, sys, time
{start}

def resident(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

before, begin = resident("VmRSS"), time.perf_counter()
model = load(sys.argv[1])
print(time.perf_counter() - begin, resident("VmHWM") - before, model.score(sys.argv[2]))
"""
NDRT = "import ndrt.decoding; ndrt.set_num_threads(1); load = ndrt.decoding.LanguageModel.load"
KENLM = "from kenlm import Model as load"


def write_model(path: Path, order: int, text_length: int, by_last_word: bool) -> tuple[int, str]:
    """Writes all n-grams of a text whose words follow Zipf's law. Returns their number, and a sentence."""
    rng = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    spellings = dict.fromkeys("".join(rng.choice(letters, rng.integers(2, 13))) for _ in range(WORDS * 5 // 4))
    words = np.array([*itertools.islice(spellings, WORDS - 3), "<unk>", "<s>", "</s>"], object)
    text = np.exp(rng.uniform(0, np.log(WORDS - 3), text_length)).astype(np.int64) - 1
    sections, ranks = [np.arange(WORDS)[:, None]], text
    for length in range(2, order + 1):
        keys = ranks[1:] * WORDS + text[: 1 - length] if by_last_word else ranks[:-1] * WORDS + text[length - 1 :]
        _, starts, ranks = np.unique(keys, return_index=True, return_inverse=True)
        sections.append(text[starts[:, None] + np.arange(length)])

    probabilities = np.array([f"\n{value:.7g}\t" for value in rng.uniform(-7, 0, 1000)], object)
    backoffs = np.array([f"\t{value:.7g}" for value in rng.uniform(-1, 0, 1000)], object)
    spaced = " " + words
    with path.open("w") as file:
        file.write("\\data\\" + "".join(f"\nngram {n}={len(rows)}" for n, rows in enumerate(sections, 1)))
        for length, ngrams in enumerate(sections, 1):
            file.write(f"\n\n\\{length}-grams:")
            for rows in np.array_split(ngrams, 100):
                columns = [rng.choice(probabilities, len(rows)), words[rows[:, 0]], spaced[rows[:, 1:]]]
                columns += [rng.choice(backoffs, len(rows))] * (length < order)
                file.write("".join(np.column_stack(columns).ravel().tolist()))
        file.write("\n\n\\end\\\n")
    return sum(map(len, sections)), " ".join(words[[*text[:12], *text[20:12:-1]]])


def measure(start: str, path: Path, sentence: str) -> list[float]:
    """The seconds and bytes of a load, and the sentence's score."""
    command = [sys.executable, "-c", PROGRAM.format(start=start), str(path), sentence]
    return [float(field) for field in subprocess.run(command, check=True, capture_output=True).stdout.split()]


def run(device: str, _options: timing.Options) -> None:
    if device != "cpu":
        print("Language models load on the CPU.")
        return
    has_kenlm = importlib.util.find_spec("kenlm") is not None
    if not has_kenlm:
        print("KenLM is left out: the package kenlm is not installed.\n")
    timing.print_header("Model", "Loader", "Seconds", "Peak MB", "Score of a sentence")
    for order, text_length, by_last_word in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            arpa, saved = Path(folder, "model.arpa"), Path(folder, "model.safetensors")
            count, sentence = write_model(arpa, order, text_length, by_last_word)
            LanguageModel.load(arpa).save(saved)
            loads = {"KenLM, ARPA": (KENLM, arpa)} if has_kenlm else {}
            loads |= {"ndrt, ARPA": (NDRT, arpa), "ndrt, safetensors": (NDRT, saved)}
            # In turns, so that a busy spell slows all alike.
            rounds = [{name: measure(*how, sentence) for name, how in loads.items()} for _ in range(ROUNDS)]
            title = f"Order {order}, {count / 1e6:.1f} million n-grams, {arpa.stat().st_size / 1e6:.0f} MB"
        for name in loads:
            seconds, peak, score = map(statistics.median, zip(*(results[name] for results in rounds), strict=True))
            timing.print_row([title, name, f"{seconds:.2f}", f"{peak / 1e6:.0f}", f"{score:.4f}"])
