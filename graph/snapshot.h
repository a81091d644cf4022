#pragma once

#include <ndrt/graph/graph.h>

namespace ndrt::detail {

/// The same graph on copies of the arrays that it captured. Each value keeps its number.
Graph snapshot(const Graph& graph);

}  // namespace ndrt::detail
