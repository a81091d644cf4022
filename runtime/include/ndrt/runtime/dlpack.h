#pragma once

// Sharing arrays with other libraries, without a copy. To look inside the structs, include DLPack's own header too.

#include <ndrt/runtime/ndarray.h>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace ndrt {

/// Shares the elements of `array`, ready in the order of the current stream. The consumer calls the deleter once,
/// on any thread and at any time. An array that is not writable is flagged read-only.
NDRT_API DLManagedTensorVersioned* to_dlpack(const NDArray& array);
/// For a consumer older than DLPack 1.0. Such a consumer cannot honour read-only memory, so a read-only array is
/// refused.
NDRT_API DLManagedTensor* to_legacy_dlpack(const NDArray& array);

/// Takes `tensor` over, even if it throws, and calls its deleter once no array or queued work uses the memory. On a
/// GPU, that must be ready in the order of the current stream. Pinned memory counts as the CPU's, and managed
/// memory as gpu(0)'s.
NDRT_API NDArray from_dlpack(DLManagedTensorVersioned* tensor);
NDRT_API NDArray from_dlpack(DLManagedTensor* tensor);

}  // namespace ndrt
