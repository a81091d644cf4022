#pragma once

// What the commands' tables and JSON share.

#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "params/internal/files/open_file.h"

namespace ndrt::detail::cli {

using Json = nlohmann::json;

/// The text itself or, if it is not UTF-8 as JSON requires, its printable form.
inline Json json_text(const std::string& text) { return is_utf8(text) ? text : printable(text); }

/// JSON has no NaN or infinity, so those are the strings "nan", "inf" and "-inf".
inline Json json_number(double number) {
  if (std::isnan(number)) return "nan";
  return std::isfinite(number) ? Json(number) : Json(fmt::to_string(number));
}

/// A dtype that ndrt lacks has the name that the file gives it.
inline std::string dtype_text(const FileEntry& entry) {
  return entry.foreign_dtype.empty() ? to_string(entry.dtype) : printable(entry.foreign_dtype);
}

inline Json json_layout(const FileEntry& entry) {
  if (!entry.defined) return {{"dtype", nullptr}, {"shape", nullptr}, {"storage", nullptr}, {"bytes", 0}};
  return {{"dtype", dtype_text(entry)},
          {"shape", std::vector(entry.shape.begin(), entry.shape.end())},
          {"storage", to_string(entry.storage)},
          {"bytes", entry.nbytes}};
}

inline void print_json(const Json& json) { std::cout << json.dump(-1, ' ', /*ensure_ascii=*/true) << '\n'; }

}  // namespace ndrt::detail::cli
