"""Scores, and ARPA files as people save them."""

import copy
import gzip
import json
import os
import random
import threading

import pytest
from arpa_files import SMALL, random_ngrams, sentence_score, to_arpa

import ndrt
from ndrt.decoding import LanguageModel

SCORES = {
    "": -0.5 - 1,
    "the café": -0.25 - 0.125 - 0.1875,
    "the café 1.5": -0.25 - 0.125 + (0.25 - 0.625) - 1,
    "café the": (-0.5 - 1.25) + (-0.125 - 0.75) + (-0.25 - 1),
    " the \t\n the ": -0.25 + (-0.0625 - 0.25 - 0.75) + (-0.25 - 1),
}


@pytest.fixture
def load(tmp_path):
    def from_content(content):
        path = tmp_path / "model.arpa"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return LanguageModel.load(path)

    return from_content


def scores_of(model):
    return {sentence: model.score(sentence) for sentence in SCORES}


def test_a_small_model(load):
    model = load(SMALL)
    assert scores_of(model) == scores_of(copy.deepcopy(model)) == SCORES
    assert model.score("the tea", bos=False, eos=False) == -0.75 + (-0.25 - 2.5)
    assert (model.order, model.words()) == (3, ["<unk>", "<s>", "</s>", "the", "café", "1.5"])
    assert [word in model for word in ("café", "CAFÉ", "", "the café")] == [True, False, False, False]
    assert repr(model) == "<LanguageModel of order 3 with 6 words>"


@pytest.mark.parametrize("dropped", [0, 0.3, 0.9])
@pytest.mark.parametrize(("order", "words"), [(1, 6), (2, 6), (3, 6), (4, 300), (6, 3), (12, 2), (40, 2)])
def test_scores_follow_the_definition(load, tmp_path, order, words, dropped):
    """Pruning may leave an n-gram without its beginning or its ending."""
    ngrams = random_ngrams(order, order, words, sentences=600 // order if order < 20 else 4, dropped=dropped)
    model = load(to_arpa(ngrams, order))
    model.save(tmp_path / "saved")
    saved = LanguageModel.load(tmp_path / "saved")
    assert (saved.order, saved.words()) == (order, model.words())
    rng, pieces = random.Random(0), [*ngrams, *[("other",)] * 9]
    for _ in range(200):
        sentence = " ".join(word for piece in rng.choices(pieces, k=rng.randrange(4)) for word in piece)
        marks = {"bos": rng.random() < 0.7, "eos": rng.random() < 0.7}
        expected = sentence_score(ngrams, order, sentence, **marks)
        assert model.score(sentence, **marks) == saved.score(sentence, **marks) == expected, sentence


def test_the_stored_scores_of_kenlm(data):
    folder = data / "decoding"
    model = LanguageModel.load(folder / "en_us_3gram.arpa")
    sentences = dict(line.split("\t") for line in (folder / "transcripts.tsv").read_text().splitlines())
    expected = json.loads((folder / "kenlm_log10_scores.json").read_text())
    assert {name: model.score(sentences[name]) for name in expected} == pytest.approx(expected, abs=1e-4)
    assert len(LanguageModel.load(folder / "librispeech_flashlight.arpa.gz").words()) == 200003


SAME = {
    "CRLF": SMALL.replace("\n", "\r\n"),
    "CRLF twice": SMALL.replace("\n", "\r\r\n"),
    "CR": SMALL.replace("\n", "\r"),
    "spaces": SMALL.replace("\t", "   "),
    "tabs": SMALL.replace(" ", "\t"),
    "padded lines": SMALL.replace("\n", " \t\n  "),
    "blank lines": SMALL.replace("\n", "\n\n\n"),
    "no blank lines": SMALL.replace("\n\n", "\n").rstrip(),
    "byte order mark": "\ufeff" + SMALL,
    "text around": "# ngram 1=5\nThe model starts at \\data\\ and stops at\n\\end\\\n" + SMALL + "Made by me\x1a",
    "aligned counts": SMALL.replace("ngram ", "ngram   ").replace("=", " =    "),
    "upper case": SMALL.replace("data", "DATA").replace("s>", "S>").replace("unk", "UNK").replace("gram", "GRAM"),
    "other numbers": SMALL.replace("-0.25", "-2.5E-01").replace("-0.5", "-.5").replace("\t0.25", "\t+0.25"),
    "back-off on the longest": SMALL.replace("the café </s>", "the café </s>\t0"),
    "no <unk>": SMALL.replace("-2.5\t<unk>\n", "").replace("1=6", "1=5"),
    "a second </s>": SMALL.replace("\t</s>\n", "\t</s>\n-3\t</s>\t0\n").replace("1=6", "1=7"),
    "a line twice": SMALL.replace("-0.5\tthe café\t0.25\n", "-0.5\tthe café\t0.25\n" * 2).replace("2=4", "2=5"),
    "an empty order": SMALL.replace("3=2\n", "3=2\nngram 4=0\n").replace("\\end", "\\4-grams:\n\\end"),
    "an empty order without its heading": SMALL.replace("3=2\n", "3=2\nngram 4=0\n"),
    "gzip": gzip.compress(SMALL.encode()),
    "gzip in members": b"".join(gzip.compress(part.encode()) for part in (SMALL[:99], "", SMALL[99:])) + bytes(9),
}


@pytest.mark.parametrize("name", SAME)
def test_files_as_people_save_them(load, name):
    assert scores_of(load(SAME[name])) == SCORES


def test_missing_marks_and_zero_probabilities(load):
    model = load("\\data\\\nngram 1=2\n\\1-grams:\n-0.5 a\n-inf b\n\\end\\")
    assert [model.score(sentence) for sentence in ("a", "b", "c")] == [-0.5, -99, -100]


def test_words_are_bytes_between_ascii_spaces(load):
    words = [b"caf\xe9", b"a\xc2\xa0b", b"\xe3\x80\x80", b"\x01", b"a", b"a\0", b"\\end\\", b"#", b"x" * 200_000]
    lines = b"".join(b"-%d %s\n" % (i, word) for i, word in enumerate(words))
    model = load(b"\\data\\\nngram 1=9\n\\1-grams:\n" + lines + b"\\end\\\n")
    assert [word.encode(errors="surrogateescape") for word in model.words()[:9]] == words
    assert [-model.score(word) for word in model.words()[:9]] == list(range(9))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_any_byte_may_be_the_last_of_a_read(load, ending):
    text = SMALL.replace("\n", ending).encode()
    for shift in range(len(text)):
        padding = b"#" * (2**16 - shift - len(ending)) + ending.encode()
        assert scores_of(load(padding + text)) == SCORES
        with pytest.raises(ndrt.Error, match="at line 25: "):
            load(padding + text.replace(b"\\end", b"\\fin"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe(tmp_path, pack):
    ngrams = random_ngrams(0, 3, words=500, sentences=2000)
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[pack(to_arpa(ngrams, 3).encode())])
    writer.start()
    model = LanguageModel.load(tmp_path / "pipe")
    writer.join()
    sentence = " ".join(word for ngram in ngrams for word in ngram)
    assert model.score(sentence) == sentence_score(ngrams, 3, sentence)
