#include "tests/stand_ins/cuda_library.h"

#include <cuda.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): CUDA's names.

/// For each stream, how many of its copies are known to be done.
using Clock = std::map<const CUstream_st*, int>;

struct CUstream_st {
  int device;
  Clock clock;
};

struct CUevent_st {
  Clock clock;
};

struct CUctx_st {
  int device;
  std::atomic<bool> exists;
};

struct CUmemPoolHandle_st {};

namespace {

struct Allocation {
  std::size_t bytes;
  Clock uses;
};

// Never destroyed, since the library's exit handler calls in.
std::mutex& mutex = *new std::mutex;
std::map<const char*, Allocation>& allocations = *new std::map<const char*, Allocation>;
CUstream_st* const legacy_streams = new CUstream_st[2]{{0}, {1}};
Clock& seen_by_host = *new Clock;
CUctx_st contexts[2] = {{0}, {1}};
CUmemPoolHandle_st pool;
thread_local CUctx_st* current = nullptr;
int frees_too_early = 0;
cudaError_t result_of_waits = cudaSuccess;
std::atomic<const std::vector<int>*> visible_architectures = nullptr;

/// As in CUDA's runtime, nearly any call starts GPU 0 in a thread that has no context.
cudaError_t start() { return current == nullptr ? cudaSetDevice(0) : cudaSuccess; }

CUstream_st& stream_of(cudaStream_t stream) {
  start();
  return stream == nullptr || stream == cudaStreamLegacy ? legacy_streams[current->device] : *stream;
}

void advance(Clock& clock, const Clock& other) {
  for (const auto& [stream, time] : other) clock[stream] = std::max(clock[stream], time);
}

Allocation* allocation_of(const void* address) {
  auto found = allocations.upper_bound(static_cast<const char*>(address));
  if (found == allocations.begin()) return nullptr;
  --found;
  return address < found->first + found->second.bytes ? &found->second : nullptr;
}

cudaError_t free_after(void* memory, Clock clock) {
  advance(clock, seen_by_host);
  for (const auto& [stream, time] : allocation_of(memory)->uses) frees_too_early += clock[stream] < time ? 1 : 0;
  allocations.erase(static_cast<char*>(memory));
  std::free(memory);
  return cudaSuccess;
}

template <class T, class Value>
cudaError_t give(T* answer, const Value& value) {
  *answer = value;
  return start();
}

}  // namespace

namespace ndrt::test::stand_in {

Machine& machine() {
  static auto* const only = new Machine;
  return *only;
}

bool has_started() { return visible_architectures != nullptr; }

// As in CUDA, the newest GPU comes first, unless the order is that of the buses.
void start_cuda() {
  static const auto* const once = [] {
    std::vector<int> all = machine().architectures;
    if (std::getenv("CUDA_DEVICE_ORDER") == nullptr) std::ranges::sort(all, std::greater());
    const char* setting = std::getenv("CUDA_VISIBLE_DEVICES");
    auto* visible = new std::vector<int>;
    for (const char digit : std::string_view(setting == nullptr ? "0,1" : setting)) {
      if (digit >= '0' && digit - '0' < std::ssize(all)) visible->push_back(all[digit - '0']);
    }
    return visible;
  }();
  visible_architectures = once;
}

bool has_context(int device) { return contexts[device].exists; }
int current_device() { return current == nullptr ? -1 : current->device; }
int early_frees() { return frees_too_early; }
void fail_waits_with(cudaError_t status) { result_of_waits = status; }

}  // namespace ndrt::test::stand_in

extern "C" {

CUresult cuDriverGetVersion(int* version) {
  return *version = ndrt::test::stand_in::machine().driver, CUDA_SUCCESS;
}
CUresult cuInit(unsigned) { return ndrt::test::stand_in::start_cuda(), CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int number) { return *device = number, CUDA_SUCCESS; }

CUresult cuDeviceGetCount(int* count) {
  if (visible_architectures == nullptr) return CUDA_ERROR_NOT_INITIALIZED;
  return *count = static_cast<int>(visible_architectures.load()->size()), CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const int architecture = visible_architectures.load()->at(device);
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? architecture / 10 : architecture % 10;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) { return *device = current->device, CUDA_SUCCESS; }

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return *context = &contexts[stream_of(stream).device], CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) { return *context = current, CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return current = context, CUDA_SUCCESS; }
CUresult cuCtxRecordEvent(CUcontext, CUevent) { return CUDA_SUCCESS; }

cudaError_t cudaSetDevice(int device) {
  ndrt::test::stand_in::start_cuda();
  if (device == ndrt::test::stand_in::machine().busy_device) return cudaErrorDevicesUnavailable;
  return current = &contexts[device], current->exists = true, cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) { return *device = current == nullptr ? 0 : current->device, cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorName(cudaError_t) { return "cudaError"; }
const char* cudaGetErrorString(cudaError_t) { return "an error"; }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp*, int) { return cudaSuccess; }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) { return *value = 1, cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return start(); }
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return start(); }
cudaError_t cudaUserObjectCreate(cudaUserObject_t*, void*, cudaHostFn_t, unsigned, unsigned) { return start(); }
cudaError_t cudaGraphRetainUserObject(cudaGraph_t, cudaUserObject_t, unsigned, unsigned) { return start(); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return give(stream, new CUstream_st{stream_of(nullptr).device});
}

cudaError_t cudaStreamQuery(cudaStream_t) { return start(); }

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return give(id, reinterpret_cast<std::uintptr_t>(&stream_of(stream)));
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t, cudaStreamCaptureStatus* status, unsigned long long*,
                                     cudaGraph_t*, const cudaGraphNode_t**,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData**,
#endif
                                     std::size_t*) {
  return give(status, cudaStreamCaptureStatusNone);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  advance(seen_by_host, stream_of(stream).clock);
  return result_of_waits;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  const std::lock_guard lock(mutex);
  advance(stream_of(stream).clock, event->clock);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return give(event, new CUevent_st); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, start(); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  return give(&event->clock, stream_of(stream).clock);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const std::lock_guard lock(mutex);
  advance(seen_by_host, event->clock);
  return start();
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned) { return give(memory, std::malloc(bytes)); }
cudaError_t cudaFreeHost(void* memory) { return std::free(memory), start(); }
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) { return give(free, *total = 1ULL << 34); }
cudaError_t cudaMemPoolCreate(cudaMemPool_t* made, const cudaMemPoolProps*) { return give(made, &pool); }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return start(); }
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return start(); }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, std::size_t) { return start(); }

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  const std::lock_guard lock(mutex);
  *memory = std::malloc(bytes);
  allocations[static_cast<char*>(*memory)] = {bytes};
  return start();
}

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t, cudaStream_t) {
  return cudaMalloc(memory, bytes);
}

cudaError_t cudaFree(void* memory) {
  const std::lock_guard lock(mutex);
  // It waits for the streams of its own device, and for no others.
  Clock clock = allocation_of(memory)->uses;
  std::erase_if(clock, [](const auto& use) { return use.first->device != stream_of(nullptr).device; });
  return free_after(memory, clock);
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  const std::lock_guard lock(mutex);
  return free_after(memory, stream_of(stream).clock);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const std::lock_guard lock(mutex);
  return give(&attributes->type,
              allocation_of(address) != nullptr ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered);
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t) {
  return std::memset(memory, value, bytes), start();
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind, cudaStream_t handle) {
  const std::lock_guard lock(mutex);
  CUstream_st& stream = stream_of(handle);
  const int time = ++stream.clock[&stream];
  for (const void* address : {static_cast<const void*>(to), from}) {
    if (Allocation* used = allocation_of(address)) used->uses[&stream] = time;
  }
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

}  // extern "C"

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
