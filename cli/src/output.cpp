#include "cli/src/output.h"

#include <fmt/format.h>

#include <iostream>

#include "params/internal/text.h"

namespace ndrt::cli {

Json json_text(const std::string& text) { return detail::is_utf8(text) ? text : detail::printable(text); }

Json json_number(double number) {
  if (std::isnan(number)) return "nan";
  return std::isfinite(number) ? Json(number) : Json(fmt::to_string(number));
}

std::string dtype_text(const FileEntry& entry) {
  return entry.foreign_dtype.empty() ? to_string(entry.dtype) : detail::printable(entry.foreign_dtype);
}

Json json_layout(const FileEntry& entry) {
  if (!entry.defined) return {{"dtype", nullptr}, {"shape", nullptr}, {"storage", nullptr}, {"bytes", 0}};
  return {{"dtype", dtype_text(entry)},
          {"shape", std::vector(entry.shape.begin(), entry.shape.end())},
          {"storage", to_string(entry.storage)},
          {"bytes", entry.nbytes}};
}

void print_json(const Json& json) { std::cout << json.dump(-1, ' ', /*ensure_ascii=*/true) << '\n'; }

}  // namespace ndrt::cli
