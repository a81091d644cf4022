"""The files that ndrt and MXNet give each other. Values travel beside them as NumPy's npz.

Under MXNet: exchange.py FUNCTION FOLDER.
"""

import sys
from pathlib import Path

import numpy as np

DTYPES = ["float16", "float32", "float64", "int8", "uint8", "int32", "int64", "bool"]
TOKENS = np.random.RandomState(0).randint(0, 9, (2, 7))


def make_net(mx, with_convolution=False):
    """For either library, without the convolution."""
    nn, rnn = mx.gluon.nn, mx.gluon.rnn
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Embedding(9, 4))
        if with_convolution:
            net.add(nn.Conv1D(5, 2), nn.BatchNorm(), nn.PReLU())
        net.add(rnn.LSTM(3, 2, "NTC", bidirectional=True), rnn.GRU(4, layout="NTC"), rnn.RNN(3, layout="NTC"))
        net.add(nn.LayerNorm(), nn.Dense(2, flatten=False))
    return net


def randomize(mx, net):
    net.initialize()
    net(mx.nd.array(TOKENS))
    random = np.random.RandomState(1)
    for name, parameter in net.collect_params().items():
        parameter.set_data(mx.nd.array(random.uniform(0.5 if name.endswith("var") else -1, 1, parameter.shape)))
    return net(mx.nd.array(TOKENS)).asnumpy()


def write_ours(mx, folder):
    """ndrt's side. It gives the arrays of each version, and the net's output."""
    v2 = {dtype: mx.nd.array([[0, 1, 2], [3, 4, 100]], dtype=dtype).T for dtype in DTYPES}
    v2["größe"] = mx.nd.zeros((0, 3))
    v3 = v2 | {"0-d": mx.nd.full((), 2.5)}
    mx.nd.save(folder / "our-v2.params", v2)
    mx.nd.save(folder / "our-v3.params", v3)
    net = make_net(mx)
    output = randomize(mx, net)
    net.save_parameters(folder / "our-structural.params")
    net.collect_params().save(folder / "our-full.params")
    return {"v2": v2, "v3": v3, "output": output}


def write_arrays(mx, folder):
    values = np.random.RandomState(0).randint(0, 3, (5, 4)) * np.array([[1], [0], [2], [0], [40]])
    arrays = {dtype: mx.nd.array(values.astype(dtype), dtype=dtype) for dtype in DTYPES}
    for stype in ["csr", "row_sparse"]:
        arrays[stype] = arrays["float32"].tostype(stype)
        arrays[f"{stype} of float16"] = arrays["float16"].tostype(stype)
        arrays[f"{stype} of zeros"] = mx.nd.sparse.zeros(stype, (3, 2))
    arrays["row_sparse in 3-d"] = arrays["int64"].reshape(5, 2, 2).tostype("row_sparse")
    arrays["unsorted csr"] = mx.nd.sparse.csr_matrix(([1, 2, 3], [2, 0, 1], [0, 2, 3]), shape=(2, 3))
    arrays["pinned"] = mx.nd.ones(2, mx.cpu_pinned())
    arrays["shared"] = mx.nd.ones(2, mx.Context("cpu_shared"))
    arrays["0-d"] = mx.nd.array(np.float32(2.5))  # MXNet itself cannot load this one.
    arrays["empty"] = mx.nd.empty((0, 3))
    mx.nd.save(str(folder / "v2.params"), arrays)
    np.savez(folder / "v2.npz", **{name: array.asnumpy() for name, array in arrays.items()})
    mx.nd.save(str(folder / "bfloat16.params"), mx.nd.amp_cast(arrays["float32"], np.dtype([("bfloat16", "u2")])))
    mx.npx.set_np()
    arrays = {"0-d": mx.np.array(2.5), "empty": mx.np.zeros((0, 3)), "int": mx.np.array(7, "int64")}
    mx.npx.save(str(folder / "v3.params"), arrays)
    np.savez(folder / "v3.npz", **{name: array.asnumpy() for name, array in arrays.items()})


def read_arrays(mx, folder):
    for version in ["v2", "v3"]:
        arrays = (mx.npx if version == "v3" else mx.nd).load(str(folder / f"our-{version}.params"))
        np.savez(folder / f"our-{version}.npz", **{name: array.asnumpy() for name, array in arrays.items()})
        mx.npx.set_np()


def write_nets(mx, folder):
    for name, net in [("plain", make_net(mx)), ("convolution", make_net(mx, with_convolution=True))]:
        np.save(folder / f"{name}.npy", randomize(mx, net))
        net.save_parameters(str(folder / f"{name}.params"))
        if name == "plain":
            net.collect_params().save(str(folder / "plain-full.params"))
        net.hybridize()
        net(mx.nd.array(TOKENS))
        net.export(str(folder / name))


def read_nets(mx, folder):
    structural, full = make_net(mx), make_net(mx)
    structural.load_parameters(str(folder / "our-structural.params"))
    full.collect_params().load(str(folder / "our-full.params"))
    np.save(folder / "our-outputs.npy", [net(mx.nd.array(TOKENS)).asnumpy() for net in (structural, full)])


if __name__ == "__main__":
    import mxnet

    globals()[sys.argv[1]](mxnet, Path(sys.argv[2]))
