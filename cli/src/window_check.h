#pragma once

#include <ndrt/graph/symbol.h>

namespace ndrt::detail::cli {

/// A line for each convolution or pooling whose attributes fit no input, such as a stride of 0.
std::vector<std::string> problems_of_windows(const Symbol& symbol);

}  // namespace ndrt::detail::cli
