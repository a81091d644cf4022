"""Files pass between ndrt and MXNet 1.9.1, both ways. MXNet's side is stored."""

import exchange
import numpy as np
import pytest
import stored

import ndrt
from ndrt import nd


def assert_same(arrays, expected):
    assert sorted(arrays) == sorted(expected)
    for name, array in arrays.items():
        np.testing.assert_array_equal(array.asnumpy(), expected[name], name, strict=True)


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    """A folder with the files that MXNet wrote."""
    folder = tmp_path_factory.mktemp("mxnet")
    stored.unpack(folder)
    return folder


@pytest.fixture
def ours(tmp_path):
    """What we saved, in files that are byte for byte those that MXNet read."""
    saved = exchange.write_ours(ndrt, tmp_path)
    assert {path.name: stored.digest_of(path) for path in tmp_path.iterdir()} == stored.digests(), stored.STALE
    return saved


def test_loads_every_kind_of_array_that_mxnet_writes(theirs):
    for version in ["v2", "v3"]:
        assert_same(nd.load(theirs / f"{version}.params"), np.load(theirs / f"{version}.npz"))
    assert {entry.stype for entry in nd.ArrayFile(theirs / "v2.params").entries} == {"default", "csr", "row_sparse"}
    (found,) = nd.load(theirs / "bfloat16.params")
    assert (found.dtype, found.tolist()) == (ndrt.bfloat16, np.load(theirs / "v2.npz")["float32"].tolist())


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_mxnet_loads_our_arrays(ours, theirs, version):
    assert_same(ours[version], np.load(theirs / f"our-{version}.npz"))


@pytest.mark.parametrize("file", ["plain.params", "plain-full.params", "plain-0000.params"])
def test_our_net_loads_mxnets_files_and_gives_its_outputs(theirs, file):
    net = exchange.make_net(ndrt)
    if file == "plain.params":
        assert "1._unfused.1.r_cell.h2h_bias" in nd.load(theirs / file)
        net.load_parameters(theirs / file)
    else:
        net.collect_params().load(theirs / file)
    np.testing.assert_allclose(net(nd.array(exchange.TOKENS)).asnumpy(), np.load(theirs / "plain.npy"), atol=1e-5)


def test_mxnets_net_loads_our_files_and_gives_our_outputs(ours, theirs):
    np.testing.assert_allclose(np.load(theirs / "our-outputs.npy"), [ours["output"]] * 2, atol=1e-5)


@pytest.mark.parametrize("file", ["convolution.params", "convolution-0000.params"])
def test_pytorch_loads_mxnets_net_after_convert_and_gives_its_outputs(run, theirs, file):
    import torch
    from safetensors.torch import load_file
    from torch import nn

    layers = {
        "embedding0": nn.Embedding(9, 4),
        "conv0": nn.Conv1d(7, 5, 2),
        "batchnorm0": nn.BatchNorm1d(5),
        "prelu0": nn.PReLU(),
        "lstm0": nn.LSTM(3, 3, 2, batch_first=True, bidirectional=True),
        "gru0": nn.GRU(6, 4, batch_first=True),
        "rnn0": nn.RNN(4, 3, nonlinearity="relu", batch_first=True),
        "layernorm0": nn.LayerNorm(3),
        "dense0": nn.Linear(3, 2),
    }
    exported = "0000" in file
    prefixes = ["--strip-prefix", "arg:net_", "--strip-prefix", "aux:net_"] * exported
    run("ndrt", "convert", theirs / file, theirs / "torch.safetensors", *prefixes, "--names", "torch")
    peer = nn.ModuleDict(layers) if exported else nn.ModuleList(layers.values())
    peer.eval().load_state_dict(load_file(theirs / "torch.safetensors"))
    x = torch.from_numpy(exchange.TOKENS)
    for layer in layers.values():
        x = layer(x)[0] if isinstance(layer, nn.RNNBase) else layer(x)
    np.testing.assert_allclose(x.detach(), np.load(theirs / "convolution.npy"), atol=1e-5)
