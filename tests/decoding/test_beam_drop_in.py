"""pyctcdecode's interface, and real speech."""

import importlib.machinery
import json
import math
import pickle
import sys
import types

import numpy as np
import pytest
from beam_reference import LN10, SmallModel, log_softmax, speech_like, spell

from ndrt import nd
from ndrt.decoding import BeamSearch, build_ctcdecoder


@pytest.mark.parametrize(
    ("labels", "said", "text"),
    [
        (["a", "b", " "], [0, 3, 0, 2, 2, 1], "aa b"),
        (["<pad>", "<unk>", "|", "a"], [2, 3, 0, 3, 2, 1, 2], "aa ⁇"),
        (["a", "[PAD]", "|", " "], [0, 1, 2, 3, 0], "a| a"),
        (["_", "a"], [1, 0, 1], "aa"),
        (["_", "a", ""], [1, 0, 2, 1], "a_a"),
        (["<unk>", "▁a", "b", "▁"], [2, 1, 2, 0, 2, 3, 2, 4, 2], "b ab ⁇ b bb"),
        (["[UNK]", "a", "##b", "[SEP]"], [1, 2, 1, 4, 1, 0, 2], "ab a a ⁇ b"),
    ],
)
def test_the_conventions_for_labels(labels, said, text):
    classes = max(len(labels), max(said) + 1)
    assert build_ctcdecoder(labels).decode(20 * np.eye(classes)[said]) == text


def test_every_kind_of_array_and_of_number_gives_one_text(device, ctx):
    torch = pytest.importorskip("torch")
    decoder = build_ctcdecoder(["", " ", *"abc"])
    logits = speech_like(0, 50, 5)
    tensor = torch.tensor(logits, device=device.replace("gpu", "cuda"), requires_grad=True)
    text = decoder.decode(logits)
    same = [log_softmax(logits), np.exp(log_softmax(logits)), np.asfortranarray(logits), tensor, nd.array(logits, ctx)]
    assert [decoder.decode(values) for values in same] == [text] * 5
    assert decoder.decode_batch(None, [logits, logits[:0]]) == [text, ""]
    assert decoder.decode_batch(None, torch.stack([tensor] * 2)) == [text] * 2


def test_beams_are_distinct_texts_with_frames_and_scores(tmp_path):
    labels, model = ["", " ", "a", "b"], SmallModel(tmp_path, ["a", "b"])
    logits = spell(labels, {"": 0.5, " ": 0.5}, "a", "a", " ", "", {"a": 0.25, "b": 0.75}, strength=40)
    decoder = build_ctcdecoder(labels, str(model.path), alpha=0.1, beta=2.0)
    beams = decoder.decode_beams(logits)
    assert [beam[:3] for beam in beams] == [
        (f"a {last}", ("a", last), [("a", (1, 3)), (last, (5, 6))]) for last in "ba"
    ]
    assert beams[0][3:] == pytest.approx((math.log(0.75), math.log(0.75) + 0.1 * model.score(["a", "b"]) + 4))
    assert decoder.decode_beams_batch(None, [logits]) == [[(beam[0], *beam[2:]) for beam in beams]]
    decoder = build_ctcdecoder(labels, model.path, unigrams={"b"})
    decoder.reset_params(alpha=0.01, beta=0.0, unk_score_offset=-1.0, lm_score_boundary=False)
    best = decoder.decode_beams(logits, hotwords=["b a"], hotword_weight=3.0)[0]
    assert best.lm_score - best.logit_score == pytest.approx(0.01 * (model.score(["a", "b"], False, False) - LN10) + 6)
    assert build_ctcdecoder(labels, beta=5.0).decode_beams(logits)[0].lm_score == pytest.approx(math.log(0.75))


def test_a_kenlm_binary_is_scored_through_its_package(tmp_path, monkeypatch):
    labels, small = ["", " ", "a", "b"], SmallModel(tmp_path, ["a", "b"])

    class Model:
        """As much of kenlm's as the decoder uses. A state is the list of words so far."""

        order = 3
        BeginSentenceWrite = staticmethod(lambda state: state.append("<s>"))
        NullContextWrite = staticmethod(list.clear)

        def __contains__(self, word):
            return word in small.model

        def BaseScore(self, state, word, following):
            following[:] = [*state, word]
            return (small.score(following, False, False) - small.score(state, False, False)) / LN10

    spec = importlib.machinery.ModuleSpec("kenlm", None)
    monkeypatch.setitem(sys.modules, "kenlm", types.SimpleNamespace(Model=lambda _: Model(), State=list, __spec__=spec))
    (tmp_path / "model.bin").write_bytes(b"mmap lm http://kheafield.com/code format version 5\n")
    logits = spell(labels, *"a b a ab b")
    found, expected = (
        build_ctcdecoder(labels, path).decode_beams(logits) for path in (tmp_path / "model.bin", small.path)
    )
    assert found[0].lm_score == pytest.approx(expected[0].lm_score)
    decoder = build_ctcdecoder(labels, tmp_path / "model.bin")
    decoder.save_to_dir(tmp_path / "saved")
    for other in (pickle.loads(pickle.dumps(decoder)), decoder.load_from_dir(tmp_path / "saved")):
        assert other.decode_beams(logits) == found


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="'a' occurs twice"):
        build_ctcdecoder(["a", "a"])
    with pytest.raises(ValueError, match="have 2 classes, but the vocabulary has 3"):
        build_ctcdecoder(["a", "b"]).decode(np.zeros((4, 2)))
    with pytest.warns(UserWarning, match="none of the hotwords"):
        assert build_ctcdecoder(["a", "b"]).decode(np.eye(3), hotwords=["AB"]) == "ab"


def word_errors(found, expected):
    row = list(range(len(expected) + 1))
    for i, word in enumerate(found, 1):
        above, row = row, [i]
        for j, other in enumerate(expected):
            row.append(min(above[j] + (word != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


@pytest.mark.parametrize(
    ("noise", "width", "uses_hotwords", "peers_errors"),
    [
        ("clean", 100, False, 43),
        ("noisy", 16, False, 112),
        ("noisy", 100, False, 109),
        ("clean", 100, True, 36),
        ("noisy", 100, True, 97),
    ],
)
def test_word_errors_on_real_speech(ctx, data, noise, width, uses_hotwords, peers_errors):
    folder = data / "decoding"
    decoder = build_ctcdecoder((folder / "tokens.txt").read_text().lower().split(), folder / "en_us_3gram.arpa")
    emissions, hotwords = np.load(folder / f"emissions_{noise}.npz"), json.loads((folder / "hotwords.json").read_text())
    errors = 0
    for name, transcript in (line.split("\t") for line in (folder / "transcripts.tsv").read_text().splitlines()):
        own = hotwords[name]["hotwords"] if uses_hotwords else None
        errors += word_errors(
            decoder.decode(nd.array(emissions[name], ctx), width, hotwords=own).split(), transcript.split()
        )
    assert errors <= peers_errors + 2


def test_word_times_on_real_speech_are_those_of_ctc_align(data):
    folder = data / "decoding"
    search = BeamSearch((folder / "tokens.txt").read_text().lower().split(), folder / "en_us_3gram.arpa")
    for emissions in np.load(folder / "emissions_noisy.npz").values():
        for one in search.decode(emissions, n_best=5):
            spans = nd.ctc_align(nd.array(emissions[:, None]), nd.array([one.labels]))[2].asnumpy()[0]
            is_letter = np.array([False, *(label != 4 for label in one.labels), False])
            starts, ends = spans[(is_letter[1:-1] & ~is_letter[:-2]), 0], spans[(is_letter[1:-1] & ~is_letter[2:]), 1]
            assert [(word.start, word.end) for word in one.words] == list(zip(starts, ends, strict=True))
