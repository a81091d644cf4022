#pragma once

#include <algorithm>
#include <string_view>

namespace ndrt::detail::plan {

/// Whether the op of this name is one whose precision a model's `dtype` sets.
inline bool is_layer_op(std::string_view name) {
  constexpr std::string_view kNames[] = {"convolution", "deconvolution", "fully_connected", "matmul", "dot",
                                         "batch_dot",   "rnn",           "recurrent"};
  return std::ranges::count(kNames, name) > 0;
}

}  // namespace ndrt::detail::plan
