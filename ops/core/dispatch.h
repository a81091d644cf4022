#pragma once

// One call of an op. dispatch.cpp takes it to a kernel, dispatch_forward.cpp runs an op that is made of others, and
// dispatch_dry.cpp gives placeholders.

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/op.h>

#if NDRT_WITH_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

#include "ops/internal/tape.h"
#include "ops/internal/tracer.h"

namespace ndrt::detail {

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

class Dispatch {
 public:
  Dispatch(const OpDef& op, ArraySpan inputs, OptionsRef options, ArraySpan out);

  bool runs_kernel() const { return op_.forward == nullptr && !is_dry_; }

  std::vector<NDArray> run_without_kernel() { return is_dry_ ? run_dry() : run_forward(); }

  /// Runs an op that has kernels.
  void run_kernel(Outputs& outputs);

 private:
  /// Checks the call and gives placeholders. A composite runs as usual, but its ops come here too.
  std::vector<NDArray> run_dry();
  /// Runs an op that has `forward`.
  std::vector<NDArray> run_forward();
  void infer(Inference& inference, const KernelStatus& host_status) const;

  bool is_mutated(std::size_t i) const { return is_written(input_def(op_, i)) && inputs_[i].defined(); }

  void check_inputs() const;
  void check_destination(const NDArray& destination) const;
  void check_out_count(std::size_t outputs) const;
  static void check_out(const NDArray& out, const Shape& shape, DType dtype, Context context);
  /// The context that all inputs share, apart from numbers and from indices on the host.
  Context find_context() const;
  bool may_need_staging(const Inference& inference) const;
  bool is_an_input(const NDArray& array) const;
  bool is_written_directly(std::size_t i, const Inference::Output& declared) const;
  /// Whether the kernel's writes could change input `i` before it has read it.
  bool is_overwritten(std::size_t i, const ArrayView& input, const Outputs& outputs) const;

  const NDArray& kernel_input(std::size_t i) const { return staged_.empty() ? inputs_[i] : staged_[i]; }

  void stage(std::size_t i, NDArray replacement);
  /// Replaces each input that the kernel cannot take as it is by a copy.
  void stage_inputs(const Inference& inference, const Outputs& outputs);
  void launch(const DeviceCall& device, const Inference& inference, const Outputs& outputs,
              KernelStatus& host_status) const;
  /// The outputs come to depend on the checks behind the inputs, and on the kernel's own.
  void launch_on_gpu(const DeviceCall& device, KernelCall& call) const;
  static void check_guards(const DeviceCall& device, const KernelCall& call, const Storage* workspace);
  /// Moves what the kernel wrote to temporaries to where the caller expects it.
  void deliver(const Inference& inference, Outputs& outputs) const;

  ProfilerRange range_;
  const OpDef& op_;
  ArraySpan inputs_;
  const void* options_;
  ArraySpan out_;
  bool has_history_ = false;  ///< Of any input. Most small calls need no more of autograd than this.
  bool is_dry_ = run_mode().gives_placeholders;  ///< Nothing is computed, and the results are placeholders.
  bool recorded_ = false;
  bool mutates_ = false;
  /// There are inputs, on one context, and the record asks nothing special of any. Most small calls are so.
  bool is_plain_ = !inputs_.empty();
  std::shared_ptr<void> default_options_;
  std::vector<NDArray> staged_;  ///< The inputs as the kernel gets them. Empty if no input was replaced.
};

}  // namespace ndrt::detail
