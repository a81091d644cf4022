// Takes a call from its arguments to a kernel: checks, inference, staging, the launch and the recording.

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/op.h>

#if NDRT_WITH_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

#include <algorithm>

#include "ops/internal/promotion.h"
#include "ops/internal/tape.h"
#include "ops/internal/tracer.h"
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

/// Shows an op in a profiler. With none attached it costs a few nanoseconds.
struct ProfilerRange {
#if NDRT_WITH_CUDA
  explicit ProfilerRange(const char* name) { nvtxRangePushA(name); }
  ~ProfilerRange() { nvtxRangePop(); }
#else
  explicit ProfilerRange(const char*) {}
#endif
};

/// A kernel's outputs. Making and destroying handles that go unused would be a twentieth of a small op.
class Outputs {
 public:
  Outputs() : arrays_(room) {}
  ~Outputs() {
    keep_first(0);
    if (arrays_ != room) ::operator delete(arrays_);
  }
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const NDArray* begin() const { return arrays_; }
  const NDArray* end() const { return arrays_ + size_; }
  NDArray& operator[](std::size_t i) { return arrays_[i]; }
  const NDArray& operator[](std::size_t i) const { return arrays_[i]; }

  /// Call it once, before the first output is added.
  void reserve(std::size_t count) {
    if (count > kInlineOutputs) arrays_ = static_cast<NDArray*>(::operator new(count * sizeof(NDArray)));
  }
  void push_back(NDArray array) { std::construct_at(arrays_ + size_++, std::move(array)); }
  void keep_first(std::size_t count) {
    while (size_ > count) std::destroy_at(arrays_ + --size_);
  }

 private:
  std::size_t size_ = 0;
  NDArray* arrays_;
  union {
    NDArray room[kInlineOutputs];
  };
};

class Unrecorded : autograd::Scope {
 public:
  Unrecorded() : Scope(false, autograd::is_training()) {}
};

/// Outside a PlaceholderScope, the caller believes that a write has happened. A trace learns of it by the version.
void skip_write(const NDArray& destination) {
  if (!is_placeholder(destination)) throw_no_values();
  ++storage_of(destination).version;
}

}  // namespace

void refuse_while_tracing(const char* action) {
  if (run_mode().tracer != nullptr)
    fail(ErrorKind::state, "cannot {} while tracing: a graph holds only ops", action);
}

constexpr OpDef kSecondHandle = {
    .name = "second_handle",
    .inputs = {{.name = "data"}},
    .forward = [](const Forward& call) { return std::vector{call.input(0)}; },
    .gradient = pass_gradient,
    .error_name = "view",
};

class Dispatch {
 public:
  Dispatch(const OpDef& op, ArraySpan inputs, OptionsRef options, ArraySpan out)
      : range_(op.name), op_(op), inputs_(inputs), options_(options.address), out_(out) {
    check_inputs();
    if (options_ == nullptr && op.options.create != nullptr) {
      default_options_ = op.options.create(nullptr);
      options_ = default_options_.get();
    } else if (options_ != nullptr && options.type != op.options.type) {
      OpCall::check_options_type(op, *options.type);
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].defined()) continue;
      const ArrayImpl& input = ArrayImpl::of(inputs[i]);
      has_history_ |= input.autograd != nullptr;
      is_dry_ |= input.view.is_placeholder();
      mutates_ |= is_written(input_def(op, i));
    }
    for (const NDArray& destination : out_) is_dry_ |= view_of(destination).is_placeholder();
    recorded_ = has_history_ && !is_dry_ && should_record(op, inputs);
    for (const NDArray& destination : out_) check_destination(destination);
    for (std::size_t i = 0; mutates_ && i < inputs.size(); ++i) {
      if (is_mutated(i)) input_def(op, i).state ? check_writable(inputs[i]) : check_destination(inputs[i]);
    }
  }

  bool runs_kernel() const { return op_.forward == nullptr && !is_dry_; }

  std::vector<NDArray> run_without_kernel() { return is_dry_ ? run_dry() : run_forward(); }

  /// Runs an op that has kernels.
  void run_kernel(Outputs& outputs) {
    KernelStatus host_status;
    Inference inference(op_, options_, inputs_, find_context(), &host_status, recorded_);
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
    stage_inputs(inference, outputs);
    launch(device, inference, outputs, host_status);
    deliver(inference, outputs);
    if (recorded_) record(op_, inputs_, options_, {outputs.begin(), outputs.size()}, inference.visible_outputs_);
    outputs.keep_first(inference.visible_outputs_);
    if (has_history_ && !recorded_ && out_.empty()) record_blocked(op_, inputs_, {outputs.begin(), outputs.size()});
  }

 private:
  /// Checks the call and gives placeholders. A composite runs as usual, but its ops come here too.
  std::vector<NDArray> run_dry() {
    const RunMode mode = run_mode();
    if (mode.tracer != nullptr) return mode.tracer->call(op_, inputs_, options_, out_);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const InputDef& def = input_def(op_, i);
      if (!inputs_[i].defined()) continue;
      if (!def.parameter && !is_known(inputs_[i].shape())) {
        fail(ErrorKind::deferred, "the shape of input '{}' is not fully known, and this op cannot complete it",
             def.name);
      }
      if (def.mutated && !mode.gives_placeholders) skip_write(inputs_[i]);
    }
    if (!mode.gives_placeholders) std::ranges::for_each(out_, skip_write);
    const PlaceholderScope scope;
    if (op_.forward != nullptr) return run_forward();

    KernelStatus host_status;
    Inference inference(op_, options_, inputs_, find_context(), &host_status,
                        autograd::is_recording() && !op_.constant);
    infer(inference, host_status);
    std::vector<NDArray> results;
    for (const Inference::Output& declared : inference.outputs()) {
      checked_size(declared.shape);
      results.push_back(placeholder(declared.shape, inference.context(), declared.dtype));
    }
    note_kernel_needs(op_, ArraySpan(results).subspan(inference.visible_outputs_), inference.workspace_bytes_);
    results.resize(inference.visible_outputs_);
    std::ranges::copy(out_, results.begin());
    return results;
  }

  /// Runs an op that has `forward`.
  std::vector<NDArray> run_forward() {
    for (std::size_t i = 0; mutates_ && has_history_ && i < inputs_.size(); ++i) {
      if (is_mutated(i) && input_def(op_, i).state && history_of(inputs_[i])) stage(i, inputs_[i].detach());
    }
    const Forward call(op_, options_, staged_.empty() ? inputs_ : staged_);
    std::vector<NDArray> results;
    if (op_.gradient == nullptr && !op_.constant) {
      const std::uint64_t first_sequence = next_node_sequence();
      results = op_.forward(call);
      // Otherwise attach_grad on the result would change the input too.
      for (NDArray& result : results) {
        if (is_an_input(result)) result = call_op(kSecondHandle, {result});
      }
      record_composite(op_, inputs_, results, first_sequence);
    } else {
      const Unrecorded unrecorded;
      results = op_.forward(call);
      // The history goes on the handle, so an output must not be a handle that others hold.
      for (NDArray& result : results) {
        if (ArrayImpl::is_shared(result)) result = result.detach();
      }
    }
    if (recorded_ && op_.gradient != nullptr) record(op_, inputs_, options_, results, results.size());
    if (!recorded_ && (op_.gradient != nullptr || op_.constant)) record_blocked(op_, inputs_, results);
    if (out_.empty()) return results;
    check_out_count(results.size());
    for (std::size_t i = 0; i < out_.size(); ++i) {
      check_out(out_[i], results[i].shape(), results[i].dtype(), results[i].context());
      // A result may be a view of an input that an earlier write would change.
      const auto clashes = [&](const NDArray& out) { return may_overlap(view_of(results[i]), view_of(out)); };
      if (!is_dry_ && std::ranges::any_of(out_.first(i), clashes)) results[i] = results[i].copy();
    }
    for (std::size_t i = 0; i < out_.size(); ++i) results[i].copyto(out_[i]);
    return {out_.begin(), out_.end()};
  }

  void infer(Inference& inference, const KernelStatus& host_status) const {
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

  bool is_mutated(std::size_t i) const { return is_written(input_def(op_, i)) && inputs_[i].defined(); }

  void check_inputs() const {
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

  void check_destination(const NDArray& destination) const {
    check_writable(destination);
    check_write_while_recording(destination, recorded_);
  }

  void check_out_count(std::size_t outputs) const {
    if (out_.size() != outputs) fail(ErrorKind::value, "expected {} arrays in `out`, got {}", outputs, out_.size());
  }

  static void check_out(const NDArray& out, const Shape& shape, DType dtype, Context context) {
    if (out.shape() != shape || out.context() != context) {
      fail(ErrorKind::value, "the result has shape {} on {}, but the array to write it to has shape {} on {}",
           shape, context, out.shape(), out.context());
    }
    if (!can_store(dtype, out.dtype())) {
      fail(ErrorKind::type, "the result is {}, which the {} array to write it to cannot hold", dtype, out.dtype());
    }
  }

  /// The context that all inputs share, apart from numbers and from indices on the host.
  Context find_context() const {
    std::optional<Context> found;
    std::size_t found_at = 0;
    bool has_arrays = false;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i].defined()) continue;
      const InputDef& def = input_def(op_, i);
      const ArrayImpl& input = ArrayImpl::of(inputs_[i]);
      const Context context = input.storage->context;
      if (def.number && input.view.is_number()) continue;
      has_arrays = true;
      if (def.index && !context.is_gpu()) continue;
      if (found && *found != context) {
        fail(ErrorKind::value, "'{}' is on {} but '{}' is on {}; move one with as_in_context",
             input_def(op_, found_at).name, *found, def.name, context);
      }
      found = context;
      found_at = i;
    }
    if (found) return *found;
    if (!out_.empty()) return out_[0].context();
    return has_arrays ? cpu() : Context::current();
  }

  bool is_an_input(const NDArray& array) const {
    return array.defined() && std::ranges::any_of(inputs_, [&](const NDArray& input) {
             return input.defined() && &ArrayImpl::of(input) == &ArrayImpl::of(array);
           });
  }

  bool is_written_directly(std::size_t i, const Inference::Output& declared) const {
    if (i >= out_.size() || out_[i].dtype() != declared.written_as) return false;
    for (std::size_t earlier = 0; earlier < i; ++earlier) {
      if (may_overlap(view_of(out_[earlier]), view_of(out_[i]))) return false;
    }
    return !op_.dense_outputs || out_[i].is_dense();
  }

  /// Whether the kernel's writes could change input `i` before it has read it.
  bool is_overwritten(std::size_t i, const ArrayView& input, const Outputs& outputs) const {
    const auto clashes = [&](const NDArray& written) {
      return may_overlap(input, view_of(written)) && !(op_.in_place && same_elements(input, view_of(written)));
    };
    for (std::size_t k = 0; mutates_ && k < inputs_.size(); ++k) {
      if (k != i && is_mutated(k) && clashes(inputs_[k])) return true;
    }
    return std::any_of(outputs.begin(), outputs.begin() + out_.size(), clashes);
  }

  const NDArray& kernel_input(std::size_t i) const { return staged_.empty() ? inputs_[i] : staged_[i]; }

  void stage(std::size_t i, NDArray replacement) {
    if (staged_.empty()) staged_.assign(inputs_.begin(), inputs_.end());
    staged_[i] = std::move(replacement);
  }

  /// Replaces each input that the kernel cannot take as it is by a copy.
  void stage_inputs(const Inference& inference, const Outputs& outputs) {
    for (const auto& [i, dtype] : inference.conversions_) stage(i, inputs_[i].detach().astype(dtype));
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i].defined()) continue;
      const InputDef& def = input_def(op_, i);
      const ArrayImpl& input = ArrayImpl::of(kernel_input(i));
      if (def.number && input.view.is_number()) continue;
      const bool must_be_dense = def.dense || std::ranges::count(inference.dense_inputs_, i) != 0;
      if (input.storage->context != inference.context()) {
        stage(i, kernel_input(i).detach().copyto(inference.context()));
      } else if ((must_be_dense && !input.view.is_dense()) ||
                 (!is_written(def) && is_overwritten(i, input.view, outputs))) {
        stage(i, dense_copy(kernel_input(i)));
      }
    }
  }

  void launch(const DeviceCall& device, const Inference& inference, const Outputs& outputs,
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

  /// The outputs come to depend on the checks behind the inputs, and on the kernel's own.
  void launch_on_gpu(const DeviceCall& device, KernelCall& call) const {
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

  static void check_guards(const DeviceCall& device, const KernelCall& call, const Storage* workspace) {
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

  /// Moves what the kernel wrote to temporaries to where the caller expects it.
  void deliver(const Inference& inference, Outputs& outputs) const {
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

  ProfilerRange range_;
  const OpDef& op_;
  ArraySpan inputs_;
  const void* options_;
  ArraySpan out_;
  bool has_history_ = false;  ///< Of any input. Most small calls need no more of autograd than this.
  bool is_dry_ = run_mode().gives_placeholders;  ///< Nothing is computed, and the results are placeholders.
  bool recorded_ = false;
  bool mutates_ = false;
  std::shared_ptr<void> default_options_;
  std::vector<NDArray> staged_;  ///< The inputs as the kernel gets them. Empty if no input was replaced.
};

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
