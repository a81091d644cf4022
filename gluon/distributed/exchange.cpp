#include "gluon/distributed/exchange.h"

#include <ndrt/gluon/distributed.h>
#include <ndrt/ops/autograd.h>
#include <ndrt/ops/creation.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <map>

#include "ops/internal/promotion.h"
#include "ops/internal/tape.h"

namespace ndrt {
namespace detail {
namespace {

/// Large enough to hide the cost of a message, and far below MPI's 32-bit counts.
constexpr std::int64_t kBucketBytes = std::int64_t{16} << 20;

/// MPI sums no half types, and NCCL no 16-bit integers.
DType dtype_to_sum(DType dtype) {
  return dtype == DType::int16 || dtype == DType::uint16 ? DType::int32 : widened(dtype);
}

void exchange_arrays(Arrays arrays, std::optional<int> root) {
  Exchange exchange(std::move(arrays), root);
  Group* const group = Group::get();
  if (group == nullptr) return exchange.check(1);
  const auto held = Group::lock(group);
  Group::on_all_ranks(group, exchange.call(), [&] {
    exchange.prepare(*group);
    return exchange.description();
  });
  exchange.run(*group);
}

}  // namespace

void check_destinations(const char* call, Arrays arrays) {
  std::vector<std::pair<const std::byte*, std::size_t>> starts;
  starts.reserve(arrays.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!arrays[i].defined()) fail(ErrorKind::value, "{}: array {} is undefined", call, i);
    check_writable(arrays[i]);
    check_write_while_recording(arrays[i], false);
    if (arrays[i].size() > 0 && arrays[i].is_dense()) starts.emplace_back(address(view_of(arrays[i])), i);
  }
  // Dense arrays are changed where they lie. The others are copied first.
  std::ranges::sort(starts);
  for (std::size_t k = 1; k < starts.size(); ++k) {
    if (starts[k].first < starts[k - 1].first + arrays[starts[k - 1].second].nbytes()) {
      fail(ErrorKind::value, "{}: arrays {} and {} share memory; list each once", call, starts[k - 1].second,
           starts[k].second);
    }
  }
}

void Exchange::add_buckets(const std::vector<NDArray>& arrays, DType dtype, Context context) {
  std::int64_t size = 0;
  for (const NDArray& array : arrays) size += array.size();
  const NDArray memory = empty({std::min(size, kBucketBytes / itemsize(dtype))}, context, dtype);
  const std::size_t earlier = buckets_.size();
  std::int64_t filled = memory.size();
  for (const NDArray& array : arrays) {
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
  for (auto& [sent, pieces] : std::span(buckets_).subspan(earlier)) {
    const NDArray& first = pieces[0].first;
    if (pieces.size() > 1 || first.dtype() != dtype || first.context() != context) continue;
    sent = first;
    pieces.clear();
  }
}

void Exchange::check(int ranks) const {
  if (root_ && (*root_ < 0 || *root_ >= ranks))
    fail(ErrorKind::value, "broadcast: expected a root from 0 to {}, got {}", ranks - 1, *root_);
  check_destinations(call(), arrays_);
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    if (!root_ && arrays_[i].dtype() == DType::bool_)
      fail(ErrorKind::type, "allreduce: array {} is bool, which cannot hold a sum; convert it with astype", i);
  }
}

void Exchange::prepare(const Group& group) {
  check(group.size());
  description_ = root_ ? fmt::format("root {}\n", *root_) : "";
  std::map<std::pair<bool, DType>, std::vector<NDArray>> by_device_and_dtype;
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    const NDArray array = arrays_[i].detach();
    const bool on_gpu = array.context().is_gpu();
    description_ += fmt::format("array {} of shape {}, {}, on the {}\n", i, array.shape(), array.dtype(),
                                on_gpu ? "GPU" : "CPU");
    if (on_gpu && nccl_ == nullptr) {
      nccl_ = &Nccl::get(array.context());
      nccl_->check_health();
      DeviceCall(nccl_->context()).refuse_in_capture("exchange arrays with other ranks");
    }
    if (on_gpu) on_gpu_.push_back(array);
    const DType dtype = root_ ? array.dtype() : dtype_to_sum(array.dtype());
    by_device_and_dtype[{on_gpu, dtype}].push_back(
        array.is_dense() ? array : copies_.emplace_back(array.copy(), array).first);
  }
  if (nccl_ != nullptr) {
    is_spoiled_ = zeros({1}, nccl_->context(), DType::uint64);
    const bool sends = !root_ || *root_ == group.rank();
    if (sends && std::ranges::any_of(on_gpu_, may_be_spoiled)) CombinedCheck::on(on_gpu_, is_spoiled_);
  }
  for (const auto& [key, arrays] : by_device_and_dtype)
    add_buckets(arrays, key.second, key.first ? nccl_->context() : cpu());
}

void Exchange::run(Group& group) const {
  if (nccl_ != nullptr) nccl_->connect(group);
  const autograd::Pause pause;
  const auto send = [&](auto& library, const NDArray& bucket) {
    root_ ? library.broadcast(bucket, *root_) : library.sum(bucket);
  };
  try {
    for (const auto& [sent, pieces] : buckets_) {
      for (const auto& [piece, place] : pieces) piece.copyto(place);
      sent.context().is_gpu() ? send(*nccl_, sent) : send(group, sent);
      for (const auto& [piece, place] : pieces) place.copyto(piece);
    }
    for (const auto& [dense, original] : copies_) dense.copyto(original);
    if (nccl_ != nullptr) nccl_->end_exchange(on_gpu_, is_spoiled_, call());
  } catch (const std::exception& error) {
    group.abandon(error.what());
    throw;
  }
}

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

void allreduce(Arrays arrays) { detail::exchange_arrays(arrays, std::nullopt); }
void broadcast(Arrays arrays, int root) { detail::exchange_arrays(arrays, root); }

}  // namespace distributed
}  // namespace ndrt
