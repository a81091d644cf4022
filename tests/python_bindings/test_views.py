"""The manual names every op whose result shares memory with an input."""

import inspect
import re
from pathlib import Path

import numpy as np

import ndrt as mx
from ndrt import _core, nd

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "mxnet.md"
# By name. Where there is a choice they make the op do nothing, which is when it might skip a copy.
ARGUMENTS = {
    "a_min": 0, "a_max": 1, "act_type": "relu", "axis": 0, "begin": (0,), "depth": 1, "dtype": "float32", "end": (1,),
    "fill_value": 0, "kernel": (1,), "nsize": 1, "num_outputs": 1, "p": 0, "repeats": 1, "reps": (1,),
    "sample_type": "nearest", "scalar": 1, "scale": 1, "lr": 0, "t": 1,
}  # fmt: skip
BY_HAND = {
    "batch_norm": lambda x: nd.batch_norm(x, *[x[0, 0]] * 4, output_mean_var=True),
    "bilinear_resize": nd.bilinear_resize,
    "box_nms": lambda x: nd.box_nms(x.broadcast_to((1, 6)), topk=0),
    "ctc_align": lambda x: nd.ctc_align(x, [[]]),
    "ctc_loss": lambda x: nd.ctc_loss(x, [[]]),
    "ctc_loss_and_grad": lambda x: nd.ctc_loss_and_grad(x, [[]]),
    "ctc_merge_words": lambda x: nd.ctc_merge_words(x, [[[0, 1]]], x, separator=1),
    "ctc_posteriors": lambda x: nd.ctc_posteriors(x, [[]]),
    "einsum": lambda x: nd.einsum("...", x),
    "broadcast_axis": lambda x: nd.broadcast_axis(x, 0, 1),
    "group_norm": lambda x: nd.group_norm(x, x[0, 0], x[0, 0]),
    "instance_norm": lambda x: nd.instance_norm(x, x[0, 0], x[0, 0]),
    "layer_norm": lambda x: nd.layer_norm(x, x[0, 0], x[0, 0]),
    "LeakyReLU": nd.LeakyReLU,
    "multibox_detection": lambda x: nd.multibox_detection(x, nd.zeros((1, 4)), x.broadcast_to((1, 1, 4))),
    "multibox_prior": lambda x: nd.multibox_prior(x[None]),
    "multibox_target": lambda x: nd.multibox_target(x.broadcast_to((1, 1, 4)), x.broadcast_to((1, 1, 5)), x),
    "pad": lambda x: nd.pad(x, pad_width=(0,) * 6),
    "rnn": lambda x: nd.rnn(x, x[0, 0].broadcast_to(4), state_size=1, mode="rnn_tanh"),
    "roi_align": lambda x: nd.roi_align(x[None], nd.zeros((1, 5)), (1, 1), 1),
    "roi_pooling": lambda x: nd.roi_pooling(x[None], nd.zeros((1, 5)), (1, 1), 1),
    "scatter_nd": lambda x: nd.scatter_nd(x, [[0]], x.shape),
    "slice_axis": lambda x: nd.slice_axis(x, 0, 0, 1),
    "spatial_crop": lambda x: nd.spatial_crop(x, x),
    "concatenate": lambda x: nd.concatenate([x]),
    "array": nd.array,
}


def call(name, x):
    if name in BY_HAND:
        return BY_HAND[name](x)
    function = getattr(nd, name)
    inputs = [x for _, optional, *_ in _core.find_op(name).inputs if not optional]
    if name.endswith("_update"):
        inputs[2:] = [x.copy() for _ in inputs[2:]]  # Each state needs memory of its own.
    known = {**ARGUMENTS, "shape": x.shape}
    return function(*inputs, **{key: known[key] for key in inspect.signature(function).parameters if key in known})


def gives_a_view(name):
    """At any rank that it takes."""
    answers = []
    for rank in (1, 2, 3):
        x = nd.zeros((1,) * rank)
        try:
            results = call(name, x)
        except (mx.error.ValueError, IndexError):
            continue
        results = results if isinstance(results, list) else [results]
        answers += [result is not None and np.shares_memory(result, x) for result in results]
    assert answers, f"{name} needs an entry in BY_HAND"
    return any(answers)


def test_the_manual_names_every_op_that_gives_a_view():
    # Plug-ins' ops may have been loaded, and are not in `__all__`.
    names = {op.name for op in _core.list_ops() if op.inputs and op.name in nd.__all__} | BY_HAND.keys()
    views = {name for name in names if gives_a_view(name)}
    aliases = {alias for op in _core.list_ops() if op.name in views for alias in op.aliases}
    listed = re.search(r"^- These ops give views.*?:(.*?)\.\n", MANUAL.read_text(), re.MULTILINE | re.DOTALL)[1]
    assert set(re.findall(r"`(\w+)`", listed)) == views | aliases
