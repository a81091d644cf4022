#include "ops/internal/promotion.h"

#include <utility>

#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

enum class Category { none, boolean, integer, floating };

Category category_of(std::optional<DType> dtype) {
  if (!dtype) return Category::none;
  if (is_floating(*dtype)) return Category::floating;
  return *dtype == DType::bool_ ? Category::boolean : Category::integer;
}

bool is_unsigned(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) { return std::is_unsigned_v<T>; });
}

/// A number counts as the default type of its category.
DType dtype_of_number(DType dtype) {
  if (is_floating(dtype)) return DType::float32;
  return dtype == DType::bool_ ? dtype : DType::int64;
}

}  // namespace

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (category_of(a) != category_of(b)) return category_of(a) > category_of(b) ? a : b;
  if (itemsize(a) < itemsize(b) || (itemsize(a) == itemsize(b) && is_unsigned(b))) std::swap(a, b);
  if (is_floating(a)) return itemsize(a) == 2 ? DType::float32 : a;
  if (!is_unsigned(a) || is_unsigned(b)) return a;
  // A signed type meets an unsigned one at least as wide.
  return itemsize(a) <= 2 ? DType::int32 : DType::int64;
}

DType common_dtype(const ViewCall& call, Domain domain, std::size_t first) {
  if (domain == Domain::truth) return DType::bool_;
  std::optional<DType> tiers[3];  // Arrays with axes, 0-d arrays, numbers.
  for (std::size_t i = first; i < call.num_inputs(); ++i) {
    const ArrayView& input = call.input(i);
    const DType dtype = input.is_number() ? dtype_of_number(input.dtype()) : input.dtype();
    std::optional<DType>& tier = tiers[input.is_number() ? 2 : input.ndim() == 0 ? 1 : 0];
    tier = tier ? promote(*tier, dtype) : dtype;
  }
  std::optional<DType> result = category_of(tiers[1]) > category_of(tiers[0]) ? tiers[1] : tiers[0];
  // A comparison's result stands for MXNet's floats of 0 and 1.
  if (result == DType::bool_ && domain != Domain::any) result = DType::float32;
  if (category_of(tiers[2]) > category_of(result)) result = tiers[2];
  const DType dtype = result.value_or(DType::float32);
  if (is_floating(dtype)) return dtype;
  if (domain == Domain::real || (dtype == DType::bool_ && domain != Domain::any)) return DType::float32;
  visit_domain<Domain::any>(dtype, [](auto) {});
  return dtype;
}

bool can_store(DType from, DType to) { return category_of(from) <= category_of(to); }

void require_floating(DType dtype) {
  if (!is_floating(dtype)) fail(ErrorKind::type, "expected a floating dtype, got {}", dtype);
}

void throw_unsupported(DType dtype) {
  fail(ErrorKind::type, "cannot compute with {}; convert the array with astype", dtype);
}

}  // namespace ndrt::detail
