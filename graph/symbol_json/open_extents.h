#pragma once

// MXNet infers an extent that `_zeros` or `_arange` leaves open from the ops that follow. An evaluation broadcasts
// instead, which suits every batch, but leaves those nodes' own outputs without their true shapes.

#include "graph/symbol_json/rewrite.h"

namespace ndrt::detail::symbol_json {

/// Whether the node makes an array with an open extent.
bool leaves_extent_open(const Node& node, const Rewrite* rewrite);

/// The same nodes, with the extents that an evaluation has shown. That gave `outputs` for each node, in which an
/// open extent is 1 if the node `is_open`.
Symbol with_extents(const SymbolImpl& symbol, const std::vector<Results>& outputs, std::vector<bool> is_open);

}  // namespace ndrt::detail::symbol_json
