#include <ndrt/ops/autograd.h>

#include "c_api/src/boundary.h"

using namespace ndrt;
using namespace ndrt::detail::c;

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
