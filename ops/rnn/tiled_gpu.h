#pragma once

#include "ops/rnn/scan.h"
#include "ops/rnn/tiling.h"

namespace ndrt::detail::rnn::tiled {

/// For float32 and the half types. False if this GPU cannot run it.
bool run(const KernelCall& call, const Problem& problem, const Tiling& tiling);

std::int64_t workspace_bytes(const Problem& problem);

}  // namespace ndrt::detail::rnn::tiled
