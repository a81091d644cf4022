"""The example's sentence encoder beside transformers, from tokens on the host to vectors on the device."""

import ctypes
import tempfile
from functools import partial
from typing import Any

import torch

import bridge
import timing

# How many sentences, and their least and most tokens.
BATCHES = [(1, 16, 16), (1, 128, 128), (32, 8, 40), (32, 32, 32), (32, 64, 256), (32, 128, 128)]


def make_model() -> Any:
    """all-MiniLM-L6-v2's shape. Its speed does not depend on the weights, so they are random."""
    import transformers  # It takes seconds, which the other suites need not wait.

    transformers.logging.disable_progress_bar()
    config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    return transformers.BertModel(config, add_pooling_layer=False).eval()


@torch.inference_mode()  # type: ignore[untyped-decorator]
def encode_in_pytorch(model: Any, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    is_padded = not mask.all()
    tokens, mask = tokens.to(model.device), mask.to(model.device)
    states = model(tokens, attention_mask=mask if is_padded else None).last_hidden_state
    return torch.nn.functional.normalize((states * mask[..., None]).sum(1))


def measure(model: Any, encoder: ctypes.c_void_p, device: str, count: int, least: int, most: int) -> None:
    lengths = torch.randint(least, most + 1, (count,), dtype=torch.int32)
    mask = torch.arange(int(lengths.max())) < lengths[:, None]
    tokens = torch.randint(model.config.vocab_size, mask.shape)
    joined, out = tokens[mask].int(), bridge.Array(torch.empty(count, model.config.hidden_size, device=device))
    ours = partial(
        bridge.library.bench_encode, encoder, bridge.address(joined), bridge.address(lengths), count, out.handle
    )
    theirs = partial(encode_in_pytorch, model, tokens, mask)
    ours()
    torch.testing.assert_close(out.tensor, theirs(), atol=1e-5, rtol=0)
    peers = []
    for attention in ("sdpa", "eager"):
        model.set_attn_implementation(attention)
        peers.append(timing.wall_time(theirs, device))
    time, peer = timing.wall_time(ours, device) / 1e3, min(peers) / 1e3
    title = f"{count} of {least}" + (f" to {most}" if most > least else "")
    timing.print_row([title, f"{time:.2f}", f"{peer:.2f}", f"{peer / time:.2f}x"])


def run(device: str, options: timing.Options) -> None:
    torch.manual_seed(options.seed)
    model = make_model()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        path = f"{folder}/model.safetensors".encode()
        encoder = ctypes.c_void_p(bridge.library.bench_load_encoder(path, device == "cuda"))
    timing.print_header("Sentences and their tokens", "ndrt, ms", "PyTorch, ms", "Speed-up")
    for batch in BATCHES:
        measure(model.to(device), encoder, device, *batch)
    bridge.library.bench_free_encoder(encoder)
