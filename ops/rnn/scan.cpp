// The records of the scan and of its gradient. `recurrent` has checked the shapes.

#include "ops/rnn/scan.h"

#include <ndrt/ops/joining.h>
#include <ndrt/ops/matmul.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/views.h>

#include "ops/copy/cast.h"
#include "ops/core/families.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::detail::rnn {
namespace {

template <bool IsForward>
void infer(Inference& call) {
  const auto& options = call.options<ScanOptions>();
  const Shape& weights = call.input(kWeights).shape();
  const DType dtype = call.input(kWeights).dtype();
  const std::int64_t directions = weights[0];
  const std::int64_t units = weights[2];
  call.output({directions, options.samples, units}, dtype);
  call.output({directions, options.samples, units}, dtype);
  visit_cell<float>(options.mode, [&]<class Cell>(Cell) {
    if (IsForward) {
      call.output({options.rows, directions * units}, dtype);
      if (call.is_recorded()) call.saved_output({options.rows, directions, Cell::kSaved, units}, dtype);
    } else {
      for (int i = 0; i < (Cell::kSumsDiffer ? 2 : 1); ++i)
        call.output({options.rows, directions * weights[1]}, dtype);
    }
  });
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return call.workspace(gpu_workspace(IsForward, weights, options.samples, dtype));
#endif
  call.workspace(cpu_workspace(weights, options.samples, dtype));
}

template <void (*Kernel)(const KernelCall&)>
void with_zero_padding(const KernelCall& call) {
  if (Samples(call, call.options<ScanOptions>()).has_padding()) {
    for (std::size_t i = kEndCell + 1; i < call.num_outputs(); ++i) {
      copy_converted(call, call.output(i), view_of(Operand(0)));
    }
  }
  if (call.output(kEndState).size() > 0) Kernel(call);
}

constexpr OpDef with_inputs(OpDef op, const char* first, const char* second) {
  op.inputs = {kLengthsInput,
               kStartsInput,
               {.name = "parameters", .dense = true, .saved = true},
               {.name = "state", .optional = true, .dense = true},
               {.name = "state_cell", .optional = true, .dense = true},
               {.name = first, .dense = true},
               {.name = second, .dense = true}};
  op.options = describe_options<ScanOptions>();
  op.dense_outputs = true;
  return op;
}

constexpr OpDef kBackward = with_inputs({.name = "rnn_scan_backward",
                                         .infer = infer<false>,
                                         .cpu = with_zero_padding<backward_on_cpu>,
                                         .gpu = NDRT_IF_CUDA(with_zero_padding<backward_on_gpu>),
                                         .error_name = "rnn backward"},
                                        "output_grad", "saved");

void scan_gradient(Backward& call) {
  const auto given = [&](std::size_t i) { return call.has_input(i) ? call.input(i) : NDArray(); };
  const NDArray& weights = call.input(kWeights);
  const NDArray& saved = call.output(kToSave);
  const std::vector<NDArray> grads =
      call_op_all(kBackward,
                  {given(kLengths), given(kStarts), weights, call.output_grad(kEndState),
                   call.output_grad(kEndCell), call.output_grad(kOutput), saved},
                  call.options<ScanOptions>());
  const NDArray& of_input = grads[kInputSumGrads];
  const NDArray& of_state = grads.back();
  if (call.needs_grad(kState)) call.set_grad(kState, grads[kEndState]);
  if (call.needs_grad(kCell)) call.set_grad(kCell, grads[kEndCell]);
  if (call.needs_grad(kProjected)) call.set_grad(kProjected, of_input);
  if (call.needs_grad(kWeights)) {
    const NDArray by_direction =
        reshape_exactly(of_state, {saved.shape()[0], weights.shape()[0], weights.shape()[1]});
    const NDArray earlier_h = saved[{Slice{}, Slice{}, 0}];
    // cuBLAS splits a long sum among the multiprocessors only for a product that is not batched.
    std::vector<NDArray> products;
    for (std::int64_t direction = 0; direction < weights.shape()[0]; ++direction) {
      products.push_back(matmul(transpose(by_direction[{Slice{}, direction}]), earlier_h[{Slice{}, direction}]));
    }
    call.set_grad(kWeights, stack(products));
  }
  if (call.needs_grad(kBiases)) {
    const NDArray first = sum(of_input, 0);
    call.set_grad(kBiases, concat({first, &of_state == &of_input ? first : sum(of_state, 0)}, 0));
  }
}

constexpr OpDef kScan = with_inputs({.name = "rnn_scan",
                                     .infer = infer<true>,
                                     .cpu = with_zero_padding<forward_on_cpu>,
                                     .gpu = NDRT_IF_CUDA(with_zero_padding<forward_on_gpu>),
                                     .gradient = scan_gradient,
                                     .error_name = "rnn"},
                                    "data", "biases");

}  // namespace

RecurrentResult scan(const Batch& batch, RNNMode mode, const ScanInputs& inputs) {
  const std::vector<NDArray> results = call_op_all(kScan,
                                                   {batch.lengths, batch.starts, inputs.weights, inputs.state,
                                                    inputs.state_cell, inputs.projected, inputs.biases},
                                                   ScanOptions{batch, mode});
  return {results[kOutput], results[kEndState], results[kEndCell]};
}

}  // namespace ndrt::detail::rnn
