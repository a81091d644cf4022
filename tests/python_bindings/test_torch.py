"""ndrt.torch beside PyTorch's own CTC in float64, and inside PyTorch's machinery."""

import copy
import importlib
import inspect
import os
import sys
import warnings
from pathlib import Path

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

import ndrt
from ndrt.torch import CTCLoss, WarpCTCLoss, ctc_loss, forced_align


@pytest.fixture
def where(device):
    return device.replace("gpu", "cuda")


def make_batch(where, frames=12, samples=4, classes=6, length=4, dtype=torch.float32):
    """Logits, padded labels, and falling lengths down to an empty label."""
    generator = torch.Generator().manual_seed(frames + length)
    logits = torch.randn(frames, samples, classes, generator=generator).to(where, dtype).requires_grad_()
    labels = torch.randint(1, classes - 1, (samples, length), generator=generator).to(where)
    return (
        logits,
        labels,
        torch.linspace(frames, frames * 0.7, samples).long(),
        torch.linspace(length, 0, samples).long(),
    )


def concatenate(labels, lengths):
    return torch.cat([row[:length] for row, length in zip(labels, lengths, strict=True)])


def with_grad(loss, logits):
    weights = torch.arange(1, 1 + loss.numel(), device=loss.device).reshape(loss.shape)
    return loss.detach().double().cpu(), torch.autograd.grad((loss * weights).sum(), logits)[0].double().cpu()


def reference(logits, labels, *rest, **options):
    exact = logits.detach().cpu().double().requires_grad_()
    rest = [entry.cpu() if torch.is_tensor(entry) else entry for entry in rest]
    return with_grad(functional.ctc_loss(exact.log_softmax(-1), labels.cpu(), *rest, **options), exact)


def assert_close(found, expected, tolerance=2e-5):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)


def test_the_arguments_are_pytorchs():
    for ours, theirs in (
        (ctc_loss, functional.ctc_loss),
        (CTCLoss, torch.nn.CTCLoss),
        (CTCLoss.forward, torch.nn.CTCLoss.forward),
    ):
        listed = [
            [(p.name, p.default) for p in inspect.signature(f).parameters.values() if p.kind != p.KEYWORD_ONLY]
            for f in (ours, theirs)
        ]
        assert listed[0] == listed[1]
    assert ndrt.torch.ctc_loss is ctc_loss


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("form", ["padded", "concatenated", "tuples", "on the device", "for cudnn", "unbatched"])
def test_every_form_matches_pytorch(where, form, reduction):
    logits, labels, frames, lengths = make_batch(where)
    joined = concatenate(labels, lengths)
    if form == "unbatched":
        logits = logits[:, 0]
    arguments = {
        "padded": (labels, frames, lengths),
        "concatenated": (joined, frames, lengths),
        "tuples": (labels, tuple(frames.tolist()), lengths.tolist()),
        "on the device": (joined, frames.to(where), lengths.to(where)),
        "for cudnn": (joined.int().cpu(), frames.int(), lengths.int()),
        "unbatched": (labels[0], frames[0], lengths[0]),
    }[form]
    for blank in (0, 5):
        expected = reference(logits, *arguments, blank=blank, reduction=reduction)
        assert_close(with_grad(ctc_loss(logits.log_softmax(-1), *arguments, blank, reduction), logits), expected)
        assert_close(with_grad(CTCLoss(blank, reduction, from_logits=True)(logits, *arguments), logits), expected)
        with torch.no_grad():
            assert_close(ctc_loss(logits, *arguments, blank, reduction, from_logits=True).double().cpu(), expected[0])


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.uint8, torch.float32])
def test_lengths_on_the_host_may_have_any_type_and_stride(where, dtype):
    logits, labels, frames, lengths = make_batch(where)
    columns = torch.stack([frames, lengths], 1).to(dtype)
    found = with_grad(ctc_loss(logits, labels, columns[:, 0], columns[:, 1], from_logits=True), logits)
    assert_close(found, reference(logits, labels, frames, lengths))


def test_a_lazily_negated_input_and_gradient_count_as_negated(where):
    logits, *rest = make_batch(where)
    loss = ctc_loss(torch._neg_view(-logits), *rest, from_logits=True)
    (grad,) = torch.autograd.grad(loss, logits, torch._neg_view(-torch.ones_like(loss)))
    assert_close((loss.detach().double().cpu(), grad.double().cpu()), reference(logits, *rest))


def test_it_works_on_a_pytorch_without_dlpacks_exchange_api(where):
    logits, *rest = make_batch(where)
    ndrt.torch._native.connect(None)
    try:
        found = with_grad(ctc_loss(logits, *rest, from_logits=True), logits)
    finally:
        ndrt.torch._native.connect()
    assert_close(found, reference(logits, *rest))


def test_zero_infinity_and_a_batch_major_gradient_that_needs_no_copy(where):
    logits, labels, frames, lengths = make_batch(where)
    frames[0] = 2
    by_batch = logits.detach().transpose(0, 1).contiguous().requires_grad_().transpose(0, 1)
    assert ctc_loss(by_batch, labels, frames, lengths, from_logits=True) == torch.inf
    found = with_grad(ctc_loss(by_batch, labels, frames, lengths, zero_infinity=True, from_logits=True), by_batch)
    assert_close(found, reference(logits, labels, frames, lengths, zero_infinity=True))
    assert found[1].stride() == by_batch.stride()


@pytest.mark.parametrize("from_logits", [False, True])
def test_gradcheck_and_no_silent_second_derivative(where, from_logits):
    logits, *rest = make_batch(where, 6, 2, 4, 2, torch.float64)
    assert torch.autograd.gradcheck(lambda x: ctc_loss(x, *rest, reduction="none", from_logits=from_logits), [logits])
    (grad,) = torch.autograd.grad(ctc_loss(logits, *rest, from_logits=from_logits), logits, create_graph=True)
    with pytest.raises(RuntimeError, match="ctc_loss_backward"):
        grad.sum().backward()


@pytest.mark.parametrize("keeps", [False, True])
def test_opcheck(where, keeps):
    logits, labels, frames, lengths = make_batch(where)
    arguments = (
        logits.detach().requires_grad_(keeps),
        labels,
        frames,
        lengths,
        keeps,
        0,
        False,
        2,
        False,
        False,
        4,
        False,
    )
    assert set(torch.library.opcheck(torch.ops.ndrt.ctc_loss, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize("joined", [False, True])
def test_one_compiled_graph_serves_every_length(where, joined):
    torch.compiler.reset()
    loss = CTCLoss(from_logits=True)
    # Inductor takes long, and has nothing to add for the second form.
    compiled = torch.compile(
        lambda x, *rest: loss(x * 2, *rest), fullgraph=True, dynamic=True, backend="aot_eager" if joined else "inductor"
    )
    for attempt, (frames, length) in enumerate([(14, 7), (31, 3), (20, 9)]):
        logits, labels, *lengths = make_batch(where, frames, length=length)
        rest = (concatenate(labels, lengths[1]) if joined else labels, *lengths)
        with torch.compiler.set_stance("default" if attempt == 0 else "fail_on_recompile"):
            found = with_grad(compiled(logits, *rest), logits)
        assert_close(found, with_grad(loss(logits * 2, *rest), logits))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_under_autocast_a_scaler_steps_and_sees_an_overflow(where, dtype):
    features, *rest = make_batch(where)
    torch.manual_seed(0)
    model = torch.nn.Linear(6, 6).to(where)
    optimizer, scaler = torch.optim.SGD(model.parameters(), 0.1), torch.amp.GradScaler(where, 1024.0)
    exact = copy.deepcopy(model)
    functional.ctc_loss(exact(features).log_softmax(2), *rest).backward()
    for factor in (1, torch.inf):
        optimizer.zero_grad()
        with torch.autocast(where, dtype):
            loss = ctc_loss(model(features * factor), *rest, zero_infinity=True, from_logits=True)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        assert loss.dtype == torch.float32
        assert_close(model.weight, exact.weight - 0.1 * exact.weight.grad, 2e-3)
    assert scaler.get_scale() == 512


def test_deterministic_mode_gives_the_same_bits(where):
    logits, *rest = make_batch(where, 200, 16, 5, 60)
    torch.use_deterministic_algorithms(True)
    try:
        grads = [with_grad(ctc_loss(logits, *rest, from_logits=True), logits)[1] for _ in range(5)]
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(torch.equal(grad, grads[0]) for grad in grads)


def test_two_ranks_match_one_on_the_whole_batch(run, where, tmp_path):
    result = run(
        sys.executable,
        Path(__file__).with_name("two_ranks.py"),
        where,
        tmp_path / "store",
        env={"GLOO_SOCKET_IFNAME": "lo"},
        quiet=False,
    )
    assert [float(error) < 1e-6 for error in result.stdout.split()] == [True, True]


def test_it_allocates_only_through_pytorch(ctx, where):
    logits, *rest = make_batch(where, 300, 8, 50, 40, torch.bfloat16)
    ndrt.context.reset_peak_memory(ctx)
    before = ndrt.context.memory_stats(ctx).in_use
    ctc_loss(logits, *rest, from_logits=True).backward()
    assert ndrt.context.memory_stats(ctx).peak_in_use == before


def test_bad_input_on_the_host_raises(where):
    logits, labels, frames, lengths = make_batch(where)
    for arguments, cause in [
        ((logits, labels.cpu() + 6, frames, lengths), "of sample 0, at position 0"),
        ((logits, labels, frames + 1, lengths), "data length 13 of sample 0"),
        ((logits, labels, frames, lengths + 1), "label length 5 of sample 0"),
        ((logits, labels, frames, lengths - 1), "label length -1 of sample 3"),
        ((logits[:, :, :0], labels, frames, lengths), "with the blank among the classes"),
        ((logits[:1].expand(2**30 + 1, -1, -1), labels, frames, lengths), r"at most 2\^30"),
        ((logits, labels[:3], frames, lengths), r"labels of shape \(4, length\)"),
        ((logits, labels, frames[:1], lengths), r"data_lengths of shape \(4,\)"),
        ((logits, labels.flatten(), frames, lengths), "add up to"),
        ((logits[0, 0], labels, frames, lengths), r"\(T, N, C\)"),
        ((logits, labels, frames, lengths, 6), "the blank 6"),
        ((logits, labels, frames, lengths, 0, "average"), "'average'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ctc_loss(*arguments)


def test_a_bad_label_on_the_device_spoils_one_sample_and_the_next_call_warns(gpu):
    logits, labels, *lengths = make_batch("cuda")
    bad = labels.clone()
    bad[1, 0] = 99
    loss, grad = with_grad(ctc_loss(logits, bad, *lengths, reduction="none", from_logits=True), logits)
    assert loss.isnan().tolist() == grad[0].isnan().all(1).tolist() == [False, True, False, False]
    with pytest.warns(RuntimeWarning, match="label 99 of sample 1, at position 0"):
        ctc_loss(logits, labels, *lengths)
    with pytest.raises(ValueError, match="label 99 of sample 1"):
        ctc_loss(logits, bad, *lengths, strict=True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert ctc_loss(logits, labels, *lengths, strict=True).isfinite()


def test_it_follows_pytorchs_stream_without_waiting_and_can_be_captured(gpu):
    logits, labels, frames, lengths = make_batch("cuda")
    rest = concatenate(labels, lengths), frames.cuda(), lengths.cuda()
    source, side, graph = logits.detach().clone(), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    expected = reference(logits, *rest)[1].float().cuda()

    def step(*targets):
        return torch.autograd.grad(ctc_loss(logits, *targets, from_logits=True), logits)[0]

    on_host = labels, frames.pin_memory(), lengths
    for cycles in (0, 10**9):
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            logits.data.zero_()
            torch.cuda._sleep(cycles)
            logits.data.copy_(source)
            grads = [step(*rest), step(*on_host)]
    assert not side.query()
    torch.cuda.synchronize()
    logits.data.zero_()
    with torch.cuda.graph(graph):
        grads.append(step(*rest))
    logits.data.copy_(source)
    graph.replay()
    assert_close(grads, [expected] * 3)


def test_concatenated_labels_compile_with_static_shapes(where):
    torch.compiler.reset()
    logits, labels, *lengths = make_batch(where)
    rest = (concatenate(labels, lengths[1]), *lengths)
    for loss in (CTCLoss(from_logits=True), WarpCTCLoss()):
        compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
        assert_close(with_grad(compiled(logits, *rest), logits), with_grad(loss(logits, *rest), logits))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.skipif(not hasattr(torch.compiler, "is_exporting"), reason="this PyTorch does not say when it exports")
def test_a_graph_exported_without_gradients_still_gives_them(where):
    logits, *rest = make_batch(where)
    graph = torch.export.export(CTCLoss(from_logits=True), (logits.detach(), *rest)).module()
    assert_close(with_grad(graph(logits, *rest), logits), reference(logits, *rest))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.skipif(not hasattr(getattr(torch, "jit", None), "trace"), reason="this PyTorch has no jit.trace")
def test_a_graph_traced_without_gradients_still_gives_them(where):
    logits, *rest = make_batch(where)
    graph = torch.jit.trace(CTCLoss(from_logits=True), (logits.detach(), *rest))
    assert_close(with_grad(graph(logits, *rest), logits), reference(logits, *rest))


@pytest.mark.filterwarnings("ignore:There is a performance drop", "ignore:.*torch.jit.script")
def test_function_transforms_work_or_raise(where):
    logits, *rest = make_batch(where)
    grad = torch.func.grad(lambda x: ctc_loss(x, *rest, from_logits=True))
    both = torch.stack([logits, 2 * logits]).detach()
    assert_close(torch.vmap(grad)(both).double().cpu(), torch.stack([reference(x, *rest)[1] for x in both]))
    with pytest.raises(NotImplementedError, match="second derivative"):
        torch.func.grad(lambda x: grad(x).sum())(both[0])
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        ctc_loss(torch.autograd.forward_ad.make_dual(*both), *rest)


@pytest.mark.parametrize("options", [{}, {"tracing_mode": "symbolic"}, {"pre_dispatch": True}], ids=str)
def test_a_graph_from_make_fx_computes_the_loss_of_other_inputs(where, options):
    logits, labels, frames, lengths = make_batch(where)
    traced = logits.detach() * 0, concatenate(labels, lengths).flip(0), frames, torch.tensor([2, 2, 2, 1])
    rest = concatenate(labels, lengths), frames, lengths
    graph = make_fx(lambda x, *rest: ctc_loss(x, *rest, from_logits=True), **options)(*traced)
    assert_close(with_grad(graph(logits, *rest), logits), reference(logits, *rest))


def test_make_fx_sees_the_backward_of_an_eager_loss(where):
    logits, *rest = make_batch(where)
    loss = ctc_loss(logits, *rest, from_logits=True)
    graph = make_fx(lambda scale: torch.autograd.grad(loss, logits, scale)[0])(torch.zeros_like(loss))
    assert_close(graph(torch.ones_like(loss)).double().cpu(), reference(logits, *rest)[1])


@pytest.mark.parametrize("mode", ["real", "fake"])
def test_make_fx_sees_forced_align(where, mode):
    logits, labels, *_ = make_batch(where)
    log_probs = logits.detach().transpose(0, 1).log_softmax(2)
    graph = make_fx(lambda x, y: forced_align(x, y), tracing_mode=mode)(log_probs.flip(1), labels.flip(0))
    assert_close(graph(log_probs, labels), forced_align(log_probs, labels))


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("incoming", [lambda _: None, lambda grad: torch._efficientzerotensor((), device=grad.device)])
def test_an_incoming_gradient_that_has_no_memory_counts_as_zero(where, traced, incoming):
    class Stop(torch.autograd.Function):
        forward = staticmethod(lambda _, loss: loss.clone())
        backward = staticmethod(lambda _, grad: incoming(grad))

    def loss(x, *rest):
        return ctc_loss(x, *rest)

    logits, *rest = make_batch(where)
    call = make_fx(loss)(logits, *rest) if traced else loss
    (Stop.apply(call(logits, *rest)) + logits.sum()).backward()
    assert_close(logits.grad, torch.ones_like(logits))


def test_a_pending_error_of_the_users_own_ctc_call_stays_an_error(gpu):
    logits, labels, *lengths = make_batch("cuda")
    spoiled = ndrt.nd.ctc_loss(ndrt.nd.zeros((4, 1, 3), ndrt.gpu()), ndrt.nd.array([[99]], ndrt.gpu(), "int32"))
    torch.cuda.synchronize()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert ctc_loss(logits, labels, *lengths, from_logits=True, strict=True).isfinite()
    with pytest.raises(ValueError, match="label 99 of sample 0"):
        spoiled.asnumpy()


def test_max_target_length_bounds_concatenated_labels(where):
    logits, labels, *lengths = make_batch(where)
    rest = [values.to(where) for values in (concatenate(labels, lengths[1]), *lengths)]
    loss = CTCLoss(from_logits=True, max_target_length=4)(logits, *rest)
    assert_close(with_grad(loss, logits), reference(logits, *rest))
    with pytest.raises(ValueError, match="sample 0"):
        ctc_loss(logits, *rest, max_target_length=3, strict=True)


def test_masks_no_frames_and_nan_past_a_length(where):
    logits = torch.zeros(4, 3, 4, device=where)
    logits[:, :, 3], logits[3] = -torch.inf, torch.nan
    logits.requires_grad_()
    labels = torch.tensor([[1], [-100], [1]], device=where)
    loss = ctc_loss(logits, labels, (3, 0, 0), (1, 0, 1), reduction="none", from_logits=True)
    loss, grad = with_grad(loss, logits)
    assert loss.tolist() == pytest.approx([1.504077, 0, torch.inf], abs=1e-6)
    assert_close(grad[0, 0], torch.tensor([-1 / 6, -1 / 6, 1 / 3, 0]).double())
    assert not any(part.any() for part in (grad[3], grad[:, 1:], grad[:, :, 3]))


def test_arguments_of_the_wrong_type_are_named():
    logits, labels, frames, lengths = make_batch("cpu")
    for rest, cause in [((frames, lengths, 0.0), "blank"), ((None, lengths), "lengths")]:
        with pytest.raises(TypeError, match=cause):
            ctc_loss(logits, labels, *rest)


def test_forced_align_runs_inside_a_compiled_function(where):
    logits, labels, *_ = make_batch(where)
    arguments = logits.detach().transpose(0, 1).log_softmax(2), labels
    assert_close(
        torch.compile(lambda *given: forced_align(*given), backend="eager")(*arguments), forced_align(*arguments)
    )


@pytest.mark.parametrize(
    ("options", "divisor"), [({}, 1), ({"size_average": True}, 4), ({"size_average": True, "length_average": True}, 20)]
)
def test_warp_ctcs_module_sums_takes_device_labels_and_prints(where, options, divisor):
    logits, labels, _, lengths = make_batch(where)
    frames = torch.tensor([1, 7, 6, 6])  # The first is too short, and costs nothing.
    rest = [values.int().to(where) for values in (concatenate(labels, lengths), frames, lengths)]
    loss = WarpCTCLoss(**options)(logits, *rest)
    expected = reference(logits, *rest, reduction="sum", zero_infinity=True)
    found = with_grad(loss, logits)
    assert_close(found, (expected[0].reshape(1) / divisor, expected[1] / divisor))
    assert "nan" not in str(found[1])


def test_forced_align_matches_torchaudio_sample_by_sample(where):
    required = os.environ.get("NDRT_REQUIRE_GPU") == "1"
    theirs = (importlib.import_module if required else pytest.importorskip)("torchaudio.functional").forced_align
    logits, labels, frames, lengths = make_batch("cpu", 90, 5, 8, 25)
    log_probs, lengths = logits.detach().transpose(0, 1).log_softmax(2), lengths.clamp(min=1)
    paths, scores = forced_align(log_probs.to(where), labels.int().to(where), frames, lengths, blank=7)
    for n, (used, length) in enumerate(zip(frames, lengths, strict=True)):
        arguments = log_probs[n : n + 1, :used].contiguous(), labels[n : n + 1, :length].int()
        expected = theirs(*arguments, blank=7)
        assert_close((paths[n : n + 1, :used].cpu(), scores[n : n + 1, :used].cpu()), expected)
        assert_close(forced_align(*arguments, blank=7), expected)
        assert set(paths[n, used:].tolist()) <= {7}


def test_forced_align_explains_what_it_cannot_align(where):
    log_probs = torch.zeros(2, 2, 3, device=where)
    for targets, cause in [([[1, 2], [1, 1]], "sample 1 has too few frames"), ([[1, 2], [1, 0]], "is the blank")]:
        with pytest.raises(ValueError, match=cause):
            forced_align(log_probs, torch.tensor(targets, device=where), strict=True)
