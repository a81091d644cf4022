#include "runtime/internal/cuda_graph.h"

#include <mutex>
#include <utility>

#include "runtime/cuda/capture.h"
#include "runtime/cuda/check_batch.h"
#include "runtime/cuda/lifetime.h"
#include "runtime/internal/cuda/event.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

/// Each device has one stream for captures, which take turns.
constinit std::mutex capture_mutex;
constinit cudaStream_t capture_streams[cuda::kMaxDevices] = {};

class Executable final : public CudaGraph {
 public:
  Executable(int device, cudaGraphExec_t handle, const cuda::Capture& capture)
      : device_(device), handle_(handle), capture_(capture) {}
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  /// CUDA lets its launches finish first.
  ~Executable() override {
    const cuda::GatePass pass(std::nothrow);
    if (!pass) return;
    static_cast<void>(status_of([this] {
      const cuda::DeviceSelection selection(device_);
      const cuda::RelaxedCaptureMode relaxed;
      cudaGraphExecDestroy(handle_);
    }));
  }

  void launch(const DeviceCall& call) override {
    if (std::exchange(stream_, &call.stream()) != &call.stream()) {
      const std::lock_guard lock(cuda::state_mutex());
      cuda::move_checks_of(capture_, *stream_);
    }
    cuda::note_launch("a model's CUDA graph");
    cuda::check(cudaGraphLaunch(handle_, call.stream_handle()), "launching a CUDA graph");
  }

 private:
  int device_;
  cudaGraphExec_t handle_;
  const cuda::Capture& capture_;
  cuda::Stream* stream_ = nullptr;
};

}  // namespace

std::unique_ptr<CudaGraph> capture_graph(Context context, const std::function<void()>& work) {
  const DeviceCall call(context);
  const std::lock_guard turn(capture_mutex);
  const cuda::RelaxedCaptureMode relaxed;
  // A stream that the legacy stream waits for would be spoiled by other threads' work.
  cudaStream_t& stream = capture_streams[context.device_id()];
  if (stream == nullptr) cuda::check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");

  cuda::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "capturing");
  const cuda::Capture* capture = nullptr;
  const Status status = status_of([&] {
    // Only within the capture. Another thread may mark a stream that is in a scope, and would join a capture that
    // began just then.
    const StreamScope scope(context, stream);
    capture = cuda::capture_on(stream);
    work();
  });
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  const bool is_made = cudaStreamEndCapture(stream, &graph) == cudaSuccess && status &&
                       cudaGraphInstantiate(&executable, graph) == cudaSuccess;
  if (graph != nullptr) cudaGraphDestroy(graph);
  if (is_made) return std::make_unique<Executable>(context.device_id(), executable, *capture);
  cudaGetLastError();
  return nullptr;
}

}  // namespace ndrt::detail
