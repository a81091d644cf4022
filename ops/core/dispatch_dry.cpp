// A call on placeholders, or in a trace.

#include <algorithm>

#include "ops/core/dispatch.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

/// Outside a PlaceholderScope, the caller believes that a write has happened. A trace learns of it by the version.
void skip_write(const NDArray& destination) {
  if (!is_placeholder(destination)) throw_no_values();
  ++storage_of(destination).version;
}

}  // namespace

void refuse_while_tracing(const char* action) {
  if (run_mode().tracer != nullptr)
    fail(ErrorKind::state, "cannot {} while tracing: a graph holds only ops", action);
}

std::vector<NDArray> Dispatch::run_dry() {
  const RunMode mode = run_mode();
  if (mode.tracer != nullptr) return mode.tracer->call(op_, inputs_, options_, out_);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const InputDef& def = input_def(op_, i);
    if (!inputs_[i].defined()) continue;
    if (!def.parameter && !is_known(inputs_[i].shape())) {
      fail(ErrorKind::deferred, "the shape of input '{}' is not fully known, and this op cannot complete it",
           def.name);
    }
    if (def.mutated && !mode.gives_placeholders) skip_write(inputs_[i]);
  }
  if (!mode.gives_placeholders) std::ranges::for_each(out_, skip_write);
  const PlaceholderScope scope;
  if (op_.forward != nullptr) return run_forward();

  KernelStatus host_status;
  Inference inference(op_, options_, inputs_, find_context(), &host_status,
                      autograd::is_recording() && !op_.constant);
  infer(inference, host_status);
  std::vector<NDArray> results;
  for (const Inference::Output& declared : inference.outputs()) {
    checked_size(declared.shape);
    results.push_back(placeholder(declared.shape, inference.context(), declared.dtype));
  }
  note_kernel_needs(op_, ArraySpan(results).subspan(inference.visible_outputs_), inference.workspace_bytes_);
  results.resize(inference.visible_outputs_);
  std::ranges::copy(out_, results.begin());
  return results;
}

}  // namespace ndrt::detail
