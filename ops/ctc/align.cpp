#include "ops/ctc/align.h"

#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail::ctc {
namespace {

void check_wildcard(const Inference& call) {
  const auto& options = call.options<Attributes>();
  if (!options.wildcard) return;
  check_data(call);
  const std::int64_t classes = call.input(kData).shape()[2];
  if (*options.wildcard < 0 || *options.wildcard > classes) {
    fail(ErrorKind::value, "expected a wildcard from 0 to {}, the number of classes; got {}", classes,
         *options.wildcard);
  }
  if (*options.wildcard == options.blank_among(classes))
    fail(ErrorKind::value, "the wildcard {} is the blank", *options.wildcard);
}

void infer_alignment(Inference& call) {
  check_wildcard(call);
  infer_targets(call);
  const Sizes sizes(call);
  const DType real = widened(call.input(kData).dtype());
  call.output({sizes.samples, sizes.frames}, DType::int64);
  call.output({sizes.samples, sizes.frames}, real);
  call.output({sizes.samples, sizes.max_length, 2}, DType::int64);
  call.output({sizes.samples, sizes.max_length}, real);
  call.output({sizes.samples}, real);
  const SweepRule rule = call.context().is_gpu() ? kGpuSweeps : kCpuSweeps;
  call.workspace(
      visit_real(real, [&]<class Real>(Real) { return Workspace::bytes_for<AlignBuffers<Real>>(sizes, rule); }));
}

constexpr OpDef kAlign = with_labels(
    {
        .name = "ctc_align",
        .doc = "The likeliest path that spells each label. It gives each frame's class and log-probability, each "
               "label's span of frames and mean probability, and the path's log-probability.",
        .infer = infer_alignment,
        .cpu = align_on_cpu,
        .gpu = NDRT_IF_CUDA(align_on_gpu),
        .constant = true,
        .dense_outputs = true,
        .several_outputs = true,
    },
    field<&Attributes::wildcard>(
        "wildcard", "A label that matches any frames, with probability 1. It may be the number of classes."));

}  // namespace
}  // namespace detail::ctc

namespace detail {
OpList ctc_align_ops() { return {&ctc::kAlign}; }
}  // namespace detail

CtcAlignment ctc_align(const NDArray& data, const NDArray& labels, const CtcOptions& options,
                       std::optional<std::int64_t> wildcard) {
  auto attributes = detail::ctc::Attributes::of(options);
  attributes.wildcard = wildcard;
  const std::vector<NDArray> results =
      call_op_all(detail::ctc::kAlign, {data, labels, options.data_lengths, options.label_lengths}, attributes);
  return {results[0], results[1], results[2], results[3], results[4]};
}

}  // namespace ndrt
