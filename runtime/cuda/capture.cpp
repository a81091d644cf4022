#include "runtime/cuda/capture.h"

#include <algorithm>
#include <list>

#include "runtime/cuda/check_batch.h"
#include "runtime/cuda/lifetime.h"
#include "runtime/internal/cuda/event.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace cuda {
namespace {

constinit std::atomic<int> destroyed_graphs = 0;

std::list<Capture>& captures() {
  static auto* const list = new std::list<Capture>;
  return *list;
}

/// CUDA calls it on a thread of its own, where no CUDA call is allowed, once the graph and every executable made
/// from it are destroyed and have finished running.
void note_destroyed(void* capture) {
  static_cast<Capture*>(capture)->graph_is_destroyed = true;
  ++destroyed_graphs;
}

}  // namespace

CaptureState CaptureState::of(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  CaptureState state;
  const cudaError_t result = cudaStreamGetCaptureInfo(stream, &status, &state.id, &state.graph);
  if (result == cudaErrorStreamCaptureImplicit) {
    cudaGetLastError();
    return {.is_capturing = true};
  }
  check(result, "looking at the stream");
  state.is_capturing = status != cudaStreamCaptureStatusNone;
  if (status != cudaStreamCaptureStatusActive) state.graph = nullptr;
  return state;
}

Capture* capture_on(cudaStream_t stream) {
  const CaptureState state = CaptureState::of(stream);
  if (!state.is_capturing) return nullptr;
  if (state.graph == nullptr) fail(ErrorKind::state, "an earlier failure has spoiled the stream's capture; end it");
  const std::lock_guard lock(state_mutex());
  const auto known = std::find_if(captures().rbegin(), captures().rend(),
                                  [&](const Capture& capture) { return capture.id == state.id; });
  if (known != captures().rend()) return &*known;
  Capture& capture = captures().emplace_back();
  cudaUserObject_t token = nullptr;
  check(cudaUserObjectCreate(&token, &capture, note_destroyed, 1, cudaUserObjectNoDestructorSync), "capturing");
  check(cudaGraphRetainUserObject(state.graph, token, 1, cudaGraphUserObjectMove), "capturing");
  capture.id = state.id;
  return &capture;
}

void retire_captures() {
  if (destroyed_graphs == 0) return;
  std::list<Capture> retired;  // Destroyed after the lock, which the deleters of its storage take.
  const std::lock_guard lock(state_mutex());
  for (auto next = captures().begin(); next != captures().end();) {
    const auto capture = next++;
    if (!capture->graph_is_destroyed) continue;
    finish_checks_of(*capture);
    return_blocks(*capture);
    retired.splice(retired.end(), captures(), capture);
    --destroyed_graphs;
  }
}

}  // namespace cuda

void DeviceCall::throw_in_capture(const char* action) {
  fail(ErrorKind::state, "cannot {} while the stream is capturing a CUDA graph; do it before or after the capture",
       action);
}

}  // namespace ndrt::detail
