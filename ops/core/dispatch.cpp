// Takes a call from its arguments to a kernel: checks, inference, staging, the launch and the recording.

#include "ops/core/dispatch.h"

#include <algorithm>

#include "ops/internal/contexts.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/copy.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"
#include "runtime/internal/settings.h"

namespace ndrt {
namespace detail {
namespace {

/// An error with the name of the op that the user called, not that of an inner op.
class OpError : public Error {
 public:
  OpError(const OpDef& op, ErrorKind kind, std::string_view cause)
      : Error(kind, fmt::format("{}: {}", op.name_in_errors(), cause)),
        cause_offset_(std::string_view(op.name_in_errors()).size() + 2) {}

  std::string_view cause() const { return what() + cause_offset_; }

 private:
  std::size_t cause_offset_;
};

[[noreturn]] void rethrow_with_name(const OpDef& op) {
  try {
    throw;
  } catch (const ReportedError&) {
    throw;
  } catch (const OpError& error) {
    throw OpError(op, error.kind(), error.cause());
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::device_fault) throw;
    throw OpError(op, error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    throw OpError(op, ErrorKind::out_of_memory, "the host is out of memory");
  }
}

void throw_report(const KernelStatus& status) {
  if (status.is_ready()) throw ReportedError(error_of(status));
}

}  // namespace

inline Dispatch::Dispatch(const OpDef& op, ArraySpan inputs, OptionsRef options, ArraySpan out)
    : range_(op.name), op_(op), inputs_(inputs), options_(options.address), out_(out) {
  check_inputs();
  if (options_ == nullptr && op.options.create != nullptr) {
    default_options_ = op.options.create(nullptr);
    options_ = default_options_.get();
  } else if (options_ != nullptr && options.type != op.options.type) {
    OpCall::check_options_type(op, *options.type);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    is_plain_ &= inputs[i].defined();
    if (!inputs[i].defined()) continue;
    const InputDef& def = input_def(op, i);
    const ArrayImpl& input = ArrayImpl::of(inputs[i]);
    has_history_ |= input.autograd != nullptr;
    is_dry_ |= input.view.is_placeholder();
    mutates_ |= is_written(def);
    is_plain_ = is_plain_ && !def.dense && !def.index && !input.view.is_number() &&
                input.storage->context == storage_of(inputs[0]).context;
  }
  for (const NDArray& destination : out_) is_dry_ |= view_of(destination).is_placeholder();
  recorded_ = has_history_ && !is_dry_ && should_record(op, inputs);
  for (const NDArray& destination : out_) check_destination(destination);
  for (std::size_t i = 0; mutates_ && i < inputs.size(); ++i) {
    if (is_mutated(i)) input_def(op, i).state ? check_writable(inputs[i]) : check_destination(inputs[i]);
  }
}

inline void Dispatch::run_kernel(Outputs& outputs) {
  KernelStatus host_status;
  const Context context = is_plain_ ? storage_of(inputs_[0]).context : find_context();
  Inference inference(op_, options_, inputs_, context, &host_status, recorded_);
  infer(inference, host_status);

  const DeviceCall device(inference.context());
  if (op_.random) device.refuse_in_capture("draw random numbers, which each launch would repeat,");
  const std::span declared = inference.outputs();
  outputs.reserve(declared.size());
  for (std::size_t i = 0; i < declared.size(); ++i) {
    outputs.push_back(is_written_directly(i, declared[i])
                          ? out_[i]
                          : ArrayImpl::allocate(device, declared[i].shape, declared[i].written_as));
  }
  if (may_need_staging(inference)) stage_inputs(inference, outputs);
  launch(device, inference, outputs, host_status);
  deliver(inference, outputs);
  if (recorded_) record(op_, inputs_, options_, {outputs.begin(), outputs.size()}, inference.visible_outputs_);
  outputs.keep_first(inference.visible_outputs_);
  if (has_history_ && !recorded_ && out_.empty()) record_blocked(op_, inputs_, {outputs.begin(), outputs.size()});
}

void Dispatch::infer(Inference& inference, const KernelStatus& host_status) const {
  if (op_.infer == nullptr) fail(ErrorKind::value, "the record needs either `infer` and a kernel, or `forward`");
  op_.infer(inference);
  throw_report(host_status);
  const Context context = inference.context();
  if ((context.is_gpu() ? op_.gpu : op_.cpu) == nullptr) {
    fail(ErrorKind::device, "there is no kernel for {}; move the inputs with as_in_context", context);
  }
  if (!out_.empty()) check_out_count(inference.visible_outputs_);
  for (std::size_t i = 0; i < out_.size(); ++i) {
    check_out(out_[i], inference.outputs()[i].shape, inference.outputs()[i].dtype, context);
  }
}

inline void Dispatch::check_inputs() const {
  const auto& defs = op_.inputs;
  if (inputs_.size() > defs.size() && (defs.empty() || !defs.back().variadic)) {
    fail(ErrorKind::value, "expected at most {} inputs, got {}", defs.size(), inputs_.size());
  }
  for (std::size_t i = 0; i < std::max(inputs_.size(), defs.size()); ++i) {
    if (!input_def(op_, i).optional && (i >= inputs_.size() || !inputs_[i].defined())) {
      fail(ErrorKind::value, "input '{}' is missing or undefined", input_def(op_, i).name);
    }
  }
}

inline void Dispatch::check_destination(const NDArray& destination) const {
  check_writable(destination);
  check_write_while_recording(destination, recorded_);
}

void Dispatch::check_out_count(std::size_t outputs) const {
  if (out_.size() != outputs) fail(ErrorKind::value, "expected {} arrays in `out`, got {}", outputs, out_.size());
}

void Dispatch::check_out(const NDArray& out, const Shape& shape, DType dtype, Context context) {
  if (out.shape() != shape || !can_mix(out.context(), context)) {
    fail(ErrorKind::value, "the result has shape {} on {}, but the array to write it to has shape {} on {}", shape,
         context, out.shape(), out.context());
  }
  if (!can_store(dtype, out.dtype())) {
    fail(ErrorKind::type, "the result is {}, which the {} array to write it to cannot hold", dtype, out.dtype());
  }
}

Context Dispatch::find_context() const {
  std::optional<Context> found;
  std::size_t found_at = 0;
  std::optional<Context> of_indices;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i].defined()) continue;
    const InputDef& def = input_def(op_, i);
    const ArrayImpl& input = ArrayImpl::of(inputs_[i]);
    const Context context = input.storage->context;
    if (def.number && input.view.is_number()) continue;
    if (def.index && !context.is_gpu()) {
      of_indices = of_indices.value_or(context);
    } else if (!found) {
      found = context;
      found_at = i;
    } else if (!can_mix(*found, context)) {
      fail(ErrorKind::value, "'{}' is on {} but '{}' is on {}; move one with as_in_context",
           input_def(op_, found_at).name, *found, def.name, context);
    }
  }
  if (found) return *found;
  if (!out_.empty()) return out_[0].context();
  return of_indices ? *of_indices : Context::current();
}

inline bool Dispatch::is_written_directly(std::size_t i, const Inference::Output& declared) const {
  if (i >= out_.size() || out_[i].dtype() != declared.written_as) return false;
  for (std::size_t earlier = 0; earlier < i; ++earlier) {
    if (may_overlap(view_of(out_[earlier]), view_of(out_[i]))) return false;
  }
  return !op_.dense_outputs || out_[i].is_dense();
}

inline bool Dispatch::is_overwritten(std::size_t i, const ArrayView& input, const Outputs& outputs) const {
  const auto clashes = [&](const NDArray& written) {
    return may_overlap(input, view_of(written)) && !(op_.in_place && same_elements(input, view_of(written)));
  };
  for (std::size_t k = 0; mutates_ && k < inputs_.size(); ++k) {
    if (k != i && is_mutated(k) && clashes(inputs_[k])) return true;
  }
  return std::any_of(outputs.begin(), outputs.begin() + out_.size(), clashes);
}

void Dispatch::stage(std::size_t i, NDArray replacement) {
  if (staged_.empty()) staged_.assign(inputs_.begin(), inputs_.end());
  staged_[i] = std::move(replacement);
}

inline bool Dispatch::may_need_staging(const Inference& inference) const {
  return !is_plain_ || mutates_ || !out_.empty() || !inference.conversions_.empty() ||
         !inference.dense_inputs_.empty() || inference.context() != storage_of(inputs_[0]).context;
}

void Dispatch::stage_inputs(const Inference& inference, const Outputs& outputs) {
  for (const auto& [i, dtype] : inference.conversions_) stage(i, inputs_[i].detach().astype(dtype));
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i].defined()) continue;
    const InputDef& def = input_def(op_, i);
    const ArrayImpl& input = ArrayImpl::of(kernel_input(i));
    if (def.number && input.view.is_number()) continue;
    const bool must_be_dense = def.dense || std::ranges::count(inference.dense_inputs_, i) != 0;
    if (!can_mix(input.storage->context, inference.context())) {
      stage(i, kernel_input(i).detach().copyto(inference.context()));
    } else if ((must_be_dense && !input.view.is_dense()) ||
               (!is_written(def) && is_overwritten(i, input.view, outputs))) {
      stage(i, dense_copy(kernel_input(i)));
    }
  }
}

inline void Dispatch::launch(const DeviceCall& device, const Inference& inference, const Outputs& outputs,
                             KernelStatus& host_status) const {
  KernelCall call(op_, options_, staged_.empty() ? inputs_ : staged_, device.context(), &host_status);
  call.outputs_ = {outputs.begin(), outputs.size()};
  call.plan_ = inference.plan_;
  std::shared_ptr<Storage> workspace;
  if (inference.workspace_bytes_ > 0) {
    workspace = allocate(device, inference.workspace_bytes_);
    call.workspace_ = {workspace->data, static_cast<std::size_t>(workspace->bytes)};
  }
  const auto will_write = [&](const NDArray& array) {
    device.writes(storage_of(array));
    ++storage_of(array).version;
  };
  for (std::size_t i = 0; i < out_.size(); ++i) will_write(outputs[i]);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (mutates_ && is_mutated(i)) {
      will_write(kernel_input(i));
    } else if (device.on_gpu() && inputs_[i].defined()) {
      device.reads(storage_of(kernel_input(i)));
    }
  }

  const bool debug = settings().debug && device.capture() == nullptr;
  if (device.on_gpu()) {
    if (debug) cuda::synchronize(device);  // Whatever crashes now is not this op's doing.
    launch_on_gpu(device, call);
    if (debug) cuda::synchronize(device, op_.name_in_errors());
  } else {
    op_.cpu(call);
  }
  if (debug) check_guards(device, call, workspace.get());
  throw_report(host_status);
}

inline void Dispatch::launch_on_gpu(const DeviceCall& device, KernelCall& call) const {
  Lineage lineage(device, op_.on_bad_value);
  const bool keeps_mutated = op_.on_bad_value == OnBadValue::changes_nothing;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const InputDef& def = input_def(op_, i);
    if (!inputs_[i].defined() || def.replaced || (is_written(def) && keeps_mutated)) continue;
    lineage.read(storage_of(kernel_input(i)), view_of(kernel_input(i)));
  }
  call.lineage_ = &lineage;
  call.stream_ = device.stream_for_kernels();
  cuda::note_launch(op_.name_in_errors());
  op_.gpu(call);
  call.lineage_ = nullptr;
  for (const NDArray& output : call.outputs_) lineage.write(storage_of(output), view_of(output));
  for (std::size_t i = 0; mutates_ && i < inputs_.size(); ++i) {
    if (is_mutated(i)) lineage.write(storage_of(kernel_input(i)), view_of(kernel_input(i)), !keeps_mutated);
  }
}

inline void Dispatch::check_guards(const DeviceCall& device, const KernelCall& call, const Storage* workspace) {
  const auto check = [&](const Storage& storage, const std::string& role) {
    if (!guards_are_intact(device, storage)) fail(ErrorKind::state, "the kernel wrote outside {}", role);
  };
  for (std::size_t i = 0; i < call.num_outputs(); ++i)
    check(storage_of(call.outputs_[i]), fmt::format("output {}", i));
  for (std::size_t i = 0; i < call.num_inputs(); ++i) {
    if (call.has_input(i)) check(storage_of(call.inputs_[i]), fmt::format("input {}", i));
  }
  if (workspace != nullptr) check(*workspace, "its workspace");
}

inline void Dispatch::deliver(const Inference& inference, Outputs& outputs) const {
  const auto write_back = [](const NDArray& written, const NDArray& destination) {
    if (&ArrayImpl::of(written) != &ArrayImpl::of(destination)) written.copyto(destination);
  };
  for (std::size_t i = 0; i < staged_.size(); ++i) {
    if (!is_mutated(i)) continue;
    const Unrecorded state_may_be_written;
    write_back(staged_[i], inputs_[i]);
  }
  for (std::size_t i = 0; i < inference.visible_outputs_; ++i) {
    const Inference::Output& declared = inference.outputs()[i];
    // A float that overflows its own dtype is infinite, as if it had been computed in it.
    if (declared.written_as != declared.dtype && (i >= out_.size() || out_[i].dtype() == declared.dtype)) {
      outputs[i] = is_floating(declared.dtype) ? outputs[i].astype(declared.dtype)
                                               : checked_cast(outputs[i], declared.dtype);
    }
    if (i < out_.size()) {
      write_back(outputs[i], out_[i]);
      outputs[i] = out_[i];
    }
  }
}

}  // namespace detail

NDArray call_op(const OpDef& op, Arrays inputs, detail::OptionsRef options, const NDArray& out) {
  return detail::call_op_on(op, inputs, options, out);
}

NDArray detail::call_op_on(const OpDef& op, ArraySpan inputs, OptionsRef options, const NDArray& out) try {
  const auto only = [](auto& results) {
    if (results.size() > 1) {
      detail::fail(ErrorKind::value, "there are {} outputs; use invoke_all or call_op_all", results.size());
    }
    return results.empty() ? NDArray() : std::move(results[0]);
  };
  detail::Dispatch dispatch(op, inputs, options, {&out, out.defined() ? 1U : 0U});
  if (!dispatch.runs_kernel()) {
    std::vector<NDArray> results = dispatch.run_without_kernel();
    return only(results);
  }
  detail::Outputs outputs;
  dispatch.run_kernel(outputs);
  return only(outputs);
} catch (...) {
  detail::rethrow_with_name(op);
}

std::vector<NDArray> call_op_all(const OpDef& op, Arrays inputs, detail::OptionsRef options, Arrays out) try {
  detail::Dispatch dispatch(op, inputs, options, out);
  if (!dispatch.runs_kernel()) return dispatch.run_without_kernel();
  detail::Outputs outputs;
  dispatch.run_kernel(outputs);
  return {outputs.begin(), outputs.end()};
} catch (...) {
  detail::rethrow_with_name(op);
}

}  // namespace ndrt
