import os
import subprocess

import numpy as np
import pytest
import torch
import transformers

SENTENCES = [
    "A man is playing a guitar.",
    "Someone strums   an instrument!",
    "The stock market fell sharply (by 3.5%) on Tuesday\r",
    "",
    "Crème brûlée, naïve façade\u2014ÅNGSTRÖM\u2019s İstanbul",
    "北京欢迎你, Жизнь\u00a0шли, 한국어 😀 zero\u200bwidth\ttab",
    "x" * 101 + " unaffable antidisestablishmentarianism",
    "one two three " * 200,
    *(f"sentence number {number}" + " again" * (number % 5) for number in range(30)),
]


def check_against_transformers(build, env, folder, tmp_path):
    command = [build / "bin/sentence_encoder", folder, tmp_path / "vectors.npy"]
    text = "\n".join(SENTENCES).encode()
    printed = subprocess.run(command, input=text, env=os.environ | env, capture_output=True, check=True).stdout
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.BertModel.from_pretrained(folder).double()
    expected = []
    for sentence in SENTENCES:
        with torch.no_grad():
            states = model(**tokenizer(sentence, truncation=True, max_length=256, return_tensors="pt"))[0]
        expected.append(torch.nn.functional.normalize(states.mean(1))[0].numpy())
    np.testing.assert_allclose(np.load(tmp_path / "vectors.npy"), expected, atol=2e-6)
    assert printed.lstrip(b"\n[ ").startswith(b"1.00 ")
    return np.array(expected)


def test_the_published_model(build, only, tmp_path):
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.txt"]
    folder = snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=files)
    vectors = check_against_transformers(build, only, folder, tmp_path)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2


def test_random_weights(build, only, tmp_path):
    torch.manual_seed(0)
    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters), "北", "."]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    config = transformers.BertConfig(
        vocab_size=len(words), hidden_size=48, num_hidden_layers=6, intermediate_size=64, initializer_range=0.2
    )
    transformers.BertModel(config).save_pretrained(tmp_path)
    check_against_transformers(build, only, tmp_path, tmp_path)


@pytest.mark.parametrize(("arguments", "message"), [([], "usage"), (["absent"], "cannot read BERT's vocabulary")])
def test_mistakes_are_explained(run, arguments, message):
    assert message in run("sentence_encoder", *arguments, status=2).stderr
