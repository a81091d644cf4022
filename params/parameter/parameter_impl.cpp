#include "params/internal/parameter_impl.h"

#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>

#include "ops/internal/promotion.h"
#include "params/internal/narrowing.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"
#include "runtime/internal/lifecycle.h"

namespace ndrt::detail {
namespace {

// One lock for all cells, so that a fork can wait for it. Destroying a state may call Python, so that is never done
// under the lock.
constinit OwnedLock cells_lock;

[[gnu::constructor]] void hold_cells_over_fork() { hold_over_fork<cells_lock>(ForkStep::parameters); }

void exchange_state(ParameterCell& cell, Snapshot& state) {
  cell.state.swap(state);
  // A graph that has captured an array must learn that the parameter has left it.
  const auto is_kept = [&](const NDArray& old) {
    return std::ranges::any_of(cell.state->copies,
                               [&](const NDArray& copy) { return &storage_of(copy) == &storage_of(old); });
  };
  for (const NDArray& old : state->copies) storage_of(old).holds_parameter = is_kept(old);
  cell.last_writer = std::this_thread::get_id();
}

}  // namespace

Snapshot snapshot_of(const Parameter& parameter) {
  const ReentrantGuard held(cells_lock);
  return ParameterCell::of(parameter).state;
}

void commit(const Parameter& parameter, Snapshot state) {
  const ReentrantGuard held(cells_lock);
  exchange_state(ParameterCell::of(parameter), state);
}

bool commit_unless_overtaken(const Parameter& parameter, const Snapshot& before, Snapshot state) {
  const ReentrantGuard held(cells_lock);
  ParameterCell& cell = ParameterCell::of(parameter);
  // An initializer that changes its own parameter would do so at every attempt.
  if (cell.state != before && cell.last_writer != std::this_thread::get_id()) return false;
  exchange_state(cell, state);
  return true;
}

std::vector<Context> resolve(const Contexts& requested) {
  std::vector<Context> contexts;
  for (const Context context : requested) {
    if (std::ranges::count(contexts, context) == 0) contexts.push_back(context);
  }
  if (contexts.empty()) contexts.push_back(Context::current());
  return contexts;
}

bool ParameterImpl::shape_is_known() const { return rank_is_known && std::ranges::count(shape, 0) == 0; }

std::optional<Shape> ParameterImpl::merged_shape(const Shape& other) const {
  if (!rank_is_known) return other;
  if (other.size() != shape.size()) return std::nullopt;
  Shape merged = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (merged[axis] == 0 && copies.empty()) merged[axis] = other[axis];
    if (merged[axis] != other[axis] && other[axis] != 0) return std::nullopt;
  }
  return merged;
}

void ParameterImpl::refine_shape(const Shape& other) {
  checked_size(other);
  const std::optional<Shape> merged = merged_shape(other);
  if (!merged) {
    fail(ErrorKind::value, "parameter '{}' has shape {}, which cannot become {}: only an extent of 0 can change",
         name, shape, other);
  }
  shape = *merged;
  rank_is_known = true;
  if (is_deferred() && shape_is_known()) draw_values(deferred_initializer);
}

void ParameterImpl::initialize(const init::Initializer& chosen, const Contexts& requested, bool force_reinit) {
  if (!copies.empty() && !force_reinit) {
    return warn(fmt::format("parameter '{}' is initialized already; set force_reinit to draw it again", name));
  }
  const init::Initializer initializer = chosen ? chosen : init::Uniform();
  contexts = resolve(requested);
  copies.clear();
  if (shape_is_known()) return draw_values(initializer);
  if (!allow_deferred_init) {
    fail(
        ErrorKind::value,
        "cannot initialize '{}': its shape {} is not fully known; give the whole shape, or set allow_deferred_init",
        name, shape_text());
  }
  deferred_initializer = initializer;
}

void ParameterImpl::draw_values(const init::Initializer& initializer) {
  // A deferred parameter gets real values even during a query or a trace.
  const PlaceholderScope real(false);
  // An initializer may write only some of the elements.
  const NDArray first = zeros(shape, contexts[0], dtype);
  initializer(name, first);
  take(first);
}

void ParameterImpl::adopt(const NDArray& values) {
  const NDArray first = empty(values.shape(), contexts[0], dtype);
  values.detach().copyto(first);
  take(first);
}

void ParameterImpl::take(const NDArray& first) {
  shape = first.shape();
  rank_is_known = true;
  copies = {first};
  for (std::size_t i = 1; i < contexts.size(); ++i) copies.push_back(first.copyto(contexts[i]));
  for (const NDArray& copy : copies) {
    storage_of(copy).holds_parameter = true;
    copy.attach_grad(effective_grad_req());
  }
  deferred_initializer = {};
}

void ParameterImpl::move_to(const Contexts& requested) {
  if (!is_deferred()) require_values();
  contexts = resolve(requested);
  if (!copies.empty()) adopt(mean_of_copies());
}

void ParameterImpl::cast_to(DType wanted) {
  if (stays_float32) wanted = widened(wanted);
  if (wanted == dtype) return;
  const NDArray values = copies.empty() ? NDArray() : mean_of_copies();
  if (values.defined()) require_fit(values, wanted, name);
  dtype = wanted;
  if (values.defined()) adopt(values);
}

void ParameterImpl::require_values() const {
  if (is_deferred()) {
    fail(ErrorKind::deferred,
         "parameter '{}' has no values yet, since its shape {} is not fully known; run its block once, set its "
         "shape, call set_data, or load it",
         name, shape_text());
  }
  if (copies.empty()) fail(ErrorKind::state, "parameter '{}' has no values yet; call initialize, or load it", name);
}

NDArray ParameterImpl::mean_of_copies() const {
  const OwnPoolScope own_pool;
  require_values();
  if (copies.size() == 1) return copies[0].detach();
  // On the host, which still works during exit.
  const NDArray first = copies[0].detach().as_in_context(cpu());
  NDArray total = first.astype(DType::float64);
  NDArray differs = zeros(shape, cpu(), DType::bool_);
  for (std::size_t i = 1; i < copies.size(); ++i) {
    const NDArray copy = copies[i].detach().as_in_context(cpu());
    total = total + copy.astype(DType::float64);
    differs = logical_or(differs, copy != first);
  }
  // Equal copies keep their bits, which a sum in float64 may round or overflow.
  return where(differs, (total / copies.size()).astype(dtype), first);
}

}  // namespace ndrt::detail
