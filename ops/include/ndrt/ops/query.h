#pragma once

// What a call would give, without running it.

#include <ndrt/ops/op.h>

#include <string_view>

namespace ndrt {

/// Its arrays are placeholders.
struct CallInfo {
  std::vector<NDArray> outputs;
  std::vector<NDArray> saved;  ///< What the kernels would write for the gradient alone.
  /// The most that any one kernel would ask for, besides the copies that dispatch makes. If lengths are
  /// placeholders or on a GPU, this and `saved` allow for the longest.
  std::int64_t workspace_bytes = 0;
};

/// Answers for the inputs' context. They may be arrays or placeholders, and the op completes the unknown extents of
/// its parameters. Nothing is computed, drawn or written. It throws what the call's own checks would, and for an op
/// whose outputs' shapes depend on values.
NDRT_API CallInfo query(const OpDef& op, Arrays inputs, detail::OptionsRef options = {}, bool recorded = false);
NDRT_API CallInfo query(std::string_view name, Arrays inputs, const Attrs& attrs = {}, bool recorded = false);

}  // namespace ndrt
