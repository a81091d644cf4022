"""Files pass between ndrt and MXNet 1.9.1, both ways."""

import exchange
import numpy as np
import pytest

import ndrt
from ndrt import nd


def assert_same(ours, theirs):
    assert sorted(ours) == sorted(theirs)
    for name, array in ours.items():
        np.testing.assert_array_equal(array.asnumpy(), theirs[name], name, strict=True)


def test_loads_every_kind_of_array_that_mxnet_writes(mxnet, tmp_path):
    mxnet("exchange.py", "write_arrays", tmp_path)
    for version in ["v2", "v3"]:
        assert_same(nd.load(tmp_path / f"{version}.params"), np.load(tmp_path / f"{version}.npz"))
    assert {entry.stype for entry in nd.ArrayFile(tmp_path / "v2.params").entries} == {"default", "csr", "row_sparse"}
    (found,) = nd.load(tmp_path / "bfloat16.params")
    assert (found.dtype, found.tolist()) == (ndrt.bfloat16, np.load(tmp_path / "v2.npz")["float32"].tolist())


def test_mxnet_loads_our_arrays(mxnet, tmp_path):
    v2 = {dtype: nd.array([[0, 1, 2], [3, 4, 100]], dtype=dtype).T for dtype in exchange.DTYPES}
    v2["größe"] = nd.zeros((0, 3))
    v3 = v2 | {"0-d": nd.full((), 2.5)}
    nd.save(tmp_path / "v2.params", v2)
    nd.save(tmp_path / "v3.params", v3)
    mxnet("exchange.py", "read_arrays", tmp_path)
    assert_same(v2, np.load(tmp_path / "v2.npz"))
    assert_same(v3, np.load(tmp_path / "v3.npz"))


@pytest.fixture(scope="module")
def nets(mxnet, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nets")
    mxnet("exchange.py", "write_nets", folder)
    return folder


@pytest.mark.parametrize("file", ["plain.params", "plain-full.params", "plain-0000.params"])
def test_our_net_loads_mxnets_files_and_gives_its_outputs(nets, file):
    net = exchange.make_net(ndrt)
    if file == "plain.params":
        assert "1._unfused.1.r_cell.h2h_bias" in nd.load(nets / file)
        net.load_parameters(nets / file)
    else:
        net.collect_params().load(nets / file)
    np.testing.assert_allclose(net(nd.array(exchange.TOKENS)).asnumpy(), np.load(nets / "plain.npy"), atol=1e-5)


def test_mxnets_net_loads_our_files_and_gives_our_outputs(mxnet, tmp_path):
    net = exchange.make_net(ndrt)
    expected = exchange.randomize(ndrt, net)
    net.save_parameters(tmp_path / "structural.params")
    net.collect_params().save(tmp_path / "full.params")
    mxnet("exchange.py", "read_nets", tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "outputs.npy"), [expected] * 2, atol=1e-5)


@pytest.mark.parametrize("file", ["convolution.params", "convolution-0000.params"])
def test_pytorch_loads_mxnets_net_after_convert_and_gives_its_outputs(run, nets, file):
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
    run("ndrt", "convert", nets / file, nets / "torch.safetensors", *prefixes, "--names", "torch")
    peer = nn.ModuleDict(layers) if exported else nn.ModuleList(layers.values())
    peer.eval().load_state_dict(load_file(nets / "torch.safetensors"))
    x = torch.from_numpy(exchange.TOKENS)
    for layer in layers.values():
        x = layer(x)[0] if isinstance(layer, nn.RNNBase) else layer(x)
    np.testing.assert_allclose(x.detach(), np.load(nets / "convolution.npy"), atol=1e-5)
