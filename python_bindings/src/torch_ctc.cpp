// CTC for ndrt.torch. Tensors come as DLPack capsules that are only looked at: PyTorch keeps their memory, which is
// valid in the order of its stream.

#include "ops/internal/ctc/embedded.h"
#include "python_bindings/src/convert.h"
#include "runtime/internal/arena.h"
#include "runtime/internal/checks.h"
#include "runtime/internal/dlpack_abi.h"

namespace ndrt::python {
namespace {

namespace ctc = detail::ctc;
namespace dl = detail::dl;

const dl::Tensor& peek(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0) {
    return static_cast<const dl::Versioned*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"))->tensor;
  }
  const void* legacy = PyCapsule_GetPointer(capsule.ptr(), "dltensor");
  if (legacy == nullptr) throw nb::python_error();
  return static_cast<const dl::Legacy*>(legacy)->tensor;
}

/// Tensors on the embedder's stream. The first is the data.
class EmbedderCall {
 public:
  EmbedderCall(std::uintptr_t stream, const nb::list& capsules)
      // NOLINTNEXTLINE(performance-no-int-to-ptr): Python holds streams as integers.
      : scope_(dl::context_of(peek(capsules[0]).device), reinterpret_cast<StreamHandle>(stream)) {
    arrays.reserve(capsules.size());
    for (const nb::handle capsule : capsules) arrays.push_back(dl::borrow_tensor(peek(capsule), false, nullptr));
  }

  std::vector<NDArray> arrays;

 private:
  StreamScope scope_;
};

void warn_of_earlier_bad_input() {
  const std::optional<Error> error = detail::take_embedder_error();
  const char* format = "an earlier call gave a sample a NaN loss and gradient: %s";
  if (error && PyErr_WarnFormat(PyExc_RuntimeWarning, 1, format, error->what()) != 0) throw nb::python_error();
}

/// `capsules` are ctc_loss's four inputs, the scratch memory, the loss, and what is to be saved, if anything.
void forward(std::uintptr_t stream, const nb::list& capsules, std::int64_t blank, bool log_probs, int reduction,
             bool zero_infinity, bool zero_if_too_short, std::int64_t max_label_length, bool strict) {
  constexpr std::size_t kScratch = 4;
  const EmbedderCall call(stream, capsules);
  warn_of_earlier_bad_input();
  const WithoutGil released;
  const Arrays arrays(call.arrays);
  const NDArray& scratch = call.arrays.at(kScratch);
  const detail::Arena arena(scratch.context(), scratch.mutable_data<std::uint8_t>(), scratch.size());
  ctc::forward_into({arrays.data(), kScratch},
                    {.blank = blank,
                     .log_probs = log_probs,
                     .max_label_length = max_label_length,
                     .zero_infinity = zero_infinity,
                     .reduction = static_cast<CtcReduction>(reduction),
                     .zero_if_too_short = zero_if_too_short},
                    {arrays.begin() + kScratch + 1, arrays.end()});
  detail::set_error_route(arrays.back(), detail::ErrorRoute::embedder);
  if (strict) arrays.back().wait_to_read();
}

/// `capsules` are the data, the loss's gradient, what was saved, and the gradient to write.
void backward(std::uintptr_t stream, const nb::list& capsules, bool log_probs, int reduction) {
  const EmbedderCall call(stream, capsules);
  const WithoutGil released;
  ctc::backward_into({call.arrays.data(), call.arrays.size() - 1},
                     {.log_probs = log_probs, .reduction = static_cast<CtcReduction>(reduction)},
                     call.arrays.back());
}

/// The shape and dtype of what forward saves for backward, and the bytes of scratch memory that it needs.
nb::tuple needs(nb::handle data_shape, bool is_float64, std::int64_t max_label_length, bool on_gpu, bool keeps) {
  const Shape shape = to_shape(data_shape);
  const DType dtype = is_float64 ? DType::float64 : DType::float32;
  // On the CPU, since a fake tensor's GPU need not exist. What is saved is the same on both.
  const NDArray data = placeholder(shape, cpu(), dtype);
  const NDArray labels = placeholder({shape[1], max_label_length}, cpu(), DType::int64);
  static const OpDef& loss = find_op("ctc_loss");
  const NDArray saved = query(loss, {data, labels}, {}, true).saved.at(0);
  return nb::make_tuple(to_python(saved.shape()), to_string(saved.dtype()),
                        ctc::scratch_bytes(shape, dtype, max_label_length, on_gpu, keeps, num_threads()));
}

}  // namespace

void bind_torch_ctc(nb::module_& module) {
  module.def("ctc_forward", forward);
  module.def("ctc_backward", backward);
  module.def("ctc_needs", needs);
}

}  // namespace ndrt::python
