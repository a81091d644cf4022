#pragma once

#include <ndrt/ops/op.h>

#include "gluon/distributed/nccl.h"

namespace ndrt::detail {

/// Throws unless `call` can change all of `arrays` in place, each of them once.
void check_destinations(const char* call, Arrays arrays);

/// An all-reduce of many arrays, or a broadcast if there is a root.
class Exchange {
 public:
  Exchange(Arrays arrays, std::optional<int> root) : arrays_(std::move(arrays)), root_(root) {}

  const char* call() const { return root_ ? "broadcast" : "allreduce"; }
  void check(int ranks) const;

  /// Checks, and does all else that may fail on one rank alone. Call it in a handshake, so that the others hear.
  void prepare(const Group& group);
  /// What the ranks must agree on, once it is prepared.
  const std::string& description() const { return description_; }
  /// Straight after that handshake.
  void run(Group& group) const;

 private:
  struct Bucket {
    NDArray sent;
    /// Each in its array, and in the bucket. There are none if a part of one array is sent where it lies.
    std::vector<std::pair<NDArray, NDArray>> pieces;
  };

  /// Lays dense arrays end to end, and cuts them into buckets of that dtype and context.
  void add_buckets(const std::vector<NDArray>& arrays, DType dtype, Context context);

  Arrays arrays_;
  std::optional<int> root_;
  std::string description_;
  Nccl* nccl_ = nullptr;
  std::vector<NDArray> on_gpu_;
  NDArray is_spoiled_;  ///< 1 if what this rank sends from a GPU is spoiled.
  std::vector<Bucket> buckets_;
  std::vector<std::pair<NDArray, NDArray>> copies_;  ///< Each dense copy, with its original.
};

}  // namespace ndrt::detail
