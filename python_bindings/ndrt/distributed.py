"""Several processes, started by Open MPI's `mpirun -n K` or by `srun --mpi=pmix`. A single process is rank 0 of 1.

Under a launcher that MPI cannot use, such as torchrun, every call but `set_timeout` raises.

All ranks must make the same calls to `barrier`, `allreduce`, `broadcast` and their trainers, in the same order. If they
differ, or one has failed or exited, each gets an error that says so.
"""

from collections.abc import Iterable

from . import _core
from ._core import NDArray
from ._core.distributed import barrier, local_rank, rank, set_timeout, size

__all__ = ["allreduce", "barrier", "broadcast", "local_rank", "rank", "set_timeout", "size"]


def _listed(arrays: NDArray | Iterable[NDArray]) -> list[NDArray]:
    return [arrays] if isinstance(arrays, NDArray) else list(arrays)


def allreduce(arrays: NDArray | Iterable[NDArray]) -> None:
    """Replaces each array, in place, by its sum over the ranks."""
    _core.distributed.allreduce(_listed(arrays))


def broadcast(arrays: NDArray | Iterable[NDArray], root: int = 0) -> None:
    """Writes the values of rank `root` into the arrays of the others."""
    _core.distributed.broadcast(_listed(arrays), root)
