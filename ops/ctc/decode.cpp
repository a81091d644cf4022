#include "ops/ctc/decode.h"

#include <ndrt/ops/reduce.h>

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"

namespace ndrt {
namespace detail::ctc {
namespace {

void infer_collapse(Inference& call) {
  const Shape& shape = call.input(kData).shape();
  check_data(call);
  check_lengths(call, kLengthsToCollapse, "data_lengths", call.options<Attributes>().use_data_lengths);
  if (call.has_input(kLengthsToCollapse) && call.is_on_host(kLengthsToCollapse)) {
    const Lengths frames = Lengths::of_data(call, kLengthsToCollapse);
    for (int sample = 0; sample < shape[1]; ++sample) frames.check(sample);
  }
  call.output({shape[1], shape[0]}, DType::int64);
  call.output({shape[1]}, DType::int64);
}

constexpr OpDef kCollapse = {
    .name = "ctc_collapse",
    .inputs = {{.name = "data"}, {.name = "best", .optional = true}, kDataLengthsInput},
    .options = describe_options<Attributes>(),
    .infer = infer_collapse,
    .cpu = run_collapse<OnCpu>,
    .gpu = NDRT_IF_CUDA(run_collapse_on_gpu),
    .error_name = "ctc_greedy_decode",
};

std::vector<NDArray> decode(const NDArray& data, const NDArray& lengths, const Attributes& options) {
  // For any other shape, inference has the better message.
  const NDArray best = data.ndim() == 3 && data.shape()[2] > 0 ? argmax(data, 2) : NDArray();
  return call_op_all(kCollapse, {data, best, lengths}, options);
}

constexpr OpDef kDecode = composite<decode>({
    .name = "ctc_greedy_decode",
    .doc = "The likeliest class of each frame, with repeats and blanks dropped. It gives padded labels and their "
           "lengths.",
    .inputs = {{.name = "data"}, kDataLengthsInput},
    .options = describe_options<Attributes>(kBlankLabelField, kBlankField),
    .constant = true,
    .several_outputs = true,
});

}  // namespace
}  // namespace detail::ctc

namespace detail {
OpList ctc_decode_ops() { return {&ctc::kDecode}; }
}  // namespace detail

CtcDecoding ctc_greedy_decode(const NDArray& data, const CtcOptions& options) {
  const std::vector<NDArray> results =
      call_op_all(detail::ctc::kDecode, {data, options.data_lengths}, detail::ctc::Attributes::of(options));
  return {results[0], results[1]};
}

}  // namespace ndrt
