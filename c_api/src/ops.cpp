#include <ndrt/ops/custom.h>
#include <ndrt/ops/random.h>

#include <algorithm>

#include "c_api/src/boundary.h"

using namespace ndrt;
using namespace ndrt::detail::c;

namespace {

Attrs attrs_from(const ndrt_attr* attrs, size_t count) {
  Attrs converted;
  for (const ndrt_attr& attr : list_of(attrs, count, "attrs")) {
    converted.push_back({text_of(attr.name, "an attribute's name"), text_of(attr.value, "an attribute's value")});
  }
  return converted;
}

}  // namespace

ndrt_status ndrt_invoke(const char* op, ndrt_array* const* inputs, size_t num_inputs, const ndrt_attr* attrs,
                        size_t num_attrs, ndrt_array** outputs, size_t num_outputs) {
  const ndrt_status status = on_streams(__func__, [&] {
    const std::span places = list_of(outputs, num_outputs, "outputs");
    const std::vector<NDArray> results =
        invoke_all(text_of(op, "op"), optional_arrays(inputs, num_inputs, "inputs"), attrs_from(attrs, num_attrs));
    if (results.size() != num_outputs) {
      throw BadArgument(ErrorKind::value, fmt::format("'{}' gave {} outputs, but num_outputs is {}", op,
                                                      results.size(), num_outputs));
    }
    std::vector<std::unique_ptr<ndrt_array>> handles;
    for (const NDArray& result : results) handles.push_back(std::make_unique<ndrt_array>(ndrt_array{result}));
    std::ranges::transform(handles, places.begin(), [](auto& handle) { return handle.release(); });
  });
  if (status != NDRT_OK && outputs != nullptr) std::fill_n(outputs, num_outputs, nullptr);
  return status;
}

ndrt_status ndrt_invoke_into(const char* op, ndrt_array* const* inputs, size_t num_inputs, const ndrt_attr* attrs,
                             size_t num_attrs, ndrt_array* const* outputs, size_t num_outputs) {
  return on_streams(__func__, [&] {
    const std::vector<NDArray> results =
        invoke_all(text_of(op, "op"), optional_arrays(inputs, num_inputs, "inputs"), attrs_from(attrs, num_attrs),
                   arrays_of(outputs, num_outputs, "outputs"));
    if (results.size() != num_outputs) {
      throw BadArgument(ErrorKind::value, fmt::format("'{}' has outputs, but num_outputs is 0", op));
    }
  });
}

ndrt_status ndrt_list_ops(const char** names, size_t capacity, size_t* count) {
  return guarded(__func__, [&] {
    const std::span places = list_of(names, capacity, "names");
    const std::vector<const OpDef*> ops = list_ops();
    present(count, "count") = ops.size();
    for (size_t i = 0; i < std::min(capacity, ops.size()); ++i) places[i] = ops[i]->name;
  });
}

ndrt_status ndrt_load_plugin(const char* path) {
  return guarded(__func__, [&] { load_plugin(text_of(path, "path")); });
}

ndrt_status ndrt_seed(uint64_t seed) {
  return guarded(__func__, [&] { random::seed(seed); });
}
