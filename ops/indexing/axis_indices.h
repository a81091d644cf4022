#pragma once

#include <ndrt/ops/indexing.h>
#include <ndrt/ops/op.h>

#include <memory>

#include "ops/engine/index_values.h"

namespace ndrt::detail {

/// What the entries of an index array stand for. Lengths are always strict.
enum class IndexKind {
  position,
  length,     ///< From 0 to the extent, which is included.
  last_step,  ///< A length, which stands for the position before it.
};

/// Turns the entries of a dense index array into positions along an axis.
class AxisIndices {
 public:
  /// The `plan()` of a call whose kernel need not report, so that its result carries no check.
  static constexpr std::int64_t kCheckedOnHost = 1;

  AxisIndices(const ViewCall& call, const ArrayView& indices, std::int64_t extent, IndexMode mode,
              IndexKind kind = IndexKind::position);

  /// The same indices, counted from entry `first`.
  AxisIndices from(std::int64_t first) const {
    AxisIndices rest = *this;
    rest.data_ += first * itemsize(dtype_);
    rest.first_ += first;
    return rest;
  }

  /// -1, after a report, if the entry names no position.
  NDRT_INLINE std::int64_t operator[](std::int64_t entry) const {
    const std::int64_t entries[] = {entry};
    std::int32_t positions[1];
    return read_plain(entries, positions) ? positions[0] : resolve(first_ + entry);
  }

  /// Reads several entries, whose loads are in flight together. Returns false unless all are *plain*: of a common
  /// dtype, and within both the axis and 31 bits. The caller then asks for each by itself.
  template <class Entry, int N>
  NDRT_INLINE bool read_plain(const Entry (&entries)[N], std::int32_t (&positions)[N]) const {
    std::uint32_t found[N];
    std::uint32_t excess = 0;
    if (dtype_ == DType::int64) {
      for (int i = 0; i < N; ++i) {
        const std::uint64_t whole = reinterpret_cast<const std::uint64_t*>(data_)[entries[i]];
        found[i] = static_cast<std::uint32_t>(whole);
        excess |= static_cast<std::uint32_t>(whole >> 32);
      }
    } else if (dtype_ == DType::int32) {
      for (int i = 0; i < N; ++i) found[i] = reinterpret_cast<const std::uint32_t*>(data_)[entries[i]];
    } else if (dtype_ == DType::float32) {
      for (int i = 0; i < N; ++i) {
        const float real = reinterpret_cast<const float*>(data_)[entries[i]];
        found[i] = static_cast<std::int32_t>(real >= 0 && real < 0x1p31F ? real : 0);
        excess |= static_cast<float>(static_cast<std::int32_t>(found[i])) != real;
      }
    } else {
      return false;
    }
    std::uint32_t highest = 0;
    for (int i = 0; i < N; ++i) {
      highest = larger(highest, found[i] - origin_);
      positions[i] = static_cast<std::int32_t>(found[i] - origin_);
    }
    return excess == 0 && highest < plain_end_;
  }

  /// Whether the first `count` entries, which are on the host, are int64 and equal to their positions.
  bool are_positions(std::int64_t count) const;

 private:
  friend class HostPositions;

  /// Rare dtypes, and entries outside the axis. Inlined, it would be most of a kernel.
  __attribute__((noinline)) NDRT_HOST_DEVICE std::int64_t resolve(std::int64_t entry) const {
    IndexValue index = reader_[entry];
    index.whole -= index.whole == INT64_MIN ? 0 : origin_;
    index.real -= origin_;
    const bool any_serves = (mode_ == IndexMode::clip || mode_ == IndexMode::wrap) && index.is_whole && end_ > 0;
    if (!any_serves && !index.is_within(mode_ == IndexMode::strict ? 0 : -end_, end_)) {
      index.report(reporter_, entry, kind_ == IndexKind::length ? end_ - 1 : end_);
      return -1;
    }
    if (mode_ == IndexMode::clip) return larger<std::int64_t>(0, smaller(index.whole, end_ - 1));
    const std::int64_t position = mode_ == IndexMode::wrap ? index.whole % end_ : index.whole;
    return position < 0 ? position + end_ : position;
  }

  const std::byte* data_;
  std::int64_t first_ = 0;
  DType dtype_;
  IndexMode mode_;
  IndexKind kind_;
  std::int64_t end_;
  std::uint32_t plain_end_;
  std::uint32_t origin_;  ///< The entry that stands for position 0.
  IndexReader reader_;
  Reporter reporter_;
};

/// Reports the first bad entry of an input on the host, and sets `plan()`. The kernel checks an input on a GPU.
void check_indices(Inference& call, std::size_t input, std::int64_t extent, IndexMode mode,
                   IndexKind kind = IndexKind::position);

/// The positions of indices that `check_indices` has passed, for the CPU's loops.
class HostPositions {
 public:
  HostPositions(const AxisIndices& indices, std::int64_t count);

  const std::int64_t* data() const { return data_; }

 private:
  std::unique_ptr<std::int64_t[]> converted_;
  const std::int64_t* data_;
};

}  // namespace ndrt::detail
