"""Decoders that are pickled, saved, used in pools, or continued from a state."""

import json
import multiprocessing
import pickle
import sys
import types

import numpy as np
import pytest
from beam_reference import LN10, SmallModel, everything, speech_like, spell

from ndrt import nd
from ndrt.decoding import BeamSearch, BeamSearchDecoderCTC, LanguageModel, WordScorer, build_ctcdecoder

LABELS = ["<pad>", "|", "a", "b"]
TOKENS = ["", " ", "a", "b"]
UTTERANCES = [speech_like(seed, 30 + seed, 4) for seed in range(4)]


@pytest.fixture
def small(tmp_path):
    return SmallModel(tmp_path, ["a", "b", "ab"])


@pytest.fixture
def decoder(small):
    return build_ctcdecoder(LABELS, small.path, {"a", "ab"}, alpha=0.25, beta=3.0, unk_score_offset=-2.0)


def beams_of(decoder):
    return [decoder.decode_beams(logits) for logits in UTTERANCES]


def by_length(history, word):
    return -0.5 * len(word) - 0.25 * len(history)


def test_a_pickle_holds_the_model_and_the_settings(small, decoder):
    search = BeamSearch(TOKENS, small.model, n_best=3, hotwords=iter(["ba"]))
    stored = pickle.dumps([small.model, search, decoder, search.decode(UTTERANCES[0])])
    small.path.unlink()
    model, other_search, other_decoder, hypotheses = pickle.loads(stored)
    assert (model.words(), model.score("a ab c")) == (small.model.words(), small.model.score("a ab c"))
    assert everything(other_search.decode(UTTERANCES[0])) == everything(hypotheses)
    assert everything(hypotheses) == everything(search.decode(UTTERANCES[0]))
    assert beams_of(other_decoder) == beams_of(decoder)
    with pytest.raises(ValueError, match="damaged"):
        LanguageModel.__new__(LanguageModel).__setstate__(small.model.__getstate__()[:-1] + b"?")


def test_equal_decoders_have_equal_pickles(small):
    """Caches such as that of datasets.map go by them."""
    one, other = (build_ctcdecoder(LABELS, small.path, unigrams) for unigrams in (["a", "ab"], ["ab", "a"]))
    one.decode(UTTERANCES[0])
    assert pickle.dumps(one) == pickle.dumps(other)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_gives_the_same_results(decoder, method):
    expected = decoder.decode_batch(None, UTTERANCES)
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(decoder.decode, UTTERANCES) == decoder.decode_batch(pool, UTTERANCES) == expected
        assert pool.map(decoder.decode_beams, UTTERANCES) == beams_of(decoder)


def test_a_scorers_batch_runs_in_the_pool(ctx):
    tasks = []

    def pickled_map(function, items):
        tasks.extend(pickle.dumps((function, item)) for item in items)
        return [pickle.loads(pickle.dumps(run(item))) for run, item in map(pickle.loads, tasks)]

    decoder = BeamSearchDecoderCTC(TOKENS, WordScorer(by_length, 2), None)
    found = decoder.decode_beams_batch(types.SimpleNamespace(map=pickled_map), [nd.array(x, ctx) for x in UTTERANCES])
    assert (found, len(tasks)) == (decoder.decode_beams_batch(None, UTTERANCES), 4)


@pytest.mark.parametrize("marks", [True, False])
def test_previous_words_are_seen_and_not_scored(ctx, small, marks):
    def ask(history, word):
        return (small.score([*history, word], False, False) - small.score(history, False, False)) / LN10

    logits = nd.array(spell(TOKENS, *"b ab"), ctx)
    for model in (small.model, WordScorer(ask, 3)):
        for before in (["a"], ["b", "ab", "unheard"]):
            (found,) = BeamSearch(TOKENS, model).decode(logits, previous_words=before, sentence_marks=marks)
            whole = small.score([*before, "b", "ab"], marks, marks)
            assert (found.text, found.word_count) == ("b ab", 2)
            assert found.lm_score == pytest.approx(whole - small.score(before, marks, False))


def test_a_beams_state_continues_its_text(small):
    decoder = build_ctcdecoder(LABELS, small.path, alpha=1.0, beta=0.0)
    state, said = None, []
    for text in ["a", "", "b", "ab a b", "a"]:
        logits = spell(TOKENS, "", *text, strength=40)
        beam = decoder.decode_beams(logits, lm_start_state=state)[0]
        expected = small.score(said + text.split()) - small.score(said, eos=False)
        assert beam.lm_score - beam.logit_score == pytest.approx(expected)
        assert decoder.decode(logits, lm_start_state=state) == text
        state, said = beam.last_lm_state, said + text.split()
        assert state == tuple(said[-2:])
    assert build_ctcdecoder(LABELS).decode_beams(logits)[0].last_lm_state is None
    with pytest.raises(TypeError, match="last_lm_state"):
        decoder.decode(logits, lm_start_state="a")


def test_a_saved_folder_loads_the_same(tmp_path, decoder, monkeypatch):
    pieces = build_ctcdecoder(["[PAD]", "a", "##b", "####"])
    for name, own in {"words": decoder, "pieces": pieces}.items():
        own.save_to_dir(tmp_path / name)
        (tmp_path / name / "config.json").write_text("{}")
        assert beams_of(BeamSearchDecoderCTC.load_from_dir(tmp_path / name)) == beams_of(own)
    with pytest.raises(FileExistsError, match="language_model"):
        pieces.save_to_dir(tmp_path / "words")
    hub = types.SimpleNamespace(snapshot_download=lambda name, **_: str(tmp_path / name))
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    assert beams_of(BeamSearchDecoderCTC.load_from_hf_hub("words")) == beams_of(decoder)


def test_a_folder_of_pyctcdecodes_loads(tmp_path, small, decoder):
    inner = tmp_path / "language_model"
    inner.mkdir()
    small.path.rename(inner / "3gram.arpa")
    (inner / ".DS_Store").touch()
    (inner / "unigrams.txt").write_bytes(b"\xef\xbb\xbfa\r\nab\r\n")
    (inner / "attrs.json").write_text('{"alpha": 0.25, "beta": 3.0, "unk_score_offset": -2.0, "score_boundary": true}')
    (tmp_path / "alphabet.json").write_text(json.dumps({"labels": TOKENS, "is_bpe": False}))
    assert beams_of(BeamSearchDecoderCTC.load_from_dir(str(tmp_path))) == beams_of(decoder)
    for name, text, cause in [
        ("attrs.json", "{", "not JSON"),
        ("attrs.json", "{}", "alpha"),
        ("more.bin", "", "one lang"),
    ]:
        (inner / name).write_text(text)
        with pytest.raises(ValueError, match=cause):
            BeamSearchDecoderCTC.load_from_dir(tmp_path)


def test_a_list_of_tensors_gives_what_each_does(device, small):
    torch = pytest.importorskip("torch")
    search = BeamSearch(TOKENS, small.model, n_best=2)
    tensors = [torch.tensor(x, device=device.replace("gpu", "cuda")) for x in [*UTTERANCES, np.zeros((0, 4), "f")]]
    tensors[1] = tensors[1].half().T.contiguous().T.requires_grad_()
    assert [everything(own) for own in search.decode_batch(tensors)] == [everything(search.decode(x)) for x in tensors]
    with pytest.raises(ValueError, match="have 3 classes"):
        search.decode_batch([tensors[0], tensors[0][:, :3]])


def test_a_tensor_that_keeps_its_sign_aside_is_read_with_it():
    torch = pytest.importorskip("torch")
    logits = torch.tensor(UTTERANCES[0])
    view = torch.complex(logits, -logits).conj().imag
    assert view.is_neg()
    assert everything(BeamSearch(TOKENS).decode(view)) == everything(BeamSearch(TOKENS).decode(logits))
