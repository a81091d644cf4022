#pragma once

#include <ndrt/runtime/array_view.h>
#include <ndrt/runtime/reporter.h>

namespace ndrt::detail {

/// One index, label or length, as the user gave it.
struct IndexValue {
  std::int64_t whole;
  double real;  ///< Set only if the value is not an int64.
  bool is_whole;

  NDRT_INLINE bool is_within(std::int64_t lowest, std::int64_t end) const {
    return is_whole && whole >= lowest && whole < end;
  }

  /// Reports the value, followed by the numbers in `rest`.
  template <class... Rest>
  NDRT_HOST_DEVICE void report(const Reporter& reporter, Rest... rest) const {
    if (is_whole) {
      reporter(whole, rest...);
    } else {
      reporter(real, rest...);
    }
  }
};

/// Reads indices of any dtype. The dtype is tested at run time, which spares a kernel for each dtype.
class IndexReader {
 public:
  IndexReader() = default;
  /// Inference may make a reader for a placeholder or for a GPU's array, but must not read through it.
  explicit IndexReader(const ArrayView& view)
      : data_(view.is_placeholder() ? nullptr : address(view)), dtype_(view.dtype()) {}

  NDRT_INLINE IndexValue operator[](std::int64_t offset) const {
    if (dtype_ == DType::int32 || dtype_ == DType::int64) [[likely]] {
      return {dtype_ == DType::int32 ? at<std::int32_t>(offset) : at<std::int64_t>(offset), 0, true};
    }
    const double real = read_rare_type(offset);
    const auto whole = convert<std::int64_t>(real);
    return {whole, real, real < 0x1p63 && static_cast<double>(whole) == real};
  }

 private:
  template <class T>
  NDRT_INLINE T at(std::int64_t offset) const {
    return static_cast<const T*>(data_)[offset];
  }

  NDRT_HOST_DEVICE double read_rare_type(std::int64_t offset) const {
    switch (dtype_) {
      case DType::float32: return at<float>(offset);
      case DType::float64: return at<double>(offset);
      case DType::float16: return at<float16>(offset);
      case DType::bfloat16: return at<bfloat16>(offset);
      case DType::int8: return at<std::int8_t>(offset);
      case DType::int16: return at<std::int16_t>(offset);
      case DType::uint16: return at<std::uint16_t>(offset);
      case DType::uint32: return at<std::uint32_t>(offset);
      case DType::uint64: return static_cast<double>(at<std::uint64_t>(offset));
      default: return at<std::uint8_t>(offset);
    }
  }

  const void* data_ = nullptr;
  DType dtype_ = DType::int32;
};

}  // namespace ndrt::detail
