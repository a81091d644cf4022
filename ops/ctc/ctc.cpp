// The records of the loss and the posteriors.

#include <ndrt/ops/query.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/ctc/problem.h"
#include "ops/internal/ctc/embedded.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/arena.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail::ctc {
namespace {

std::int64_t workspace_for(const Sizes& sizes, Mode mode, DType dtype, [[maybe_unused]] bool on_gpu, int threads) {
#if NDRT_WITH_CUDA
  if (on_gpu) return gpu_workspace(sizes, mode, dtype);
#endif
  return cpu_workspace(sizes, mode, dtype, threads);
}

Shape loss_shape(const ViewCall& call) {
  return call.options<Attributes>().reduction == CtcReduction::none ? Shape{call.input(kData).shape()[1]} : Shape{};
}

DType saved_dtype(DType data) {
  return visit_real(data, []<class Real>(Real) { return dtype_of<typename Saved<Real>::Word>; });
}

/// With `ShowsSaved`, the caller gets what backward needs.
template <Mode Chosen, bool ShowsSaved = false>
void infer(Inference& call) {
  infer_targets(call);
  const Sizes sizes(call);
  const ArrayView& data = call.input(kData);
  const DType real = widened(data.dtype());
  if (Chosen != Mode::posteriors) call.output(loss_shape(call), real);
  if (Chosen == Mode::fused || Chosen == Mode::posteriors) call.output(data.shape(), data.dtype());
  if (Chosen == Mode::recorded) {
    const Shape shape = Saved<float>::shape(sizes);
    ShowsSaved ? call.output(shape, saved_dtype(real)) : call.saved_output(shape, saved_dtype(real));
  }
  const int threads = std::min(num_threads(), call.options<Attributes>().most_threads);
  call.workspace(workspace_for(sizes, Chosen, data.dtype(), call.context().is_gpu(), threads));
}

template <void (*Forward)(const KernelCall&, Mode), Mode Chosen>
void kernel(const KernelCall& call) {
  Forward(call, Chosen == Mode::recorded && call.num_outputs() == 1 ? Mode::loss_only : Chosen);
}

template <Mode Chosen>
constexpr OpDef with_kernels(OpDef op) {
  op.cpu = kernel<forward_on_cpu, Chosen>;
  op.gpu = NDRT_IF_CUDA(kernel<forward_on_gpu, Chosen>);
  if (Chosen == Mode::posteriors) return with_labels(op);
  return with_labels(
      op, field<&Attributes::zero_infinity>("zero_infinity", "An impossible alignment costs 0, not inf."),
      field<&Attributes::reduction>("reduction", "The mean first divides each loss by its label's length.",
                                    {"none", "sum", "mean"}));
}

void infer_backward(Inference& call) {
  check_data(call);
  const ArrayView& data = call.input(kData);
  const Shape& saved = call.input(2).shape();
  const Sizes sizes(data.shape(), saved.size() == 3 ? saved[2] - Saved<float>::kTail - 1 : 0);
  if (call.input(1).shape() != loss_shape(call) || saved != Saved<float>::shape(sizes)) {
    fail(ErrorKind::value, "the loss's gradient or what forward saved does not fit data of shape {}", data.shape());
  }
  call.convert(1, widened(data.dtype()));
  call.output(data.shape(), data.dtype());
}

constexpr OpDef kBackward = {
    .name = "ctc_loss_backward",
    .inputs = {{.name = "data"}, {.name = "loss_grad"}, {.name = "saved", .dense = true}},
    .options = describe_options<Attributes>(),
    .infer = infer_backward,
    .cpu = backward_on_cpu,
    .gpu = NDRT_IF_CUDA(backward_on_gpu),
    .error_name = "ctc_loss backward",
};

void loss_gradient(Backward& call) {
  call.set_grad(kData, call_op(kBackward, {call.input(kData), call.output_grad(), call.output(1)},
                               call.options<Attributes>()));
}

constexpr OpDef kLoss = with_kernels<Mode::recorded>({
    .name = "ctc_loss",
    .aliases = {"CTCLoss", "_contrib_ctc_loss", "_contrib_CTCLoss"},
    .doc = "The CTC loss of each sample, from data (frames, samples, classes) and labels (samples, length) or "
           "concatenated.",
    .infer =
        [](Inference& call) { call.is_recorded() ? infer<Mode::recorded>(call) : infer<Mode::loss_only>(call); },
    .gradient = loss_gradient,
});

constexpr OpDef kLossAndSaved = with_kernels<Mode::recorded>(
    {.name = "ctc_loss_and_saved", .infer = infer<Mode::recorded, true>, .error_name = "ctc_loss"});

constexpr OpDef kLossAndGrad = with_kernels<Mode::fused>({
    .name = "ctc_loss_and_grad",
    .doc = "ctc_loss, and the gradient of its sum for the data, in one call and without autograd.",
    .infer = infer<Mode::fused>,
    .several_outputs = true,
});

constexpr OpDef kPosteriors = with_kernels<Mode::posteriors>({
    .name = "ctc_posteriors",
    .doc = "The probability that each frame emits each class, given its sample's label.",
    .infer = infer<Mode::posteriors>,
    .constant = true,
});

/// Both kinds of lengths of a batch with padded labels on a GPU, sent there in one copy. Dispatch would take two,
/// and each costs the host as much as a launch. It is undefined for any other batch, and for lengths that the op
/// must refuse.
NDArray upload_lengths(Arrays inputs) {
  const NDArray& data = inputs[kData];
  const NDArray& labels = inputs[kLabels];
  if (!data.context().is_gpu() || labels.context() != data.context() || data.ndim() != 3 || labels.ndim() != 2)
    return {};
  const std::int64_t samples = data.shape()[1];
  std::vector<std::int64_t> values;
  for (const auto& [input, most] : {std::pair{kDataLengths, data.shape()[0]}, {kLabelLengths, labels.shape()[1]}}) {
    const NDArray& given = inputs[input];
    if (!given.defined() || given.context().is_gpu() || given.shape() != Shape{samples} ||
        given.dtype() == DType::bool_) {
      return {};
    }
    values.reserve(2 * samples);
    const IndexReader reader(view_of(given));
    const std::int64_t stride = given.strides()[0];
    for (std::int64_t sample = 0; sample < samples; ++sample) {
      const IndexValue value = reader[sample * stride];
      if (!value.is_within(0, most + 1)) return {};
      values.push_back(value.whole);
    }
  }
  const DeviceCall call(data.context());
  if (call.capture() != nullptr) return {};
  NDArray both = ArrayImpl::allocate(call, {2, samples}, DType::int64);
  cuda::upload(call, address(view_of(both)), values.data(), std::ssize(values) * itemsize(DType::int64));
  return both;
}

}  // namespace

std::int64_t scratch_bytes(const Shape& data, DType dtype, std::int64_t max_label_length, bool on_gpu,
                           bool has_gradient, int threads) {
  const Sizes sizes(data, max_label_length);
  const std::int64_t uploads =
      on_gpu ? std::int64_t{sizeof(std::int64_t)} * sizes.samples * (max_label_length + 2) : 0;
  return workspace_for(sizes, has_gradient ? Mode::fused : Mode::loss_only, dtype, on_gpu, threads) + uploads +
         4 * Arena::kOverhead;
}

SavedArray saved_array(const Shape& data, DType dtype, std::int64_t max_label_length) {
  const auto fits = [](std::int64_t extent) { return extent >= 0 && extent <= kMostExtent; };
  if (data.size() != 3 || !std::ranges::all_of(data, fits) || !fits(max_label_length)) {
    // The op words the error.
    query(kLoss, {placeholder(data, cpu(), dtype),
                  placeholder({data.size() > 1 ? data[1] : 1, max_label_length}, cpu(), DType::int64)});
  }
  return {Saved<float>::shape(Sizes(data, max_label_length)), saved_dtype(dtype)};
}

void forward_into(Arrays inputs, const Attributes& options, Arrays outputs) {
  const OpDef& op = outputs.size() == 1 ? kLoss : is_floating(outputs[1].dtype()) ? kLossAndGrad : kLossAndSaved;
  const NDArray lengths = upload_lengths(inputs);
  if (!lengths.defined()) {
    call_op_all(op, inputs, options, outputs);
    return;
  }
  const std::int64_t samples = lengths.shape()[1];
  call_op_all(op,
              {inputs[kData], inputs[kLabels], make_view(lengths, {samples}, {1}),
               make_view(lengths, {samples}, {1}, samples)},
              options, outputs);
}

void backward_into(Arrays inputs, const Attributes& options, const NDArray& grad) {
  call_op(kBackward, inputs, options, grad);
}

}  // namespace detail::ctc

namespace detail {
OpList ctc_ops() { return {&ctc::kLoss, &ctc::kLossAndGrad, &ctc::kPosteriors}; }
}  // namespace detail

NDArray ctc_loss(const NDArray& data, const NDArray& labels, const CtcOptions& options) {
  return detail::ctc::call_with_labels(detail::ctc::kLoss, data, labels, options)[0];
}

CtcResult ctc_loss_and_grad(const NDArray& data, const NDArray& labels, const CtcOptions& options) {
  const std::vector<NDArray> results =
      detail::ctc::call_with_labels(detail::ctc::kLossAndGrad, data, labels, options);
  return {results[0], results[1]};
}

NDArray ctc_posteriors(const NDArray& data, const NDArray& labels, const CtcOptions& options) {
  return detail::ctc::call_with_labels(detail::ctc::kPosteriors, data, labels, options)[0];
}

}  // namespace ndrt
