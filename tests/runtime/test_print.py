"""Arrays print as NumPy prints them."""

import list_format
import numpy as np
import pytest

import ndrt
from ndrt import nd

pytestmark = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.3.0", reason="NumPy changed when it prints exponents in 2.3"
)

SHAPES = [(), (1,), (7,), (40,), (1001,), (0, 3), (3, 4), (9, 30), (40, 40), (2, 3, 4), (7, 1, 200), (2, 8, 9, 10)]


def random_array(random, dtype, shape):
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < random.random())
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        shift = int(random.integers(limits.bits - 1))
        return np.asarray(random.integers(limits.min >> shift, limits.max >> shift, shape, dtype, endpoint=True))
    values = random.uniform(random.choice([-1, 0.1]), 1, shape) * 10.0 ** random.integers(-6, 10)
    if random.random() < 0.4:
        values = np.round(values, random.integers(4))
    if random.random() < 0.1:
        values = values * 10.0 ** random.integers(-120, 120, shape)
    if random.random() < 0.2:
        values = np.where(random.random(shape) < 0.3, random.choice([np.nan, np.inf, -np.inf, 0, -0.0], shape), values)
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(dtype)


def expected_text(array, ctx):
    if array.ndim == 0:
        return f"{array!s} <NDArray @{ctx}>"
    return f"\n{array!s}\n<NDArray {'x'.join(map(str, array.shape))} @{ctx}>"


def check_against_numpy(run, device, path, arrays):
    list_format.write(path, arrays)
    texts = run("file_tool", "print", device, path).stdout.split("\0")[:-1]
    for array, text in zip(arrays, texts, strict=True):
        assert text == expected_text(array, f"{device}(0)")


def test_random_arrays(run, device, tmp_path):
    random = np.random.default_rng(0)
    arrays = [
        random_array(random, np.dtype(code), shape)
        for code in list_format.DTYPES
        for shape in SHAPES
        for _ in range(40 if code.startswith("f") else 3)
    ]
    check_against_numpy(run, device, tmp_path / "arrays", arrays)


@pytest.mark.parametrize("shape", [(8,) * 5 + (2,) * 7, (7, 8, *(1,) * 9, 2, 2, 2, 2, 9), (2,) * 16])
def test_many_axes(run, device, tmp_path, shape):
    array = np.random.default_rng(0).integers(0, 100, shape, np.uint8)
    check_against_numpy(run, device, tmp_path / "array", [array])


def test_every_float16(run, tmp_path):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    check_against_numpy(run, "cpu", tmp_path / "halves", [*values.reshape(-1, 16), *map(np.asarray, values[::7])])


def test_options_act_as_numpys_do(ctx):
    random = np.random.default_rng(1)
    for _ in range(400):
        options = {
            "precision": int(random.integers(12)),
            "threshold": int(random.choice([0, 10, 2000])),
            "edgeitems": int(random.integers(1, 6)),
            "linewidth": int(random.choice([1, 30, 200])),
            "suppress": bool(random.integers(2)),
        }
        shape = SHAPES[random.integers(1, len(SHAPES))]
        array = random_array(random, np.dtype(random.choice(["f4", "f8", "i4"])), shape)
        x = nd.array(array, ctx=ctx, dtype=array.dtype)
        with np.printoptions(**options):
            expected = expected_text(array, ctx)
            assert repr(x) == expected, options
        with np.printoptions(precision=1, threshold=np.inf), ndrt.printoptions(**options):
            assert repr(x) == expected, options
        assert repr(x) == expected_text(array, ctx)


def test_a_scalar_follows_the_precision_and_a_format_reaches_each_element():
    with ndrt.printoptions(precision=2):
        assert repr(nd.array([198.333, 1e-7]).sum()) == "198.33 <NDArray @cpu(0)>"
    assert f"{nd.array([[1, 22.126]]):.2f}" == "\n[[ 1.00 22.13]]\n<NDArray 1x2 @cpu(0)>"
    assert f"{nd.array([0.5]):.0%}" == "50%"
    with pytest.raises(ValueError, match="format code"):
        f"{nd.ones(2):q}"
    with pytest.raises(ValueError, match="edgeitems must be at least 1"):
        ndrt.set_printoptions(edgeitems=0)
