#include "runtime/internal/capacity.h"

#include <ndrt/runtime/detail/plan.h>

#include <limits>
#include <span>

#include "runtime/internal/fail.h"

namespace ndrt::detail {

Capacity::Capacity(DType dtype) : above_(-HUGE_VAL), below_(HUGE_VAL) {
  const auto set_floating = [&](int digits, double overflows) {
    digits_ = digits;
    above_ = -overflows;
    below_ = overflows;
    most_negative_ = most_positive_ = convert<std::uint64_t>(overflows);
  };
  visit_dtype(dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    // Each bound is the least that rounds to infinity. A half is rounded to float32 first.
    if constexpr (std::is_same_v<T, float16>) {
      set_floating(11, 0x1.ffdfffp15);
    } else if constexpr (std::is_same_v<T, bfloat16>) {
      set_floating(8, 0x1.feffffp127);
    } else if constexpr (std::is_floating_point_v<T>) {
      set_floating(Limits::digits, sizeof(T) == 4 ? 0x1.ffffffp127 : HUGE_VAL);
    } else if constexpr (!std::is_same_v<T, bool>) {
      const auto lowest = static_cast<double>(Limits::min());
      above_ = std::min(lowest - 1, std::nextafter(lowest, -HUGE_VAL));
      below_ = static_cast<double>(Limits::max()) + 1;
      most_negative_ = 0 - static_cast<std::uint64_t>(Limits::min());
      most_positive_ = Limits::max();
      has_infinities_ = false;
    }
  });
}

bool Capacity::holds_all(DType source) const {
  if (is_floating(source)) return has_infinities_ && below_ >= Capacity(source).below_;
  return visit_dtype(source, [&]<class T>(T) {
    return holds(std::numeric_limits<Compute<T>>::min()) && holds(std::numeric_limits<Compute<T>>::max());
  });
}

bool number_fits(const ArrayView& number, DType dtype) {
  return visit_dtype(number.dtype(), [&]<class T>(T) { return Capacity(dtype).holds(*number.data<const T>()); });
}

void check_fits(const ArrayView& number, DType dtype) {
  if (number_fits(number, dtype)) return;
  // A lone negative integer is no id but a mask's constant, such as -10000, and may be rounded as a float is.
  const auto real = read_number<double>(number);
  if (number.is_number() && is_floating(dtype) && real < 0 && Capacity(dtype).holds(real)) return;
  if (is_floating(number.dtype())) {
    fail(ErrorKind::value, "{} does not fit {}; pass a wider dtype", read_number<double>(number), dtype);
  }
  const std::string whole = number.dtype() == DType::uint64 ? fmt::to_string(read_number<std::uint64_t>(number))
                                                            : fmt::to_string(read_number<std::int64_t>(number));
  fail(ErrorKind::value, "{} does not fit {}; pass a wider dtype{}", whole, dtype,
       is_floating(dtype) ? ", or a float if it may be rounded" : "");
}

void check_readable_as(const ArrayView& values, DType dtype) {
  const Capacity capacity(dtype);
  const bool may_round = is_floating(dtype) && !is_floating(values.dtype());
  // Only float16 has less range than an integer.
  if (may_round ? dtype != DType::float16 : capacity.holds_all(values.dtype())) return;
  visit_dtype(values.dtype(), [&]<class T>(T) {
    const auto check = [&]<class Number>(Number number) {
      if (!capacity.holds(number)) check_fits(ArrayView(&number, dtype_of<Number>, Shape{}), dtype);
    };
    for (const T element : std::span(values.data<const T>(), values.size()))
      may_round ? check(convert<double>(element)) : check(element);
  });
}

}  // namespace ndrt::detail
