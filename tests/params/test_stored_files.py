"""Files that ndrt 0.1 wrote, which every later version must open. Add to them; never write one again."""

import base64
import pickle
import zlib

import numpy as np
import pytest

import ndrt
from ndrt import gluon, init, nd

# Each is deflated, and then in base 64.
STORED = {
    "v2.params": """
        eNoTYmRAAUxQ+uSvyT9hfCY0OVQtB+xBBANDgx0QO8D0gdQwo6lnBWL2H5zoxpTDGHkAVRIL8w==
    """,
    "stored.npz": """
        eNoL8GZm4WIAgwRFhlc+x1gnAJkgzArE5Xp5BZWT/UJ9AyIZGcoYqtVTUouTi9StFNRt0kzUdRTU0/KLSooS8+Lzi1JSQeJuiTnFqUDx4ozEglQg
        X8NIR8FIU0ehVoFsAHTdAXugWw4wMDTYAbFDAIqTQ3llUpqBzGaok/NwOrkm05AoJxvrUOZgoJPZf3AGeDMy2TPjDloY2NbIAAtodC3oXkNo2Qzz
        aIA3KxtIiAkI04A00M9AAAAf/1cI
    """,
    "deflated.npz": """
        eNoL8GZmEWFgYOBgYEhQZHjlc4w1GMibAMSsQFyul1dQOfuN+CtpgZMnAo4FrJ03KWpOzJK8pQvyJqctWrd4wbxp8SFBU2aIz4+fMolLqNz7jKYf
        a5d4uorYEqafUm5WXG6zrLi2cqUw67G1MX/jcWhqXHiQr0OWIQDF1lBemRR3IK8ZamseTlvjJmeuIGTrMSuwnSIMet/k5wBtYmSyZ8btQxjY1sgA
        8y+6FnTnIbSUwRwb4M3KBhJiAsI0IP0ArAAAOFZbqQ==
    """,
    "model.safetensors": """
        eNqbwAAB1Urx8bmpJYkpiSWJ8fFKVtVKqQX5yRlKVkrGSrU6SuUgkZSSyoJUoIibsZGSjlJxRiKIF22kYxSrowTWl5+WVpxaUgwUNNAxNIsF6stD
        1udpgaTNGFOToZmOoWVsba0CEDAwHLAHOusAA0ODHRA7sP/gBAB5JjC9
    """,
    "v3.params": """
        eNoTYmRAAUxQ+tSvyT9hfCY0OVQtB+xBBANDgx0QO8D0IavjAWIFB5goACi+Cmc=
    """,
    "w.npy": """
        eNqb7BfqGxDJyFDGUK2eklqcXKRupaBuk2airqOgnpZfVFKUmBefX5SSChJ3S8wpTgWKF2ckFqQC+RpGOgpGmjoKtQpkAy4GhgP2DECCgaHBDogd
        ACboHqg=
    """,
    "block.params": """
        eNoTYmRAAWxQ+uSvyT9BNBMQw5Sg01DgQIJae5haRpxqGohRs494Ox0ciDBvP8zf4lDaQC++NC+ttDg1Rc9AL9MoI748NTM9owSrdAZcWhSX7qTM
        xGJRXHpBkhxQSUM9iElscD5IFgClgjx4
    """,
    "trainer.states": """
        eNoTYmRAAQJQ+uSvyT9BNCMUMyDRbEhsZHUsaOqYgTgxJTEXn1kI6x/YE6cOv9tIN+8FQXVWPQaP+ipd7ajrvg9U8S8bDdQxUaCOCYv7GRga7BkY
        FA4Qp26FAywN8kPpkqLEzLzUIquy1KLizPw8QTTh/IKSzNzMqtQiUTSJnNTEorzMvPT4osSSVAE0ydz83NS8ktJcXjTxpNSSRENsgkbozkktKM7M
        yc/jQhMuTxFBEylKLU5OzEmNTy9KTEF3Y3JOZgFYIhPoGnF0N5bmlGTGFxSlJmeCPC6B4ar0zLz4vNLc+NKCFKAXhdDkETLcUBkIr9iqIL6cAyqU
        m5qYB+LzQPlliUWZiXnJqSAxABBBq48=
    """,
    "checkpoint.params": """
        eNq1U7tOw0AQtAMKiDcBBCWfAJSWIGn4DmuxV+aQ78HZTgAJCVEjGn6Akr+Alg+gR1SUtFDhI2fFLJYTUFjptN6Z0XjWj5brfKsV2x8/bt5Nd+1x
        Sr1Zui7rJoluIj8QAq/zGtz+uT2arj7b7/1eh+q8q62X69P9vfHmexvLvs1/0DWIrlHiGxX6qdL7/ou/W+FrSj0d754fXd4P0znORdtxNh9G0911
        6vL167ZT/AeLtqcamEDtdVEnTIplAkuVMs7OUK8RIkbQgonI15DiEiG55CjSjM8T/ABT2K4Cd2gcVAmLpZghcC9cJYjGJIAY/UhDSDMGMVNfBMvT
        rNOMWZwyX2kMmFl840eqiAlfZNzPVJiv2CL8gFmgiUCEks9atK9JPOX3is8JdGTGaTtyBGHmOTt3QTMQARqscMGT3D1/KDI4/ATSkMeR
    """,
    "array.pickle": """
        eNprYJlqxQABPdx5KUUlevGJRUWJlVN6OErzCjKTs3NSp0yeouHMzP6Dc4o3c+uUHpbMvBKLKT3MyQWlU7wZSqYETdEDAO3qF3c=
    """,
    "dict.pickle": """
        eNpVkbtOwzAUhtNr0gJCqFwEYmAsAnUAMXcAiSFSQeyV5SRuHdV1gmuTdkAqA4jBG4f34VF4BB4BJ00TNdPR0fH3X7Ksf99UrezT+zwQsjdmKuK9
        GAs8JZII0DuP6/ku9CV8wfkbvEJXN2NBRuEcdDVGoJszigUJYKDbxdtZdleLUQLU0q2CUzLq3GxgdaIbBhETcKvvoO0olmHEVwSbCTRVTMJ9/zf3
        Wg95KI1YI5AL80bbIxZheX1lpiRYH//lx85Y4AAJ8mw0EhFKAko7fsQlmcsZDI2+HytwrQ/AuvmCmSLZdivrA2Eh8AK0o3gc+hNGjPvurWNZy75h
        /+R2C/kcJeHJwHYCMiLC1IJyu20spQg9JUmaTHmmRMSwMUS3V43Q3XK151ZST7STdtDBjEUJ2gR+0sMBPSrV6UERmh6X40kRm55upKVnQ6AXupUF
        zYi69sBJ+X9sNEmwGKdmdSNrBtyK8uhlal4pr/cPDv7Vxg==
    """,
    "net.pickle": """
        eNq1Vt1qE0EUbmjSpg31r6EvoEj1ItQfFEVssGqR4uLfhb8Mm+w0Z8hmdjuZaVpBaAVrC3PnKCKIvoK3CvoE+ir6CJ6ZpJtNTTQXNRDYnZ055/u+
        852zu5F9/TM/4n56igdClmqhiniJc6Mn79IVRblkfmhemROb5pmZ1eOE+5KtUqOznEpitu1iLqC8Sc1SRo8KPLmUUS+NniBVYGEgKHcHM3NGH0hl
        sBv16B3P68aeJL6oqQambLr7bJ3xwMBBXQAWYArSZE9dlkmuGiT016loulu/ipAQVoQhs4KGyugxfBwpiSnueQtGjwciiu39EvKssIAJWrX7kdqO
        nmGngbQoq4EkjDNLGBMJ4+kZGPSkaM9UmN/sWdcTjqFdQiQPqYjSytVbyM9S07lVP1RIZURVdBH6RYKj7WNw/JmBWbdxkvFYyUSEXCDXY4pQplWT
        kqarVZWSkPKaBLOjIIdosEQo9Jyr00sDBcxdIILWSOwLv9GWeSqcI10FjC6mquS2Uemo3UquE05ZjitGzyR59oTKNcGPLdqlzBYWIYqt5p3iOpEQ
        vR+GUYsEdJkKQQMngtmGkh5fDiNfnjmN50JBGiqUZnH+V8er461g71K+JvwAua1g2pZgkhql89WIS7qGfnqCTqjGCiXfMr4ec/q71YJji84T/rrR
        ecVjVq2HFDnOLmQxbjlBn+DpBJLmDoaa6kXuoRulFKyiJLVEsW5W366PDFzoVPZSr27pLZfbOaFs913xYKFHELiWsIbr3cvFhDfc6KELN58YuN2m
        M/93OnDfgwcOdaFTSuvMNObi3lq3NyDiF7t44dj+Ad6wgF8MBxf+BRf6wz25j3C/DgVX6SNkORI4DwISC0ogiupuMBxIlneX4BxchEfwGDhEsAnP
        cY50ehfO66mkJ6+yquz25RgGXWZrJj0B9Bg2I/rUWjRp63YvDupfuDjYoo8HOSEapPlzhcQrOnPKwIjOXXWvjF3EMO3eIwpbyI30vJ1p7ti21RJb
        Cl8jO1Dy9JG+4/jQMAM0zzjZzWDHY8HidK+u9ICEs07BP7v1cGr7f2/UcnnYRs3utfzBFM4+bv+0j27/Npzbwfr4Df4/wxf4Dj/gLbzrwH3fWwX4
        4MFHq38/sb/0ofYDTaVH8QPAeDYR1i5Jlk7S/ljpRLc2LP0GIQljLw==
    """,
    "optimizer.pickle": """
        eNpV0T1OwzAUB/BQSstH28AtYKmAkQEWIEPHHsBykkew5C/5gwokJBiRLBbMfRgZOQLiBBwBx7Wi4O398vz818vT8P1zI4vHzXitzFxIQxh5AOXd
        5rK49G/+6Nk/+kM3RhwbcgexmFLAihPeIIUN+OLiOw3ZZoIBN5YF+0q2VYLBJ77Isj6c9mAMUhMqeI8GqzqM+EjVRIGuMAXUKNz6b/JpRYmMSMKr
        ves5s9QQJBVURJMw+cXtl9AQjrhlyMq6jb3I3O6/0rodpKtbqC0F7w7iQqjqKOwkv8aVEWrZSbefoTYg/WLgRjexpbeUmTZCojUjGr6cX92//hy7
        MzcusYZIXfNkhRWzErXjdBsxT7COH3qD7SVjog5BR5Tw8D+8LW05/wMDi53l
    """,
}

W = ("float32", [[1.5, -2], [0.25, 4]])
N = ("int8", [7, -8, 9])


def content_of(name):
    return zlib.decompress(base64.b64decode(STORED[name]))


@pytest.fixture
def stored(tmp_path):
    def path_of(name):
        (tmp_path / name).write_bytes(content_of(name))
        return tmp_path / name

    return path_of


def described(array):
    return str(np.dtype(array.dtype)), array.tolist()


@pytest.mark.parametrize(
    ("name", "format_name", "metadata"),
    [
        ("v2.params", "mxnet", {}),
        ("stored.npz", "npz", {}),
        ("deflated.npz", "npz", {}),
        ("model.safetensors", "safetensors", {"epoch": "3"}),
    ],
)
def test_named_arrays(stored, name, format_name, metadata):
    file = nd.ArrayFile(stored(name))
    assert (file.format, file.metadata) == (format_name, metadata)
    assert [(key, described(array)) for key, array in file.load_all().items()] == [("w", W), ("n", N)]


def test_a_v3_list(stored):
    matrix, scalar = nd.load(stored("v3.params"))
    assert described(matrix) == W
    assert (scalar.dtype, scalar.shape, scalar.item()) == (ndrt.bfloat16, (), 2.5)


def test_npy(stored):
    assert [described(array) for array in nd.load(stored("w.npy"))] == [W]


def check_net(net):
    """h = relu(2 x + 1 + 0.5 h - 0.25), and y = 3 h - 1."""
    assert net(nd.array([[[1]], [[2]]])).tolist() == [[[7.25]], [[17.375]]]


def test_a_blocks_parameters(stored):
    net = gluon.nn.Sequential()
    net.add(gluon.rnn.RNN(1), gluon.nn.Dense(1, flatten=False))
    net.load_parameters(stored("block.params"))
    check_net(net)


# The stored run took two steps on the sum of w squared, from [1, -2], with Adam(0.5, beta1=0.5, beta2=0.75).
# These follow from Adam's formula, in float64.
AFTER_TWO_STEPS = [0.05904146, -1.01887478]
AFTER_THREE_STEPS = [-0.22077888, -0.57693777]


def make_trainer(values):
    params = gluon.ParameterDict("p_")
    weight = params.get("w", shape=(2,))
    params.initialize(init.Constant(nd.array(values)))
    return gluon.Trainer(params, "adam"), weight


def check_next_step(trainer, weight):
    with ndrt.autograd.record():
        loss = weight.data().square()
    loss.backward()
    trainer.step(1)
    assert weight.data().tolist() == pytest.approx(AFTER_THREE_STEPS, abs=1e-6)


def test_a_trainers_states_resume(stored):
    trainer, weight = make_trainer(AFTER_TWO_STEPS)
    trainer.load_states(stored("trainer.states"))
    check_next_step(trainer, weight)


def test_a_checkpoint_resumes(stored):
    trainer, weight = make_trainer([0, 0])
    extra = trainer.load_checkpoint(stored("checkpoint.params"))
    assert {name: array.tolist() for name, array in extra.items()} == {"epoch": [5]}
    assert ndrt.random.get_state() == (7, 3)
    assert weight.data().tolist() == pytest.approx(AFTER_TWO_STEPS, abs=1e-6)
    check_next_step(trainer, weight)


def test_an_initializers_json():
    def drawn(text, shape):
        parameter = gluon.Parameter("w", shape=shape, init=text)
        parameter.initialize()
        return parameter.data().asnumpy()

    ndrt.random.seed(0)
    assert drawn('["constant", {"value": [1.5, -2.0]}]', (2,)).tolist() == [1.5, -2]
    values = drawn('["xavier", {"rnd_type": "gaussian", "factor_type": "in", "magnitude": 2}]', (2000, 8))
    assert values.std() == pytest.approx(0.5, rel=0.03)
    assert values.max() > 1  # A uniform draw with that deviation stays under 0.87.


def test_a_pickled_array():
    assert described(pickle.loads(content_of("array.pickle"))) == N


def test_a_pickled_dict():
    params = pickle.loads(content_of("dict.pickle"))
    assert (params.prefix, list(params.keys())) == ("p_", ["p_w", "p_late"])
    assert (params["p_w"].data().tolist(), params["p_w"].lr_mult) == ([1, -2], 0.5)
    assert params["p_late"].shape == (1, 0)
    assert params.get("late", shape=(1, 2)).data().tolist() == [[1, 1]]


def test_a_pickled_net():
    net = pickle.loads(content_of("net.pickle"))
    check_net(net)
    with net.name_scope():
        assert gluon.nn.Dense(1).prefix == "net_dense1_"


def test_a_pickled_optimizer():
    sgd = pickle.loads(content_of("optimizer.pickle"))
    assert (type(sgd), sgd.learning_rate, sgd.momentum, sgd.wd) == (ndrt.optimizer.SGD, 0.5, 0.25, 0.125)
    assert [sgd.lr_scheduler(update) for update in (2, 3)] == [0.5, 0.25]
