#include "ops/core/families.h"
#include "ops/core/promotion.h"
#include "ops/ctc/problem.h"

namespace ndrt::inline v1 {
namespace detail {
namespace ctc {
namespace {

// Rounding errors grow with the root of the number of frames. In float32 they reach 1e-5 near 20,000.
constexpr int kMostFramesInFloat32 = 5000;

void infer(Inference& call, Mode mode) {
  check_inputs(call);
  const Sizes sizes(call);
  const ArrayView& logits = call.input(kLogits);
  const DType dtype = sizes.frames > kMostFramesInFloat32 ? DType::float64 : widened(logits.dtype());
  call.convert(kLogits, dtype);
  call.output({sizes.samples}, widened(logits.dtype()), dtype);
  if (mode == Mode::fused) call.output(logits.shape(), logits.dtype(), dtype);
  if (mode == Mode::recorded) visit_real(dtype, [&]<class Real>(Real) { Saved<Real>::declare(call, sizes); });
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return call.workspace(gpu_workspace(sizes, mode, dtype));
#endif
  call.workspace(cpu_workspace(sizes, mode, dtype));
}

template <void (*Forward)(const KernelCall&, Mode)>
void loss_kernel(const KernelCall& call) {
  Forward(call, call.num_outputs() > 1 ? Mode::recorded : Mode::loss_only);
}

template <void (*Forward)(const KernelCall&, Mode)>
void fused_kernel(const KernelCall& call) {
  Forward(call, Mode::fused);
}

void infer_backward(Inference& call) {
  const DType dtype = call.input(2).dtype();
  call.convert(0, dtype);
  call.convert(1, dtype);
  call.output(call.input(0).shape(), call.input(0).dtype(), dtype);
}

constexpr OpDef kBackward = {
    .name = "ctc_loss backward",
    .inputs = {{.name = "data"}, {.name = "loss_grad"}, {.name = "saved", .variadic = true, .dense = true}},
    .infer = infer_backward,
    .cpu = backward_on_cpu,
    .gpu = NDRT_IF_CUDA(backward_on_gpu),
};

void loss_gradient(Backward& call) {
  std::vector<NDArray> inputs = {call.input(kLogits), call.output_grad()};
  for (std::size_t i = 0; i < Saved<float>::kCount; ++i) inputs.push_back(call.output(1 + i));
  call.set_grad(kLogits, call_op(kBackward, inputs));
}

constexpr OpDef with_schema(OpDef op) {
  op.inputs = {{.name = "data", .saved = true},
               {.name = "label", .index = true},
               {.name = "data_lengths", .optional = true, .index = true},
               {.name = "label_lengths", .optional = true, .index = true}};
  op.options = describe_options<Attributes>(
      field<&Attributes::use_data_lengths>("use_data_lengths",
                                           "If set, it must say whether data_lengths is given."),
      field<&Attributes::use_label_lengths>("use_label_lengths",
                                            "If set, it must say whether label_lengths is given."),
      field<&Attributes::blank_label>(
          "blank_label", "The blank's class. Labels are padded with 0 for first, -1 for last.", {"first", "last"}));
  return op;
}

constexpr OpDef kLoss = with_schema({
    .name = "ctc_loss",
    .aliases = {"CTCLoss", "_contrib_ctc_loss", "_contrib_CTCLoss"},
    .doc = "The CTC loss of each sample, from logits (frames, samples, classes) and labels (samples, length).",
    .infer = [](Inference& call) { infer(call, call.is_recorded() ? Mode::recorded : Mode::loss_only); },
    .cpu = loss_kernel<forward_on_cpu>,
    .gpu = NDRT_IF_CUDA(loss_kernel<forward_on_gpu>),
    .gradient = loss_gradient,
});

constexpr OpDef kLossAndGrad = with_schema({
    .name = "ctc_loss_and_grad",
    .doc = "ctc_loss, and the gradient of its sum for the logits, in one call and without autograd.",
    .infer = [](Inference& call) { infer(call, Mode::fused); },
    .cpu = fused_kernel<forward_on_cpu>,
    .gpu = NDRT_IF_CUDA(fused_kernel<forward_on_gpu>),
    .several_outputs = true,
});

Attributes attributes_of(const CtcOptions& options) {
  return {options.blank_label, options.use_data_lengths, options.use_label_lengths};
}

}  // namespace
}  // namespace ctc

OpList ctc_ops() { return {&ctc::kLoss, &ctc::kLossAndGrad}; }

}  // namespace detail

NDArray ctc_loss(const NDArray& logits, const NDArray& labels, const CtcOptions& options) {
  return call_op(detail::ctc::kLoss, {logits, labels, options.data_lengths, options.label_lengths},
                 detail::ctc::attributes_of(options));
}

CtcResult ctc_loss_and_grad(const NDArray& logits, const NDArray& labels, const CtcOptions& options) {
  const std::vector<NDArray> results =
      call_op_all(detail::ctc::kLossAndGrad, {logits, labels, options.data_lengths, options.label_lengths},
                  detail::ctc::attributes_of(options));
  return {results[0], results[1]};
}

}  // namespace ndrt::inline v1
