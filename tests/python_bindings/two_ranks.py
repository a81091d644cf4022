"""two_ranks.py DEVICE FILE: each of two ranks takes half a batch, and prints how far its gradient is from PyTorch's."""

import os
import sys

import torch
from torch import distributed

from ndrt.torch import ctc_loss


def work(rank, device, store):
    distributed.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(0)
    model = torch.nn.Linear(5, 6).to(device)
    features, labels = torch.randn(10, 4, 5).to(device), torch.randint(1, 6, (4, 3))
    targets = labels, torch.tensor([10, 9, 8, 7]), torch.tensor([3, 2, 1, 3])
    whole = torch.nn.functional.ctc_loss(model(features).cpu().double().log_softmax(2), *targets)
    (expected,) = torch.autograd.grad(whole, model.weight)
    shared = torch.nn.parallel.DistributedDataParallel(model)
    ctc_loss(shared(features[:, rank::2]), *(values[rank::2] for values in targets), from_logits=True).backward()
    os.write(1, f"{(model.weight.grad - expected).abs().max().item()}\n".encode())
    distributed.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.spawn(work, tuple(sys.argv[1:]), nprocs=2)
