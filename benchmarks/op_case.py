"""One expression in ndrt and in PyTorch: how each side runs it, and the check that they agree."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

import ndrt
from ndrt import autograd
from op_inputs import transposed

Form = Callable[..., Any]
Action = Callable[[], object]

TOLERANCE = {torch.float32: 1e-4, torch.bfloat16: 2e-2}


@dataclass
class Case:
    title: str
    inputs: Sequence[torch.Tensor]
    ours: Form
    theirs: Form | Sequence[Form]
    """Of several forms, the fastest counts."""
    has_gradient: bool = True
    """If so, it is for every input of floats."""
    reference: Form | None = None
    """Where PyTorch's form may break ties differently, or cannot run in float64."""
    is_random: bool = False
    weights: Sequence[torch.Tensor] = ()
    """Leaves that PyTorch's form keeps to itself."""

    @property
    def forms(self) -> Sequence[Form]:
        return [self.theirs] if callable(self.theirs) else self.theirs


def owned(tensor: torch.Tensor) -> ndrt.NDArray:
    """The same values and strides, in ndrt's own memory."""
    if tensor.is_contiguous():
        return ndrt.nd.from_dlpack(tensor).copy()
    return owned(transposed(tensor)).T


def as_tensor(array: ndrt.NDArray) -> torch.Tensor:
    return torch.from_dlpack(array.detach().copy())


def listed(result: Any) -> list[Any]:
    return list(result) if isinstance(result, list | tuple) else [result]


def as_leaves(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [x.detach().requires_grad_(x.is_floating_point()) for x in tensors]


def our_step(form: Form, arrays: Sequence[ndrt.NDArray], heads: list[ndrt.NDArray]) -> Any:
    with autograd.record():
        result = form(*arrays)
    autograd.backward(result, heads)
    return result


def their_step(
    form: Form, tensors: Sequence[torch.Tensor], heads: list[torch.Tensor], leaves: Sequence[torch.Tensor]
) -> Action:
    borrowers: list[torch.Tensor] = []

    def step() -> None:
        # PyTorch then keeps each new gradient, and adds it to nothing.
        for leaf in leaves:
            leaf.grad = None
        torch.autograd.backward(form(*tensors), heads)
        for leaf in borrowers:
            leaf.grad = leaf.grad.clone()

    # Behind a view, PyTorch may leave the caller's head gradient as the leaf's, and a write to one would change the
    # other. Both sides must end with gradients of their own.
    step()
    lent = {head.untyped_storage().data_ptr() for head in heads}
    borrowers += [leaf for leaf in leaves if leaf.grad is not None and leaf.grad.untyped_storage().data_ptr() in lent]
    return step


class Pair:
    """Both sides of a case, checked against PyTorch in float64. `theirs` has an action for each form."""

    def __init__(self, case: Case, backward: bool, dtype: torch.dtype) -> None:
        self.case, self.tolerance = case, TOLERANCE[dtype]
        arrays = [owned(x) for x in case.inputs]
        exact = [x.double() if x.is_floating_point() else x for x in case.inputs]
        reference = case.reference or case.forms[0]
        self.ours: Action
        self.theirs: list[Action]
        if not backward:
            self.ours = partial(case.ours, *arrays)
            self.theirs = [partial(form, *case.inputs) for form in case.forms]
            with torch.no_grad():
                self.check("result", listed(self.ours()), listed(reference(*exact)))
            return

        tensors, exact = as_leaves(case.inputs), as_leaves(exact)
        for array, tensor in zip(arrays, tensors, strict=True):
            if tensor.requires_grad:
                array.attach_grad()
        # Each side gets the head gradients in the layout of its own results.
        results = listed(case.forms[0](*tensors))
        heads = [torch.randn_like(result) for result in results]
        self.ours = partial(our_step, case.ours, arrays, [owned(head.contiguous()) for head in heads])
        leaves = [*(x for x in tensors if x.requires_grad), *case.weights]
        self.theirs = [their_step(form, tensors, heads, leaves) for form in case.forms]
        self.ours()
        torch.autograd.backward(reference(*exact), [head.double() for head in heads])
        reached = [(array.grad, x.grad) for array, x in zip(arrays, exact, strict=True) if x.grad is not None]
        self.check("gradient", [found for found, _ in reached], [expected for _, expected in reached])

    def check(self, what: str, found: Sequence[Any], expected: Sequence[torch.Tensor]) -> None:
        for array, wanted in zip(found, expected, strict=True):
            ours, theirs = as_tensor(array).double(), wanted.double()
            if ours.shape != theirs.shape:
                raise AssertionError(f"{self.case.title}: a {what} has shape {ours.shape}, not {theirs.shape}")
            if self.case.is_random:
                error = max(abs(ours.mean() - theirs.mean()), abs(ours.std() - theirs.std()))
                limit = (self.tolerance + 10 / math.sqrt(theirs.numel())) * theirs.std()
            else:
                # A single sum of many terms can be near 0 by chance.
                error, limit = (ours - theirs).norm(), self.tolerance * theirs.norm().clamp(min=0.1)
            if not error <= limit:
                raise AssertionError(f"{self.case.title}: a {what} is off by {error:.3g}, past {limit:.3g}")
