#include "ops/ctc/paddings.h"

#include "ops/core/families.h"
#include "ops/internal/ctc/embedded.h"
#include "runtime/internal/arena.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail::ctc {
namespace {

void infer_paddings(Inference& call) {
  const Shape& frames = call.input(0).shape();
  call.output({frames[0]}, DType::int32);
  call.output({frames[0]}, DType::int32);
  call.output(frames, DType::int32);
}

/// On the CPU a report ends the call, so a bad entry needs no length.
void read_paddings_on_cpu(const KernelCall& call) {
  const Paddings paddings(call);
  for (int sample = 0; sample < paddings.samples; ++sample) {
    int frames = 0;
    for (int frame = 0; frame < paddings.frames.extent(); ++frame) {
      const bool is_kept = paddings.frames.read(sample, frame) == Padding::Entry::kept;
      paddings.place(sample, frame, is_kept, frames);
      frames += is_kept ? 1 : 0;
    }
    int length = 0;
    for (int position = 0; position < paddings.labels.extent(); ++position)
      length += paddings.labels.read(sample, position) == Padding::Entry::kept ? 1 : 0;
    paddings.data_lengths[sample] = frames;
    paddings.label_lengths[sample] = length;
  }
}

constexpr OpDef kReadPaddings = {
    .name = "ctc_read_paddings",
    .inputs = {{.name = "logit_paddings", .dense = true}, {.name = "label_paddings", .dense = true}},
    .infer = infer_paddings,
    .cpu = read_paddings_on_cpu,
    .gpu = NDRT_IF_CUDA(read_paddings_on_gpu),
    .constant = true,
    .error_name = "ctc_loss",
};

}  // namespace

Paddings::Paddings(const KernelCall& call)
    : samples(static_cast<int>(call.input(0).shape()[0])),
      frames(call.input(0), call.reporter(ErrorKind::value,
                                          "logit_paddings holds {} for sample {}, at frame {}; expected 0 or 1")),
      labels(
          call.input(1),
          call.reporter(ErrorKind::value, "label_paddings holds {} for sample {}, at position {}; expected 0 or 1"),
          call.reporter(ErrorKind::value,
                        "sample {} has a label after its padding, at position {}; pad labels on the right")),
      data_lengths(call.output(0).data<int>()),
      label_lengths(call.output(1).data<int>()),
      frame_order(call.output(2).data<int>()) {}

std::int64_t padded_scratch_bytes(const Shape& data, DType dtype, std::int64_t max_label_length, bool on_gpu,
                                  bool has_gradient, int threads) {
  saved_array(data, dtype, max_label_length);  // It refuses sizes that would overflow.
  return scratch_bytes(data, dtype, max_label_length, on_gpu, has_gradient, threads) +
         itemsize(DType::int32) * data[1] * (data[0] + 2) + 3 * Arena::kOverhead;
}

void forward_padded_into(Arrays inputs, Attributes options, Arrays outputs) {
  const Shape& data = inputs[kData].shape();
  const Shape& labels = inputs[kLabels].shape();
  if (data.size() != 3 || labels.size() != 2 || labels[0] != data[1] ||
      inputs[kDataLengths].shape() != Shape{data[1], data[0]} || inputs[kLabelLengths].shape() != labels) {
    fail(ErrorKind::value, "ctc_loss: the paddings do not fit data of shape {} and labels of shape {}", data,
         labels);
  }
  const std::vector<NDArray> read = call_op_all(kReadPaddings, {inputs[kDataLengths], inputs[kLabelLengths]});
  options.frame_order = view_of(read[2]).data<int>();
  forward_into({inputs[kData], inputs[kLabels], read[0], read[1]}, options, outputs);
}

}  // namespace ndrt::detail::ctc
