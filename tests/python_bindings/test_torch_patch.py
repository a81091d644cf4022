"""ndrt.torch.patch: a patched program gives what it gave before, and ndrt computes the usual batches."""

import contextlib
import copy
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers
from test_torch import assert_close, concatenate, make_batch, with_grad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.nn.functional import ctc_loss as bound_before

import ndrt.torch
from ndrt.torch import patch


@pytest.fixture
def where(device):
    return device.replace("gpu", "cuda")


def is_ours(loss):
    node = loss.grad_fn
    while node is not None and node.name() != "_LossBackward":
        node = node.next_functions[0][0] if node.next_functions else None
    return node is not None


def both_ways(compute):
    with patch():
        patched = compute()
    return patched, compute()


def test_patches_nest_reach_every_reference_and_end_with_an_exception():
    logits, *rest = make_batch("cpu")
    original, module = torch.ctc_loss, torch.nn.CTCLoss()

    def served(*more):
        losses = [bound_before, module, functional.ctc_loss, torch.nn.CTCLoss(), torch.ctc_loss, *more]
        return {is_ours(loss(logits.log_softmax(2), *rest)) for loss in losses}

    assert served() == {False}
    with contextlib.suppress(KeyError), patch():
        with patch():
            bound_inside = functional.ctc_loss, torch.ctc_loss
        with ThreadPoolExecutor(1) as pool:
            assert served(*bound_inside) == pool.submit(served).result() == {True}
        raise KeyError
    assert served(*bound_inside) == {False}

    first, second = patch(), patch()
    first.undo()
    first.undo()
    assert served() == {True}
    second.undo()
    assert served() == {False}
    assert torch.ctc_loss is original


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("classes", [4, 9])
@pytest.mark.parametrize("form", ["padded", "concatenated", "tuples", "unbatched", "too short", "not normalised"])
def test_log_probabilities_get_pytorchs_loss_and_gradient(where, form, classes, reduction):
    logits, labels, frames, lengths = make_batch(where, classes=classes)
    log_probs = (logits if form == "not normalised" else logits.log_softmax(2)).detach().requires_grad_()
    arguments = {
        "concatenated": (log_probs, concatenate(labels, lengths), frames.to(where), lengths.to(where)),
        "tuples": (log_probs, labels, tuple(frames.numpy()), lengths.tolist()),
        "unbatched": (log_probs[:, 0], labels[0], frames[0], lengths[0]),
        "too short": (log_probs, labels, torch.tensor([2, 12, 0, 0]), lengths),
    }.get(form, (log_probs, labels, frames, lengths))
    patched, plain = both_ways(lambda: functional.ctc_loss(*arguments, classes - 1, reduction, form == "too short"))
    assert is_ours(patched)
    assert_close(with_grad(patched, log_probs), with_grad(plain, log_probs), 1e-4)


@pytest.mark.parametrize("zero_infinity", [False, True])
@pytest.mark.parametrize("case", ["blank in a target", "label at -1e9", "label at -inf", "too short", "NaN", "floats"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_where_the_rules_differ_pytorchs_hold(where, case, zero_infinity):
    logits, labels, frames, lengths = make_batch(where)
    log_probs = logits.detach().log_softmax(2)
    if case == "blank in a target":
        labels[0, 1] = 0
    elif case == "too short":
        frames[0] = 2
    elif case == "floats":
        labels = labels.float()
    else:
        log_probs[:, 0, labels[0, 0]] = {"label at -1e9": -1e9, "label at -inf": -math.inf, "NaN": math.nan}[case]
    log_probs.requires_grad_()
    loss = torch.nn.CTCLoss(reduction="none", zero_infinity=zero_infinity)
    patched, plain = both_ways(lambda: with_grad(loss(log_probs, labels, frames, lengths), log_probs))
    torch.testing.assert_close(patched, plain, rtol=1e-4, atol=1e-4, equal_nan=True)


def test_what_pytorch_refuses_is_refused_in_its_words(where):
    logits, labels, frames, lengths = make_batch(where)
    for arguments in [
        (logits, labels, frames.float(), lengths.float()),
        (logits, labels, frames, lengths.tolist()),
        (logits[:, :0], labels[:0], frames[:0], lengths[:0]),
        (logits.half(), labels, frames, lengths),
        (logits, labels, (frames + 1).to(where), lengths.to(where)),
        (logits, labels, frames, lengths, 6),
        (logits, labels, frames, lengths, 0.5),
        (logits, labels.flatten(), frames, lengths),
        (logits, None, frames, lengths),
    ]:

        def refusal(arguments=arguments):
            with pytest.raises((RuntimeError, TypeError)) as caught:
                functional.ctc_loss(*arguments)
            return caught.type, str(caught.value)

        patched, plain = both_ways(refusal)
        assert patched == plain


@pytest.mark.parametrize("first_frames", [12, 2])
def test_calling_the_losss_node_finds_the_samples_that_espnet_drops(where, first_frames):
    logits, labels, frames, lengths = make_batch(where)
    frames[0] = first_frames

    def probe():
        loss = torch.nn.CTCLoss(reduction="none")(logits.log_softmax(2), concatenate(labels, lengths), frames, lengths)
        grad = loss.grad_fn(torch.ones_like(loss))
        assert grad.sum([0, 2]).isfinite().tolist() == [first_frames == 12, True, True, True]
        return grad.detach(), with_grad(loss, logits)

    torch.testing.assert_close(*both_ways(probe), rtol=1e-4, atol=1e-4, equal_nan=True)


def test_the_node_of_our_own_loss_can_be_called_too(where):
    logits, *rest = make_batch(where)
    loss = ndrt.torch.ctc_loss(logits, *rest, reduction="none", from_logits=True)
    assert torch.equal(loss.grad_fn(torch.ones_like(loss)), torch.autograd.grad(loss.sum(), logits)[0])


def test_a_batch_of_incoming_gradients(where):
    logits, *rest = make_batch(where)

    def jacobian():
        loss = functional.ctc_loss(logits.log_softmax(2), *rest, reduction="none")
        return torch.autograd.grad(loss, logits, torch.eye(4, device=where), is_grads_batched=True)

    assert_close(*both_ways(jacobian))


def test_it_serves_under_autocast(where):
    logits, *rest = make_batch(where)
    with torch.autocast(where, torch.bfloat16):
        patched, plain = both_ways(lambda: functional.ctc_loss(logits.bfloat16().log_softmax(2), *rest))
    assert is_ours(patched)
    assert_close(patched, plain)
    assert_close(with_grad(patched, logits), with_grad(plain, logits), 1e-2)


@pytest.mark.parametrize("starts_patched", [True, False])
def test_a_compiled_function_follows_the_patch(where, starts_patched):
    torch.compiler.reset()
    logits, *rest = make_batch(where)
    module = torch.nn.CTCLoss()
    compiled = torch.compile(lambda x: module(x.log_softmax(2), *rest), backend="aot_eager")
    expected = with_grad(module(logits.log_softmax(2), *rest), logits)
    for is_patched in (starts_patched, not starts_patched):
        with patch() if is_patched else contextlib.nullcontext():
            loss = compiled(logits)
        assert is_ours(loss) == is_patched
        assert_close(with_grad(loss, logits), expected)


@pytest.mark.filterwarnings("ignore")
def test_graphs_transforms_and_other_devices_stay_pytorchs(where):
    logits, labels, frames, lengths = make_batch(where)

    def loss(x, y):
        return functional.ctc_loss(x, y, [12, 11, 10, 9], [4, 2, 1, 0], reduction="sum")

    log_probs = logits.detach().log_softmax(2).requires_grad_()
    expected = with_grad(loss(log_probs, labels), log_probs)
    with patch():
        graph = make_fx(loss)(log_probs.flip(0), labels)
        assert "ndrt" not in graph.code
        assert_close(with_grad(graph(log_probs, labels), log_probs), expected)
        assert_close(torch.func.grad(loss)(log_probs, labels).double().cpu(), expected[1])
        assert loss(log_probs.to("meta"), labels.to("meta")).is_meta
        if hasattr(getattr(torch, "jit", None), "script"):
            scripted = torch.jit.script(torch.nn.CTCLoss(reduction="sum"))
            assert_close(
                scripted(log_probs, labels, frames, lengths), torch.ctc_loss(log_probs, labels, frames, lengths, 0, 2)
            )


def test_a_tiny_wav2vec2_learns_as_it_does_unpatched(where):
    config = transformers.Wav2Vec2Config(
        vocab_size=8,
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=(16, 16),
        conv_stride=(4, 2),
        conv_kernel=(8, 3),
        num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=2,
        apply_spec_augment=False,
        layerdrop=0.0,
        ctc_loss_reduction="mean",
    )
    torch.manual_seed(0)
    start = transformers.Wav2Vec2ForCTC(config).to(where, torch.float64)
    batch = {
        "input_values": torch.randn(3, 200, dtype=torch.float64),
        "attention_mask": (torch.arange(200) < torch.tensor([[200], [160], [120]])).long(),
        "labels": torch.tensor([[1, 2, 2, 3], [4, 5, 6, -100], [7, -100, -100, -100]]),
    }

    def fine_tune():
        torch.manual_seed(1)
        model, losses = copy.deepcopy(start).train(), []
        optimizer = torch.optim.SGD(model.parameters(), 0.02, 0.5)
        for _ in range(15):
            optimizer.zero_grad()
            losses.append(model(**{name: value.to(where) for name, value in batch.items()}).loss)
            losses[-1].backward()
            optimizer.step()
        return {is_ours(loss) for loss in losses}, torch.stack(losses).detach(), model.state_dict()

    patched, plain = both_ways(fine_tune)
    assert (patched[0], plain[0]) == ({True}, {False})
    assert patched[1][-1] < patched[1][0] / 2
    assert_close(patched[1:], plain[1:], 1e-4)
