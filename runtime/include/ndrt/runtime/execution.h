#pragma once

#include <ndrt/runtime/context.h>

struct CUstream_st;

namespace ndrt {

/// A cudaStream_t.
using StreamHandle = CUstream_st*;

namespace detail::cuda {
class Stream;
inline constexpr int kMaxDevices = 64;
}  // namespace detail::cuda

/// Sends this thread's work on one GPU to a stream of the caller's, in place of CUDA's legacy stream.
/// The stream must be that GPU's and outlive the scope, and is never touched after it. It may be capturing a CUDA
/// graph. For the CPU the scope does nothing.
class NDRT_API StreamScope {
 public:
  StreamScope(Context context, StreamHandle stream);
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;

 private:
  detail::cuda::Stream* stream_ = nullptr;
  detail::cuda::Stream* previous_ = nullptr;
};

/// The stream on which this thread's work for `context` is queued. Null for the CPU, and for cudaStreamLegacy.
NDRT_API StreamHandle current_stream(Context context);

/// Waits for all of ndrt's queued work, and throws the first bad value that no read has thrown.
NDRT_API void waitall();

/// The same without the wait, for the kernels that have finished on this thread's current streams.
NDRT_API void check_errors();

/// Bounds the threads of CPU ops and of OpenBLAS. The default is OpenMP's.
NDRT_API void set_num_threads(int count);
NDRT_API int num_threads();

}  // namespace ndrt
