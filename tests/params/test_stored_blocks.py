"""Blocks that ndrt 0.1 pickled, which every later version must open. Add to them; never write one again.

The pickle names the classes of this module. It has each block of `make_blocks`, with what `observe` then gave.
"""

import base64
import pickle
import pickletools
import zlib

import numpy as np
import pytest

import ndrt
from ndrt import autograd, gluon, init, nd
from ndrt.gluon import loss, nn, rnn

# Deflated, and then in base 64.
STORED = """
    eNrtXH9wHNV9l053+mnJJ1nY/HDIQRI4YcXR6myKHcsnKgcxyD5iWwnEiTnv3a31bnXaE7t7tklhxmkDkTMbGoal005IcNJpS5sGUto/SNMgQygeGMgQ
    SKlxOkAISYxrPKETmoYktO/73u7btz/utGefsJipxnq6e/ve931/fN73+97b7/PB6D2bdjWRn9vMpNF5dV4v7hP1YlkxjW6loOprp0qVsrJWUUzUfLc5
    8DmTNMuK6lRlRlJ0DX83OkWuV1QXFWRqRltWwTX7JNNohZqhrDl3m/kF0+jI5lGxVFAlBbp2ZVVpKjsrquIMIdWX3VtW94tqITurSllULk+T6h5Wzara
    7F5GP8cnqZN0ScXsf9z+vKWY103GfCumvLd4wOHLaNWQqEoFM2N0sv4wRiVXyRmxLZKiSSaKoEtsEqgV6MQqShHLPxEx2iualM0VRc2cM9r2lkRdx8Id
    MmIF/ZZZCVPt2y8Vp5CeLeIORbFU/CxmL2PEoYerzuggkkCVabRcr0gO023ZaSz+FJE8tk8sVSRzohlz115UshYfTRXUabQVgNthS9moBzdvwdYxUYvD
    Omo32rTi1Ey5WDA13Ge51ceq4/qiOP7tw7/9+HclusCisdrfBV2cQe+nGtOgF1YzFdpEq4wOZglHoKiCa7CRLEJWYyOGTYF1NhGZiNyBbVyeBVBptAfR
    S8ZYIZZK5f3ZgrRXUrHViAbNOTQAqi+LemoY9yup2ZlKSTfH07+k4Dba9he8Ve1TqljA+LsZD7tfLeqSWTHa82VFlw5gfe7GmsvPVrBe7zBFo5XonNR2
    ESPhGaCKt5jY9spsMT9dAlslx+JHjmQe+eLzf5j+9k1vbj7WeuNmJgnjzSKqmzsw2W63FBiAGDxqMVfRJQpAI0pwhbZaqr/e6LI0Ruu3T0RuN9FOePQJ
    9BH0SZce0I1MWPQp5+MuJi76jEtKtGe3iQrJsfampoNp+DWBehXe0XQGlYjFGUKuQ9uQgsoupDBAWghJek2OtnlEKlcqObQBbcTCt21Ry7Plig6z75B7
    9kVVEUswnn7FMmZUPIBVNtF8uwnToKNAOw6FATPXmIOx0fGxmZxUKBSVKRj+XvfwHUVltqJnC8UZc6LF6MS92ddmNJBBV2SAjS7JJuFj5DrOpL1cM1sr
    2ydaJprvsE2baZBllx3+RvvIf1wopg8+Lc6bdIiF7Ktx9r3fpTiXeJbqAoW5X6Ma3SreIqmZsjoDGn3UY1DxQBEMaLRJs1qxhEPJePpZy7iteRxqsPfA
    PlXLi3iuzWHvKemiy3uiQSO6S1LLzMcgAfOcwn4xZ/ROiTMznuZrXa3AmXZhZ5pHoqJIJdufdpWAZQWz7LUgDgCEKD8341xr66Frgv7wnExQ7EOwrng+
    l3N80mcuNp8Jy2ZUqZRKtbikP3W6kePox+gNdNoNNd4OzJUE6PvHAcKdrhD4tezIZPBSglstqHhZI7c3NzV5oDhdVAr0gdGFigXsnnCk+yyEXKNTqcxk
    yQgAVtSOOoxW/BWclNGSmRzDclruBEtodOeKhaIq5SGKiSWM35XFYZQNXA6sRNWe9EMf32IBPe1DeT8K2bCTei8qUxP2V8YKWMJo0s0VSclL2ZKkTOnI
    PAQzIIaV5Md+d2ko64jCY6uPtPc83j7RDGGwwd6s3Y62JiW/4EQArlFtrpGH68b74ChwbVLSC3LcZSnSuwqI81q2lwLNbArL52PsNopfOoWbbw/HLarF
    LQrmdvW54JY5HPkyPLx8ORQboNgIxVYotkGRhWIPcMg7JGtaMFcUBHtCMxBaZIwAI5IRA9RFxqdeLLp15+Q2U+4Arm71ui65x66Wl+NiolmO0z+9QLdl
    MjNmyiugpknux3/m5PfTL+fhPxl5JSlXgag+nyFfFFht9Gg6Xohl86XiLN7w4W0P9iZyAmiD82gtabo/chKFc/BYQVv5fEZ0EXxGwrtC//Mnb043XfWl
    R56954nNkcgMXhVFw/gSApVAGZBHhsZ7kDi/iht93zubTDrMgjxvdfPc69K7PS+jzrz848bNy3iT58eEgRbkOFuNYxTM8e3nmmOjW60WGS2IqO8KzL0Q
    OfWb/vTbd6bSB+/e+i9zz/c/EhLmRBy0gDjvAuInN2nz93Yc3zz7vdR8fKPxvZCIN7rU4PjZ67LFUoQ+YR3VZH2pzgFPZL2TRdbDLLI+xCLr41C8AMW/
    Q/E6FCeh+B0UvyehLIKLeMQTge3YwkJwYBghowd7Z8JOkBMk3AX5GsJs8Dwm3AfPCSJOEOKIdEH2JMJam5bxHZ+wov1QJDDaQ7Ur2kdItJc/BwUEe3ZI
    QmL+obOO+XaEp9uDKbWyYIDvI4188b1lERzf+dXiu0mHqzeuM9aRh/VFOJzhnVzIwxlvSI/zmrZ9Q4vjG9ZHGuYblrn9Qkv90TzO6zaA2avOJbN4syhU
    2+JSvgUfnBcBE/07xPSPMrvn/+ePfrs5JCYI56g25+8Cmt+5ppBu+ss3R1Z/SQuLZryBFIK3u7zGlxqsCdeoFtdLEd+eID0asYP0jogdpAsRO0jvg09z
    UByC4itQ3AvFA1A8CMWjUDzmDdJWeHC2yQGRgIwd6GgJLwE+jXAW4D4In4HTk/AdCH8iRwDAiFQBJiQy0tjcunV4a1nTTGM5d6ZYghr5VW+sRteNj1oH
    okZnTtTzKGsdeEMUbS8NQ79QryuctuxthdFmS+MM0pV1j5IzVu0s79VnxANjKu7+MUVXy7O3EP7ln4Lt/tvH8hMTzcYybVZUNSlbEnMSHGB27VXLM9lS
    eQreOR4CqSzQyScisKwAaS7Q6EB5GEiiA4UWr0ZnJq/8KzyWM/JbdGSshrHJMU6i9hbvgoktjIxlRKCsfXQbmcyYWBi2UiLCENN05PV8aOa5xh5mGeW3
    KGXMrJjQdDE/baKIEb/2lpxaLOwkB7Bwcuu8xOg0+hB5qLGHPCtJo3kIKLRdY7135gUG9q330eHYdxrzb8KaBRNdygPjsokIuvwQSjqu68p1Jroig9YE
    rBbX8W+ma74H67aaOIEpMhENDkww3hm6ytHRP7v4ilXHnpwvHdx22QtrXkofHFw1kNpwOn3r/Ocr//zcsfS6O7+5/oZHT8//01ce6P/u2z+fX33Xrqc+
    Wng1fdXVM9evePIpeOkCbDmcLPjeTL66xeMXmTbs12Ye2UkPDV6EZsAAw2DizmB4LAsGRlUju9tzdq5U7RKEQB4g54kJVZotiXmpkOByQQJAM0dAkwmF
    FYGXZoMng6Ed3IRWnFJICkOn/S2UBvjWvsSFAEQKYRC5uGeSPOKqhnSk+PIEhIA8AbnS0rB1x5m+47tONoAJRf5a8MwQfAkDzAikp1s8QoWkDci3wqec
    0ScmyEu6y7UEnkX5kghhuk+XND2r6WVIuMiVyvlpXNm2pVzJlaSC6Y59frT63hfbaO0oUAq+bbALSstZq/cgmLoZ8wFwmm8onM4s80Q+SuH0ohdOnHEY
    oHymIL29QhJaFdsF92JA4cDO40n+DvSKjVVyPvQEriTa8tAylIdiTRdcRfSICeqcEwTQNlPjos4zhQefgho6uBEjkwevCjWLj9QZu+oei25gdHfPgH53
    0/fgNOhzSxAwF3qjS8C1XhAlc2FN1DMXvLZiEyLYMoROoMyEtD01rHy/KLRzJapZHWm928oBzrRBZrcdSLXfkGaHRMTiXpK92D5WVvBCXXFSSLFwyyzh
    rFau9JlBeXeU23gQETnn1jRaw6AaSskzoNxcA91pzRFtma2BNR5KLpdkOxCGGpeB5XEAi1stcpbCxGilGTOmcaGoJFiGY6K8N6EjKVHRIE4DAz24vXwN
    FEBN/gwUhEbOiOpF7NCod4tOFt3OrRUeUueTdJyb0cFS0WADbO+XYrqIvbyJvsp7vK9PtKBvYK/HUvd6KclwCXyrfI0X+ZC72tu9kIfc/NbkL7xeIkBy
    e5NSVU5ChSb5RZEkFnxL/xayXzy0cDzppkNU2SzScWzujTh37kLDn9F5bbk8fa2oFEosexrDj2aNy/PQO0dB1KpIBLh34zkXVgvyt6BZKE0Q11h9R2Uj
    1onvXwaw3wXFQ1D8I0ynVkQFkb9PJ0GrmND3FxVT/gL+7ka/EA79ZJgw0BdqQd9thtDqqy5/CH2GxB/R3tmhTwiHPvkx2wjyv4LF3qHgOkrahEbUicYj
    6mzVbIPxJQbG/4LiR1D8LwVij523nrBuR5zdTj9Vc93YbbXhF4xNjfWp03LBmVGESbbU1rjPmO9qG+1U0GpwZWwJrAYvjpHV4IdjgRvtlG+jzRRNerrF
    I1TYnojdXkjQnLTbmpkOF0xGc15PTzTqvbQ8B2Rcb6dJjoAQKv9MCMo/O7cwC8wxE96lHDPcKs3/nk2OmVAjx2withRzzIQaOWaZ2NLKr/lkzH51J8Xs
    V3f7Y/aru0OxoLwZwZs344U/oRqMODJMkGHJqEH6I0zQd2ZO5KBHFHIrv5ShmwxhkU4phPCnFELQKcUSCjp9bi4DYs+3l0LseZjGnqOxwJMIodpJhFf7
    hE6gzIS0+ySCbCB95xACdw7RtMjnENPyL0Bg6l3IJvYmx9D22YEQdHbgQ0Q95wbvxM7RuQEMvMC5geA7N7AMIr8aY+cGtkrkN6lR5T8B3X0ezJmSvxWz
    zwagB1UraZereG8u7zaT9N+4Ddzx9Imb3ob5JEFt+vSLHz/sqpWs9naFu71DxeooSVIStRhxZ8wk3CUeMIOquuk1Yxvqu03dxGHUulbssJr+z8yfHqRD
    /82Dexirr2tXUFZP/f2mhIvVk7P76ZOTv/3bI6z9G/ddQgV4/egP9tisXmpcSoZLDic+vDkxPJjguLSu8A5gTkM16rEuazryJI317IJvwnW5M5Ek13lH
    kpja8MBgglyIHrHQNMCu3WJ1CD4KML25/rV6S0Sj7LJogPntD0RHo3FvrVSzvb8WdPpF4yJrwORsYiQxtHb9YALuoI4khUHQU+2ncXbn1IML7tYpk2O3
    OZ7+ev8kDC3C51Mf+DQgRaRsj8+f2vBl/zPJ6WvXBfTl6TI6RL6vGhcyVpIpgIQwmHCUX/NhH7fBdOQzNjhG9u1AmalTgwmhlrFFqibnKqlj7vlT933o
    iM98aV8tm0I/P/w1mCPj89YH0t7+wh4TdTxmbGFDJqVZbWRo7TCxaVEbwbLTC6oj14glTRpMkEuqI5NqBX/m7pSOgCANItPH3XLkp+KVjo69lyNDziZ+
    NnuuUtamQG+D2tOR3LZ0MPja3MMMo0//1b8d5jH4yqZ+B5/7fj9KMZiUO8llKEyHuiSsn8zkGEwef9UycmWKV8RGRwr/1SwmiLCQYwoggwLJ1AQtbxbv
    pS+OSL0kUH0kqGHoBTJu1vzdjcfI/Eg/e/8uZ9Y8c0MxQWp/qMaOuGbNw8d3j9L2K356uKaTJCcCBjkdYPaazIwNJlzXYjGLIZp00zR53sQf5YDqT/1n
    Slm3kI2D6KBAOrWN/AdV+HGZaN1g3TRQnTR88qgN0ovaIL2oDdCLWrdeLL8EFyqYX5r/ZmQgYfkeG7ksrhoPTr7ie4ZRLUBm6BpMx41Y52b4CF7vWAEe
    O/j1mIn6Wi8jWadVvJk/g5aPnaG9mT/dNnQI5l2RNzeXI1IvCVQnCZ8wQhWdCPWSaYhOhLPXiVCvTijE7bxkzw7I8stJ+TXA70W0UdLJEoYFyP6R1Noh
    WL3WfLrcTkH2LF6rZhiTuHF8cw/d4LzaOrKHcvJr4GSwSi9+8CEYfJgMXmfzRNV8Yg/zLHmYhr+LL6HM/qIrOkqZ7YDXhqutVj7N0Jm7wOM4yw/2Dm4n
    A1tBdjT2u+n7Yy9txgung807f/LCczQo//I717/c+0bv+Pyv1jy+ffvjfw3eaDWw9SlvAnGyM5FIDg1sTFh5wfBVwF/pFm+dtcUrFRVJVAfg4TB+6O6O
    /w10YqYXk/YF/sxSbsPg3VcOBewr17nnw5Xr/JuFKump9nrmZ7G7yEZ6/vn3fZ+tZ9Iv/8MDBADzP7lhgq5/YB/9AbeM/BbZyimF3V24Vj1WCmOtnbSw
    sMQL7KSF+nfSQcmTNi6Xb7+PzovffORWdkAy2vbilXRJePJDwwepsuTvAi5XWdmVXlSYNZ7EWR4erxluAeBJ3wuvm1QAjbq1E5AJSABzzHK0o83M0b4F
    KriQJAhWcQg1H/ZYWYAeX+FN+bNNc4ltmud+/QPnsGPFQyWymz0SO/6MbRo4czcGyAE8mcvkPzerOoExJ/W0dWWZCdR4nOK5pKE6QG3nYCX4BKNw21Fj
    k2/wsM7Ew8VV1QjVjSGazcQd8OBt2ImjH6Qnd+I9T9FTidc+vc85s2S1J96IUTO/XBFcGzO7PXsyPn/SlI6EoSBx55DVm4Xlo7YkNdgke0bIbTG2QYoX
    wRvJ1sJ485w3DTvnTdAKko4YKMk6O+UCZaPp8WlKBONG2gFHlSSL0Mt0GrXsZJ//R8l7GyXCoqLEm4ljBwN72T/qOvn21ZJFzflUgExZkbyx+LxAN2+v
    XVI11y6ps167pOr3rJ6cFOcA8onMAXbI+ErlxT2uA8i2TvsQIP2zZUcO2xt9cnzVT86mbOXQ7Tset9d7ZGWfUQm1zqiEBp1RCQ06oxIacEYlnMEZleQB
    L00GsMF7qQ3TD/Lg9dXaK5nBaqsTP6LPbDEj1FzMCGe3mBHOajEjNGoxI5zpYqZyh7n2/wBF+fC4
"""


class Doubled(nn.Dense):
    def hybrid_forward(self, F, x, weight, bias):
        return super().hybrid_forward(F, x, weight, 2 * bias)


class Gated(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self._layer = "an attribute of the user's"
        with self.name_scope():
            self.value = nn.Dense(2)
            self.gate = self.params.get("gate", shape=(2, 0), init="ones", allow_deferred_init=True)
            self.shift = self.params.get_constant("shift", [1, 2])

    def hybrid_forward(self, F, x, gate, shift):
        return self.value(x) * F.FullyConnected(x, gate, num_hidden=2, no_bias=True) + shift


class Tied(gluon.Block):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.table = nn.Embedding(3, 2)
            self.head = nn.Dense(3, use_bias=False, flatten=False, params=self.table.params)
        self.handle = self.head.register_forward_hook(negate)

    def forward(self, x):
        return self.head(self.table(x))


class Cubed(loss.Loss):
    def hybrid_forward(self, F, x):
        return F.mean(x**3 * self._weight, axis=self._batch_axis, exclude=True)


def negate(block, inputs, output):
    output *= -1


def make_blocks():
    stack = nn.HybridSequential()
    stack.add(nn.Flatten(), nn.Dense(2, use_bias=False, dtype="float64"), nn.Sequential())
    replaced, tied = nn.Dense(2, "relu"), Tied()
    replaced.act = nn.Activation("softsign")
    blocks = {
        "Activation": nn.Activation("tanh"),
        "Dense": nn.Dense(2, "sigmoid", flatten=False, bias_initializer="ones"),
        "Dropout": nn.Dropout(0.5, axes=(1,)),
        "Embedding": nn.Embedding(3, 1),
        "LayerNorm": nn.LayerNorm(1, 0.25, center=False),
        "RNN": rnn.RNN(1, activation="tanh", layout="NTC"),
        "LSTM": rnn.LSTM(1, bidirectional=True, use_sequence_length=True),
        "GRU": rnn.GRU(1, 2, dropout=0.5),
        "L2Loss": loss.L2Loss(3.0, 1),
        "SoftmaxCrossEntropyLoss": loss.SoftmaxCELoss(1, False, weight=2.0),
        "CTCLoss": loss.CTCLoss("TNC", "TN", 0.5),
        "a stack": stack,
        "a replaced activation": replaced,
        "a layer's subclass": Doubled(2, bias_initializer="ones"),
        "a loss's subclass": Cubed(0.5, 1),
        "a hybrid block": Gated(),
        "tied": tied,
        "a twin": Tied(params=tied.collect_params()),
    }
    for name, block in blocks.items():
        if name != "a twin":
            block.initialize(init.Uniform(1))
        run(name, block)
    deferred = {"deferred Dense": nn.Dense(2), "deferred LSTM": rnn.LSTM(1), "deferred Gated": Gated()}
    for block in deferred.values():
        block.initialize(init.Constant(0.5))
    return blocks | deferred


def run(name, block):
    x = nd.array([[[0, 1], [2, 1]], [[1, 1], [0, 2]]])
    others = {"LSTM": [None, [2, 1]], "L2Loss": [x.T], "SoftmaxCrossEntropyLoss": [x / 4], "CTCLoss": [[[0, -1]]]}
    ndrt.random.seed(0)
    with autograd.train_mode():
        return block(x, *others.get(name, [])).tolist()


def observe(name, block):
    before = str(block)
    with block.name_scope():
        next_prefix = nn.Dense(1).prefix
    output = run(name, block)
    parameters = [(str(entry), entry.grad_req) for entry in block.collect_params().values()]
    return output, (type(block), before, str(block), next_prefix, parameters)


def stored():
    return pickle.loads(zlib.decompress(base64.b64decode(STORED)))


@pytest.mark.parametrize("again", [False, True])
def test_each_block_prints_and_computes_as_it_did(again):
    blocks, observed = stored()
    if again:
        blocks = pickle.loads(pickle.dumps(blocks))
    assert list(blocks) == list(make_blocks())
    for name, block in blocks.items():
        output, facts = observe(name, block)
        assert facts == observed[name][1]
        np.testing.assert_allclose(output, observed[name][0], rtol=1e-5, atol=1e-6, err_msg=name)


def test_ties_hooks_and_attributes_are_kept(tmp_path):
    blocks, _ = stored()
    tied = blocks["tied"]
    assert tied.table.weight is tied.head.weight is blocks["a twin"].table.weight
    assert (blocks["a stack"][1].bias, blocks["a stack"][1].act) == (None, None)
    assert (blocks["a hybrid block"]._layer, blocks["CTCLoss"]._batch_axis) == ("an attribute of the user's", 1)
    assert isinstance(blocks["Dense"].bias.init, init.One)
    hooked = np.array(run("tied", tied))
    tied.handle.detach()
    np.testing.assert_array_equal(run("tied", tied), -hooked)
    blocks["LSTM"].save_parameters(tmp_path / "x")
    assert "_unfused.0.r_cell.h2h_bias" in nd.load(tmp_path / "x")


def test_a_new_pickle_has_no_private_name_of_a_block_or_a_parameter():
    blocks = make_blocks()
    texts = {text for _, text, _ in pickletools.genops(pickle.dumps(blocks)) if isinstance(text, str)}
    parameter = blocks["Dense"].weight
    holders = [*blocks.values(), parameter, blocks["Dense"].params, blocks["tied"].handle]
    private = {name for holder in holders for name in vars(holder) if name.startswith("_")}
    # The first is the user's, and the manual gives the others to a loss.
    assert texts & private == {"_layer", "_weight", "_batch_axis"}
    assert [text for text in texts if text.startswith("ndrt.gluon._")] == []
