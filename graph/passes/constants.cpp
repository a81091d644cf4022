#include "graph/passes/constants.h"

#include <ndrt/runtime/detail/plan.h>

#include "ops/internal/packed_weight.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail::plan {
namespace {

constinit std::atomic<std::uint64_t> next_serial = 0;

struct Name {
  std::uint64_t serial;
  NDArray owner;
};

}  // namespace

Constants::Constants(Program& program, Cache& cache)
    : program_(program),
      cache_(cache),
      keys_(program.values.size()),
      producers_(keys_.size()),
      arrays_(keys_.size()),
      is_new_(keys_.size()) {
  for (ValueId id = kNone + 1; id < keys_.size(); ++id) {
    const Value& value = program.values[id];
    if (value.is_number()) {
      const ArrayView& number = view_of(value.array);
      keys_[id] =
          fmt::format("{} {} {}", value.dtype, read_number<double>(number), read_number<std::uint64_t>(number));
    } else if (value.array.defined()) {
      keys_[id] = intern(fmt::format("array {}", fmt::ptr(&ArrayImpl::of(value.array))), value.array);
    }
  }
  std::vector<Step> others;
  const auto is_folded = [&](ValueId id) { return id != kNone && program.values[id].is_constant; };
  for (Step& step : program.steps) {
    if (std::ranges::none_of(step.outputs, is_folded)) {
      others.push_back(std::move(step));
      continue;
    }
    std::string whole = key(step);
    for (const ValueId id : step.inputs) whole += ',' + keys_[id];
    for (const ValueId id : step.outputs)
      whole += to_string(program.values[id].shape) + to_string(program.values[id].dtype);
    const std::string name = intern(whole);
    for (std::size_t i = 0; i < step.outputs.size(); ++i) {
      if (step.outputs[i] == kNone) continue;
      keys_[step.outputs[i]] = fmt::format("{}.{}", name, i);
      producers_[step.outputs[i]] = steps_.size();
    }
    steps_.push_back(std::move(step));
  }
  program.steps = std::move(others);
}

std::string Constants::key(const Step& step) {
  const OptionsDef& table = step.op->options;
  std::string text = fmt::format("op {}", fmt::ptr(step.op));
  if (table.type == &typeid(Shape)) return text + to_string(*static_cast<const Shape*>(step.options.get()));
  // Options that no fields describe cannot be compared.
  if (table.type != nullptr && table.fields.empty()) return fmt::format("{} call {}", text, next_serial++);
  for (const Field& field : table.fields) text += ';' + to_string(field.get(field, step.options.get()));
  return text;
}

std::string Constants::intern(const std::string& key, const NDArray& owner) {
  const std::shared_ptr<const Name> name = cache_.insert(key, Name{next_serial++, owner});
  program_.shared.push_back(name);
  return fmt::format("#{}", name->serial);
}

bool Constants::is_known(ValueId id) {
  if (id == kNone || program_.values[id].array.defined()) return true;
  if (arrays_[id] == nullptr) arrays_[id] = cache_.find<NDArray>(keys_[id]);
  return arrays_[id] != nullptr;
}

void Constants::compute(const Step& step) try {
  std::vector<NDArray> inputs;
  for (const ValueId id : step.inputs) inputs.push_back(arrays_[id] ? *arrays_[id] : program_.values[id].array);
  std::vector<NDArray> results = call(step, inputs);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const ValueId id = step.outputs[i];
    if (id == kNone) continue;
    arrays_[id] = cache_.insert(keys_[id], std::move(results[i]));
    is_new_[id] = true;
  }
} catch (const Error& error) {
  rethrow_in(step, error);
}

const NDArray& Constants::array(ValueId id) {
  for (std::vector<ValueId> wanted{id}; !wanted.empty();) {
    if (is_known(wanted.back())) {
      wanted.pop_back();
      continue;
    }
    const Step& step = steps_[producers_[wanted.back()]];
    const std::size_t before = wanted.size();
    for (const ValueId input : step.inputs) {
      if (!is_known(input)) wanted.push_back(input);
    }
    if (wanted.size() == before) compute(step);
  }
  return arrays_[id] ? *arrays_[id] : program_.values[id].array;
}

NDArray Constants::packed(ValueId id) {
  if (program_.values[id].array.defined()) return {};
  const Step& step = steps_[producers_[id]];
  return step.op == &unpack_weight_op() ? array(step.inputs[0]) : NDArray();
}

void Constants::keep(ValueId id) {
  if (id == kNone || !program_.values[id].is_constant || program_.values[id].array.defined()) return;
  Value& value = program_.values[id];
  value.array = array(id);
  program_.shared.push_back(arrays_[id]);
  if (is_new_[id]) program_.folded_bytes += std::min<double>(value.bytes(), storage_of(value.array).bytes);
}

}  // namespace ndrt::detail::plan
