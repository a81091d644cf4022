#pragma once

// MXNet infers that an op's inputs and results have one dtype. Casts, indices and the like cut that tie.

#include <ndrt/graph/symbol.h>

namespace ndrt::detail {

/// Whether that input is indices, lengths, a condition or only a shape, which may have any dtype.
bool takes_any_dtype(const Symbol::Node& node, std::size_t position);

/// For each node, whether its results are tied to a floating-point value. `parameters` has an entry for each node.
std::vector<bool> find_tied_to_floats(const Symbol& symbol, const std::vector<NDArray>& parameters);

}  // namespace ndrt::detail
