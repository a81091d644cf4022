// CTC for ndrt.jax: the handlers that XLA calls, on threads of its own and without Python's lock. All memory is
// XLA's, the scratch memory too, which is the call's last result.

#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <cfenv>
#include <numeric>

#include "ops/internal/ctc/embedded.h"
#include "python_bindings/src/convert.h"
#include "python_bindings/src/xla_ffi.h"
#include "runtime/internal/arena.h"
#include "runtime/internal/gpu.h"

namespace ndrt::python {
namespace {

namespace ctc = detail::ctc;

DType dtype_from(xla::Type type) {
  using enum xla::Type;
  switch (type) {
    case pred: return DType::bool_;
    case s8: return DType::int8;
    case s16: return DType::int16;
    case s32: return DType::int32;
    case s64: return DType::int64;
    case u8: return DType::uint8;
    case u16: return DType::uint16;
    case u32: return DType::uint32;
    case u64: return DType::uint64;
    case f16: return DType::float16;
    case f32: return DType::float32;
    case f64: return DType::float64;
    case bf16: return DType::bfloat16;
  }
  throw Error(ErrorKind::type, "ctc_loss: an argument has a dtype that ndrt lacks");
}

/// The buffer's last `sample_rank` axes after one for the samples, into which those that vmap adds are merged.
Shape batch_shape(const xla::Buffer& buffer, int sample_rank) {
  if (buffer.rank <= sample_rank) throw Error(ErrorKind::value, "ctc_loss: an argument has too few axes");
  const std::span extents(buffer.extents, buffer.rank);
  const std::span batch = extents.first(buffer.rank - sample_rank);
  Shape shape{std::accumulate(batch.begin(), batch.end(), std::int64_t{1}, std::multiplies())};
  for (const std::int64_t extent : extents.last(sample_rank)) shape.push_back(extent);
  return shape;
}

/// Frames come first in the result, if it has them.
NDArray borrow_batch(const xla::Buffer& buffer, int sample_rank, Context context) {
  Shape shape = batch_shape(buffer, sample_rank);
  BorrowOptions options{.context = context};
  if (sample_rank == 2) {
    options.strides = {shape[2], shape[1] * shape[2], 1};
    std::swap(shape[0], shape[1]);
  }
  return detail::borrow_memory(buffer.data, dtype_from(buffer.type), false, shape, options);
}

/// XLA's threads flush subnormals to 0, and threads that we start from one would do so for good.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultArithmetic() { std::fesetenv(&callers_); }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;

 private:
  std::fenv_t callers_{};
};

/// The arguments are Optax's four, and the one attribute is the blank.
void compute(const xla::CallFrame& frame, bool on_gpu, StreamHandle stream) {
  const std::span arguments(frame.arguments.items, frame.arguments.count);
  const std::span results(frame.results.items, frame.results.count);
  const bool has_gradient = results.size() == 3;
  const bool has_scalar = frame.attributes.count == 1 && frame.attributes.kinds[0] == xla::Attributes::kScalar;
  const auto* blank = has_scalar ? static_cast<const xla::Scalar*>(frame.attributes.items[0]) : nullptr;
  if (arguments.size() != 4 || (results.size() != 2 && !has_gradient) || blank == nullptr ||
      blank->type != xla::Type::s32) {
    throw Error(ErrorKind::value, "ctc_loss: the call was not made by this version of ndrt.jax");
  }
  const xla::Buffer& scratch = *results.back();
  const Shape scratch_shape = batch_shape(scratch, 1);
  const std::int64_t bytes = scratch_shape[0] * scratch_shape[1];
  if (scratch_shape[0] == 0) return;

  const Context context = on_gpu ? detail::cuda::context_of_address(scratch.data) : cpu();
  if (context.is_gpu() != on_gpu)
    throw Error(ErrorKind::device, "ctc_loss: JAX is on a GPU that ndrt cannot use; `python -m ndrt` says why");
  const DefaultArithmetic arithmetic;
  const StreamScope scope(context, stream);
  const NDArray inputs[] = {borrow_batch(*arguments[0], 2, context), borrow_batch(*arguments[2], 1, context),
                            borrow_batch(*arguments[1], 1, context), borrow_batch(*arguments[3], 1, context)};
  const NDArray outputs[] = {borrow_batch(*results[0], 0, context),
                             has_gradient ? borrow_batch(*results[1], 2, context) : NDArray()};
  // There may be more threads than when the call was traced.
  int threads = on_gpu ? 1 : num_threads();
  const NDArray& data = inputs[ctc::kData];
  const std::int64_t length = inputs[ctc::kLabels].shape()[1];
  while (threads > 1 &&
         ctc::padded_scratch_bytes(data.shape(), data.dtype(), length, false, has_gradient, threads) > bytes)
    --threads;
  const detail::Arena arena(context, scratch.data, bytes);
  ctc::forward_padded_into(
      inputs,
      {.blank = *static_cast<const std::int32_t*>(blank->value), .blank_is_label = true, .most_threads = threads},
      {outputs, results.size() - 1});
}

xla::Failure* failure(const xla::CallFrame& frame, const char* message, xla::Code code) {
  xla::FailureRequest request{.message = message, .code = code};
  return frame.api->make_failure(&request);
}

template <bool OnGpu>
xla::Failure* handle(xla::CallFrame* frame) noexcept try {
  if (xla::Extension* extension = frame->head.extension;
      extension != nullptr && extension->type == xla::Extension::kMetadata) {
    xla::Metadata& metadata = *reinterpret_cast<xla::MetadataQuery*>(extension)->metadata;
    // XLA refuses a version above its own, and in time the oldest. Early ones do not say theirs.
    metadata.version = {};
    if (frame->api != nullptr)
      metadata.version.minor = std::min(frame->api->version.minor, xla::Version::kLastKnownMinor);
    metadata.traits = 0;
    return nullptr;
  }
  xla::StreamRequest request{.context = frame->context};
  if (xla::Failure* refusal = OnGpu ? frame->api->get_stream(&request) : nullptr) return refusal;
  compute(*frame, OnGpu, static_cast<StreamHandle>(request.stream));
  return nullptr;
} catch (const Error& error) {
  const bool is_callers = error.kind() == ErrorKind::value || error.kind() == ErrorKind::type;
  return failure(*frame, error.what(), is_callers ? xla::Code::invalid_argument : xla::Code::internal);
} catch (const std::exception& error) {
  return failure(*frame, error.what(), xla::Code::internal);
}

}  // namespace

void bind_jax_ctc(nb::module_& module) {
  module.def("ctc_xla_handler", [](bool on_gpu) -> nb::object {
    return nb::capsule(reinterpret_cast<void*>(on_gpu ? handle<true> : handle<false>));
  });
  module.def("ctc_padded_scratch_bytes",
             [](nb::handle data_shape, nb::handle dtype, std::int64_t length, bool on_gpu, bool has_gradient) {
               return ctc::padded_scratch_bytes(to_shape(data_shape), to_dtype(dtype), length, on_gpu, has_gradient,
                                                num_threads());
             });
  // The same kernels on our own arrays, for checks that cannot run JAX.
  module.def("ctc_padded_into", [](nb::handle inputs, nb::handle outputs) {
    ctc::forward_padded_into(to_arrays(inputs, "inputs"), {.blank = 0, .blank_is_label = true},
                             to_arrays(outputs, "outputs"));
  });
}

}  // namespace ndrt::python
