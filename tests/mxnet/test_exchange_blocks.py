"""MXNet runs the blocks that ndrt exports, at other sizes, and each loads the other's parameters."""

import numpy as np
from programs import draw
from programs_layers import NETS, build, fill

import ndrt


def test_exports_and_parameters_go_both_ways(run_mxnet, tmp_path):
    expected = []
    for number, (source, (shape, other)) in enumerate(NETS.items()):
        folder, net = tmp_path / str(number), build(ndrt, source)
        folder.mkdir()
        fill(ndrt, net, shape)
        net.export(folder / "net")
        net.save_parameters(folder / "ours.params")
        expected.append(net(draw(ndrt, other, 1)).asnumpy())
    run_mxnet("exchange_blocks.py", tmp_path)
    for number, (source, (_, other)) in enumerate(NETS.items()):
        folder, net = tmp_path / str(number), build(ndrt, source)
        net.load_parameters(folder / "theirs.params")
        for found in [*np.load(folder / "outputs.npz").values(), net(draw(ndrt, other, 1)).asnumpy()]:
            np.testing.assert_allclose(found, expected[number], rtol=1e-4, atol=1e-5, err_msg=source, strict=True)
