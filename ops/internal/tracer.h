#pragma once

// The hook through which graph/ sees a function's ops.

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

}  // namespace ndrt::detail
