"""Arrays print as NumPy prints them."""

import list_format
import numpy as np
import pytest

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


def check_against_numpy(run, device, path, arrays):
    list_format.write(path, arrays)
    texts = run("file_tool", "print", device, path).stdout.split("\0")[:-1]
    for array, text in zip(arrays, texts, strict=True):
        assert text == f"\n{array!s}\n<NDArray {'x'.join(map(str, array.shape))} @{device}(0)>"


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
