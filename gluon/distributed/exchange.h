#pragma once

#include <ndrt/ops/op.h>

#include <optional>

#include "gluon/distributed/nccl.h"

namespace ndrt::detail {

/// Throws unless `call` can change all of `arrays` in place, each of them once.
void check_destinations(const char* call, Arrays arrays);

/// The arrays that travel by one library in one dtype. Laid end to end, they are cut into buckets.
class Buckets {
 public:
  Buckets(bool on_gpu, DType dtype) : on_gpu_(on_gpu), dtype_(dtype) {}

  bool on_gpu() const { return on_gpu_; }
  bool takes(bool on_gpu, DType dtype) const { return on_gpu == on_gpu_ && dtype == dtype_; }

  void add(const NDArray& dense) {
    arrays_.push_back(dense);
    size_ += dense.size();
  }

  /// Makes all that `run` needs.
  void cut(Context context);

  /// Calls `send(bucket)` for each bucket, and copies what it leaves there back to the arrays.
  template <class Send>
  void run(const Send& send) const {
    for (const auto& [sent, pieces] : buckets_) {
      for (const auto& [piece, place] : pieces) piece.copyto(place);
      send(sent);
      for (const auto& [piece, place] : pieces) place.copyto(piece);
    }
  }

 private:
  struct Bucket {
    NDArray sent;
    /// Each in its array, and in the bucket. There are none if a part of one array is sent where it lies.
    std::vector<std::pair<NDArray, NDArray>> pieces;
  };

  bool on_gpu_;
  DType dtype_;
  std::vector<NDArray> arrays_;
  std::int64_t size_ = 0;
  std::vector<Bucket> buckets_;
};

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
  Arrays arrays_;
  std::optional<int> root_;
  std::string description_;
  Nccl* nccl_ = nullptr;
  std::vector<NDArray> on_gpu_;
  NDArray is_spoiled_;  ///< 1 if what this rank sends from a GPU is spoiled.
  std::vector<Buckets> buckets_;
  std::vector<std::pair<NDArray, NDArray>> copies_;  ///< Each dense copy, with its original.
};

}  // namespace ndrt::detail
