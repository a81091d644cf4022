#include <ndrt/runtime/dtype.h>

#include <array>
#include <ostream>

#include "runtime/internal/fail.h"

namespace ndrt {
namespace {

constexpr std::array<std::string_view, detail::kDTypeCount> kNames = {
    "float32", "float64", "float16", "uint8",  "int32",  "int8",    "int64",
    "bool",    "int16",   "uint16",  "uint32", "uint64", "bfloat16"};

}  // namespace

std::string to_string(DType dtype) {
  const auto flag = static_cast<std::size_t>(dtype);
  return flag < kNames.size() ? std::string(kNames[flag]) : fmt::format("dtype {}", flag);
}

DType parse_dtype(std::string_view name) {
  for (std::size_t flag = 0; flag < kNames.size(); ++flag) {
    if (kNames[flag] == name) return static_cast<DType>(flag);
  }
  detail::fail(ErrorKind::type, "unknown dtype '{}'{}", name,
               detail::suggest(name, {kNames.begin(), kNames.end()}));
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

}  // namespace ndrt
