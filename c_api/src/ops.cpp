#include <ndrt/ops/autograd.h>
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

ndrt_status ndrt_load_plugin(const char* path) {
  return guarded(__func__, [&] { load_plugin(text_of(path, "path")); });
}

ndrt_status ndrt_seed(uint64_t seed) {
  return guarded(__func__, [&] { random::seed(seed); });
}

static_assert(NDRT_GRAD_ADD == static_cast<int>(GradReq::add) && NDRT_GRAD_NULL == static_cast<int>(GradReq::null));

int32_t ndrt_set_recording(int32_t recording) { return autograd::set_recording(recording != 0) ? 1 : 0; }
int32_t ndrt_set_training(int32_t training) { return autograd::set_training(training != 0) ? 1 : 0; }

ndrt_status ndrt_array_attach_grad(ndrt_array* array, ndrt_grad_req grad_req, ndrt_array* grad) {
  return on_streams(__func__, [&] {
    if (grad_req < NDRT_GRAD_WRITE || grad_req > NDRT_GRAD_NULL) {
      throw BadArgument(ErrorKind::value, fmt::format("there is no grad_req {}", grad_req));
    }
    if (grad == nullptr) return array_of(array).attach_grad(static_cast<GradReq>(grad_req));
    autograd::mark_variable(array_of(array), grad->array, static_cast<GradReq>(grad_req));
  });
}

ndrt_status ndrt_array_grad(const ndrt_array* array, ndrt_array** grad) {
  return give_array(__func__, grad, [&] {
    NDArray found = array_of(array).grad();
    if (!found.defined())
      throw BadArgument(ErrorKind::state, "the array has no gradient; call ndrt_array_attach_grad");
    return found;
  });
}

ndrt_status ndrt_array_detach(const ndrt_array* array, ndrt_array** detached) {
  return give_array(__func__, detached, [&] { return array_of(array).detach(); });
}

ndrt_status ndrt_backward(ndrt_array* const* heads, ndrt_array* const* head_grads, size_t count, uint32_t flags) {
  return on_streams(__func__, [&] {
    check_flags(flags, NDRT_BACKWARD_RETAIN_GRAPH | NDRT_BACKWARD_PREDICT_MODE);
    autograd::backward(arrays_of(heads, count, "heads"),
                       {.head_grads = optional_arrays(head_grads, head_grads == nullptr ? 0 : count, "head_grads"),
                        .retain_graph = (flags & NDRT_BACKWARD_RETAIN_GRAPH) != 0,
                        .train_mode = (flags & NDRT_BACKWARD_PREDICT_MODE) == 0});
  });
}
