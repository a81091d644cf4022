#include <ctc.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <numeric>
#include <thread>

#include "ops/internal/ctc/embedded.h"
#include "runtime/internal/arena.h"
#include "runtime/internal/gpu.h"

namespace {

using namespace ndrt;
using detail::cuda::context_of_address;

constinit thread_local ctcStatus_t last_failure = CTC_STATUS_SUCCESS;
constinit thread_local char last_cause[512] = {};

void require(bool condition, const std::string& cause) {
  if (!condition) throw Error(ErrorKind::value, cause);
}

template <class Body>
ctcStatus_t guarded(const Body& body) {
  const auto fail = [](ctcStatus_t status, const char* cause) {
    std::snprintf(last_cause, sizeof(last_cause), "%s", cause);
    return last_failure = status;
  };
  try {
    body();
    return CTC_STATUS_SUCCESS;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::out_of_memory) return fail(CTC_STATUS_MEMOPS_FAILED, error.what());
    const bool is_input = error.kind() == ErrorKind::value || error.kind() == ErrorKind::type;
    return fail(is_input ? CTC_STATUS_INVALID_VALUE : CTC_STATUS_EXECUTION_FAILED, error.what());
  } catch (const std::bad_alloc&) {
    return fail(CTC_STATUS_MEMOPS_FAILED, "the host is out of memory");
  } catch (const std::exception& error) {
    return fail(CTC_STATUS_UNKNOWN_ERROR, error.what());
  }
}

/// On whichever device holds the memory.
template <class T>
NDArray array_at(T* memory, const Shape& shape, const char* name) {
  require(memory != nullptr || std::ranges::count(shape, 0) != 0, std::string(name) + " is null");
  return borrow(memory, shape, {.context = context_of_address(memory)});
}

StreamHandle stream_of(const ctcOptions& options) { return options.loc == CTC_GPU ? options.stream : nullptr; }

/// What the lengths say about a batch.
struct Batch {
  Batch(const int* given_label_lengths, const int* given_input_lengths, int classes, int samples,
        const ctcOptions& options)
      : on_gpu(options.loc == CTC_GPU) {
    require(on_gpu || options.loc == CTC_CPU, "options.loc is neither CTC_CPU nor CTC_GPU");
    require(classes > 0 && samples > 0, "alphabet_size and minibatch must be 1 or more");
    const auto read = [&](const int* lengths, const char* name) {
      const StreamScope scope(context_of_address(lengths), stream_of(options));
      std::vector<int> values = array_at(lengths, {samples}, name).to_vector<int>();
      const auto lowest = std::ranges::min_element(values);
      require(*lowest >= 0, std::string(name) + " is " + std::to_string(*lowest) + " for sample " +
                                std::to_string(lowest - values.begin()));
      return values;
    };
    label_lengths = read(given_label_lengths, "label_lengths");
    input_lengths = read(given_input_lengths, "input_lengths");
    shape = {std::ranges::max(input_lengths), samples, classes};
    // Not the current setting, which could change between asking for the workspace and using it.
    const unsigned cores = std::max(std::thread::hardware_concurrency(), 1U);
    threads = static_cast<int>(on_gpu || options.num_threads == 0 ? cores : std::min(options.num_threads, cores));
  }

  std::int64_t workspace_bytes(DType dtype) const {
    const std::int64_t costs = shape[1] * itemsize(dtype) + detail::Arena::kOverhead;
    return costs + detail::ctc::scratch_bytes(shape, dtype, std::ranges::max(label_lengths), on_gpu, true, threads);
  }

  bool on_gpu;
  std::vector<int> label_lengths;
  std::vector<int> input_lengths;
  Shape shape;
  int threads;
};

template <class Real>
ctcStatus_t measure(const int* label_lengths, const int* input_lengths, int classes, int samples,
                    const ctcOptions& options, size_t* bytes) {
  return guarded([&] {
    require(bytes != nullptr, "size_bytes is null");
    *bytes = Batch(label_lengths, input_lengths, classes, samples, options).workspace_bytes(dtype_of<Real>);
  });
}

template <class Real>
ctcStatus_t compute(const Real* activations, Real* gradients, const int* flat_labels, const int* label_lengths,
                    const int* input_lengths, int classes, int samples, Real* costs, void* workspace,
                    const ctcOptions& options) {
  return guarded([&] {
    Batch batch(label_lengths, input_lengths, classes, samples, options);
    require(workspace != nullptr, "workspace is null");
    const Context context = context_of_address(workspace);
    const StreamScope scope(context, stream_of(options));
    const NDArray data = array_at(activations, batch.shape, "activations");
    require(context.is_gpu() == batch.on_gpu && (data.size() == 0 || data.context() == context),
            "activations and workspace must both be where options.loc says");
    const std::int64_t count =
        std::accumulate(batch.label_lengths.begin(), batch.label_lengths.end(), std::int64_t{0});
    const NDArray labels = array_at(flat_labels, {count}, "flat_labels");
    const NDArray given_costs = array_at(costs, {samples}, "costs");
    const NDArray inputs[] = {
        data.as_in_context(context), labels.context().is_gpu() ? labels.as_in_context(context) : labels,
        borrow(batch.input_lengths.data(), {samples}), borrow(batch.label_lengths.data(), {samples})};

    const detail::Arena arena(context, workspace, batch.workspace_bytes(dtype_of<Real>));
    std::vector<NDArray> outputs = {empty({samples}, context, dtype_of<Real>)};
    if (gradients != nullptr && data.size() > 0) outputs.push_back(array_at(gradients, batch.shape, "gradients"));
    detail::ctc::forward_into(
        inputs, {.blank = options.blank_label, .zero_if_too_short = true, .most_threads = batch.threads}, outputs);
    outputs[0].copyto(given_costs);
    given_costs.wait_to_read();
  });
}

}  // namespace

int get_warpctc_version() { return 2; }

const char* ctcGetStatusString(ctcStatus_t status) {
  if (status == CTC_STATUS_SUCCESS) return "no error";
  if (status == last_failure) return last_cause;
  if (status == CTC_STATUS_MEMOPS_FAILED) return "a memory operation failed";
  if (status == CTC_STATUS_INVALID_VALUE) return "invalid value";
  return status == CTC_STATUS_EXECUTION_FAILED ? "execution failed" : "unknown error";
}

ctcStatus_t get_workspace_size(const int* label_lengths, const int* input_lengths, int alphabet_size, int minibatch,
                               ctcOptions options, size_t* size_bytes) {
  return measure<float>(label_lengths, input_lengths, alphabet_size, minibatch, options, size_bytes);
}

ctcStatus_t get_workspace_size_double(const int* label_lengths, const int* input_lengths, int alphabet_size,
                                      int minibatch, ctcOptions options, size_t* size_bytes) {
  return measure<double>(label_lengths, input_lengths, alphabet_size, minibatch, options, size_bytes);
}

ctcStatus_t compute_ctc_loss(const float* activations, float* gradients, const int* flat_labels,
                             const int* label_lengths, const int* input_lengths, int alphabet_size, int minibatch,
                             float* costs, void* workspace, ctcOptions options) {
  return compute(activations, gradients, flat_labels, label_lengths, input_lengths, alphabet_size, minibatch, costs,
                 workspace, options);
}

ctcStatus_t compute_ctc_loss_double(const double* activations, double* gradients, const int* flat_labels,
                                    const int* label_lengths, const int* input_lengths, int alphabet_size,
                                    int minibatch, double* costs, void* workspace, ctcOptions options) {
  return compute(activations, gradients, flat_labels, label_lengths, input_lengths, alphabet_size, minibatch, costs,
                 workspace, options);
}
