"""A model's convolutions on the CPU, against NumPy in float64. As a program, it checks layers and prints their bits."""

import hashlib
import itertools
import random
import sys

import numpy as np
import pytest

import ndrt as mx
from ndrt import nd

CPU = mx.cpu()


def convolve(x, weight, stride, dilate, pad, num_group):
    x = np.pad(x.astype("float64"), [(0, 0), (0, 0), *((p, p) for p in pad)])
    kernel = weight.shape[2:]
    extents = [(n - d * (k - 1) - 1) // s + 1 for n, k, s, d in zip(x.shape[2:], kernel, stride, dilate, strict=True)]
    result = 0
    for tap in itertools.product(*map(range, kernel)):
        window = [slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, n, s in zip(tap, dilate, extents, stride)]  # noqa: B905
        pixels = x[(..., *window)].reshape(len(x), num_group, weight.shape[1], -1)
        result = result + weight[(..., *tap)].reshape(num_group, -1, weight.shape[1]) @ pixels
    return result.reshape(len(x), len(weight), *extents)


def check(data, filters, kernel, stride=None, dilate=None, pad=None, groups=1, seed=0):
    """The layer twice: with a residual, slopes and bounds into a slice of a concatenation, and plain."""
    axes = len(kernel)
    attrs = {"stride": stride or (1,) * axes, "dilate": dilate or (1,) * axes, "pad": pad or (0,) * axes}
    attrs["num_group"] = groups
    generator = np.random.default_rng(seed)

    def draw(*shape):
        return generator.uniform(-1, 1, shape).astype("float32")

    x, weight = draw(*data), draw(filters, data[1] // groups, *kernel)
    weight /= np.sqrt(weight[0].size)
    sums = convolve(x, weight, **attrs)
    bias, slopes, residual = draw(filters), draw(filters), draw(*sums.shape)
    per_channel = (filters, *[1] * axes)
    fused = sums + bias.reshape(per_channel) + residual
    fused = np.clip(np.where(fused < 0, fused * slopes.reshape(per_channel), fused), -0.5, 1.5)
    weight, bias, slopes, mixing = (nd.array(a, CPU) for a in (weight, bias, slopes, np.eye(2 * filters)[::-1]))

    def network(x, residual):
        first = nd.LeakyReLU(nd.convolution(x, weight, bias, **attrs) + residual, slopes, act_type="prelu")
        plain = nd.convolution(x, weight, **attrs)
        both = nd.concat(first.clip(-0.5, 1.5), plain, dim=1)
        return nd.convolution(both, mixing.reshape(*mixing.shape, *[1] * axes))

    model = mx.Model.trace(network, nd.array(x, CPU), nd.array(residual, CPU))
    plan = model.describe_plan(x, residual)
    assert plan.count("fused_convolution") == 3, plan
    assert "scale_channels" not in plan, plan
    found = model(x, residual)[0].asnumpy()
    expected = np.concatenate([fused, sums], 1)[:, ::-1]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5, err_msg=f"{data} {filters} {kernel} {attrs}")
    return found


def random_layers(count):
    draw = random.Random(0).randint
    for seed in range(count):
        axes = 1 if seed % 7 == 0 else 2
        kernel, stride, dilate, pad = (
            tuple(draw(low, high) for _ in range(axes)) for low, high in [(1, 4), (1, 3), (1, 2), (0, 3)]
        )
        groups, channels, filters = 1, draw(1, 70), draw(1, 80)
        if seed % 4 == 0:
            kernel, stride, dilate = (3,) * axes, (1,) * axes, (1,) * axes
        elif seed % 4 == 1:
            groups = filters = channels
        elif seed % 8 == 2:
            groups = draw(2, 4)
            channels, filters = groups * draw(1, 20), groups * draw(1, 40)
        least = [max(1, d * (k - 1) + 1 - 2 * p) for k, d, p in zip(kernel, dilate, pad, strict=True)]
        data = (draw(1, 3), channels, *(n + draw(0, 18) for n in least))
        yield data, filters, kernel, stride, dilate, pad, groups, seed


LAYERS = [
    *random_layers(100),
    # A first layer; threads that share the filters, directly and in patches; many blocks of patches; a long row.
    ((1, 3, 61, 67), 64, (7, 7), (2, 2), None, (3, 3)),
    ((1, 520, 3, 3), 200, (1, 1)),
    ((1, 130, 7, 8), 150, (3, 3), None, None, (1, 1)),
    ((2, 16, 66, 71), 16, (3, 3), None, None, (1, 1)),
    ((1, 3, 13000), 3, (5,), None, None, (2,), 3),
    # Windows that are all padding.
    ((1, 9, 2, 2), 9, (1, 1), None, None, (3, 3), 9),
    ((1, 40, 2, 2), 40, (3, 3), None, None, (9, 9)),
]


@pytest.fixture(scope="module")
def bits(run):
    return lambda **env: (
        run(sys.executable, __file__, env={"OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"} | env).stdout
    )


def test_layers_are_right_and_have_the_same_bits_on_any_threads(bits):
    assert bits(OMP_NUM_THREADS="1") == bits(OMP_NUM_THREADS="6", NDRT_DEBUG="1") != ""


@pytest.mark.parametrize("target", ["baseline", "avx2"])
def test_layers_are_right_on_narrower_vectors(bits, target):
    assert bits(NDRT_CPU_TARGET=target, OMP_NUM_THREADS="2")


@pytest.mark.parametrize(("side", "groups"), [(1, 1), (3, 1), (3, 32)])
def test_a_nan_passes_the_activation_and_stays_near_its_pixel(side, groups):
    x = np.ones((2, 32, 24, 24), "float32")
    x[1, :, 9, 9] = np.nan
    weight = nd.ones((32, 32 // groups, side, side), CPU)
    model = mx.Model.trace(
        lambda x: nd.convolution(x, weight, pad=(side // 2,) * 2, num_group=groups).clip(0, 6), nd.array(x, CPU)
    )
    is_nan = np.isnan(model(x)[0].asnumpy())
    reach = slice(9 - side // 2, 10 + side // 2)
    assert is_nan[1, :, reach, reach].all()
    is_nan[1, :, 8:12, 8:12] = False
    assert not is_nan.any()


@pytest.mark.parametrize(("kernel", "groups"), [((3, 3), 1), ((1, 1), 1), ((5,), 1), ((3, 3), 2), ((3, 3), 16)])
def test_a_loaded_model_holds_its_weights_once_and_gives_them_back(tmp_path, kernel, groups):
    generator = np.random.default_rng(0)
    weight = nd.array(generator.normal(size=(192, 96, *kernel)), CPU, "float32")
    x = nd.array(generator.normal(size=(1, 96 * groups, *[9] * len(kernel))), CPU, "float32")
    traced = mx.Model.trace(lambda x: nd.convolution(x, weight, num_group=groups), x)
    files = tmp_path / "symbol.json", tmp_path / "model.params"
    traced.save(*files)
    expected, wider = traced(x)[0].asnumpy(), x.repeat(2, axis=-1)

    before = mx.context.memory_stats(CPU).in_use
    model = mx.Model.load(*files, ctx=CPU)
    assert np.array_equal(model(x)[0].asnumpy(), expected)
    assert np.array_equal(model(wider)[0].asnumpy(), traced(wider)[0].asnumpy())
    # Groups of 12 filters do not fill the kernels' vectors, and need a copy.
    assert mx.context.memory_stats(CPU).in_use - before < 1.2 * weight.size * 4 or groups == 16

    (given_back,) = model.parameters.values()
    assert np.array_equal(given_back.asnumpy(), weight.asnumpy())
    assert "unpack_weight" not in str(model.graph(x)) + str(mx.Graph.trace(lambda x: model(x)[0], x))
    model.save(*files)
    halved = mx.Model.load(*files, ctx=CPU, dtype="float16")
    np.testing.assert_allclose(halved(x)[0].asnumpy(), expected, atol=3e-3 * abs(expected).max())


def test_a_packed_weight_serves_its_other_uses_too(tmp_path):
    generator = np.random.default_rng(0)
    weight, x = (nd.array(generator.integers(-3, 4, s), CPU, "float32") for s in [(64, 64, 2, 2), (1, 64, 5, 5)])

    def network(x):
        return nd.convolution(x, weight), nd.convolution(x, weight, stride=(2, 2)), nd.deconvolution(x, weight), -weight

    files = tmp_path / "symbol.json", tmp_path / "model.params"
    mx.Model.trace(network, x).save(*files)
    for found, expected in zip(mx.Model.load(*files, ctx=CPU)(x), network(x), strict=True):
        assert np.array_equal(found.asnumpy(), expected.asnumpy())


if __name__ == "__main__":
    print(hashlib.sha256(b"".join(check(*layer).tobytes() for layer in LAYERS)).hexdigest())
