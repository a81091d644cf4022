#include "graph/passes/program.h"

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/registry.h>

#include "ops/internal/fields.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail::plan {

std::int64_t Value::size() const { return checked_size(shape); }

bool Value::is_number() const { return array.defined() && view_of(array).is_number(); }

bool Step::takes_any_out() const {
  return fused != nullptr ||
         (op != nullptr && op->forward == nullptr && !op->dense_outputs && outputs.size() == 1 && !is_opaque);
}

Attr Step::attr(std::string_view attribute) const {
  for (const Field& field : op->options.fields) {
    if (field.name == attribute) return field.get(field, options.get());
  }
  return {};
}

void Step::become(std::string_view op_name, const Attrs& attrs) {
  op = &find_op(op_name);
  options = make_options(op->name, op->options, attrs);
}

ValueId Program::add(Value value) {
  if (value.base == kNone) value.base = values.size();
  values.push_back(std::move(value));
  return values.size() - 1;
}

ValueId Program::add_constant(const NDArray& array) {
  if (!array.defined()) return kNone;
  return add({array.shape(), array.dtype(), array.context(), array, kNone, true});
}

ValueId Program::add_like(ValueId id, DType dtype) {
  return add({.shape = values[id].shape,
              .dtype = dtype,
              .context = values[id].context,
              .is_constant = values[id].is_constant});
}

std::vector<NDArray> Program::inputs_like(const Step& step) const {
  std::vector<NDArray> likes;
  for (const ValueId id : step.inputs) {
    const Value& value = values[id];
    likes.push_back(id == kNone || value.is_number() ? value.array
                                                     : placeholder(value.shape, value.context, value.dtype));
  }
  return likes;
}

std::vector<std::size_t> Program::count_uses() const {
  std::vector<std::size_t> uses(values.size());
  for (const Step& step : steps) {
    for (const ValueId id : step.inputs) ++uses[id];
  }
  for (const ValueId id : outputs) ++uses[id];
  return uses;
}

std::string describe(const Step& step) {
  if (!step.name.empty()) return fmt::format("node {:?}", step.name);
  return step.op == nullptr ? "a fused step" : fmt::format("op '{}'", step.op->name_in_errors());
}

void rethrow_in(const Step& step, const Error& error) {
  if (step.name.empty()) throw error;
  fail(error.kind(), "{}: {}", describe(step), error.what());
}

std::vector<NDArray> call(const Step& step, Arrays inputs, Arrays out) {
  std::optional<autograd::Scope> mode;
  if (step.training) mode.emplace(false, true);
  return call_op_all(*step.op, inputs, step.options_ref(), out);
}

}  // namespace ndrt::detail::plan
