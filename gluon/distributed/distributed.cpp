// Sums and broadcasts of many arrays, in buckets.

#include <ndrt/gluon/distributed.h>
#include <ndrt/ops/autograd.h>
#include <ndrt/ops/creation.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>

#include "gluon/distributed/nccl.h"
#include "gluon/trainer/destinations.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

/// Large enough to hide the cost of a message, and far below MPI's 32-bit counts.
constexpr std::int64_t kBucketBytes = std::int64_t{16} << 20;

/// The arrays that travel by one engine in one dtype. Laid end to end, they are cut into buckets.
class Convoy {
 public:
  Convoy(bool on_gpu, DType dtype) : on_gpu_(on_gpu), dtype_(dtype) {}

  bool on_gpu() const { return on_gpu_; }
  bool takes(bool on_gpu, DType dtype) const { return on_gpu == on_gpu_ && dtype == dtype_; }

  void add(const NDArray& dense) {
    arrays_.push_back(dense);
    size_ += dense.size();
  }

  /// Makes all that `run` needs.
  void plan(Context context) {
    const NDArray memory = empty({std::min(size_, kBucketBytes / itemsize(dtype_))}, context, dtype_);
    std::int64_t filled = memory.size();
    for (const NDArray& array : arrays_) {
      for (std::int64_t done = 0; done < array.size();) {
        if (filled == memory.size()) {
          buckets_.emplace_back();
          filled = 0;
        }
        const std::int64_t count = std::min(array.size() - done, memory.size() - filled);
        buckets_.back().pieces.emplace_back(make_view(array, {count}, {1}, done),
                                            make_view(memory, {count}, {1}, filled));
        done += count;
        filled += count;
        buckets_.back().sent = make_view(memory, {filled}, {1});
      }
    }
    for (auto& [sent, pieces] : buckets_) {
      const NDArray& first = pieces[0].first;
      if (pieces.size() > 1 || first.dtype() != dtype_ || first.context() != context) continue;
      sent = first;
      pieces.clear();
    }
  }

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

/// A sum, or a broadcast if there is a root.
class Exchange {
 public:
  Exchange(Arrays arrays, std::optional<int> root) : arrays_(std::move(arrays)), root_(root) {}

  void run() {
    Group* const group = Group::get();
    if (group == nullptr) return check(1);
    const auto held = Group::lock(group);
    Group::on_all_ranks(group, call(), [&] {
      check(group->size());
      return prepare();
    });
    if (nccl_ != nullptr) nccl_->connect(*group);
    const autograd::Pause pause;
    try {
      for (const Convoy& convoy : convoys_) {
        convoy.run([&](const NDArray& bucket) { convoy.on_gpu() ? send(*nccl_, bucket) : send(*group, bucket); });
      }
      for (const auto& [dense, original] : copies_) dense.copyto(original);
      if (nccl_ != nullptr) nccl_->end_exchange(on_gpu_, is_spoiled_, call());
    } catch (const std::exception& error) {
      group->abandon(error.what());
      throw;
    }
  }

 private:
  const char* call() const { return root_ ? "broadcast" : "allreduce"; }

  template <class Engine>
  void send(Engine& engine, const NDArray& bucket) const {
    root_ ? engine.broadcast(bucket, *root_) : engine.sum(bucket);
  }

  void check(int ranks) const {
    if (root_ && (*root_ < 0 || *root_ >= ranks))
      fail(ErrorKind::value, "broadcast: expected a root from 0 to {}, got {}", ranks - 1, *root_);
    check_destinations(call(), arrays_);
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      if (!root_ && arrays_[i].dtype() == DType::bool_)
        fail(ErrorKind::type, "allreduce: array {} is bool, which cannot hold a sum; convert it with astype", i);
    }
  }

  /// MPI sums no half types, and NCCL no 16-bit integers.
  DType dtype_in_transit(DType dtype) const {
    if (root_) return dtype;
    return dtype == DType::int16 || dtype == DType::uint16 ? DType::int32 : widened(dtype);
  }

  /// Does all that may fail on one rank alone, while the others can still be told.
  std::string prepare() {
    std::string agenda = root_ ? fmt::format("root {}\n", *root_) : "";
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const NDArray array = arrays_[i].detach();
      const bool on_gpu = array.context().is_gpu();
      agenda += fmt::format("array {} of shape {}, {}, on the {}\n", i, array.shape(), array.dtype(),
                            on_gpu ? "GPU" : "CPU");
      if (on_gpu && nccl_ == nullptr) {
        nccl_ = &Nccl::get(array.context());
        nccl_->check_health();
        DeviceCall(nccl_->context()).refuse_in_capture("exchange arrays with other ranks");
      }
      if (on_gpu) on_gpu_.push_back(array);
      const DType dtype = dtype_in_transit(array.dtype());
      const auto found = std::ranges::find_if(convoys_, [&](const Convoy& c) { return c.takes(on_gpu, dtype); });
      Convoy& convoy = found == convoys_.end() ? convoys_.emplace_back(on_gpu, dtype) : *found;
      convoy.add(array.is_dense() ? array : copies_.emplace_back(array.copy(), array).first);
    }
    if (nccl_ != nullptr) {
      is_spoiled_ = zeros({1}, nccl_->context(), DType::uint64);
      const bool sends = !root_ || *root_ == Group::get()->rank();
      if (sends && std::ranges::any_of(on_gpu_, may_be_spoiled)) Verdict::on(on_gpu_, is_spoiled_);
    }
    for (Convoy& convoy : convoys_) convoy.plan(convoy.on_gpu() ? nccl_->context() : cpu());
    return agenda;
  }

  Arrays arrays_;
  std::optional<int> root_;
  Nccl* nccl_ = nullptr;
  std::vector<NDArray> on_gpu_;
  NDArray is_spoiled_;  ///< 1 if what this rank sends from a GPU is.
  std::vector<Convoy> convoys_;
  std::vector<std::pair<NDArray, NDArray>> copies_;  ///< Dense ones, each with the array that it stands for.
};

}  // namespace
}  // namespace detail

namespace distributed {

using detail::Group;

int rank() { return Group::get() == nullptr ? 0 : Group::get()->rank(); }
int size() { return Group::get() == nullptr ? 1 : Group::get()->size(); }
int local_rank() { return Group::get() == nullptr ? 0 : Group::get()->local_rank(); }
void set_timeout(double seconds) { Group::set_timeout(seconds); }

void barrier() {
  const auto held = Group::lock(Group::get());
  Group::on_all_ranks(Group::get(), "barrier", [] { return ""; });
}

void allreduce(Arrays arrays) { detail::Exchange(arrays, std::nullopt).run(); }
void broadcast(Arrays arrays, int root) { detail::Exchange(arrays, root).run(); }

}  // namespace distributed
}  // namespace ndrt
