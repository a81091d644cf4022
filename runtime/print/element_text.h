#pragma once

#include <ndrt/runtime/array_view.h>

#include <string>
#include <vector>

namespace ndrt::detail {

/// The elements of a dense host array as NumPy's `str` writes them: all of one width, points aligned.
std::vector<std::string> format_elements(const ArrayView& values);

/// The element of a 0-d host array, as NumPy writes a scalar.
std::string format_scalar(const ArrayView& value);

}  // namespace ndrt::detail
