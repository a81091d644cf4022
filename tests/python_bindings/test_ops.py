"""The functions that are written from the registry, and their stubs."""

import inspect
import os
import subprocess
import sys
import threading
import typing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import generate
import ndrt as mx
from ndrt import _core, nd


def test_every_op_has_a_signature_a_docstring_and_its_aliases():
    for op in _core.list_ops():
        function = getattr(nd, op.name)
        assert function.__doc__
        assert "return" in typing.get_type_hints(function)
        assert all(getattr(nd, alias).__name__ == op.name for alias in op.aliases)
    assert list(inspect.signature(nd.take).parameters) == ["a", "indices", "axis", "mode", "out", "name"]
    assert inspect.signature(nd.softmax).parameters["axis"].default == -1
    assert inspect.signature(nd.clip).parameters["a_min"].default is inspect.Parameter.empty
    assert "axis: The axis" in nd.softmax.__doc__


def test_outputs_come_as_in_mxnet(ctx):
    x = nd.array([[3, 1, 2]], ctx)
    values, indices = x.topk(k=2, ret_typ="both")
    assert (values.tolist(), indices.tolist()) == ([[3, 2]], [[0, 2]])
    assert [part.item() for part in nd.split(x, 3)] == [3, 1, 2]
    assert nd.broadcast_add(x, 1, out=x, name="ignored") is x
    assert nd.norm(x, 1).item() == 9


def test_a_plug_ins_ops_appear(ctx, build):
    with pytest.raises(AttributeError, match="did you mean 'softmax'"):
        nd.sofmax  # noqa: B018
    mx.load_plugin(build / "lib" / "libmy_ops.so")
    assert "squared_difference" in dir(nd)
    assert list(inspect.signature(nd.add_matrices).parameters)[:2] == ["a", "b"]
    assert nd.add_matrices.__doc__ == "a + b, for two matrices of any layout."
    x = nd.arange(4, ctx=ctx).reshape(2, 2)
    assert nd.add_matrices(x, b=x.T).tolist() == [[0, 3], [3, 6]]


def test_the_generated_files_are_up_to_date(run):
    # In a process of its own, which has no plug-ins.
    check = "import generate; print([path.name for path, text in generate.files().items() if path.read_text() != text])"
    assert run(sys.executable, "-c", check, cwd=Path(generate.__file__).parent).stdout == "[]\n", "run ./dev generate"


def test_ctc_and_its_companions_take_lists_and_options(ctx):
    logits = nd.log(nd.array([[[0.1, 0.2, 0.7]], [[0.5, 0.2, 0.3]], [[0.1, 0.6, 0.3]]], ctx))
    labels, lengths = nd.ctc_greedy_decode(logits, blank=2)
    assert (labels.tolist(), lengths.tolist()) == ([[0, 1, -1]], [2])
    path, _, spans, label_scores, score = nd.ctc_align(logits, [0, 1], label_lengths=[2], blank=2)
    assert (path.tolist(), spans.tolist()) == ([[2, 0, 1]], [[[1, 2], [2, 3]]])
    assert [*label_scores.tolist()[0], score.exp().item()] == pytest.approx([0.5, 0.6, 0.21])
    assert nd.ctc_posteriors(logits, labels, blank=2).sum(2).reshape(-1).tolist() == pytest.approx([1, 1, 1])
    # The five paths 001, 011, 01-, 0-1 and -01.
    total = 0.03 + 0.012 + 0.006 + 0.018 + 0.21
    loss = nd.ctc_loss(logits, labels, blank=2, log_probs=True, reduction="mean")
    assert (-2 * loss).exp().item() == pytest.approx(total)


@pytest.mark.parametrize("op", [nd.ctc_loss, nd.ctc_loss_and_grad, nd.ctc_posteriors, nd.ctc_align])
@pytest.mark.parametrize(("padding", "options"), [(0, {}), (-1, {"blank_label": "last"}), (2, {"blank": 2})])
def test_a_ctc_label_that_follows_the_padding_is_an_error(ctx, op, padding, options):
    logits = nd.zeros((9, 2, 6), ctx)
    for gap in (1, 40):
        labels = [[1] + [padding] * (gap + 1), [3] + [padding] * gap + [4]]
        for place in (mx.cpu(), ctx):
            with pytest.raises(ValueError, match=f"label 4 of sample 1, at position {gap + 1}, follows the padding"):
                op(logits, nd.array(labels, place), **options)[0].asnumpy()
    assert nd.isfinite(op(logits, labels, label_lengths=[1, 1], **options)[0]).all()


def test_hundreds_of_threads_may_multiply_at_once(capfd):
    """OpenBLAS has a fixed number of buffers for its callers. Past that it warns, and then ends the process."""
    count, x = 700, nd.ones((250, 250))
    together = threading.Barrier(count)

    def multiply(_):
        together.wait()
        return nd.dot(x, x)[-1, -1].item()

    with ThreadPoolExecutor(count) as pool:
        assert set(pool.map(multiply, range(count))) == {250}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("chosen", [None, "Prescott"])
def test_openblas_uses_wide_vectors_unless_the_user_chose_its_kernels(chosen):
    if "avx2" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this CPU has no AVX2")
    script = """
import ctypes, ndrt
x = ndrt.nd.ones((250, 250))
assert ndrt.nd.dot(x, x)[-1, -1].item() == 250
core_name, getenv = ctypes.CDLL("libopenblas.so.0").openblas_get_corename, ctypes.CDLL(None).getenv
core_name.restype = getenv.restype = ctypes.c_char_p
print(core_name() == b"Prescott", getenv(b"OPENBLAS_CORETYPE"))
"""
    environment = {name: value for name, value in {**os.environ, "OPENBLAS_CORETYPE": chosen}.items() if value}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("True b'Prescott'\n" if chosen else "False None\n", "")


def test_several_outs_may_overlap_the_input(ctx):
    x = nd.array([1, 2], ctx)
    nd.split(x, 2, axis=0, out=[x[1:], x[:1]])
    assert x.tolist() == [2, 1]


def test_sizes_and_integers_that_cannot_be_honoured_are_refused():
    with pytest.raises(ValueError, match="too many"):
        nd.split(nd.zeros((2, 0)), 2**40)
    with pytest.raises(ValueError, match="skips integers"):
        nd.arange(2**53 + 1, 2**53 + 4, dtype="int64")
    with pytest.raises(ValueError, match="would be rounded; assign"):
        nd.full(1, 2**63 + 5, dtype="uint64")
    x = nd.empty(1, dtype="uint64")
    x[:] = 2**63 + 5
    assert x.item() == 2**63 + 5


def test_a_slice_takes_any_kind_of_bound():
    x = nd.arange(4)
    assert x.slice(np.int64(1), np.int64(3)).tolist() == [1, 2]
    assert nd.crop(x, [None], [2]).tolist() == [0, 1]
