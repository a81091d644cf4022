#pragma once

// The hooks through which graph/ and the query see the ops that run on placeholders.

#include <ndrt/ops/op.h>

#include "runtime/internal/array_impl.h"

namespace ndrt::detail {

/// A tracer that a PlaceholderScope names takes the place of dispatch, for each op that the thread calls.
class Tracer {
 public:
  virtual std::vector<NDArray> call(const OpDef& op, Arrays inputs, const void* options, Arrays out) = 0;
  virtual NDArray detach(const NDArray& array) = 0;

  // Whether the traced function has asked for or set one of autograd's flags.
  bool uses_recording = false;
  bool uses_training = false;

 protected:
  ~Tracer() = default;
};

/// For what a graph could not repeat. `action` completes "cannot ...".
void refuse_while_tracing(const char* action);

/// Dispatch tells the query in progress, if there is one, of each kernel that would have run.
void note_kernel_needs(const OpDef& op, Arrays saved, std::int64_t workspace_bytes);

/// Whether a call would run a kernel that is `random`, itself or among the ops that it is made of.
bool draws_random_numbers(const OpDef& op, Arrays inputs, OptionsRef options);

}  // namespace ndrt::detail
