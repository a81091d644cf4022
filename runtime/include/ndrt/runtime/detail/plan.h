#pragma once

#include <ndrt/runtime/array_view.h>

#include <array>

namespace ndrt::detail {

/// An output and up to three inputs.
inline constexpr int kMaxOperands = 4;

/// How to walk several arrays in step. Inputs are broadcast to the first operand's shape; axes are sorted
/// by its strides, fastest first, and merged wherever every operand allows it.
struct NDRT_API Plan {
  struct Axis {
    std::int64_t extent;
    std::int64_t strides[kMaxOperands];  ///< In elements.
  };

  using Views = InlineVector<const ArrayView*, kMaxOperands>;

  explicit Plan(const Views& views);

  /// The fastest axis of the first input that does not share the output's, or 0 if there is none.
  int transposed_axis() const;
  /// The offset of each operand at position `index` of the axes from `first` on.
  std::array<std::int64_t, kMaxOperands> locate(std::int64_t index, int first = 0) const;
  /// Restricts `axis` to `extent` positions from `begin`.
  void narrow(int axis, std::int64_t begin, std::int64_t extent);

  int operands = 0;
  int rank;  ///< At least 1.
  std::int64_t size;
  std::byte* data[kMaxOperands];
  DType dtypes[kMaxOperands];
  Axis axes[kMaxRank];
};

/// Converts `count` dense elements in host memory, one at a time.
NDRT_API void convert_on_host(void* to, DType to_dtype, const void* from, DType from_dtype, std::int64_t count);

/// The value of a one-element host view.
template <class T>
T read_number(const ArrayView& view) {
  T number;
  convert_on_host(&number, dtype_of<T>, address(view), view.dtype(), 1);
  return number;
}

}  // namespace ndrt::detail
