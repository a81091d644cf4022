"""Cases for einsum and diag."""

import math
from functools import partial

import torch

from ndrt import nd
from op_case import Case
from op_entries import Cases, Entry, joined, named, unary
from op_inputs import Draw


def equations(draw: Draw) -> Cases:
    side = math.sqrt(draw.size) / 2
    wide = {letter: draw.near(side) for letter in "ijk"}
    heads = {"b": max(1, draw.size >> 18), "h": 12, "q": draw.near(128), "k": draw.near(128), "d": 64}
    lines = {"b": draw.near(draw.size / 256), "i": 256, "j": 16, "k": 16}
    for kind, equation, extents in [
        ("tiny", "bij,bjk->bik", dict.fromkeys("bijk", 6)),
        ("square", "ij,kj->ik", wide),
        ("scores", "bhqd,bhkd->bhqk", heads),
        ("scores, heads last", "bqhd,bkhd->bhqk", heads),
        ("values, heads last", "bhqk,bkhd->bqhd", heads),
        ("dots", "bi,bi->b", lines),
        ("outer products", "bj,bk->bjk", lines),
        ("bilinear", "bj,ijk,bk->bi", lines | {"b": lines["b"] // 16}),
        ("chain", "ij,jk,k->i", wide),
        ("trace", "ii", wide),
    ]:
        operands = equation.partition("->")[0].split(",")
        inputs = [draw.normal(*(extents[letter] for letter in letters)) for letters in operands]
        yield Case(f"{kind} {equation}", inputs, partial(nd.einsum, equation), partial(torch.einsum, equation))


def diagonal_matrices(draw: Draw) -> Cases:
    for at in (draw.tiny(), draw.square()):
        yield Case(f"{at.kind} {at.extent}", [draw.normal(at.extent)], nd.diag, torch.diag)


ALGEBRA: dict[str, Entry] = {
    "diag": joined(named("of a matrix", unary(nd.diag, torch.diag)), named("of a vector", diagonal_matrices)),
    "einsum": equations,
}
