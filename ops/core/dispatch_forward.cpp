// A call of a view, or of an op that is made of others.

#include <algorithm>

#include "ops/core/dispatch.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

constexpr OpDef kSecondHandle = {
    .name = "second_handle",
    .inputs = {{.name = "data"}},
    .forward = [](const Forward& call) { return std::vector{call.input(0)}; },
    .gradient = pass_gradient,
    .error_name = "view",
};

}  // namespace

std::vector<NDArray> Dispatch::run_forward() {
  for (std::size_t i = 0; mutates_ && has_history_ && i < inputs_.size(); ++i) {
    if (is_mutated(i) && input_def(op_, i).state && history_of(inputs_[i])) stage(i, inputs_[i].detach());
  }
  const Forward call(op_, options_, staged_.empty() ? inputs_ : staged_);
  std::vector<NDArray> results;
  if (op_.gradient == nullptr && !op_.constant) {
    const std::uint64_t first_sequence = next_node_sequence();
    results = op_.forward(call);
    // Otherwise attach_grad on the result would change the input too.
    for (NDArray& result : results) {
      if (is_an_input(result)) result = call_op(kSecondHandle, {result});
    }
    record_composite(op_, inputs_, results, first_sequence);
  } else {
    const Unrecorded unrecorded;
    results = op_.forward(call);
    // The history goes on the handle, so an output must not be a handle that others hold.
    for (NDArray& result : results) {
      if (ArrayImpl::is_shared(result)) result = result.detach();
    }
  }
  if (recorded_ && op_.gradient != nullptr) record(op_, inputs_, options_, results, results.size());
  if (!recorded_ && (op_.gradient != nullptr || op_.constant)) record_blocked(op_, inputs_, results);
  if (out_.empty()) return results;
  check_out_count(results.size());
  for (std::size_t i = 0; i < out_.size(); ++i) {
    check_out(out_[i], results[i].shape(), results[i].dtype(), results[i].context());
    // A result may be a view of an input that an earlier write would change.
    const auto clashes = [&](const NDArray& out) { return may_overlap(view_of(results[i]), view_of(out)); };
    if (!is_dry_ && std::ranges::any_of(out_.first(i), clashes)) results[i] = results[i].copy();
  }
  for (std::size_t i = 0; i < out_.size(); ++i) results[i].copyto(out_[i]);
  return {out_.begin(), out_.end()};
}

bool Dispatch::is_an_input(const NDArray& array) const {
  return array.defined() && std::ranges::any_of(inputs_, [&](const NDArray& input) {
           return input.defined() && &ArrayImpl::of(input) == &ArrayImpl::of(array);
         });
}

}  // namespace ndrt::detail
