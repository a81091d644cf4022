"""Cases for gather, gather_nd, scatter_nd, slice_like and random_gamma, and why the detection ops have none."""

import torch

from ndrt import nd
from op_case import Case
from op_entries import SPREADS, Cases, Entry, unary, view
from op_inputs import Draw, Layout

UNTIMED_DETECTION = {
    **dict.fromkeys(("box_nms", "roi_align", "roi_pooling"), "PyTorch has it only in torchvision."),
    **dict.fromkeys(("multibox_detection", "multibox_prior", "multibox_target"), "PyTorch has none."),
}


def coordinates(draw: Draw) -> Cases:
    def case(at: Layout, count: int) -> Case:
        indices = torch.stack([draw.indices((count,), extent) for extent in at.shape[:2]])
        return Case(str(at), [draw.array(at), indices], nd.gather_nd, lambda x, i: x[i[0], i[1]])

    yield from (case(at, at.shape[0] * at.shape[1] // 4) for at in (*draw.matrices(), draw.images()))


def along_lines(draw: Draw) -> Cases:
    def case(at: Layout, spread: str) -> Case:
        inputs = [draw.array(at), draw.indices(at.shape, at.extent, spread)]
        return Case(f"{at}, {spread}", inputs, lambda x, i: nd.gather(x, i, at.axis), lambda x, i: x.gather(at.axis, i))

    return (case(at, spread) for at in draw.lines() for spread in SPREADS)


def distinct_coordinates(draw: Draw) -> Cases:
    def case(at: Layout) -> Case:
        rows, columns = at.shape[:2]
        places = torch.randperm(rows * columns, device=draw.device)[: rows * columns // 4]
        inputs = [draw.normal(len(places), *at.shape[2:]), torch.stack([places // columns, places % columns])]
        return Case(
            str(at),
            inputs,
            lambda x, i: nd.scatter_nd(x, i, at.shape),
            lambda x, i: x.new_zeros(at.shape).index_put_((i[0], i[1]), x),
        )

    return (case(at) for at in (*draw.matrices(), draw.images()) if at.kind != "transposed")


def near_two(draw: Draw, at: Layout) -> torch.Tensor:
    return 2 + draw.array(at) / 100


LOOKUPS: dict[str, Entry] = {
    "gather": along_lines,
    "gather_nd": coordinates,
    "random_gamma": unary(
        lambda x: nd.random_gamma(x, x),
        lambda x: torch._standard_gamma(x) * x,
        near_two,
        has_gradient=False,
        is_random=True,
    ),
    "scatter_nd": distinct_coordinates,
    "slice_like": view(lambda x: nd.slice_like(x, x[1:]), lambda x: x[: x[1:].shape[0], : x.shape[1]]),
}
