"""`nd.linalg`: products and diagonals of the matrices in the last two axes. ndrt has no factorisations."""

from typing import NoReturn

from . import _ops
from ._composites import Name, Out
from ._core import NDArray
from ._symbol_ops import delivered, run

__all__ = ["extractdiag", "gemm", "gemm2", "makediag", "sumlogdiag", "syrk", "trmm"]


def gemm(
    A: NDArray,
    B: NDArray,
    C: NDArray,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1,
    beta: float = 1,
    axis: int = -2,
    out: Out = None,
    name: Name = None,
) -> NDArray:
    """alpha * A @ B + beta * C."""
    return run(
        "_linalg_gemm",
        {"A": A, "B": B, "C": C},
        out,
        transpose_a=transpose_a,
        transpose_b=transpose_b,
        alpha=alpha,
        beta=beta,
        axis=axis,
    )


def gemm2(
    A: NDArray,
    B: NDArray,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1,
    axis: int = -2,
    out: Out = None,
    name: Name = None,
) -> NDArray:
    """alpha * A @ B."""
    return run(
        "_linalg_gemm2", {"A": A, "B": B}, out, transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis
    )


def syrk(A: NDArray, transpose: bool = False, alpha: float = 1, out: Out = None, name: Name = None) -> NDArray:
    """alpha * A @ A.T, or with `transpose` alpha * A.T @ A."""
    return gemm2(A, A, transpose, not transpose, alpha, out=out)


def trmm(
    A: NDArray,
    B: NDArray,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1,
    out: Out = None,
    name: Name = None,
) -> NDArray:
    """alpha * A @ B, or with `rightside` alpha * B @ A. Only one triangle of `A` counts."""
    triangle = _ops.tril(A) if lower else _ops.triu(A)
    if rightside:
        return gemm2(B, triangle, False, transpose, alpha, out=out)
    return gemm2(triangle, B, transpose, False, alpha, out=out)


def extractdiag(A: NDArray, offset: int = 0, out: Out = None, name: Name = None) -> NDArray:
    """A diagonal of each matrix."""
    return _ops.diag(A.expand_dims(0), offset, -2, -1).squeeze(0, out)


def makediag(A: NDArray, offset: int = 0, out: Out = None, name: Name = None) -> NDArray:
    """Square matrices that have the vectors of `A` on a diagonal."""
    padded = _ops.pad(A, "constant", (0, 0) * (A.ndim - 1) + (0, abs(offset)))
    on_diagonal = _ops.eye(padded.shape[-1], 0, offset, A.context)
    return delivered(_ops.where(on_diagonal, padded.expand_dims(-1 if offset >= 0 else -2), 0), out)


def sumlogdiag(A: NDArray, out: Out = None, name: Name = None) -> NDArray:
    """The sum of the logarithms of each main diagonal."""
    return _ops.sum(_ops.log(extractdiag(A)), -1, out=out)


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"there is no ndrt.nd.linalg.{name}: of MXNet's ops there, ndrt has {', '.join(__all__)}")
