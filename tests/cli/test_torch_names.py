"""`convert --names torch`: PyTorch loads the result, and computes what Gluon's layers compute."""

import numpy as np
import pytest
import torch

from ndrt import gluon, init, nd

load_file = pytest.importorskip("safetensors.torch").load_file


class TorchNet(torch.nn.Module):
    def __init__(self):
        super().__init__()
        nn = torch.nn
        self.embed = nn.Embedding(9, 4)
        self.features = nn.Sequential(nn.Linear(4, 5), nn.LayerNorm(5))
        self.lstm = nn.LSTM(5, 3, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(6, 4, batch_first=True)
        self.norm = nn.LayerNorm(4)
        self.out = nn.Linear(4, 2)

    def forward(self, tokens):
        x = self.features(self.embed(tokens))
        return self.out(self.norm(self.gru(self.lstm(x)[0])[0]))


def gluon_net():
    nn = gluon.nn

    class Net(gluon.Block):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(9, 4)
            self.features = nn.Sequential()
            self.features.add(nn.Dense(5, flatten=False), nn.LayerNorm())
            self.lstm = gluon.rnn.LSTM(3, 2, layout="NTC", bidirectional=True)
            self.gru = gluon.rnn.GRU(4, layout="NTC")
            self.norm = nn.LayerNorm()
            self.out = nn.Dense(2, flatten=False)

        def forward(self, tokens):
            x = self.features(self.embed(tokens))
            return self.out(self.norm(self.gru(self.lstm(x))))

    return Net()


def test_pytorch_loads_a_gluon_net_and_gives_the_same_outputs(run, tmp_path):
    random = np.random.default_rng(0)
    tokens = random.integers(0, 9, (2, 7))
    net = gluon_net()
    net.initialize(init.Zero())
    net(nd.from_numpy(tokens))
    for parameter in net.collect_params().values():
        parameter.set_data(nd.array(random.uniform(-1, 1, parameter.shape)))
    net.save_parameters(tmp_path / "net.params")
    run("ndrt", "convert", tmp_path / "net.params", tmp_path / "net.safetensors", "--names", "torch")
    peer = TorchNet().eval()
    peer.load_state_dict(load_file(tmp_path / "net.safetensors"))
    expected = net(nd.from_numpy(tokens)).asnumpy()
    np.testing.assert_allclose(peer(torch.from_numpy(tokens)).detach(), expected, atol=1e-5)


@pytest.mark.parametrize(
    "names",
    [
        {
            "arg:net0_dense0_weight": "net0_dense0.weight",
            "aux:bn_moving_var": "bn.running_var",
            "lstm0_r12_h2r_weight": "lstm0.weight_hr_l12_reverse",
            "cell_i2h_bias": "cell.bias_ih",
            "transitions": "transitions",
        },
        {"0.l0_i2h_weight": "0.weight_ih_l0", "a.pos_weight": "a.pos_weight", "act.alpha": "act.weight"},
        {"_unfused.1.r_cell.h2h_bias": "bias_hh_l1_reverse"},
        {"gamma": "weight", "running_mean": "running_mean", "l0_h2h_bias": "bias_hh_l0"},
    ],
)
def test_every_style_of_name(run, tmp_path, names):
    nd.save(tmp_path / "a", dict.fromkeys(names, nd.ones(1)))
    run("ndrt", "convert", tmp_path / "a", tmp_path / "b.npz", "--names", "torch")
    assert list(np.load(tmp_path / "b.npz")) == list(names.values())
