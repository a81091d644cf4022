#pragma once

// Several processes, started by Open MPI's `mpirun -n K` or by `srun --mpi=pmix`. A process joins the others at its
// first call here, or when it makes a Trainer. Under a launcher that MPI cannot use, such as torchrun, that throws.
// A single process is rank 0 of 1, and neither MPI nor NCCL is opened.
//
// All ranks must make the same calls to `barrier`, `allreduce`, `broadcast` and their trainers, in the same order.
// If they differ, or one has failed or exited, each gets an error that says so.

#include <ndrt/ops/op.h>

namespace ndrt::distributed {

NDRT_API int rank();
NDRT_API int size();
/// The rank among the processes of this machine, by which to choose a GPU.
NDRT_API int local_rank();

/// How long a call waits for the other ranks before it throws: half an hour at first.
NDRT_API void set_timeout(double seconds);

NDRT_API void barrier();
/// Replaces each array by its sum over the ranks. Half types are summed as float32, and bool is refused.
NDRT_API void allreduce(Arrays arrays);
/// Writes the values of rank `root` into the arrays of the others.
NDRT_API void broadcast(Arrays arrays, int root = 0);

}  // namespace ndrt::distributed
