"""The library with MXNet's C predict interface."""

import functools
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_uint32, c_void_p
from pathlib import Path

import list_format
import numpy as np
import pytest
import small_model
from predict_api import Failure, Library, array_of, input_list
from small_model import CLASSIFIER, PARAMETERS, answers, assert_close, images

SHAPES = {"data": (2, 2, 6, 5)}


@pytest.fixture(scope="module")
def library(build):
    return Library(build / "lib/libmxnet.so")


def contents_of(folder, parameters):
    return Path(f"{small_model.write(folder, parameters=parameters)}-0000.params").read_bytes()


@pytest.fixture
def params(tmp_path):
    return contents_of(tmp_path, PARAMETERS)


@pytest.fixture
def create(library, device):
    return functools.partial(library.create, device={"cpu": 1, "gpu": 2}[device])


def test_a_classifier_needs_no_label_but_takes_one(create, params):
    for shapes in (SHAPES, SHAPES | {"softmax_label": (2,), "absent": (1,)}):
        with create(CLASSIFIER, params, shapes) as net:
            assert net.shape(0) == (2, 3)
            data = images(2)
            net.set(data=data, softmax_label=np.zeros(2, np.float32))
            data[:] = 0
            for _ in range(2):
                assert_close(net(), answers(images(2))["softmax"])


def test_inner_outputs_in_steps(create, params):
    with create(CLASSIFIER, params, SHAPES, outputs=["fc", "flat"]) as net:
        net.set(data=images(2))
        step, left = 0, c_int(1)
        while left.value != 0:
            net.call("MXPredPartialForward", step, byref(left))
            step += 1
        assert_close(net.output(0), answers(images(2))["fc"])
        assert_close(net.output(1), answers(images(2))["flat"])


def test_a_reshaped_predictor_outlives_the_first(create, params):
    with create(CLASSIFIER, params, SHAPES) as first:
        second = first.reshape(data=(3, 2, 4, 9))
    with second:
        assert second.shape(0) == (3, 3)
        assert_close(second(data=images(3, 4, 9)), answers(images(3, 4, 9))["softmax"])


def test_other_dtypes(create, tmp_path):
    params = contents_of(tmp_path, {name: array.astype(np.float64) for name, array in PARAMETERS.items()})
    with create(CLASSIFIER, params, SHAPES, dtypes={"data": 1, "softmax_label": 1}) as net:
        output = net(data=images(2).astype(np.float64))
    assert output.dtype == np.float64
    assert_close(output, answers(images(2))["softmax"], 1e-9)
    with create(CLASSIFIER, params, SHAPES) as net:
        assert net(data=images(2)).dtype == np.float32


def test_a_parameter_can_be_set(create, params):
    with create(CLASSIFIER, params, SHAPES) as net:
        for value in (1, 2):
            bias = np.array([value, 0, -1, 3], np.float32)
            assert_close(net(data=images(2), conv_bias=bias), answers(images(2), conv_bias=bias)["softmax"])


def test_a_loss_keeps_its_number(create, params):
    with create(small_model.WITH_LOSS, params, SHAPES | {"label": (2, 3)}) as net:
        assert_close(net(1, data=images(2), label=np.ones((2, 3), np.float32)), answers(images(2))["fc"])
        net.set(data=images(2) + 1)
        assert_close(net.output(0), answers(images(2))["fc"] - 1)


def test_a_list_of_arrays(library, tmp_path):
    mean = np.arange(6, dtype=np.float32).reshape(2, 3)
    for names in (["mean_img", "other"], []):
        list_format.write(tmp_path / "mean.nd", [mean, mean[0]], names)
        entries = library.read_list((tmp_path / "mean.nd").read_bytes())
        assert [key for key, _ in entries] == (names or ["", ""])
        assert [array.tolist() for _, array in entries] == [mean.tolist(), mean[0].tolist()]


def test_threads_have_predictors_and_errors_of_their_own(create, params):
    def work(number, net):
        with net:
            for step in range(10):
                data = images(2) + number + step
                assert_close(net(data=data), answers(data)["softmax"])
                with pytest.raises(Failure, match=f"no output {number + 1}"):
                    net.shape(number + 1)
        return number

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4), create(CLASSIFIER, params, SHAPES, threads=4))) == [0, 1, 2, 3]


def test_a_missing_parameter_is_never_taken_for_zeros(library, tmp_path):
    params = contents_of(tmp_path, {name: array for name, array in PARAMETERS.items() if name != "fc_bias"})
    with pytest.raises(Failure, match="fc_bias"), library.create(CLASSIFIER, params, SHAPES) as net:
        net(data=images(2))


def test_without_its_label_a_loss_is_empty(library, params):
    with library.create(small_model.WITH_LOSS, params, SHAPES) as net:
        assert net(0, data=images(2)).shape == (0,)
        assert_close(net.output(1), answers(images(2))["fc"])


UNKNOWN_OPS = small_model.symbol_json([("a", "Foo", ["data"], {}), ("b", "Bar", ["a"], {})], ["b"])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda lib, p, net: lib.create("{", p, SHAPES), "JSON"),
        (lambda lib, p, net: lib.create(UNKNOWN_OPS, p, SHAPES), "(?s)Foo.*Bar|Bar.*Foo"),
        (lambda lib, p, net: lib.create(CLASSIFIER, p[:99], SHAPES), "cut short"),
        (lambda lib, p, net: lib.create(CLASSIFIER, p, {"data": (2, 3, 6, 5)}), "'conv'"),
        (lambda lib, p, net: lib.create(CLASSIFIER, p, {"image": (2, 2, 6, 5)}), "'data'"),
        (lambda lib, p, net: lib.create(CLASSIFIER, p, {"data": (1,) * 17}), "0 to 16 extents"),
        (lambda lib, p, net: lib.create(CLASSIFIER, p, {"data": (2**32 - 1,) * 4}), "too (large|many)|overflow"),
        (lambda lib, p, net: lib.create(CLASSIFIER, p, SHAPES, device=7), "dev_type is 1 or 2, not 7"),
        (lambda lib, p, net: lib.create(CLASSIFIER, p, SHAPES, outputs=["fc_output"]), "for the key 'fc_output'"),
        (lambda lib, p, net: lib.create(CLASSIFIER, p, SHAPES, dtypes={"data": 99}), "no dtype 99"),
        (lambda lib, p, net: lib.create(CLASSIFIER, p, SHAPES, threads=0), "num_threads is 0"),
        (lambda lib, p, net: lib.read_list(b"<html>....."), "HTML"),
        (lambda lib, p, net: net.set(image=images(2)), "no input 'image'; it has data"),
        (lambda lib, p, net: net.set(data=images(1)), "120 elements, but size is 60"),
        (lambda lib, p, net: net.output(0), "until MXPredForward"),
        (lambda lib, p, net: net.call("MXPredGetOutput", 0, array_of(c_int, [0]), 1), "6 elements, but size is 1"),
        (lambda lib, p, net: net.reshape(data=(2, 2, 1, 1)), "'conv'"),
        (lambda lib, p, net: net.call("MXPredSetMonitorCallback", c_void_p(1), None, False), "lacks monitors"),
    ],
)
def test_a_mistake_is_explained_and_harms_nothing(library, params, mistake, message):
    with library.create(CLASSIFIER, params, SHAPES) as net:
        with pytest.raises(Failure, match=message):
            mistake(library, params, net)
        assert_close(net(data=images(2)), answers(images(2))["softmax"])


def test_every_null_pointer_is_refused(library, params):
    place, number, values = byref(c_void_p()), byref(c_uint32()), images(2).ctypes.data_as(c_void_p)
    arrays = c_void_p()
    library.call("MXNDListCreate", params, len(params), byref(arrays), number)
    with library.create(CLASSIFIER, params, SHAPES) as net:
        net()
        calls = {
            "MXPredCreate": [CLASSIFIER.encode(), params, len(params), 1, 0, *input_list(SHAPES), place],
            "MXPredReshape": [*input_list(SHAPES), net.handle, place],
            "MXPredGetOutputShape": [net.handle, 0, place, number],
            "MXPredGetOutputType": [net.handle, 0, number],
            "MXPredSetInput": [net.handle, b"data", values, 120],
            "MXPredForward": [net.handle],
            "MXPredPartialForward": [net.handle, 0, number],
            "MXPredGetOutput": [net.handle, 0, values, 6],
            "MXNDListCreate": [params, len(params), place, number],
            "MXNDListGet": [arrays, 0, place, place, place, number],
        }
        for name, arguments in calls.items():
            for i in (i for i, argument in enumerate(arguments) if not isinstance(argument, int)):
                with pytest.raises(Failure, match=f"{name}: .* is null"):
                    library.call(name, *arguments[:i], None, *arguments[i + 1 :])
    for name, handle in (("MXNDListFree", arrays), ("MXNDListFree", None), ("MXPredFree", None)):
        library.call(name, handle)


def test_a_c_program_links_and_runs(run, tmp_path):
    prefix = small_model.write(tmp_path)
    text = run("predict_program", f"{prefix}-symbol.json", f"{prefix}-0000.params").stdout
    assert_close(np.array(text.split(), float), answers(np.arange(60).reshape(1, 2, 6, 5) / 64)["softmax"][0])
