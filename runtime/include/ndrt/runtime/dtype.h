#pragma once

#include <ndrt/runtime/half.h>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <type_traits>

namespace ndrt {

/// An array's element type. The numbers are MXNet's type flags.
enum class DType : std::uint8_t {
  float32 = 0,
  float64 = 1,
  float16 = 2,
  uint8 = 3,
  int32 = 4,
  int8 = 5,
  int64 = 6,
  bool_ = 7,
  int16 = 8,
  uint16 = 9,
  uint32 = 10,
  uint64 = 11,
  bfloat16 = 12,
};

/// NumPy's name: "float32", "bool".
NDRT_API std::string to_string(DType dtype);
NDRT_API DType parse_dtype(std::string_view name);
NDRT_API std::ostream& operator<<(std::ostream& out, DType dtype);

NDRT_HOST_DEVICE constexpr bool is_floating(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64 || dtype == DType::float16 || dtype == DType::bfloat16;
}

/// Calls `visitor(T{})` with the C++ type T of `dtype`.
template <class Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::float64: return visitor(double{});
    case DType::float16: return visitor(float16{});
    case DType::uint8: return visitor(std::uint8_t{});
    case DType::int32: return visitor(std::int32_t{});
    case DType::int8: return visitor(std::int8_t{});
    case DType::int64: return visitor(std::int64_t{});
    case DType::bool_: return visitor(bool{});
    case DType::int16: return visitor(std::int16_t{});
    case DType::uint16: return visitor(std::uint16_t{});
    case DType::uint32: return visitor(std::uint32_t{});
    case DType::uint64: return visitor(std::uint64_t{});
    case DType::bfloat16: return visitor(bfloat16{});
    default: return visitor(float{});
  }
}

/// Bytes per element.
constexpr int itemsize(DType dtype) {
  return visit_dtype(dtype, [](auto element) { return static_cast<int>(sizeof(element)); });
}

namespace detail {

inline constexpr int kDTypeCount = 13;

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, float16> || std::is_same_v<T, bfloat16>;

/// The type in which elements of T are computed.
template <class T>
using Compute = std::conditional_t<kIsHalf<T>, float, T>;

/// As Compute, for loops in the host: compilers do not vectorise loads and stores of bool.
template <class T>
using Lane = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, Compute<T>>;

template <class T>
constexpr DType find_dtype() {
  if (std::is_same_v<T, bool>) return DType::bool_;
  if (std::is_same_v<T, float16>) return DType::float16;
  if (std::is_same_v<T, bfloat16>) return DType::bfloat16;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::float32 : DType::float64;
  switch (sizeof(T)) {
    case 1: return std::is_signed_v<T> ? DType::int8 : DType::uint8;
    case 2: return std::is_signed_v<T> ? DType::int16 : DType::uint16;
    case 4: return std::is_signed_v<T> ? DType::int32 : DType::uint32;
    default: return std::is_signed_v<T> ? DType::int64 : DType::uint64;
  }
}

/// The one conversion between element types. Floats become integers by truncation, saturate at the ends
/// and turn NaN into 0, so that both devices agree where C++ leaves the result undefined.
template <class To, class From>
NDRT_INLINE To convert(From element) {
  using Wide = Compute<From>;
  const Wide value = element;
  if constexpr (std::is_same_v<To, bool>) {
    return value != Wide{0};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<Wide>) {
    using Unsigned = std::make_unsigned_t<To>;
    constexpr auto kHighest = static_cast<To>(static_cast<Unsigned>(-1) >> (std::is_signed_v<To> ? 1 : 0));
    constexpr auto kLowest = static_cast<To>(~kHighest);
    if (value >= static_cast<Wide>(kHighest)) return kHighest;
    if (value <= static_cast<Wide>(kLowest)) return kLowest;
    return value == value ? static_cast<To>(value) : To{0};
  } else {
    return static_cast<To>(static_cast<Compute<To>>(value));
  }
}

}  // namespace detail

/// A C++ type that an array can hold.
template <class T>
concept Element = (std::is_arithmetic_v<T> || detail::kIsHalf<std::remove_const_t<T>>) && sizeof(T) <= 8;

template <Element T>
inline constexpr DType dtype_of = detail::find_dtype<std::remove_const_t<T>>();

}  // namespace ndrt
