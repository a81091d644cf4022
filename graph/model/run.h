#pragma once

// Runs a program's steps. Their results come from the pool and go back to it, so threads share nothing that
// changes.

#include "graph/passes/program.h"

namespace ndrt::detail::plan {

/// An array for `value`, in its layout.
NDArray allocate(const Value& value);

/// Copies from any context, layout and dtype.
void convert_into(const NDArray& source, const NDArray& destination);

/// The inputs may have any context, layout and dtype. The outputs may be views, and inputs or constants.
std::vector<NDArray> run(const Program& program, Arrays inputs);

/// Replaces `array` by a copy, unless it is dense and nothing else has its memory.
void make_own(NDArray& array);

}  // namespace ndrt::detail::plan
