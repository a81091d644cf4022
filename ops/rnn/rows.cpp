#include "ops/rnn/rows.h"

#include <ndrt/runtime/from_host.h>

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"
#include "ops/indexing/length_checks.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail::rnn {
namespace {

void infer_rows(Inference& call) {
  const auto& options = call.options<RowOptions>();
  const std::int64_t width = call.input(2).shape().back();
  call.output(options.to_rows ? Shape{options.rows, width} : Shape{options.steps, options.samples, width},
              call.input(2).dtype());
}

void rows_gradient(Backward& call);

constexpr OpDef kRows = {
    .name = "rnn_rows",
    .inputs = {kLengthsInput, kStartsInput, {.name = "data", .dense = true}},
    .options = describe_options<RowOptions>(),
    .infer = infer_rows,
    .cpu = move_rows<OnCpu>,
    .gpu = NDRT_IF_CUDA(move_rows_on_gpu),
    .gradient = rows_gradient,
    .dense_outputs = true,
    .error_name = "rnn",
};

void rows_gradient(Backward& call) {
  RowOptions options = call.options<RowOptions>();
  options.to_rows = !options.to_rows;
  const NDArray starts = call.has_input(kStarts) ? call.input(kStarts) : NDArray();
  call.set_grad(2, call_op(kRows, {call.input(kLengths), starts, call.output_grad()}, options));
}

}  // namespace

Batch Batch::of(const NDArray& data, const NDArray& lengths) {
  const std::int64_t steps = data.shape()[0];
  const std::int64_t samples = data.shape()[1];
  const BatchSize padded{steps, samples, steps * samples};
  if (!lengths.defined()) return {padded};
  check_a_length_for_each(view_of(lengths), samples);
  if (lengths.context().is_gpu() || is_placeholder(lengths)) return {padded, lengths};

  const IndexReader reader(view_of(lengths));
  std::vector<std::int64_t> table(2 * samples);
  std::int64_t rows = 0;
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    const IndexValue length = reader[sample * lengths.strides()[0]];
    if (!length.is_within(0, steps + 1)) {
      fail(
          ErrorKind::value, "{}",
          fmt::format(fmt::runtime(kBadLength),
                      length.is_whole ? fmt::to_string(length.whole) : fmt::to_string(length.real), sample, steps));
    }
    table[sample] = length.whole;
    table[samples + sample] = rows;
    rows += length.whole;
  }
  if (rows == padded.rows) return {padded};
  const NDArray uploaded = array(table, {2, samples}, data.context());
  return {{steps, samples, rows}, uploaded[0], uploaded[1]};
}

NDArray Batch::to_rows(const NDArray& data) const {
  if (!lengths.defined()) return reshape_exactly(data, {rows, data.shape()[2]});
  return call_op(kRows, {lengths, starts, data}, RowOptions{*this, true});
}

NDArray Batch::from_rows(const NDArray& matrix) const {
  if (!starts.defined()) return reshape_exactly(matrix, {steps, samples, matrix.shape()[1]});
  return call_op(kRows, {lengths, starts, matrix}, RowOptions{*this, false});
}

}  // namespace ndrt::detail::rnn
