"""Damaged and foreign files, and the saved format."""

import base64
import bz2
import gzip
import lzma
import math
import zlib

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from arpa_files import SMALL, random_ngrams, to_arpa

import ndrt
from ndrt.decoding import LanguageModel

PACKED = gzip.compress(SMALL.encode())
ORDERS = "".join(f"ngram {n}=1\n" for n in range(1, 300))

REFUSED = {
    "at line 3: expected 'ngram 2=COUNT', got 'ngram 2=four'": SMALL.replace("2=4", "2=four"),
    "at line 3: expected 'ngram 2=COUNT', got 'ngram 2=-4'": SMALL.replace("2=4", "2=-4"),
    "at line 3: expected 'ngram 2=COUNT', got 'ngram 3=2'": SMALL.replace("ngram 2=4\n", ""),
    "at line 2: the model has no words": SMALL.replace("1=6", "1=0"),
    "at line 257: a model's order may be at most 255": "\\data\\\n" + ORDERS,
    "at line 3: the count is 9000000000000000000, and": SMALL.replace("2=4", "2=9000000000000000000"),
    "at line 4: the file has only 283 bytes, too few for 1900000000 3-grams": SMALL.replace("3=2", "3=1900000000"),
    "at line 24: the 3-grams end after 2 of the 1900000000 that line 4 gives": gzip.compress(
        SMALL.replace("3=2", "3=1900000000").encode()
    ),
    "at line 20: the 2-grams end after 4 of the 5 that line 3 gives": SMALL.replace("2=4", "2=5"),
    "at line 18: there are more 2-grams than the 3 that line 3 gives": SMALL.replace("2=4", "2=3"),
    "at line 19: expected \\end\\, got '\\3-grams:'": SMALL.replace("ngram 3=2\n", ""),
    "at line 14: expected \\2-grams:, got": SMALL.replace("\\2-grams", "\\3-grams"),
    "at line 5: the n-grams start here, but no line above says": SMALL.replace("\\data\\\n", ""),
    "at line 10: expected a number for the probability, got '-0,75'; decimals": SMALL.replace("-0.75", "-0,75"),
    "at line 10: expected a number for the probability, got 'nan'": SMALL.replace("-0.75", "nan"),
    "at line 10: expected a number for the probability, got '+-1'": SMALL.replace("-0.75", "+-1"),
    "at line 10: the logarithm of a probability cannot be positive": SMALL.replace("-0.75", "0.75"),
    "at line 16: expected a number for the back-off, got 'inf'": SMALL.replace("\t0.25", "\tinf"),
    "at line 17: expected a number for the back-off, got 'the'": SMALL.replace("\tcafé </s>", "\tcafé </s> the"),
    "at line 17: expected a probability, 2 words and perhaps a back-off": SMALL.replace("\tcafé </s>", "\tcafé"),
    "at line 17: the word 'tea' is not among the 1-grams": SMALL.replace("\tcafé </s>", "\ttea </s>"),
    "at line 12: 'the' is listed above, with other numbers": SMALL.replace("\t1.5", "\tthe"),
    "at line 18: this 2-gram is listed above, with other numbers": SMALL.replace("café 1.5", "café </s>"),
    "at line 23: the file ends without \\end\\": SMALL.replace("\\end\\\n", ""),
    "at line 22: the file ends without \\end\\, so it is cut short": SMALL[: SMALL.rindex("s>")],
    "got '-0.1875\\x09the'; the file ends here, and may be cut short": SMALL[: SMALL.rindex(" café")],
    "at line 25: a second model starts here": SMALL * 2,
    "at line 25: the line is longer than": SMALL + "x" * 2**21,
    "the gzip data is cut short": PACKED[:-5],
    "the gzip data is damaged: incorrect data check": PACKED[:-8] + bytes(4) + PACKED[-4:],
    "it is a KenLM binary, which cannot be turned back into ARPA. Load the ARPA file": (
        b"mmap lm http://kheafield.com/code format version 5\n" + bytes(99)
    ),
    "it is compressed with bzip2": bz2.compress(SMALL.encode()),
    "it is compressed with xz": lzma.compress(SMALL.encode()),
    "it is UTF-16 text; save it as UTF-8": SMALL.encode("utf-16"),
    "it is binary, or text that is not UTF-8": SMALL.encode("utf-16-le"),
    "it is a Git LFS pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n",
    "it is empty": "",
    "no line says \\data\\": "<html>\n<body>Not found</body>\n",
    "it is safetensors, but not a language model": safetensors.numpy.save({"weight": np.zeros(3)}),
}


def refusal_of(path):
    with pytest.raises(ndrt.Error) as raised:
        LanguageModel.load(path)
    assert str(raised.value).startswith(f"cannot read '{path}'")
    return str(raised.value)


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, message):
    content = REFUSED[message]
    (tmp_path / "bad").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert message in refusal_of(tmp_path / "bad")


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        LanguageModel.load(tmp_path / "missing.arpa")


def test_gzip_may_not_grow_past_the_limit(tmp_path, monkeypatch):
    (tmp_path / "bomb").write_bytes(gzip.compress(b"\n" * 10**6 + SMALL.encode()))
    assert LanguageModel.load(tmp_path / "bomb").order == 3
    monkeypatch.setenv("NDRT_FILE_LIMITS", "growth_floor=1000")
    assert "times its size or more, and the limit is 100" in refusal_of(tmp_path / "bomb")


@pytest.fixture
def saved(tmp_path):
    """The arrays and metadata of SMALL, as the safetensors package reads them."""
    (tmp_path / "small.arpa").write_bytes(SMALL.encode())
    LanguageModel.load(tmp_path / "small.arpa").save(tmp_path / "small")
    with safetensors.safe_open(tmp_path / "small", "numpy") as file:
        return safetensors.numpy.load_file(tmp_path / "small"), file.metadata()


@pytest.mark.parametrize("dropped", [0, 0.5])
def test_only_histories_that_can_change_a_score_are_states(tmp_path, dropped):
    """The search merges hypotheses whose states are equal."""
    ngrams = random_ngrams(0, 4, words=30, dropped=dropped)
    (tmp_path / "arpa").write_text(to_arpa(ngrams, 4))
    LanguageModel.load(tmp_path / "arpa").save(tmp_path / "saved")
    arrays = safetensors.numpy.load_file(tmp_path / "saved")
    histories = {ngram[:length] for ngram in ngrams for length in range(len(ngram))}
    histories |= {ngram for ngram, (_, backoff) in ngrams.items() if backoff and len(ngram) < 4}
    assert len({*arrays["ngrams"][:, 3], *arrays["unigrams"][:, 1]}) == len(histories)


def rewritten(folder, arrays, metadata):
    safetensors.numpy.save_file(arrays, folder / "changed", metadata)
    return folder / "changed"


def put(name, index, value):
    return lambda arrays, _: arrays[name].__setitem__(index, value)


def cut(name, index):
    return lambda arrays, _: arrays.update({name: arrays[name][index].copy()})


DAMAGE = [
    ("version '2' of the format", lambda _, metadata: metadata.update(ndrt_language_model="2")),
    ("its order is missing", lambda _, metadata: metadata.pop("order")),
    ("its order is missing or out of range", lambda _, metadata: metadata.update(order="256")),
    ("its checksum does not match", lambda _, metadata: metadata.update(order="2")),
    ("its checksum does not match", put("ngrams", (0, 0), 5)),
    ("it lacks the array 'backoffs'", lambda arrays, _: arrays.pop("backoffs")),
    ("'ngrams' is not int32 of shape (n, 4)", cut("ngrams", np.s_[:, :3])),
    ("the sizes of its arrays do not fit", cut("ngrams", np.s_[:128])),
    ("the sizes of its arrays do not fit", cut("unigrams", np.s_[:5])),
    ("a context is out of range", put("ngrams", (-1, 3), 11)),
    ("a context is out of range", put("unigrams", (0, 1), -1)),
    ("a context is out of range", put("backoffs", (1, 1), 11)),
    ("a weight or a context is out of range", put("backoffs", (1, 0), 0x7FC00000)),
    ("a word is empty, or lies outside the text", put("word_ends", -1, 99)),
    ("a word is empty, or lies outside the text", put("word_ends", 0, -1)),
    ("a word is there twice", put("word_text", np.s_[-3:, 0], list(b"the"))),
    ("it lacks the word <unk>", put("word_text", 0, 0)),
]


@pytest.mark.parametrize(("message", "damage"), DAMAGE)
def test_a_damaged_saved_model_is_refused(tmp_path, saved, message, damage):
    damage(*saved)
    assert message in refusal_of(rewritten(tmp_path, *saved))


def test_lookups_end_in_a_full_table_whose_contexts_form_cycles(tmp_path, saved):
    arrays, metadata = saved
    arrays["ngrams"][:] = 0
    arrays["backoffs"][:, 1] = np.arange(len(arrays["backoffs"]))
    del metadata["crc32"]
    assert math.isfinite(LanguageModel.load(rewritten(tmp_path, arrays, metadata)).score("the café 1.5 the"))


VERSION_1 = """
eNpbwMgABtVK8fG5qSWJKYklifHxSlbVSslFycZGSlZKxqaWphYWFmaGxko6SnkpRSXxOYl56aWJ6anxufkpqTlAJYZAmfyilNQikHKlWh2lciAvPjUv
pRhkUEpJZUEqUMbTzASorjgjEcSLNtMxjNVRAluXn5ZWnFoCVBttoGNiEQvUn5delJiLqhnoFoRmQ2NzHRNM7SYWOkZGJgYgE0rzMgmYYaZjhGkCSDvQ
DAuwK5ISk7NBUnjcYYjdEAugQ4zNzWJhQVGSWlGCbEqoBZIhRsbYggKkH2iIpWVsba2CggIrJJoYOKA0D5Tmh9IiUFocSmcsXhzi7+EMUrYfpGc3J8u0
KP9T8kDmPhD/PxRAlTPMSe64v80hOp2B4cA+EH+LdQjHDK+JJQwMDfvYsaj3qVA7UbfV4BgDg8J+Bizy+QaaARPjJD4wMDjswyY/yh/lj/JH+aP8Uf4o
f/jzge2EAxD62CEmMN2wH8J32M8Cphfsh7RxDuxnwA7QxBv2QRn70MT3QsxrsGPFYohNaV62nU2xnY1+sV1JRmpyYtrhlYZ6pgB5f8L8
"""


def test_version_1_of_the_format_still_loads(tmp_path):
    (tmp_path / "old").write_bytes(zlib.decompress(base64.b64decode(VERSION_1)))
    model = LanguageModel.load(tmp_path / "old")
    assert [model.score(sentence) for sentence in ("the café", "the café 1.5")] == [-0.5625, -1.75]
