"""Language models that the tests write, and their scores by the definition. As a script, it writes fuzzing seeds."""

import gzip
import random
import sys
from pathlib import Path

SMALL = """\\data\\
ngram 1=6
ngram 2=4
ngram 3=2

\\1-grams:
-2.5\t<unk>
-99\t<s>\t-0.5
-1\t</s>
-0.75\tthe\t-0.25
-1.25\tcafé\t-0.125
-1.5\t1.5

\\2-grams:
-0.25\t<s> the\t-0.0625
-0.5\tthe café\t0.25
-0.375\tcafé </s>
-0.625\tcafé 1.5

\\3-grams:
-0.125\t<s> the café
-0.1875\tthe café </s>

\\end\\
"""


def random_ngrams(seed, order, words=6, sentences=40, dropped=0.0):
    """{words: (probability, back-off or None)}. Of the n-grams of random sentences, a share is dropped."""
    rng = random.Random(seed)
    vocabulary = ["<unk>"] + [f"{'w' * (i % 19)}{i}" for i in range(words)]
    found = {(word,): None for word in ["<s>", "</s>", *vocabulary]}
    for _ in range(sentences):
        sentence = ("<s>", *rng.choices(vocabulary, k=rng.randrange(2 * order)), "</s>")
        for length in range(2, order + 1):
            found.update(dict.fromkeys(sentence[i : i + length] for i in range(len(sentence) - length + 1)))
    kept = [ngram for ngram in found if len(ngram) == 1 or rng.random() >= dropped]
    rng.shuffle(kept)
    # Multiples of 1/64 have exact sums.
    return {ngram: (-rng.randrange(1, 300) / 64, rng.choice([None, 0, rng.randrange(-90, 20) / 64])) for ngram in kept}


def to_arpa(ngrams, order):
    sections = [[] for _ in range(order)]
    for words, (probability, backoff) in ngrams.items():
        end = "" if backoff is None or len(words) == order else f"\t{backoff}"
        sections[len(words) - 1].append(f"{probability}\t{' '.join(words)}{end}\n")
    counts = "".join(f"ngram {n}={len(lines)}\n" for n, lines in enumerate(sections, 1))
    body = "".join(f"\n\\{n}-grams:\n{''.join(lines)}" for n, lines in enumerate(sections, 1))
    return f"\\data\\\n{counts}{body}\n\\end\\\n"


def sentence_score(ngrams, order, sentence, bos=True, eos=True):
    def probability(words):
        if words in ngrams:
            return ngrams[words][0]
        return (ngrams.get(words[:-1], (0, 0))[1] or 0) + probability(words[1:])

    words = ("<s>",) * bos + tuple(w if (w,) in ngrams else "<unk>" for w in sentence.split()) + ("</s>",) * eos
    return sum(probability(words[max(end - order, 0) : end]) for end in range(1 + bos, len(words) + 1))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "small.arpa").write_bytes(SMALL.encode())
    (folder / "changes.arpa").write_bytes(SMALL.encode() + b"\2\0\1")
    (folder / "small.arpa.gz").write_bytes(gzip.compress(SMALL.replace("\n", "\r\n").encode()))
    for order in (1, 2, 5):
        (folder / f"{order}.arpa").write_text(to_arpa(random_ngrams(0, order, 3, 4, dropped=0.3), order))
