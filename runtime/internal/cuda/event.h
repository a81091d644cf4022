#pragma once

#include <cuda_runtime_api.h>

#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/gpu.h"

namespace ndrt::detail::cuda {

/// Whether a stream is capturing a graph.
struct CaptureState {
  /// A legacy stream counts as capturing while a stream that it would wait for does.
  static CaptureState of(cudaStream_t stream);

  bool is_capturing = false;
  cudaGraph_t graph = nullptr;  ///< Null unless work can be added to it.
  unsigned long long id = 0;
};

/// While any thread captures a graph, CUDA forbids calls such as cudaMalloc and cudaEventQuery, lest the graph
/// depend on them, and spoils the capture if one is made. This allows them to the calling thread.
class RelaxedCaptureMode {
 public:
  RelaxedCaptureMode() { cudaThreadExchangeStreamCaptureMode(&other_); }
  ~RelaxedCaptureMode() { cudaThreadExchangeStreamCaptureMode(&other_); }
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;

 private:
  cudaStreamCaptureMode other_ = cudaStreamCaptureModeRelaxed;
};

/// Every member needs the gate.
class Event {
 public:
  /// `device` is current.
  explicit Event(int device) : device_(device) {
    check(cudaEventCreateWithFlags(&handle_, cudaEventDisableTiming), "making an event");
  }
  ~Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  void record(cudaStream_t stream) const { check(cudaEventRecord(handle_, stream), "recording an event"); }
  /// Records the work of every stream of the device, ours or not.
  void record_whole_device() const;

  /// Makes later work on `stream` wait for it.
  void hold_back(cudaStream_t stream) const { check(cudaStreamWaitEvent(stream, handle_), "ordering two streams"); }
  bool has_happened() const;
  void wait() const;

 private:
  int device_;
  cudaEvent_t handle_ = nullptr;
};

}  // namespace ndrt::detail::cuda
