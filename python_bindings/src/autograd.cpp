#include <ndrt/ops/autograd.h>

#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

using OptionalArrays = std::vector<std::optional<NDArray>>;

autograd::BackwardOptions backward_options(const OptionalArrays& head_grads, bool retain_graph, bool train_mode,
                                           bool create_graph) {
  autograd::BackwardOptions options{{}, retain_graph, train_mode, create_graph};
  for (const std::optional<NDArray>& grad : head_grads) options.head_grads.push_back(grad.value_or(NDArray()));
  return options;
}

/// Each callable takes a list of arrays and returns one. autograd.py has checked what is in them.
std::vector<NDArray> call_function(nb::handle forward, nb::handle backward, const std::vector<NDArray>& inputs) {
  const autograd::Function function{
      [callable = share(forward)](Arrays arrays) {
        return with_gil([&] {
          return nb::cast<std::vector<NDArray>>(
              nb::handle(callable.get())(std::vector(arrays.begin(), arrays.end())));
        });
      },
      [callable = share(backward)](Backward& call) {
        std::vector<NDArray> output_grads;
        for (std::size_t i = 0; i < call.num_outputs(); ++i) output_grads.push_back(call.output_grad(i));
        const auto grads =
            with_gil([&] { return nb::cast<OptionalArrays>(nb::handle(callable.get())(std::move(output_grads))); });
        for (std::size_t i = 0; i < grads.size(); ++i) {
          if (const std::optional<NDArray>& grad = grads[i]) call.set_grad(i, *grad);
        }
      }};
  return function(inputs);
}

}  // namespace

void bind_autograd(nb::module_& module) {
  module.def("is_recording", autograd::is_recording, "Whether this thread's ops are being recorded.");
  module.def("is_training", autograd::is_training, "Whether this thread is in training mode.");
  module.def("set_recording", autograd::set_recording, "is_recording"_a, "Returns what the flag was.");
  module.def("set_training", autograd::set_training, "train_mode"_a, "Returns what the flag was.");
  module.def("attach_grad",
             [](const NDArray& array, const std::string& grad_req) { array.attach_grad(to_grad_req(grad_req)); });
  module.def("mark_variable", [](const NDArray& array, const NDArray& grad, const std::string& grad_req) {
    autograd::mark_variable(array, grad, to_grad_req(grad_req));
  });
  module.def(
      "backward",
      [](const std::vector<NDArray>& heads, const OptionalArrays& head_grads, bool retain_graph, bool train_mode) {
        autograd::backward(heads, backward_options(head_grads, retain_graph, train_mode, false));
      },
      ReleasesGil());
  module.def(
      "grad",
      [](const std::vector<NDArray>& heads, const std::vector<NDArray>& leaves, const OptionalArrays& head_grads,
         bool retain_graph, bool train_mode, bool create_graph) {
        return autograd::grad(heads, leaves, backward_options(head_grads, retain_graph, train_mode, create_graph));
      },
      ReleasesGil());
  module.def("call_function", call_function);
}

}  // namespace ndrt::python
