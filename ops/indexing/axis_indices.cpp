#include "ops/indexing/axis_indices.h"

#include <ndrt/runtime/detail/cpu.h>

#include <atomic>

#include "runtime/internal/copy.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

Reporter reporter_for(const ViewCall& call, IndexMode mode, IndexKind kind) {
  if (call.plan() == AxisIndices::kCheckedOnHost) return {};
  if (kind == IndexKind::length)
    return call.reporter(ErrorKind::value, "length {} of sample {} is not a whole number from 0 to {}");
  return call.reporter(ErrorKind::index,
                       mode == IndexMode::strict
                           ? "index {}, at position {}, is not one of an axis of extent {}, counted from 0"
                           : "index {}, at position {}, is not one of an axis of extent {}");
}

}  // namespace

AxisIndices::AxisIndices(const ViewCall& call, const ArrayView& indices, std::int64_t extent, IndexMode mode,
                         IndexKind kind)
    : data_(indices.is_placeholder() ? nullptr : address(indices)),
      dtype_(indices.dtype()),
      mode_(mode),
      kind_(kind),
      end_(kind == IndexKind::length ? extent + 1 : extent),
      plain_end_(static_cast<std::uint32_t>(smaller<std::int64_t>(end_, INT32_MAX))),
      origin_(kind == IndexKind::last_step ? 1 : 0),
      reader_(indices),
      reporter_(reporter_for(call, mode, kind)) {}

bool AxisIndices::are_positions(std::int64_t count) const {
  if (dtype_ != DType::int64 || origin_ != 0) return false;
  std::atomic<bool> are_within = true;
  parallel_for(count, grain_for(1), [&](std::int64_t begin, std::int64_t end) {
    vectorized([&, entries = reinterpret_cast<const std::uint64_t*>(data_), last = end_ - 1] {
      // One of the two is negative for an entry outside the axis.
      std::uint64_t signs = 0;
      for (std::int64_t i = begin; i < end; ++i) signs |= entries[i] | (last - entries[i]);
      if (signs >> 63 != 0) are_within = false;
    });
  });
  return are_within;
}

void check_indices(Inference& call, std::size_t input, std::int64_t extent, IndexMode mode, IndexKind kind) {
  const ArrayView& view = call.input(input);
  if (view.dtype() == DType::bool_) fail(ErrorKind::type, "expected integer indices, got bool");
  call.set_plan(0);
  if (!call.is_on_host(input)) return;
  std::vector<std::byte> gathered(view.is_dense() ? 0 : view.size() * itemsize(view.dtype()));
  const ArrayView dense(view.is_dense() ? address(view) : gathered.data(), view.dtype(), view.shape());
  if (!view.is_dense()) copy_elements(cpu(), nullptr, dense, view);
  const AxisIndices indices(call, dense, extent, mode, kind);
  if (!indices.are_positions(view.size())) {
    for (std::int64_t entry = 0; entry < view.size() && indices[entry] >= 0;) ++entry;
  }
  call.set_plan(AxisIndices::kCheckedOnHost);
}

HostPositions::HostPositions(const AxisIndices& indices, std::int64_t count)
    : data_(reinterpret_cast<const std::int64_t*>(indices.data_)) {
  const bool check_suffices =
      indices.mode_ == IndexMode::strict && indices.dtype_ == DType::int64 && indices.origin_ == 0;
  if (check_suffices || indices.are_positions(count)) return;
  converted_ = std::make_unique_for_overwrite<std::int64_t[]>(count);
  parallel_for(count, grain_for(1), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t entry = begin; entry < end; ++entry) converted_[entry] = indices[entry];
  });
  data_ = converted_.get();
}

}  // namespace ndrt::detail
