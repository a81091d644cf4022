#pragma once

#include <ndrt/runtime/array_view.h>
#include <ndrt/runtime/print.h>

namespace ndrt::detail {

using FormatReal = std::function<std::string(double)>;

/// The elements of a dense host array: all of one width, points aligned.
std::vector<std::string> format_elements(const ArrayView& values, const PrintOptions& options,
                                         const FormatReal& format);

/// The one element of a host array, as NumPy writes a scalar. The default options leave it all its digits.
std::string format_scalar(const ArrayView& value, const PrintOptions& options, const FormatReal& format);

}  // namespace ndrt::detail
