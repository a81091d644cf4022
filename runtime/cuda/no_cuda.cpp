// gpu.h and checks.h for a build without CUDA. No GPU context can be made there, so what needs one is never called.

#include "runtime/internal/checks.h"
#include "runtime/internal/cuda_graph.h"
#include "runtime/internal/gpu.h"
#include "runtime/internal/pinned.h"
#include "runtime/internal/staging.h"
#include "runtime/process/visible_gpus.h"

namespace ndrt {
namespace detail {
namespace {

[[noreturn]] void refuse() { throw Error(ErrorKind::device, cuda::gpu_count().reason); }

}  // namespace

void DeviceCall::enter() { refuse(); }
void DeviceCall::leave() noexcept {}
void DeviceCall::order(Storage&, bool) const { refuse(); }
void DeviceCall::throw_in_capture(const char*) { refuse(); }

KernelStatus* Lineage::status() { refuse(); }
void Lineage::inherit(const Storage&, const ArrayView&) { refuse(); }
void Lineage::pass_on(Storage&, const ArrayView&, bool) { refuse(); }
void Lineage::end_check() noexcept {}

CombinedCheck CombinedCheck::on(std::span<const NDArray>, const NDArray&) { refuse(); }
CombinedCheck CombinedCheck::spoiling(std::span<const NDArray>, const NDArray&, const char*, const char*) {
  refuse();
}
CombinedCheck::Outcome CombinedCheck::outcome() const { refuse(); }
void CombinedCheck::wait() const { refuse(); }
std::optional<Error> CombinedCheck::unread_error() const { refuse(); }
void CombinedCheck::fail(const Error&) const { refuse(); }

std::unique_ptr<CudaGraph> capture_graph(Context, const std::function<void()>&) { refuse(); }

bool may_be_spoiled(const NDArray&) { return false; }
void inherit_checks(const NDArray&, const NDArray&) {}
std::optional<Error> pending_error(const NDArray&) { return std::nullopt; }
void throw_pending_error(const NDArray&) {}
void check_before_export(const NDArray&) {}
void set_error_route(const NDArray&, ErrorRoute) {}
std::optional<Error> take_embedder_error() { return std::nullopt; }

/// As launch.cuh declares it, so that a plug-in with kernels for both devices still loads.
[[noreturn]] NDRT_API void throw_launch_error(int /*cuda_error*/) { refuse(); }

namespace cuda {

const VisibleGpus& visible_gpus() {
  static const auto* const none = new VisibleGpus{{.reason = "this ndrt was built without CUDA"}};
  return *none;
}

const GpuCount& gpu_count() { return visible_gpus(); }

bool takes_work() { return false; }
bool lost_to_fork() { return false; }
bool has_shut_down() { return false; }
void release_later(Storage&, Owner*, Release) noexcept {}
void collect_garbage() noexcept {}
void check_is_on_device(const DeviceCall&, const void*) { refuse(); }
Context context_of_address(const void*) { return cpu(); }
void note_launch(const char*) {}
void DeviceSelection::set_previous() noexcept {}

void probe(int) { refuse(); }
GpuInfo describe(const DeviceCall&) { refuse(); }
std::byte* shadow_of(const Storage&) { refuse(); }
void allocate(const DeviceCall&, Storage&, std::int64_t) { refuse(); }
MemoryCounters& memory_counters(int) { refuse(); }
std::int64_t unused_pool_bytes(int) { refuse(); }
void empty_cache(const DeviceCall&) { refuse(); }
void set_bytes(const DeviceCall&, void*, int, std::int64_t) { refuse(); }
void upload(const DeviceCall&, void*, const void*, std::int64_t) { refuse(); }
std::unique_ptr<Staging> begin_staging(const DeviceCall&, std::int64_t) { refuse(); }
NDArray empty_pinned(const Shape&, DType, Context) { refuse(); }
void download(const DeviceCall&, void*, const void*, std::int64_t) { refuse(); }
void copy_elements(StreamHandle, const ArrayView&, const ArrayView&) { refuse(); }
void synchronize(const DeviceCall&, const char*) { refuse(); }

}  // namespace cuda
}  // namespace detail

StreamScope::StreamScope(Context, StreamHandle) {}
StreamScope::~StreamScope() = default;
StreamHandle current_stream(Context) { return nullptr; }
void waitall() {}
void check_errors() {}

}  // namespace ndrt
