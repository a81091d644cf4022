"""ndrt.jax beside Optax in float64, and inside JAX's transformations."""

import functools
import inspect
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import ndrt
from ndrt.jax import ctc_loss

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def where(device):
    with jax.default_device(jax.devices(device)[0]):
        yield device


def make_batch(frames=12, classes=6, length=4, seed=0, blank=0):
    """Three samples, whose lengths fall to an empty label. Padded labels are -100."""
    random = np.random.default_rng(seed)
    logits = 2 * random.standard_normal((3, frames, classes), np.float32)
    logit_paddings = np.arange(frames) >= np.array([[frames], [frames * 3 // 4], [frames // 2]])
    label_paddings = np.arange(length) >= np.array([[length], [length // 2], [0]])
    labels = np.where(label_paddings, -100, (blank + random.integers(1, classes, (3, length))) % classes)
    return [logits, logit_paddings.astype(np.float32), labels.astype(np.int32), label_paddings.astype(np.float32)]


def with_grad(loss, logits, *rest):
    """Each sample's loss has its own weight."""
    values, pull_back = jax.vjp(lambda x: loss(x, *rest), logits)
    return values, pull_back(jnp.arange(1, 1 + values.size, dtype=values.dtype).reshape(values.shape))[0]


# Optimising takes longer than running.
@functools.partial(jax.jit, static_argnums=0, compiler_options={"xla_backend_optimization_level": 0})
def optax_with_grad(blank, *arguments):
    return with_grad(functools.partial(optax.ctc_loss, blank_id=blank), *arguments)


ours_with_grad = jax.jit(functools.partial(with_grad, ctc_loss))


def reference(logits, *rest, blank=0):
    with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]):
        return [np.asarray(result) for result in optax_with_grad(blank, np.asarray(logits, np.float64), *rest)]


def assert_close(found, expected, tolerance=2e-5):
    for mine, theirs in zip(found, expected, strict=True):
        assert mine.shape == theirs.shape
        np.testing.assert_allclose(np.asarray(mine, np.float64), theirs, tolerance, tolerance, equal_nan=False)


def test_the_arguments_are_optaxs():
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]
        for f in (ctc_loss, optax.ctc_loss)
    )
    assert ours == theirs
    assert ndrt.jax.ctc_loss is ctc_loss


# On a GPU: one block, with classes or positions as slots and with wide rows; then three kernels, in the same ways.
@pytest.mark.parametrize(
    ("frames", "classes", "length", "blank"),
    [(12, 6, 4, 0), (97, 5, 33, 4), (30, 133, 5, 7), (1101, 9, 140, 0), (203, 137, 35, 136)],
)
def test_it_matches_optax_with_any_padded_frames_and_blanks_in_labels(where, frames, classes, length, blank):
    loss = functools.partial(ctc_loss, blank_id=blank)
    step = jax.jit(functools.partial(with_grad, loss))
    arguments = make_batch(frames, classes, length, blank=blank)
    assert_close(step(*arguments), reference(*arguments, blank=blank))

    logits, logit_paddings, labels, _ = arguments
    np.random.default_rng(0).shuffle(logit_paddings[1])
    logit_paddings[2] = logit_paddings[2, ::-1]
    labels[0, [0, 2, -2, -1]] = labels[1] = blank
    expected = reference(*arguments, blank=blank)
    logits[logit_paddings == 1] = np.nan
    found = step(*arguments)
    assert_close([*found, loss(*arguments)], [*expected, expected[0]])
    assert not np.asarray(found[1])[logit_paddings == 1].any()
    assert found[0].devices() == {jax.devices(where)[0]}


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 2e-3), ("bfloat16", 2e-2), ("float64", 1e-10)])
def test_other_float_types(where, dtype, tolerance):
    logits, *rest = make_batch()
    with jax.enable_x64(dtype == "float64"):
        logits = jnp.asarray(logits, dtype)
        loss, grad = ours_with_grad(logits, *rest)
    assert (loss.dtype, grad.dtype) == ("float64" if dtype == "float64" else "float32", dtype)
    expected = reference(logits, *rest)
    assert_close([loss], expected[:1], min(tolerance, 2e-5))
    assert_close([grad], expected[1:], tolerance)


def test_integer_logits_other_paddings_and_a_blank_from_the_end(where):
    logits, logit_paddings, labels, label_paddings = make_batch(blank=5)
    logits = logits.astype(np.int32)
    found = ctc_loss(logits, logit_paddings == 1, labels.astype(np.uint8), label_paddings.astype(np.int8), blank_id=-1)
    assert_close([found], reference(logits, logit_paddings, labels, label_paddings, blank=5)[:1])


def scanned(loss):
    return lambda *arguments: jax.lax.scan(lambda _, each: (None, loss(*each)), None, arguments)[1]


def one_by_one(*arguments):
    return jax.vmap(lambda *sample: ctc_loss(*(part[None] for part in sample))[0])(*arguments)


@pytest.mark.parametrize(
    "loss",
    [
        jax.vmap(ctc_loss),
        jax.jit(jax.vmap(one_by_one)),
        scanned(ctc_loss),
        scanned(jax.checkpoint(one_by_one)),
        jax.checkpoint(jax.vmap(jax.jit(ctc_loss))),
    ],
    ids=["vmap", "nested vmaps", "scan", "scan of checkpoint", "checkpoint"],
)
def test_the_gradient_of_transformations(where, loss):
    batches = [make_batch(seed=seed) for seed in range(2)]
    losses, grads = map(np.stack, zip(*(reference(*batch) for batch in batches), strict=True))
    grads[1] *= (np.arange(4, 7) / np.arange(1, 4))[:, None, None]
    assert_close(
        jax.jit(functools.partial(with_grad, loss))(*map(np.stack, zip(*batches, strict=True))), [losses, grads]
    )


def test_vmap_of_the_gradient_is_one_call_with_any_mapped_axes(where):
    logits, logit_paddings, labels, label_paddings = make_batch()
    others = np.stack([labels, make_batch(seed=1)[2]], 2)
    mapped = jax.jit(jax.vmap(functools.partial(with_grad, ctc_loss), (None, None, 2, None)))
    arguments = logits, logit_paddings, others, label_paddings
    for i, found in enumerate(zip(*mapped(*arguments), strict=True)):
        assert_close(found, reference(logits, logit_paddings, others[..., i], label_paddings))
    program = mapped.lower(*arguments).as_text()
    assert program.count("@ndrt_ctc_loss") == 1
    assert "while" not in program


def test_forward_mode_works_and_a_second_derivative_is_an_error(where):
    logits, *rest = make_batch()

    def total(x):
        return (ctc_loss(x, *rest) * np.arange(1, 4)).sum()

    assert_close([jax.jit(jax.jacfwd(total))(logits)], reference(logits, *rest)[1:])
    with pytest.raises(NotImplementedError, match="second derivative"):
        jax.eval_shape(jax.hessian(total), logits)


def test_an_impossible_alignment_costs_what_it_does_in_optax(where):
    arguments = make_batch()
    arguments[1][0, 2:] = 1
    loss, grad = map(np.asarray, with_grad(ctc_loss, *arguments))
    expected = reference(*arguments)
    assert loss[0] == 1e5 == pytest.approx(expected[0][0], rel=1e-3)
    assert not grad[0].any()
    assert_close([loss[1:], grad[1:]], [part[1:] for part in expected])
    assert jax.jit(ctc_loss)(*arguments, log_epsilon=-1e7)[0] == 1e7


@pytest.mark.parametrize(
    ("samples", "frames", "length", "each"), [(0, 3, 2, 0), (2, 0, 0, 0), (2, 0, 1, 1e5), (2, 3, 0, 3)]
)
def test_empty_arrays(where, samples, frames, length, each):
    logits = np.full((samples, frames, 2), [0, np.log(np.e - 1)], np.float32)
    labels = np.ones((samples, length), np.int32)
    loss, grad = ours_with_grad(logits, np.zeros((samples, frames)), labels, 0 * labels)
    assert_close([loss], [np.full(samples, each)])
    assert grad.shape == logits.shape


def test_wrong_arguments_are_refused_as_they_are_traced():
    logits, frames, labels, positions = make_batch()
    for arguments in [
        (logits[0], frames, labels, positions),
        (logits, frames[:, 1:], labels, positions),
        (logits, frames, labels[1:], positions[1:]),
        (logits, frames, labels, positions[:, 0]),
    ]:
        with pytest.raises(ValueError, match=r"expected logits \(N, T, C\)"):
            jax.eval_shape(ctc_loss, *arguments)
    with pytest.raises(ValueError, match="blank_id 6 is not one of the 6 classes"):
        ctc_loss(logits, frames, labels, positions, blank_id=6)
    with pytest.raises(TypeError, match="not traced"):
        jax.jit(ctc_loss)(logits, frames, labels, positions, blank_id=0)
    with pytest.raises(TypeError, match="real logits"):
        ctc_loss(logits * 1j, frames, labels, positions)


@pytest.mark.parametrize(
    ("argument", "value", "cause"),
    [
        (1, 0.5, "logit_paddings holds 0.5 for sample 1, at frame 0"),
        (2, 6, "label 6 of sample 1, at position 0"),
        (3, -1, "label_paddings holds -1 for sample 1, at position 0"),
        (3, 1, "sample 1 has a label after its padding, at position 1"),
    ],
)
def test_a_bad_value_is_named(where, argument, value, cause):
    arguments = make_batch()
    arguments[argument][1, 0] = value
    if where == "cpu":
        with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=cause):
            ctc_loss(*arguments).block_until_ready()
        return
    loss, grad = ours_with_grad(*arguments)
    assert np.isnan(loss).tolist() == np.isnan(grad[:, 0]).all(1).tolist() == [False, True, False]
    with pytest.raises(ValueError, match=cause):
        ndrt.waitall()


def test_it_allocates_only_through_xla_even_with_more_threads_than_it_was_traced_for(ctx, where):
    arguments = [np.stack([part] * 5) for part in make_batch(300, 50, 40)]
    threads = ndrt.num_threads()
    ndrt.context.reset_peak_memory(ctx)
    before = ndrt.context.memory_stats(ctx).in_use
    step = jax.jit(functools.partial(with_grad, jax.vmap(ctc_loss)))
    try:
        results = []
        for count in (1, 16):
            ndrt.set_num_threads(count)
            results.append(jax.block_until_ready(step(*arguments)))
    finally:
        ndrt.set_num_threads(threads)
    assert ndrt.context.memory_stats(ctx).peak_in_use == before
    assert_close(*results, 0)


def test_several_devices_give_what_one_does(run):
    assert (
        run(sys.executable, Path(__file__).with_name("two_jax_devices.py"), env={"JAX_PLATFORMS": "cpu"}).stdout.split()
        == ["True"] * 4
    )


# Our struct, the official one, and the members that we read or write.
LAYOUTS = [
    ("Extension", "decltype(XLA_FFI_Metadata_Extension::extension_base)", "type=type"),
    ("Version", "XLA_FFI_Api_Version", "major=major_version minor=minor_version"),
    ("Metadata", "XLA_FFI_Metadata", "version=api_version traits=traits"),
    ("MetadataQuery", "XLA_FFI_Metadata_Extension", "metadata=metadata"),
    ("Buffer", "XLA_FFI_Buffer", "type=dtype data=data rank=rank extents=dims"),
    ("Buffers", "XLA_FFI_Args", "count=size items=args"),
    ("Buffers", "XLA_FFI_Rets", "count=size items=rets"),
    ("Scalar", "XLA_FFI_Scalar", "type=dtype value=value"),
    ("Attributes", "XLA_FFI_Attrs", "count=size kinds=types items=attrs"),
    ("FailureRequest", "XLA_FFI_Error_Create_Args", "message=message code=errc"),
    ("StreamRequest", "XLA_FFI_Stream_Get_Args", "context=ctx stream=stream"),
    ("Api", "XLA_FFI_Api", "version=api_version make_failure=XLA_FFI_Error_Create get_stream=XLA_FFI_Stream_Get"),
    ("CallFrame", "XLA_FFI_CallFrame", "head.extension=extension_start context=ctx arguments=args results=rets"),
    ("CallFrame", "XLA_FFI_CallFrame", "api=api attributes=attrs"),
]


def test_our_structs_have_the_official_layout():
    claims = [
        f"offsetof({ours}, {mine}) == offsetof({official}, {theirs})"
        for ours, official, members in LAYOUTS
        for mine, theirs in (pair.split("=") for pair in members.split())
    ]
    types = ["pred", "bf16", "f16", "f32", "f64", *(f"{sign}{bits}" for sign in "su" for bits in (8, 16, 32, 64))]
    claims += [f"int(Type::{name}) == XLA_FFI_DataType_{name.upper()}" for name in types]
    claims += [f"int(Code::{name}) == XLA_FFI_Error_Code_{name.upper()}" for name in ("invalid_argument", "internal")]
    head = (
        '#include "xla/ffi/api/c_api.h"\n#include "python_bindings/src/xla_ffi.h"\nusing namespace ndrt::python::xla;\n'
    )
    source = head + "".join(f"static_assert({claim});\n" for claim in claims)
    command = ["c++", "-std=c++20", "-fsyntax-only", "-isystem", jax.ffi.include_dir(), "-I", ROOT, "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_it_runs_with_jit_disabled(where):
    batch = make_batch()
    with jax.disable_jit():
        found = with_grad(ctc_loss, *batch)
    assert_close(found, reference(*batch))
