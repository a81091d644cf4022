#include <ndrt/ops/autograd.h>
#include <ndrt/ops/query.h>
#include <ndrt/ops/registry.h>

#include <algorithm>
#include <utility>

#include "ops/internal/fields.h"
#include "ops/internal/tracer.h"

namespace ndrt {
namespace {

struct Answer;

constinit thread_local Answer* current_answer = nullptr;

struct Answer : CallInfo {
  Answer() = default;
  Answer(const Answer&) = delete;
  Answer& operator=(const Answer&) = delete;
  ~Answer() { current_answer = outer; }

  Answer* outer = std::exchange(current_answer, this);
  bool draws = false;
};

}  // namespace

void detail::note_kernel_needs(const OpDef& op, Arrays saved, std::int64_t workspace_bytes) {
  if (current_answer == nullptr) return;
  current_answer->draws |= op.random;
  current_answer->saved.insert(current_answer->saved.end(), saved.begin(), saved.end());
  current_answer->workspace_bytes = std::max(current_answer->workspace_bytes, workspace_bytes);
}

bool detail::draws_random_numbers(const OpDef& op, Arrays inputs, OptionsRef options) {
  const PlaceholderScope scope;
  Answer answer;
  call_op_all(op, inputs, options);
  return answer.draws;
}

CallInfo query(const OpDef& op, Arrays inputs, detail::OptionsRef options, bool recorded) {
  for (const NDArray& input : inputs) {
    if (input.defined()) input.shape();  // A trace must learn that the answer depends on this shape.
  }
  const PlaceholderScope scope;
  const autograd::Scope mode(recorded, autograd::is_training());
  Answer answer;
  // A view of a real input is real.
  for (const NDArray& output : call_op_all(op, inputs, options)) answer.outputs.push_back(placeholder_like(output));
  return {std::move(answer.outputs), std::move(answer.saved), answer.workspace_bytes};
}

CallInfo query(std::string_view name, Arrays inputs, const Attrs& attrs, bool recorded) {
  const OpDef& op = find_op(name);
  return query(op, inputs, {detail::make_options(op.name, op.options, attrs).get(), op.options.type}, recorded);
}

}  // namespace ndrt
