// The ops' records, for those who generate a binding.

#include <ndrt/ops/registry.h>

#include "c_api/src/boundary.h"

using namespace ndrt;
using namespace ndrt::detail::c;

namespace {

// In the order of AttrType.
constexpr const char* kTypeNames[] = {"boolean", "integer", "real",   "number",   "text", "shape",
                                      "dtype",   "context", "choice", "integers", "reals"};
static_assert(std::size(kTypeNames) == static_cast<size_t>(AttrType::reals) + 1);

template <class List>
const auto& entry_of(const OpDef& op, const List& list, size_t index, const char* kind) {
  if (index >= list.size()) {
    throw BadArgument(ErrorKind::index,
                      fmt::format("'{}' has {} {}, so none has index {}", op.name, list.size(), kind, index));
  }
  return list[index];
}

/// Python would put a text and a dtype in quotes.
std::string as_attribute(const Attr& value) {
  if (const auto* text = std::get_if<std::string>(&value.value())) return *text;
  if (const auto* dtype = std::get_if<DType>(&value.value())) return to_string(*dtype);
  return to_string(value);
}

}  // namespace

ndrt_status ndrt_list_ops(const char** names, size_t capacity, size_t* count) {
  return guarded(__func__, [&] {
    const std::span places = list_of(names, capacity, "names");
    const std::vector<const OpDef*> ops = list_ops();
    present(count, "count") = ops.size();
    for (size_t i = 0; i < std::min(capacity, ops.size()); ++i) places[i] = ops[i]->name;
  });
}

ndrt_status ndrt_describe_op(const char* op, ndrt_op_info* info) {
  return guarded(__func__, [&] {
    const OpDef& record = find_op(text_of(op, "op"));
    present(info, "info") = {.name = record.name,
                             .doc = record.doc,
                             .aliases = record.aliases.begin(),
                             .num_aliases = record.aliases.size(),
                             .num_inputs = record.inputs.size(),
                             .num_attrs = record.options.fields.size(),
                             .several_outputs = record.several_outputs ? 1 : 0};
  });
}

ndrt_status ndrt_describe_input(const char* op, size_t index, ndrt_input_info* info) {
  return guarded(__func__, [&] {
    const OpDef& record = find_op(text_of(op, "op"));
    const InputDef& input = entry_of(record, record.inputs, index, "inputs");
    uint32_t flags = 0;
    if (input.optional) flags |= NDRT_INPUT_OPTIONAL;
    if (input.variadic) flags |= NDRT_INPUT_VARIADIC;
    if (input.mutated || input.state) flags |= NDRT_INPUT_WRITTEN;
    if (input.index) flags |= NDRT_INPUT_INDEX;
    present(info, "info") = {.name = input.name, .flags = flags};
  });
}

ndrt_status ndrt_describe_attr(const char* op, size_t index, ndrt_attr_info* info) {
  return guarded(__func__, [&] {
    thread_local std::string default_value;
    const OpDef& record = find_op(text_of(op, "op"));
    const Field& field = entry_of(record, record.options.fields, index, "attributes");
    if (!field.required) default_value = as_attribute(field.get(field, record.options.create(nullptr).get()));
    present(info, "info") = {.name = field.name,
                             .doc = field.doc == nullptr ? "" : field.doc,
                             .type = kTypeNames[static_cast<size_t>(field.type)],
                             .default_value = field.required ? nullptr : default_value.c_str(),
                             .choices = field.choices.begin(),
                             .num_choices = field.choices.size(),
                             .takes_none = field.optional ? 1 : 0};
  });
}
