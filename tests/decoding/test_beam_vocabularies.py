"""Vocabularies, hotwords and arguments as toolkits and their users write them."""

import string

import numpy as np
import pytest
from beam_reference import LN10

from ndrt import nd
from ndrt.decoding import BeamSearch, LanguageModel, WordScorer, build_ctcdecoder


@pytest.fixture
def model_of(tmp_path):
    def make(words):
        """Every word costs 1, but the second costs 0.25 after the first."""
        unigrams = "".join(f"-1 {word}\n" for word in ["<s>", "</s>", *words])
        counts = f"ngram 1={len(words) + 2}\nngram 2=1\n"
        text = f"\\data\\\n{counts}\\1-grams:\n{unigrams}\\2-grams:\n-0.25 {words[0]} {words[1]}\n\\end\\\n"
        (tmp_path / "model.arpa").write_text(text, "utf-8")
        return LanguageModel.load(tmp_path / "model.arpa")

    return make


def saying(tokens, said):
    return 20 * np.eye(len(tokens))[[tokens.index(token) for token in said]]


@pytest.mark.parametrize(
    ("said", "hotword", "matches"),
    [
        ("我你好我|你好", "你好", 2),
        ("我カな我", "カな", 1),
        ("我𠮷我", "𠮷", 1),
        ("你|好", "你好", 0),
        ("我你a|你ab", "你a", 1),
        ("ba你|a你我", "a你", 1),
        ("한국|국", "국", 1),
        ("aéb|é", "é", 1),
    ],
)
def test_chinese_and_japanese_hotwords_need_no_separator_beside_them(ctx, said, hotword, matches):
    tokens = list("_|你好我カな𠮷한국abé")
    best = BeamSearch(tokens).decode(nd.array(saying(tokens, said), ctx), hotwords=[hotword], hotword_weight=2)[0]
    assert (best.text, best.hotword_score) == (said.replace("|", " "), 2 * matches)


def test_a_chinese_hotword_gets_partial_credit_in_a_narrow_beam(ctx):
    tokens = list("_|你尼好我")
    logits = saying(tokens, "我尼好我")
    logits[1, tokens.index("你")] = 18
    assert BeamSearch(tokens).decode(nd.array(logits, ctx), hotwords=["你好"], beam_width=1)[0].text == "我你好我"


def test_chinese_tokens_have_their_own_times_beside_words(ctx, model_of):
    tokens = list("_|你好ab")
    search = BeamSearch(tokens, model_of("你好ab"), unit="token")
    best = search.decode(nd.array(saying(tokens, "你你好ab你|ba"), ctx))[0]
    assert best.text == "你好ab你 ba"
    expected = [("你", 0, 2), ("好", 2, 3), ("ab", 3, 5), ("你", 5, 6), ("ba", 7, 9)]
    assert [(word.text, word.start, word.end) for word in best.words] == expected


def test_a_space_that_is_spelt_out_separates_words(model_of):
    tokens = ["<blank>", "<space>", "|", "a", "b"]
    best = BeamSearch(tokens, model_of(["a", "b|"])).decode(saying(tokens, ["a", "<space>", "b", "|"]))[0]
    assert (best.text, best.word_count, best.unknown_score) == ("a b|", 2, 0)


@pytest.mark.parametrize(
    ("tokens", "words", "options", "warning"),
    [
        ("-_ab", ["ab", "ba"], {}, "no token separates words"),
        ("-_ab", ["ab", "ba"], {"separator": "_"}, None),
        ("-|" + string.ascii_lowercase, string.ascii_lowercase, {}, 'the unit "token"'),
        ("-|" + string.ascii_lowercase, string.ascii_lowercase, {"unit": "token"}, None),
        (["-", "##a", *string.ascii_lowercase], string.ascii_lowercase, {}, None),
    ],
)
def test_a_model_that_the_search_would_hardly_use_is_warned_of(capfd, model_of, tokens, words, options, warning):
    BeamSearch(tokens, model_of(words), **options)
    printed = capfd.readouterr().err
    assert warning in printed if warning else not printed


def test_previous_words_may_be_phrases(model_of):
    tokens = list("_ ab")
    for model in (model_of("ab"), WordScorer(lambda history, _: -0.25 if history == ["a"] else -1, 2)):
        best = BeamSearch(tokens, model).decode(saying(tokens, "b"), previous_words=["b  a "])[0]
        assert best.lm_score == pytest.approx(-1.25 * LN10)


@pytest.mark.parametrize(("words", "said"), [(["<sp>", "b", "a"], "a|"), (["<sp>", "b", "a"], "a "), ("ab", "a|")])
def test_a_previous_separator_is_looked_up_as_any_other(model_of, words, said):
    tokens = list("_|ab")
    best = BeamSearch(tokens, model_of(words), unit="token").decode(saying(tokens, "b"), previous_words=list(said))[0]
    assert best.lm_score == pytest.approx(-1.25 * LN10)


def test_a_stream_that_failed_inside_a_chunk_takes_no_more():
    tokens = list("_ ab")

    def score(_, word):
        if word == "b":
            raise TimeoutError
        return -1

    stream = BeamSearch(tokens, WordScorer(score, 1)).stream()
    with pytest.raises(ValueError, match="classes"):
        stream.feed(np.zeros((1, 3)))
    with pytest.raises(TimeoutError):
        stream.feed(saying(tokens, "a b "))
    with pytest.raises(RuntimeError, match="Begin a new stream"):
        stream.feed(saying(tokens, "a"))


def test_labels_in_a_mapping_go_by_their_classes():
    assert build_ctcdecoder({"b": 2, "<pad>": 0, "a": 1}).decode(saying("_ab", "a_ab")) == "aab"


def test_arguments_that_would_be_misread_are_refused():
    for make in (BeamSearch, build_ctcdecoder):
        with pytest.raises(TypeError, match="a set has no order"):
            make(set("_ab"))
        with pytest.raises(TypeError, match="one hotword_weight"):
            make(list("_ab")).decode(np.eye(3), hotwords={"a": 5.0})
    with pytest.raises(TypeError, match="number of its class, got '_'"):
        BeamSearch("_ab", blank="_")
